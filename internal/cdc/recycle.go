package cdc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// A place is where the thing of a ledger entry is. It has to do without the job, which the
// entry may outlive.
type place struct {
	Target job.Endpoint `json:"target"`
	// Table is a name that holds the job's id and epoch, so no other table ever has it.
	Table string `json:"table,omitempty"`
	// Source and Epoch are a slot's job at its end.
	Source *job.Spec `json:"source,omitempty"`
	Epoch  int64     `json:"epoch,omitempty"`
}

func (w *Worker) entry(kind job.EntryKind, key string, p place) job.Entry {
	e := w.job.Entry(kind, key)
	p.Target = w.spec.Target
	e.Where, _ = json.Marshal(p) // it is plain data
	return e
}

func dropTable(ctx context.Context, target *doris.Cluster, database, name string) error {
	if err := target.Exec(ctx, "DROP TABLE IF EXISTS "+doris.Name(database, name)+" FORCE"); !errors.Is(err, doris.ErrNoDatabase) {
		return err
	}
	return nil
}

// An Engine is the recycler's hands on what its jobs have left.

func (e *Engine) at(entry job.Entry, do func(place, *doris.Cluster) error) error {
	var p place
	if err := json.Unmarshal(entry.Where, &p); err != nil {
		return fmt.Errorf("the ledger entry %s is damaged: %w", entry.ID, err)
	}
	target := e.target(p.Target)
	defer target.Close()
	return do(p, target)
}

// Settle reports whether a table that was being renamed has been.
func (e *Engine) Settle(ctx context.Context, entry job.Entry) (used bool, err error) {
	err = e.at(entry, func(p place, target *doris.Cluster) error {
		info, err := target.Describe(ctx, p.Target.Database, p.Table)
		used = info == nil
		return err
	})
	return used, err
}

// Remove deletes an entry's thing.
func (e *Engine) Remove(ctx context.Context, entry job.Entry) error {
	return e.at(entry, func(p place, target *doris.Cluster) error {
		switch entry.Kind {
		case job.EntryTransactions:
			return abortLoads(ctx, target, p.Target.Database, labelPrefix(entry.JobID), func(string) bool { return false })
		case job.EntrySlot:
			// The deletion that wrote the entry may have got no further.
			if j, err := e.store.Get(ctx, entry.Job); j.ID == entry.JobID && j.Epoch != p.Epoch {
				return nil
			} else if err != nil && !errors.Is(err, job.ErrNotFound) {
				return err
			}
			src, err := e.source(job.Job{ID: entry.JobID, Epoch: p.Epoch, Spec: *p.Source})
			if err != nil {
				return err
			}
			defer src.Close()
			return src.Dismantle(ctx)
		}
		return dropTable(ctx, target, p.Target.Database, p.Table)
	})
}

// Reinstate renames a table that was set aside.
func (e *Engine) Reinstate(ctx context.Context, entry job.Entry, as string) error {
	return e.at(entry, func(p place, target *doris.Cluster) error {
		objects, err := target.Objects(ctx, p.Target.Database)
		switch {
		case err != nil && !errors.Is(err, doris.ErrNoDatabase):
			return err
		case objects[p.Table] == 0:
			return &job.InvalidError{Problem: fmt.Sprintf("someone has dropped or renamed the %s on the target", entry)}
		case objects[as] != 0:
			return &job.InvalidError{Problem: fmt.Sprintf("the target already has a table %s; bring this one back under another name, with --as", as)}
		}
		return target.Exec(ctx, "ALTER TABLE "+doris.Name(p.Target.Database, p.Table)+" RENAME "+doris.Name(as))
	})
}
