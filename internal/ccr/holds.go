package ccr

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
)

// holds are where a job's verifies have its worker stop for a moment, so that the target stands
// at a version which a batch of loads would otherwise jump over.
type holds struct {
	workers atomic.Int32 // of the job, on this node

	mu     sync.Mutex
	placed []*hold
}

// A hold keeps back the loads of one source partition beyond a version. Since loads commit in
// order, it keeps back all that follow them, so it ends by itself once it has done that for limit.
type hold struct {
	partition int64
	limit     time.Duration
	version   atomic.Int64
	known     chan struct{} // closed when version is set
	biting    sync.Once
	lifted    context.Context
	lift      context.CancelFunc
}

func (e *Engine) holdsOf(jobID string) (*holds, func()) {
	return e.holds.get(jobID, func() *holds { return &holds{} }, nil)
}

// place keeps back all of a partition's loads that are not planned yet. Those that are come from
// the binlog, so any version that the source shows from now on is no older than they.
func (hs *holds) place(partition int64, limit time.Duration) *hold {
	h := &hold{partition: partition, limit: limit, known: make(chan struct{})}
	h.lifted, h.lift = context.WithCancel(context.Background())
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.placed = append(hs.placed, h)
	return h
}

// allow lets the loads through up to a version. It is called once.
func (h *hold) allow(version int64) {
	h.version.Store(version)
	close(h.known)
}

// against returns a hold that keeps a version back, or nil.
func (hs *holds) against(v plan.SourceVersion) *hold {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.placed = slices.DeleteFunc(hs.placed, func(h *hold) bool { return h.lifted.Err() != nil })
	for _, h := range hs.placed {
		if h.partition == v.Partition && h.version.Load() < v.Version {
			return h
		}
	}
	return nil
}

func (hs *holds) admit(v plan.SourceVersion) bool { return hs.against(v) == nil }

// await is for a worker that has committed all before a version which is kept back.
func (hs *holds) await(ctx context.Context, v plan.SourceVersion) {
	for h := hs.against(v); h != nil && ctx.Err() == nil; h = hs.against(v) {
		h.biting.Do(func() { time.AfterFunc(h.limit, h.lift) })
		var known chan struct{}
		if h.version.Load() == 0 {
			known = h.known
		} else if h.version.Load() >= v.Version {
			continue
		}
		select {
		case <-known:
		case <-h.lifted.Done():
		case <-ctx.Done():
		}
	}
}
