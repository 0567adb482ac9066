// Package fleet shares a store's jobs among the nodes that use it, and carries out the
// operator's commands on them.
//
// Nodes know each other only through the store. Each renews a lease there, polls for
// changes, and works out the same division of the jobs. Leases decide only when a job
// moves. That it has one writer rests on its epoch, which every move and command raises.
package fleet

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/cdc"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// DefaultLease has a dead node's jobs running elsewhere within five seconds.
	DefaultLease = 3 * time.Second
	// handoverPatience is how long a node that stops lets its workers settle their own steps.
	// After that their successors do.
	handoverPatience = 300 * time.Millisecond
	leaveTimeout     = 2 * time.Second
)

// Config is a node's settings.
type Config struct {
	// Name has to be the same after a restart, for the node to keep its jobs.
	Name             string
	Address, Version string
	// Lease is how long the other nodes wait for this one after it has fallen silent.
	Lease    time.Duration
	Recycler recycler.Policy
	// Secrets resolves the jobs' password references.
	Secrets secret.Resolver
	Tuning  ccr.Tuning
}

// Node runs its share of a store's jobs, and answers for all of them.
type Node struct {
	self     job.Node
	lease    time.Duration
	store    *store.Store
	engines  engines
	recycler *recycler.Recycler
	log      *slog.Logger

	// life ends the node's own work, whatever became of the requests that started it.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
	closing    sync.Once
	creating   sync.Mutex
	verifying  chan struct{} // the turns of its verifiers

	term     atomic.Pointer[term]
	borrowed atomic.Int32 // jobs that a command has taken from other nodes for a while

	mu    sync.Mutex
	seats map[string]*seat // by job name
}

// Start joins the store's nodes, and returns once it runs the jobs that have no other.
func Start(ctx context.Context, st *store.Store, config Config, log *slog.Logger) (*Node, error) {
	n := &Node{
		self:  job.Node{Name: config.Name, Address: config.Address, Version: config.Version, Started: time.Now().UTC(), Process: rand.Text()},
		lease: config.Lease, store: st, log: log, seats: map[string]*seat{}, verifying: make(chan struct{}, verifiesAtOnce),
		engines: engines{ccr: ccr.NewEngine(st, config.Recycler.Lease, log), cdc: cdc.NewEngine(st, config.Recycler.Lease, config.Secrets, log)},
	}
	n.engines.ccr.Secrets, n.engines.ccr.Tuning = config.Secrets, config.Tuning
	n.engines.cutover = n.newCutovers()
	n.recycler = &recycler.Recycler{Store: st, Things: n.engines, Policy: config.Recycler, Log: log}
	n.life, n.end = context.WithCancelCause(context.WithoutCancel(ctx))
	p := &poller{Node: n}
	err := n.keepLease(ctx)
	if err == nil {
		err = p.round(ctx)
		p.moves.Wait()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	n.background.Go(p.run)
	n.background.Go(func() { n.recycler.Run(n.life) })
	return n, nil
}

// Name is the name that this node goes by.
func (n *Node) Name() string { return n.self.Name }

// Ready reports whether the node may run jobs: it is not stopping, and holds its lease in the store.
func (n *Node) Ready() bool { return n.term.Load().Err() == nil }

// Life ends when the node does. If that is not by Close, its cause says why.
func (n *Node) Life() context.Context { return n.life }

// Recycler returns the store's recycler, which every node runs.
func (n *Node) Recycler() *recycler.Recycler { return n.recycler }

// Close hands the node's jobs over, and returns when each has settled the step that it was in.
func (n *Node) Close() {
	n.closing.Do(func() {
		n.end(nil)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			n.background.Wait()
			for _, w := range n.workers() {
				w.stop()
				w.release()
			}
		}()
		select {
		case <-stopped:
		case <-time.After(handoverPatience):
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(n.life), leaveTimeout)
		defer cancel()
		if err := n.store.Leave(ctx, n.self); err != nil {
			n.log.Warn("the other nodes will take this one's jobs only when its lease runs out", "error", err)
		}
		<-stopped
	})
}
