package dbserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
)

// Pool starts one server of each kind, when it is first asked for. The zero value is ready.
type Pool struct {
	mu      sync.Mutex
	servers map[Kind]*Server
	failed  map[Kind]error
}

// Get returns the pool's server of that kind.
func (p *Pool) Get(ctx context.Context, kind Kind) (*Server, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.servers == nil {
		p.servers, p.failed = map[Kind]*Server{}, map[Kind]error{}
	}
	if p.servers[kind] == nil && p.failed[kind] == nil {
		p.servers[kind], p.failed[kind] = Start(context.WithoutCancel(ctx), kind)
		if missing, ok := errors.AsType[Missing](p.failed[kind]); ok {
			announce(missing)
		}
	}
	return p.servers[kind], p.failed[kind]
}

// announce writes to the terminal, since go test hides the output of a package that passes.
func announce(missing Missing) {
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		fmt.Fprintf(terminal, "skipping the tests on %s: %v\n", string(missing), missing)
	}
}

// Close stops the servers.
func (p *Pool) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.servers {
		if s != nil {
			err = errors.Join(err, s.Close())
		}
	}
	p.servers = nil
	return err
}
