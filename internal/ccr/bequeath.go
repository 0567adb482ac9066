package ccr

import (
	"context"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/job"
)

// Bequest is what a job has for ccr-syncer to go on from.
type Bequest struct {
	plan.Heritage
	// Obstacles say why ccr-syncer could not go on without a full copy.
	Obstacles []string
	// Untouched says that the job has applied nothing since it was taken over.
	Untouched bool
	// Skips are the records ahead that the operator has ordered skipped.
	Skips []int64
}

// Bequeath completes the last record of a job that has no worker, and says where it then stands.
func (e *Engine) Bequeath(ctx context.Context, j job.Job) (b Bequest, err error) {
	err = e.idle(ctx, j, func(s *session) error {
		if b.Untouched = s.state.Heritage != nil; !b.Untouched && s.state.SourceDB != 0 {
			if err := s.comeToRest(ctx); err != nil {
				return err
			}
		}
		b.Heritage, b.Obstacles = s.state.Bequest()
		if b.Skips = s.state.Skips(); b.Untouched || b.Obstacles != nil {
			return nil
		}
		target, err := s.target.TablesByID(ctx, s.spec.Target.Database)
		if err != nil {
			return err
		}
		b.TargetDB = target.DatabaseID
		if !slices.ContainsFunc(slices.Collect(maps.Values(b.Tables)), func(t *plan.Heir) bool { return t.Seq != 0 }) {
			return nil
		}
		// ccr-syncer takes a copy's name to be as far ahead as its rows.
		renamed, err := s.namesChangedAfter(ctx, b.Position)
		if renamed {
			b.Obstacles = []string{"it is catching up with a copy, past tables that were created, dropped or renamed"}
		}
		return err
	})
	return b, err
}

// comeToRest runs the statements that the job owes, and halts the tables that someone else has changed.
func (s *session) comeToRest(ctx context.Context) (err error) {
	if !s.job.Desynced {
		if s.state.Placer, err = s.placer(ctx); err != nil {
			return err
		}
		s.reader = &reader{}
		for _, chore := range []func(context.Context) error{s.replay, s.align, s.syncViews} {
			if err := chore(ctx); err != nil {
				return err
			}
		}
	}
	if _, err := s.auditTarget(ctx, nil); err != nil {
		return err
	}
	return s.checkpoint(ctx, nil)
}
