package ccr

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// idle runs do for a job that has no worker, once its last step is settled.
func (e *Engine) idle(ctx context.Context, j job.Job, do func(*session) error) error {
	w := e.newWorker(j)
	defer w.release()
	s, err := w.newSession(ctx)
	if err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	return do(s)
}

// WindDown does for a job that is not to run what its worker would have done on Stop. Unless
// the job ran until now, that is nothing but for an open intent.
func (e *Engine) WindDown(ctx context.Context, j job.Job, ran bool) {
	w := e.newWorker(j)
	defer w.release()
	if s, err := w.newSession(ctx); ran || err != nil || s.intent != nil {
		w.windDown(ctx)
	}
}

// MarkSynced sets is_being_synced on the target tables of a job that has no worker.
// Clearing it hands them over for use: Doris manages their dynamic partitions again.
func (e *Engine) MarkSynced(ctx context.Context, j job.Job, synced bool) error {
	return e.idle(ctx, j, func(s *session) error {
		if !synced {
			if err := s.target.CancelTransfer(ctx, doris.Restore, s.spec.Target.Database, labelPrefix(j)); err != nil {
				return err
			}
			s.callOffInPlace(ctx)
		}
		if s.state.Heritage != nil {
			return s.markHeritage(ctx, synced)
		}
		return s.markAll(ctx, s.state.Sorted(), synced)
	})
}

func (s *session) markAll(ctx context.Context, tables []*plan.Table, synced bool) error {
	var failed []string
	var last error
	for _, t := range tables {
		if t.Target == nil {
			continue
		}
		if err := s.checkpoint(ctx, nil); err != nil { // another command may have taken over
			return err
		}
		if err := s.markSynced(ctx, t, synced); err != nil {
			failed, last = append(failed, t.Target.Name), err
		}
	}
	if last != nil {
		return fmt.Errorf("failed tables: %s; the last error: %w", strings.Join(failed, ","), last)
	}
	return nil
}

// callOffInPlace releases the snapshots of copies in place, whose restores may be on their way
// still. It does not wait long: a source that is down serves no late restore either.
func (s *session) callOffInPlace(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, windDownTimeout)
	defer cancel()
	for _, record := range s.copies {
		if record.InPlace == nil || record.Backup == "" {
			continue
		}
		c := &copier{Worker: s.Worker, copyRecord: record}
		err := c.release(ctx)
		if err == nil { // without its entry, the copy starts over if the job ever goes on
			err = s.post(ctx, store.Postings{Forget: []string{c.copyEntry().ID}})
		}
		if err != nil {
			s.log.Warn("the snapshot of a partition copy is left to the recycler", "error", err)
		}
	}
}

func (s *session) markSynced(ctx context.Context, t *plan.Table, synced bool) error {
	properties := []map[string]string{{"is_being_synced": fmt.Sprint(synced)}}
	if !synced && t.Dynamic == "true" {
		properties = append(properties, map[string]string{plan.DynamicEnable: "true"})
	}
	for _, set := range properties {
		err := s.target.Exec(ctx, "ALTER TABLE "+doris.Name(s.spec.Target.Database, t.Target.Name)+" SET "+doris.Properties(set))
		if err != nil && !errors.Is(err, doris.ErrNoChange) {
			return err
		}
	}
	return nil
}

// Dismantle removes what a job with no worker has left on the clusters: open transactions,
// running copies, snapshots and staging tables. The replicated tables stay, and the recycler
// looks again later, in case a request was still on its way.
func (e *Engine) Dismantle(ctx context.Context, j job.Job) error {
	return e.idle(ctx, j, func(s *session) error {
		for _, record := range s.copies {
			(&copier{Worker: s.Worker, copyRecord: record}).tidy(ctx)
		}
		clear(s.copies)
		if s.state.Heritage != nil {
			if _, err := s.settleHeritage(ctx); err != nil {
				return err
			}
			return s.cancelOldBackup(ctx)
		}
		objects, err := s.target.Objects(ctx, s.spec.Target.Database)
		if err != nil {
			return err
		}
		return s.sweep(ctx, plan.New(j).Strangers(objects))
	})
}
