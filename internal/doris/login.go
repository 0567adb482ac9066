package doris

import (
	"sync"
	"time"
)

// loginLife is how long an answer of Config.Login is used. Every Thrift call carries the password.
const loginLife = time.Second

// login is the last password that Config.Login gave.
type login struct {
	mu       sync.Mutex
	password string
	asked    time.Time
}

// renewLogin comes before each call, so that a changed password needs no new client.
func (c *Cluster) renewLogin() error {
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	if c.config.Login == nil || time.Since(c.login.asked) < loginLife {
		return nil
	}
	password, err := c.config.Login()
	if err != nil {
		return &Error{Hop: c.config.Role, Op: "login", Message: err.Error(), kinds: []error{ErrTemporary, errNotSent}}
	}
	c.login.password, c.login.asked = password, time.Now()
	return nil
}

// password is the account's password. It renews it, so a request may be built before onMaster runs.
func (c *Cluster) password() string {
	if c.config.Login == nil {
		return c.config.Password
	}
	_ = c.renewLogin() // the call that follows reports it
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	return c.login.password
}
