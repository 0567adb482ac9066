package ccr

import (
	"context"
	"errors"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// What a cutover needs of a job's engine.

// Clusters returns the clients of a job's two sides, which touch no network until they are used.
func (e *Engine) Clusters(spec job.Spec) (source, target *doris.Cluster, release func()) {
	c := e.connect(spec)
	return c.source, c.target, c.release
}

// Standstill is where a job without a worker has left its target.
type Standstill struct {
	// Database is the target's id, Position the last record of its own binlog, and Restore the
	// newest RESTORE into it.
	Database int64 `json:"database"`
	Position int64 `json:"position"`
	Restore  int64 `json:"restore,omitempty"`
}

// Halt settles the last step of a job that has no worker, cancels its restores, and halts the
// tables that someone else has changed. With thorough it reads all definitions for that. It never
// asks the source. sources are definitions from there, by table id, to remember.
func (e *Engine) Halt(ctx context.Context, j job.Job, thorough bool, sources map[int64]doris.Definition) (at Standstill, state *plan.State, err error) {
	err = e.idle(ctx, j, func(s *session) error {
		database := s.spec.Target.Database
		if err := s.target.CancelTransfer(ctx, doris.Restore, database, labelPrefix(j)); err != nil {
			return err
		}
		// The position comes first, so that a write is either after it or found by the audit.
		if at, err = standstill(ctx, s.target, database); err != nil {
			return err
		}
		var sample []*plan.Table
		if state = s.state; thorough {
			sample = state.Sorted()
		}
		if _, err := s.auditTarget(ctx, sample); err != nil {
			return err
		}
		for id, definition := range sources {
			if t := state.Tables[id]; t != nil {
				state.NoteSuspended(t, definition)
			}
		}
		return s.checkpoint(ctx, nil)
	})
	return at, state, err
}

func standstill(ctx context.Context, c *doris.Cluster, database string) (at Standstill, err error) {
	catalog, err := c.TablesByID(ctx, database)
	if err != nil {
		return at, err
	}
	at.Database = catalog.DatabaseID
	if at.Position, err = c.Tip(ctx, database, -1); err != nil {
		return at, err
	}
	at.Restore, err = lastRestore(ctx, c, database)
	return at, err
}

func lastRestore(ctx context.Context, c *doris.Cluster, database string) (id int64, err error) {
	restores, err := c.Transfers(ctx, doris.Restore, database, "")
	for _, r := range restores {
		if r.Finished() {
			id = max(id, r.ID)
		}
	}
	return id, err
}

// Definitions reads those of a catalog's tables that still exist, by id.
func Definitions(ctx context.Context, c *doris.Cluster, database string, catalog *doris.Catalog) (map[int64]doris.Definition, error) {
	names := map[int64]string{}
	for id, meta := range catalog.Tables {
		names[id] = meta.Name
	}
	return definitions(ctx, c, database, names)
}

// ReadSequel reads the source's binlog from a job's position to its end into q, which has its catalog.
func ReadSequel(ctx context.Context, source *doris.Cluster, database string, state *plan.State, q *plan.Sequel) (err error) {
	if q.Catalog.DatabaseID != state.SourceDB {
		return nil // the positions are another database's
	}
	tip, err := source.Tip(ctx, database, state.Position)
	if err != nil {
		return err
	}
	for r, err := range source.Records(ctx, database, state.Position, tip) {
		switch _, expired := errors.AsType[*doris.ExpiredError](err); {
		case expired:
			q.Expired = true
		case err != nil:
			return err
		default:
			q.Add(r)
		}
	}
	if q.Expired {
		q.Restore, err = lastRestore(ctx, source, database)
	}
	return err
}

// Keep enters, under j's epoch, a table on the target of owner in the ledger. Without an id the
// table is yet to be made; with one, it is left to the recycler.
func (e *Engine) Keep(ctx context.Context, j, owner job.Job, k plan.Kept) error {
	w := e.newWorker(owner)
	defer w.release()
	entry := w.entry(job.EntryTable, k.Names[0], 0, place{Names: k.Names, ID: k.ID})
	entry.Name, entry.Cause = k.Was, k.Cause
	p := store.Postings{Lease: e.lease}
	if k.ID != 0 {
		entry.Bytes, p.Abandon = size(ctx, w.target, owner.Spec.Target.Database, k.Names[0]), []string{entry.ID}
	}
	p.Enter = []job.Entry{entry}
	return e.store.Save(ctx, j, store.Change{Ledger: p})
}
