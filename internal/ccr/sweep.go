package ccr

import (
	"context"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// A working job clears its own scaffolding away at once: that holds nothing which the source
// lacks, and only the job could have put it to use. What it misses is the recycler's.

// staging reports whether a running copy may be making the table of that name.
func (s *session) staging(name string) bool {
	for number := range s.copies {
		if strings.HasPrefix(name, stagePrefix(s.job, number)) {
			return true
		}
	}
	return false
}

// sweep drops the job's staging tables that no copy will use.
func (s *session) sweep(ctx context.Context, strangers map[string]plan.Stranger) error {
	for name := range strangers {
		if !strings.HasPrefix(name, plan.StagePrefix(s.job)) || s.state.Displaced[name] != "" || s.staging(name) {
			continue
		}
		// The name was listed before this write, so if that passes, it is no successor's.
		if err := s.checkpoint(ctx, nil); err != nil {
			return err
		}
		if err := dropTable(ctx, s.target, s.spec.Target.Database, name); err != nil {
			return err
		}
	}
	return nil
}

// disown lets go of the entries of copies that have ended. Their staging tables are in
// place or swept by now.
func (s *session) disown(ctx context.Context) error {
	entries, err := s.engine.store.Ledger(ctx, s.job.ID)
	if err != nil {
		return err
	}
	var p store.Postings
	for _, e := range entries {
		at, err := placeOf(e)
		_, running := s.copies[at.Copy]
		switch {
		case err != nil:
			return err
		case e.Kind == job.EntryStaging && !s.staging(e.Name):
			p.Forget = append(p.Forget, e.ID)
		case e.Owned && (e.Kind == job.EntryCopy && !running || e.Kind == job.EntryTable):
			p.Abandon = append(p.Abandon, e.ID)
		}
	}
	if len(p.Forget)+len(p.Abandon) == 0 {
		return nil
	}
	return s.post(ctx, p)
}

// auditRestores looks for a restore that an earlier worker sent late. Its snapshot is gone,
// so it would hold the database's slot, and block the partitions that it names, for a day.
func (s *session) auditRestores(ctx context.Context) error {
	restores, err := s.target.Transfers(ctx, doris.Restore, s.spec.Target.Database, labelPrefix(s.job))
	if len(restores) == 0 || restores[len(restores)-1].ID == s.auditor.restoreID {
		return err
	}
	last := restores[len(restores)-1]
	if !last.Running() {
		s.auditor.restoreID, s.state.Misaligned = last.ID, true // it may have left a table to sweep
		return nil
	}
	entries, err := s.engine.store.Ledger(ctx, s.job.ID)
	if err != nil || slices.ContainsFunc(entries, func(e job.Entry) bool {
		p, _ := placeOf(e) // a damaged entry lists nothing
		return e.Kind == job.EntryCopy && e.Owned && p.Restore == last.Label
	}) {
		return err
	}
	// It may have finished, and its entry gone, since the first look.
	if restores, err = s.target.Transfers(ctx, doris.Restore, s.spec.Target.Database, last.Label); !slices.ContainsFunc(restores, doris.Transfer.Running) {
		return err
	}
	s.state.Note("late_restore", "", "cancelling restore %s, which an earlier attempt sent late", last.Label)
	if err := s.checkpoint(ctx, nil); err != nil {
		return err
	}
	return s.target.CancelTransfer(ctx, doris.Restore, s.spec.Target.Database, last.Label)
}
