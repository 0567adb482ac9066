package be

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// covers reports whether a scope picks the tablet that has those ids.
func covers(scope, ids agent.Scope) bool {
	picks := func(want, have int64) bool { return want == 0 || want == have }
	return picks(scope.TableID, ids.TableID) && picks(scope.PartitionID, ids.PartitionID) && picks(scope.TabletID, ids.TabletID)
}

type faults struct {
	mu     sync.Mutex
	armed  []*fault
	lastID int64
}

type fault struct {
	agent.FaultState
	skipped int
	cleared chan struct{}
}

// injected is the failure that a fault causes.
type injected struct {
	id    int64
	point agent.Point
}

func (e *injected) Error() string { return fmt.Sprintf("injected fault %d at %s", e.id, e.point) }

func (fs *faults) arm(f agent.Fault) (agent.FaultState, error) {
	if !slices.Contains(agent.Points, f.Point) {
		return agent.FaultState{}, fmt.Errorf("unknown fault point %q: give one of %v", f.Point, agent.Points)
	}
	switch ofLoad := slices.Contains(agent.LoadPoints, f.Point); {
	case ofLoad && f.Scope != agent.Scope{}:
		return agent.FaultState{}, fmt.Errorf("the point %s goes by database and table, not by ids", f.Point)
	case !ofLoad && f.LoadScope != agent.LoadScope{}:
		return agent.FaultState{}, fmt.Errorf("the point %s goes by ids, not by names", f.Point)
	case f.Table != "" && slices.Contains([]agent.Point{agent.Commit, agent.CommitReply, agent.Abort, agent.AbortReply}, f.Point):
		return agent.FaultState{}, fmt.Errorf("the point %s knows no table: give only the database", f.Point)
	case f.Skip < 0:
		return agent.FaultState{}, fmt.Errorf("skip is %d: give a count", f.Skip)
	case f.Times < 0:
		return agent.FaultState{}, fmt.Errorf("times is %d: give a count, or 0 for until it is cleared", f.Times)
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.lastID++
	state := agent.FaultState{Fault: f, ID: fs.lastID}
	fs.armed = append(fs.armed, &fault{FaultState: state, cleared: make(chan struct{})})
	return state, nil
}

// clear removes one fault, or all if id is zero.
func (fs *faults) clear(id int64) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.armed = slices.DeleteFunc(fs.armed, func(f *fault) bool {
		if id != 0 && f.ID != id {
			return false
		}
		close(f.cleared)
		return true
	})
}

func (fs *faults) list() []agent.FaultState {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	states := []agent.FaultState{}
	for _, f := range fs.armed {
		states = append(states, f.FaultState)
	}
	return states
}

// pass takes a tablet past a point: it waits out each hold there, and returns the first failure.
func (fs *faults) pass(ctx context.Context, point agent.Point, ids agent.Scope) error {
	return fs.passIf(ctx, point, func(f agent.Fault) bool { return covers(f.Scope, ids) })
}

// passLoad is pass for a Stream Load.
func (fs *faults) passLoad(ctx context.Context, point agent.Point, of agent.LoadScope) error {
	return fs.passIf(ctx, point, func(f agent.Fault) bool {
		return cmp.Or(f.Database, of.Database) == of.Database && cmp.Or(f.Table, of.Table) == of.Table
	})
}

func (fs *faults) passIf(ctx context.Context, point agent.Point, applies func(agent.Fault) bool) error {
	for last := int64(0); ; {
		f := fs.strike(point, applies, last)
		if f == nil {
			return nil
		}
		if last = f.ID; !f.Hold {
			return &injected{id: f.ID, point: point}
		}
		select {
		case <-f.cleared:
		case <-ctx.Done():
			fs.mu.Lock()
			f.Waiting--
			fs.mu.Unlock()
			return context.Cause(ctx)
		}
	}
}

// strike returns the first fault that is due, of those armed after the one that last held the caller.
func (fs *faults) strike(point agent.Point, applies func(agent.Fault) bool, last int64) *fault {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.armed {
		switch {
		case f.ID <= last || f.Point != point || !applies(f.Fault):
		case f.skipped < f.Skip:
			f.skipped++
		case f.Times == 0 || f.Hits < f.Times:
			if f.Hits++; f.Hold {
				f.Waiting++
			}
			return f
		}
	}
	return nil
}
