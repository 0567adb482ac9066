package ccr

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
)

const (
	// Each definition costs a query, so an audit reads those of this many tables, in turn.
	definitionsPerAudit = 64
	definitionsAtOnce   = 8
	// Audits take at most one part in this many of a session's time.
	auditShare = 10
	// confirmAfter is how soon a finding is looked at again.
	confirmAfter = 200 * time.Millisecond
)

// auditor is when and where the next audit looks.
type auditor struct {
	// next is due, unless a tick or a hurry has brought it forward.
	next, due time.Time
	suspects  map[string]bool
	// The definitions of the tables with ids after from were read last, up to the id through.
	from, through int64
	// backends are those that have been seen to keep a binlog, by side and id.
	backends map[[2]any]bool
	view     string // the last whose definition was read
	// restoreID is the job's newest restore that has been seen to end.
	restoreID int64
	defined   time.Time // when a round last read a table job's definitions
}

func (a *auditor) hurry(within time.Duration) {
	if soon := time.Now().Add(within); soon.Before(a.next) {
		a.next = soon
	}
}

// audit looks, on a timer, for what the binlog does not tell.
func (s *session) audit(ctx context.Context) error {
	if !time.Now().Before(s.auditor.next) {
		took, err := s.beginAudit(ctx)
		if err != nil {
			return err
		}
		s.auditor.due = time.Now().Add(max(s.spec.ReconcileInterval, auditShare*took))
		if s.auditor.next = s.auditor.due; s.rounds.shared() {
			s.auditor.next = s.rounds.tickBy(s.auditor.due)
		}
	}
	if suspects, concluded := s.state.ConcludeAudit(); concluded {
		if s.auditor.suspects = suspects; len(suspects) > 0 || s.state.Unverified {
			if s.rounds != nil {
				s.auditor.next = s.auditor.due // a tick may be too soon for the source to have logged a change
			}
			s.auditor.hurry(confirmAfter)
		}
	}
	return nil
}

// beginAudit returns how long its calls took.
func (s *session) beginAudit(ctx context.Context) (time.Duration, error) {
	if seen, err := s.auditShared(ctx); err != nil {
		return 0, err
	} else if seen != nil {
		return seen.took, nil
	}
	started := time.Now()
	err := s.auditAlone(ctx)
	return time.Since(started), err
}

func (s *session) auditAlone(ctx context.Context) error {
	for _, look := range []func(context.Context) error{s.notePresent, s.auditClusters, s.auditTxns, s.auditRestores, s.auditViews} {
		if err := look(ctx); err != nil {
			return err
		}
	}
	s.layouts = layouts{}
	sample := s.sample()
	targets, err := s.auditTarget(ctx, sample)
	if err != nil || s.state.Auditing() {
		return err
	}

	a := &plan.Audit{Target: targets, Temp: map[int64]bool{}, Suspects: s.auditor.suspects}
	if a.Catalog, err = s.listSource(ctx); err != nil {
		return err
	}
	if err := s.sameDatabase(a.Catalog.DatabaseID); err != nil {
		return err
	}
	names := map[int64]string{}
	for _, t := range sample {
		if meta := a.Catalog.Tables[t.ID]; meta != nil {
			names[t.ID] = meta.Name
		}
	}
	if a.Source, err = definitions(ctx, s.source, s.spec.Source.Database, names); err != nil {
		return err
	}
	for id, t := range s.state.Tables {
		if meta := a.Catalog.Tables[id]; t.HasUnknownPartitions(meta) {
			temp, err := s.source.TempPartitions(ctx, s.spec.Source.Database, meta.Name)
			if doris.Passing(err) {
				return err
			}
			maps.Copy(a.Temp, temp)
		}
	}
	if a.Tip, err = s.source.Tip(ctx, s.spec.Source.Database, s.state.Position); err != nil {
		return err
	}
	s.state.BeginAudit(a)
	return nil
}

// sample picks the tables whose definitions are read: all after a hole in the binlog, the
// same again to confirm a finding, or else the next ones in turn.
func (s *session) sample() []*plan.Table {
	a := &s.auditor
	tables := slices.DeleteFunc(s.state.Sorted(), func(t *plan.Table) bool { return !t.Watched() && t.Hold != plan.HoldBinlogOff })
	if s.state.Unverified || len(tables) <= definitionsPerAudit {
		return tables
	}
	if len(a.suspects) == 0 {
		a.from = a.through
	}
	start := max(0, slices.IndexFunc(tables, func(t *plan.Table) bool { return t.ID > a.from }))
	tables = tables[start:min(start+definitionsPerAudit, len(tables))]
	a.through = tables[len(tables)-1].ID
	return tables
}

// auditTarget halts the tables that someone else has changed, and returns the sample's definitions.
func (s *session) auditTarget(ctx context.Context, sample []*plan.Table) (map[int64]doris.Definition, error) {
	watched := slices.DeleteFunc(s.state.Sorted(), func(t *plan.Table) bool { return !t.Watched() })
	target, _, err := s.checkLockstep(ctx, watched)
	if err != nil {
		return nil, err
	}
	s.state.TargetDB = cmp.Or(target.DatabaseID, s.state.TargetDB)
	names := map[int64]string{}
	for _, t := range sample {
		if t.Watched() {
			names[t.ID] = t.Target.Name
		}
	}
	found, err := definitions(ctx, s.target, s.spec.Target.Database, names)
	for _, t := range sample {
		if definition, ok := found[t.ID]; ok {
			if change := t.Target.CheckDefinition(definition); change != nil {
				s.state.Foreign(t, *change)
			}
		}
	}
	return found, err
}

// definitions reads those of the named tables that still exist.
func definitions(ctx context.Context, c *doris.Cluster, database string, names map[int64]string) (map[int64]doris.Definition, error) {
	var mu sync.Mutex
	found := map[int64]doris.Definition{}
	var group errgroup.Group
	group.SetLimit(definitionsAtOnce)
	for id, name := range names {
		group.Go(func() error {
			definition, err := c.Definition(ctx, database, name)
			if doris.Passing(err) {
				return err
			} else if err == nil {
				mu.Lock()
				defer mu.Unlock()
				found[id] = definition
			}
			return nil
		})
	}
	return found, group.Wait()
}
