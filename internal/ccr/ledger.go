package ccr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// A place is where the thing of a ledger entry is. It has to do without the job, which the
// entry may outlive.
type place struct {
	Source job.Endpoint `json:"source,omitzero"`
	Target job.Endpoint `json:"target"`

	// Transactions have labels that start with Prefix, or else are among Labels.
	Prefix string   `json:"prefix,omitempty"`
	Labels []string `json:"labels,omitempty"`

	// A copy has the backup that its entry is named after, for these source tables.
	Copy    int64   `json:"copy,omitempty"`
	Tables  []int64 `json:"tables,omitempty"`
	Restore string  `json:"restore,omitempty"` // also of a staging table

	// A table counts only while it has one of Names. Its ID is unknown until it has been
	// restored, and until then no other table can have had its name.
	Names []string `json:"names,omitempty"`
	ID    int64    `json:"id,omitempty"`
	// Session is the connection on which a statement about the table is in doubt.
	Session doris.SessionID `json:"session,omitzero"`
}

func placeOf(e job.Entry) (p place, err error) {
	if err := json.Unmarshal(e.Where, &p); err != nil {
		return p, fmt.Errorf("the ledger entry %s is damaged: %w", e.ID, err)
	}
	return p, nil
}

func (w *Worker) entry(kind job.EntryKind, key string, bytes int64, p place) job.Entry {
	e := w.job.Entry(kind, key)
	p.Target = w.spec.Target
	e.Where, _ = json.Marshal(p) // it is plain data
	e.Bytes = bytes
	return e
}

func (w *Worker) stagingEntry(name string, bytes int64, p place) job.Entry {
	p.Names = []string{name}
	return w.entry(job.EntryStaging, name, bytes, p)
}

func (w *Worker) keptEntry(k plan.Kept, bytes int64, session doris.SessionID) job.Entry {
	e := w.entry(job.EntryTable, fmt.Sprint(k.ID), bytes, place{Names: k.Names, ID: k.ID, Session: session})
	e.Name, e.Cause = k.Was, k.Cause
	return e
}

func (w *Worker) post(ctx context.Context, p store.Postings) error {
	return w.save(ctx, store.Change{Ledger: p})
}

// renew keeps the recycler off the job's entries for as long as this worker lives.
func (w *Worker) renew(ctx context.Context) {
	for clock.Slept(ctx, w.engine.lease/4) {
		// If the store is away for a whole lease, commits are refused and the work is done again.
		if errors.Is(w.engine.store.Renew(ctx, w.job, w.engine.lease, false), store.ErrFenced) {
			return
		}
	}
}

// size is the disk that a table holds, or zero if Doris does not say.
func size(ctx context.Context, c *doris.Cluster, database, table string) int64 {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	bytes, _ := c.Size(ctx, database, table) // it is only for show
	return bytes
}
