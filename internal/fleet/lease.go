package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// beatEvery is how often a lease is renewed, and so how old the owner's report of a job can be.
	beatEvery = 750 * time.Millisecond
	beatRetry = 100 * time.Millisecond
	// rejoinGrace lets the others come back from an outage that may have been the store's,
	// before a node that is back takes their jobs.
	rejoinGrace = 2 * beatEvery
	// forever is the lease on a store that no other process can open.
	forever = 100 * 365 * 24 * time.Hour
)

var errSilence = errors.New("the lease could not be renewed in time")

// A term is one unbroken holding of the lease. Workers run under its context.
type term struct {
	context.Context
	end context.CancelCauseFunc
	// expiry ends the term by this machine's clock, no later than the store's clock does.
	expiry *time.Timer
	// adoptFrom is when the node may begin to take over other nodes' jobs.
	adoptFrom time.Time
}

// keepLease joins the store's nodes, and stays among them for the node's life.
func (n *Node) keepLease(ctx context.Context) error {
	if !n.store.Shared() {
		n.lease = forever
	}
	self := n.self // whose beats are counted
	t, err := n.join(ctx, self, true)
	if err != nil || !n.store.Shared() {
		return err
	}
	n.background.Go(func() {
		for t != nil {
			failure := n.renew(t, &self)
			if n.life.Err() == nil {
				n.log.Warn("this node has stopped its jobs, and will join again", "cause", context.Cause(t), "error", failure)
			}
			t = n.rejoin(self)
		}
	})
	return nil
}

func (n *Node) join(ctx context.Context, self job.Node, first bool) (*term, error) {
	asked := time.Now()
	if err := n.store.Join(ctx, self, n.lease, first); err != nil {
		return nil, err
	}
	t := new(term)
	if !first {
		t.adoptFrom = time.Now().Add(rejoinGrace)
	}
	t.Context, t.end = context.WithCancelCause(n.life)
	t.expiry = time.AfterFunc(n.lease-time.Since(asked), func() { t.end(errSilence) })
	context.AfterFunc(t, func() { t.expiry.Stop() })
	n.term.Store(t)
	return t, nil
}

// renew returns when the term has ended, with the error of the last beat.
func (n *Node) renew(t *term, self *job.Node) (failure error) {
	var published map[store.Tenure]job.Report
	for pause := min(beatEvery, n.lease/4); clock.Slept(t, pause); {
		reports, changed := map[store.Tenure]job.Report{}, map[store.Tenure]job.Report{}
		for _, w := range n.workers() {
			report := w.report()
			reports[w.tenure()] = report
			if last, ok := published[w.tenure()]; !ok || last != report {
				changed[w.tenure()] = report
			}
		}
		asked := time.Now()
		// Half a lease, so that a connection that has died in silence leaves time for another.
		ctx, cancel := context.WithTimeout(t, n.lease/2)
		failure = n.store.Beat(ctx, *self, n.lease, changed)
		cancel()
		switch published = nil; {
		case failure == nil:
			self.Beats++
			published, pause = reports, min(beatEvery, n.lease/4)
			t.expiry.Reset(n.lease - time.Since(asked))
		case errors.Is(failure, store.ErrLeaseLost):
			t.end(failure)
		default:
			pause = beatRetry
		}
	}
	return failure
}

// rejoin returns the next term, or nil once the node's life has ended. A process that has
// lost its name to another waits here until that one is gone.
func (n *Node) rejoin(self job.Node) *term {
	for warned := false; n.life.Err() == nil; clock.Slept(n.life, beatEvery) {
		ctx, cancel := context.WithTimeout(n.life, n.lease)
		t, err := n.join(ctx, self, false)
		cancel()
		if err == nil {
			n.log.Info("this node has joined again")
			return t
		}
		if !warned && errors.Is(err, store.ErrNameTaken) {
			warned = true
			n.log.Error("this node stands by: a second process has its name; give each its own --node", "node", self.Name)
		}
	}
	return nil
}
