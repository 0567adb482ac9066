package ccr

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// gatherFor is how long a round waits for one more job.
const gatherFor = 25 * time.Millisecond

// rounds lets the table jobs between two databases audit on one set of calls.
//
// Their audits fall due on the same ticks. Each job then joins a round and waits for it, so all
// that the round reads is newer than the job's last step, just as if the job had read it. Nothing
// is kept from one round to the next.
type rounds struct {
	read  func(context.Context, []interest) (*sight, error)
	every time.Duration
	phase time.Duration // so that the databases of a node do not all tick together

	mu        sync.Mutex
	jobs      int
	gathering *round
	last      *round // the newest that has stopped gathering
}

// An interest is what one job wants to see.
type interest struct {
	names              []string // at the source
	sourceID, targetID int64
	targetName         string
	position           int64
	defined            time.Time // when its definitions were last read
}

// A sight is what a round has read. It is shared, and must not be changed.
type sight struct {
	backends       [2]map[int64]doris.Backend // the source's, and the target's
	restores       []doris.Transfer
	source, target *doris.Catalog
	named          map[string]int64 // the source's tables
	// The definitions are those of the jobs whose turn it was, by the id on their own side.
	sourceDefinitions, targetDefinitions map[int64]doris.Definition
	tip                                  int64
	took                                 time.Duration
}

type round struct {
	interests []interest
	waiting   int
	joined    chan struct{}
	abandon   context.CancelFunc
	done      chan struct{}
	seen      *sight // nil if it failed
}

// enrol counts a table job in, until leave is called.
func (e *Engine) enrol(spec job.Spec, c clusters) (_ *rounds, leave func()) {
	from, to := spec.Source.Database, spec.Target.Database
	rs, release := e.rounds.get([5]any{c.source, from, c.target, to, spec.ReconcileInterval}, func() *rounds {
		read := func(ctx context.Context, all []interest) (*sight, error) { return readSight(ctx, c, from, to, all) }
		return &rounds{read: read, every: spec.ReconcileInterval, phase: rand.N(spec.ReconcileInterval)}
	}, nil)
	rs.count(1)
	return rs, func() { rs.count(-1); release() }
}

func (rs *rounds) count(change int) int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.jobs += change
	return rs.jobs
}

// shared reports whether there is another job to share with. rs may be nil.
func (rs *rounds) shared() bool { return rs != nil && rs.count(0) > 1 }

// tickBy returns the last tick that is no later than a deadline.
func (rs *rounds) tickBy(deadline time.Time) time.Time {
	return deadline.Add(-(time.Duration(deadline.UnixNano()) + rs.phase) % rs.every)
}

// join returns what the next round sees, or nil if that fails or ctx ends first.
func (rs *rounds) join(ctx context.Context, want interest) *sight {
	rs.mu.Lock()
	r := rs.gathering
	if r == nil {
		reading, abandon := context.WithCancel(context.Background()) // it is no one job's
		r = &round{joined: make(chan struct{}, 1), abandon: abandon, done: make(chan struct{})}
		rs.gathering = r
		go rs.run(reading, r, rs.last)
	}
	r.interests, r.waiting = append(r.interests, want), r.waiting+1
	rs.mu.Unlock()
	select {
	case r.joined <- struct{}{}:
	default:
	}

	defer rs.leave(r)
	select {
	case <-r.done:
		return r.seen
	case <-ctx.Done():
		return nil
	}
}

// leave ends a round with its last job.
func (rs *rounds) leave(r *round) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.waiting--; r.waiting > 0 {
		return
	}
	if r.abandon(); rs.gathering == r {
		rs.gathering = nil
	}
	if rs.last == r {
		rs.last = nil
	}
}

// run gathers for as long as the round before is reading, so that latecomers share one too.
func (rs *rounds) run(ctx context.Context, r, before *round) {
	defer close(r.done)
	if before != nil {
		select {
		case <-before.done:
		case <-ctx.Done():
		}
	}
	for gathered := false; !rs.seal(r, gathered); {
		select {
		case <-r.joined:
		case <-time.After(gatherFor):
			gathered = true
		case <-ctx.Done():
			return
		}
	}
	r.seen, _ = rs.read(ctx, r.interests) // each job meets the error for itself
}

// seal stops a round's gathering if all jobs have joined, or if it has waited long enough.
func (rs *rounds) seal(r *round, gathered bool) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.gathering != r || !gathered && len(r.interests) < rs.jobs {
		return false
	}
	rs.gathering, rs.last = nil, r
	return true
}

// readSight makes an audit's calls, in an audit's order, for many jobs at once.
func readSight(ctx context.Context, c clusters, from, to string, all []interest) (_ *sight, err error) {
	seen, began := &sight{named: map[string]int64{}}, time.Now()
	names, targets, position := map[string]bool{}, []int64{}, all[0].position
	for _, want := range all {
		for _, name := range want.names {
			names[name] = true
		}
		targets, position = append(targets, want.targetID), min(position, want.position)
	}
	if seen.backends, err = c.listNodes(ctx); err != nil {
		return nil, err
	} else if seen.restores, err = c.target.Transfers(ctx, doris.Restore, to, labelStart); err != nil {
		return nil, err
	} else if seen.target, err = c.target.TablesByID(ctx, to, targets...); err != nil {
		return nil, err
	} else if seen.source, err = c.source.TablesByName(ctx, from, slices.Collect(maps.Keys(names))...); err != nil {
		return nil, err
	}
	for id, t := range seen.source.Tables {
		seen.named[t.Name] = id
	}
	sourceNames, targetNames := map[int64]string{}, map[int64]string{}
	for _, want := range inTurn(all) {
		if t := seen.source.Tables[want.sourceID]; t != nil {
			sourceNames[want.sourceID], targetNames[want.targetID] = t.Name, want.targetName
		}
	}
	if seen.targetDefinitions, err = definitions(ctx, c.target, to, targetNames); err != nil {
		return nil, err
	} else if seen.sourceDefinitions, err = definitions(ctx, c.source, from, sourceNames); err != nil {
		return nil, err
	}
	seen.tip, err = c.source.Tip(ctx, from, position)
	if seen.took = time.Since(began); err != nil {
		return nil, err
	}
	return seen, nil
}

// inTurn picks as many jobs as a database job's audit reads definitions of: those that have waited longest.
func inTurn(all []interest) []interest {
	sorted := slices.SortedStableFunc(slices.Values(all), func(a, b interest) int { return a.defined.Compare(b.defined) })
	return sorted[:min(len(sorted), definitionsPerAudit)]
}
