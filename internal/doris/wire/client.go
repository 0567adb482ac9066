package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// ErrNotSent marks a call that never left this process. After any other error the peer
// may have run the call, and may be running it still.
var ErrNotSent = errors.New("cannot connect")

// Client calls Thrift servers over a bounded pool of connections per address.
// It never repeats a call.
type Client struct {
	// DialTimeout and Called may be set before the first call. Called is told of each call's end.
	DialTimeout time.Duration
	Called      func(start time.Time, method, addr string)

	limit int

	mu     sync.Mutex
	pools  map[string]*pool
	closed bool
}

type pool struct {
	slots chan struct{} // one token per call in flight
	idle  []*conn       // guarded by Client.mu
}

// NewClient returns a client that keeps at most limit connections to each address.
func NewClient(limit int) *Client {
	return &Client{DialTimeout: 5 * time.Second, limit: limit, pools: map[string]*pool{}}
}

// Close closes the idle connections now, and the busy ones when their calls end.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, p := range c.pools {
		p.closeIdle()
	}
}

// Forget closes the idle connections to addr, so that the next call dials anew.
func (c *Client) Forget(addr string) {
	p := c.pool(addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	p.closeIdle()
}

// Call runs one method at addr and waits for its answer until ctx ends.
// A nil request calls a method that has no argument.
func Call[Res, Req any](ctx context.Context, c *Client, addr, method string, req *Req) (*Res, error) {
	p := c.pool(addr)
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrNotSent, context.Cause(ctx))
	}
	if c.Called != nil {
		defer c.Called(time.Now(), method, addr)
	}
	cn, err := c.connect(ctx, p, addr)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}

	stop := context.AfterFunc(ctx, func() { _ = cn.Close() })
	var res result[Res]
	err = cn.exchange(ctx, method, arguments[Req]{req}, &res)
	interrupted := !stop()
	c.release(p, cn, interrupted, err)

	switch {
	case err != nil && interrupted:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case res.Value == nil:
		return nil, errors.New("the reply has no result")
	}
	return res.Value, nil
}

func (c *conn) exchange(ctx context.Context, method string, args, res any) error {
	c.calls++
	if err := c.send(ctx, method, thrift.CALL, c.calls, args); err != nil {
		return err
	}
	name, kind, seq, err := c.proto.ReadMessageBegin(ctx)
	switch {
	case err != nil:
		return err
	case seq != c.calls:
		return fmt.Errorf("called %s, but the reply is for an earlier %s", method, name)
	case kind == thrift.EXCEPTION:
		var exception Exception
		if err := Decode(ctx, c.proto, &exception); err != nil {
			return err
		}
		return &exception
	case name != method:
		return fmt.Errorf("called %s, but the reply is for %q", method, name)
	}
	return Decode(ctx, c.proto, res)
}

func (c *Client) pool(addr string) *pool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools[addr] == nil {
		c.pools[addr] = &pool{slots: make(chan struct{}, c.limit)}
	}
	return c.pools[addr]
}

func (c *Client) connect(ctx context.Context, p *pool, addr string) (*conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.mu.Lock()
	if n := len(p.idle); n > 0 {
		cn := p.idle[n-1]
		p.idle = p.idle[:n-1]
		c.mu.Unlock()
		return cn, nil
	}
	c.mu.Unlock()
	dialer := net.Dialer{Timeout: c.DialTimeout}
	nc, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return newConn(nc), nil
}

func (c *Client) release(p *pool, cn *conn, interrupted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && !interrupted && !c.closed {
		p.idle = append(p.idle, cn)
		return
	}
	_ = cn.Close()
	if err != nil && !interrupted {
		p.closeIdle() // the peer has probably restarted, which broke these too
	}
}

func (p *pool) closeIdle() {
	for _, cn := range p.idle {
		_ = cn.Close()
	}
	p.idle = nil
}
