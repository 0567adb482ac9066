package fe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

// Ports are where a frontend listens.
type Ports struct{ Query, RPC, HTTP int }

type frontend struct {
	cluster *Cluster
	index   int
	ports   Ports
	started time.Time
	stop    context.CancelFunc // nil while it is stopped
	wg      sync.WaitGroup
}

func (f *frontend) running() bool { return f.stop != nil }

func (f *frontend) isMaster() bool { return f.cluster.master == f.index && f.running() }

func (c *Cluster) masterAddress() *wire.Address {
	return &wire.Address{Host: loopback.Host, Port: int32(c.frontends[c.master].ports.RPC)}
}

// Ports lists the frontends' ports, those of stopped ones too.
func (c *Cluster) Ports() []Ports {
	c.mu.Lock()
	defer c.mu.Unlock()
	return catalog.Map(c.frontends, func(f *frontend) Ports { return f.ports })
}

// Master returns the index of the master, or of the last one if none runs.
func (c *Cluster) Master() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.master
}

// Failover restarts the master. If another frontend runs, that one takes over.
func (c *Cluster) Failover(ctx context.Context) error {
	master := c.Master()
	if err := c.Stop(ctx, master); err != nil {
		return err
	}
	return c.Start(ctx, master)
}

// Stop closes a frontend's ports and connections.
func (c *Cluster) Stop(_ context.Context, i int) error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	f := c.frontends[i]
	c.locked(func() {
		if !f.running() {
			return
		}
		f.stop()
		if f.stop = nil; c.master != i {
			return
		}
		c.endTerm()
		if next := catalog.Find(slices.Concat(c.frontends[i:], c.frontends[:i]), (*frontend).running); next != nil {
			c.binlog.Replay()
			c.elect(next)
		}
	})
	f.wg.Wait()
	return nil
}

// Start brings up a frontend that is stopped, on the ports that it had.
func (c *Cluster) Start(ctx context.Context, i int) error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.frontends[i]
	if f.running() {
		return nil
	}
	if c.ctx.Err() != nil {
		return errors.New("the cluster is closed")
	}
	listeners, err := f.listen(ctx)
	if err != nil {
		return err
	}
	ctx, f.stop = context.WithCancel(c.ctx)
	f.started = time.Now()
	f.wg.Go(func() { f.serveSQL(ctx, loopback.Delay(listeners[0], c.config.RTT)) })
	f.wg.Go(func() { _ = f.rpcServer().Serve(ctx, listeners[1]) })
	f.wg.Go(func() { f.serveHTTP(ctx, loopback.Delay(listeners[2], c.config.RTT)) })
	if c.term == nil || c.term.Err() != nil {
		c.binlog.LoadImage()
		c.elect(f)
	}
	return nil
}

func (f *frontend) listen(ctx context.Context) (listeners []net.Listener, err error) {
	for _, port := range []*int{&f.ports.Query, &f.ports.RPC, &f.ports.HTTP} {
		l, err := loopback.Listen(ctx, loopback.Host, *port)
		if err != nil {
			for _, open := range listeners {
				_ = open.Close()
			}
			return nil, fmt.Errorf("start frontend %d: %w", f.index, err)
		}
		listeners, *port = append(listeners, l), loopback.Port(l)
	}
	return listeners, nil
}

// elect makes f the master. It knows only what the last one had journaled.
func (c *Cluster) elect(f *frontend) {
	c.master = f.index
	c.term, c.endTerm = context.WithCancel(c.ctx)
	if c.epoch++; c.epoch > 1 {
		c.lastTxn += 1000 - c.lastTxn%1000 // ids are journaled by the thousand
	}
	for _, db := range c.databases {
		db.txns.forgetPrepared()
	}
	for _, t := range c.tasks {
		t.due = true // its result may have gone to the old master
	}
	for _, b := range c.backends {
		signal(b.beat)
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
