package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

// ErrChanged refuses a change to an entry that is no longer as its caller read it.
var ErrChanged = errors.New("the ledger entry has changed meanwhile")

const (
	entryColumns = "id, job_id, version, state, owned, expires, marked, body"
	insertEntry  = "INSERT INTO dorisync_ledger (" + entryColumns + ") "
	updateEntry  = "UPDATE dorisync_ledger SET version = version + 1, "
)

// Postings are an owner's changes to its entries. They are made in the order of the fields.
type Postings struct {
	// Enter makes entries live and owned, whatever they were.
	Enter []job.Entry
	// Commit rewrites entries as committing. It fails the whole change with
	// job.ErrRecycled if one is marked or missing.
	Commit []job.Entry
	// Release makes committing entries live again.
	Release []string
	// Abandon leaves entries to the recycler.
	Abandon []string
	// Forget removes entries whose things are gone, or in use for good.
	Forget []string

	// Lease is how long the entries last if they are not renewed.
	Lease time.Duration
}

func (b *batch) post(keys secret.Keys, p Postings) error {
	lease := p.Lease.Milliseconds()
	for _, e := range p.Enter {
		body, err := encodeEntry(keys, e)
		if err != nil {
			return err
		}
		b.add(insertEntry+"VALUES (?, ?, "+clock+", 'live', 1, "+clock+" + ?, 0, ?) ON CONFLICT (id) DO UPDATE SET "+
			"version = dorisync_ledger.version + 1, state = 'live', owned = 1, expires = excluded.expires, marked = 0, body = excluded.body",
			e.ID, e.JobID, lease, body)
	}
	for _, e := range p.Commit {
		body, err := encodeEntry(keys, e)
		if err != nil {
			return err
		}
		b.require(fmt.Errorf("%s %s: %w", e.Kind, e.Name, job.ErrRecycled),
			updateEntry+"state = 'committing', expires = "+clock+" + ?, body = ? WHERE id = ? AND state IN ('live', 'committing')", lease, body, e.ID)
	}
	for _, id := range p.Release {
		b.add(updateEntry+"state = 'live' WHERE id = ? AND state = 'committing'", id)
	}
	for _, id := range p.Abandon {
		b.add(updateEntry+"owned = 0, expires = "+clock+" WHERE id = ? AND owned = 1", id)
	}
	for _, id := range p.Forget {
		b.add("DELETE FROM dorisync_ledger WHERE id = ?", id)
	}
	return nil
}

// Renew extends the leases of the entries that a job owns. With revive, it also brings back
// those that were marked while the job had no worker.
func (s *Store) Renew(ctx context.Context, j job.Job, lease time.Duration, revive bool) error {
	const owned = " WHERE job_id = ? AND owned = 1 AND state "
	var b batch
	if revive {
		b.add("UPDATE dorisync_ledger SET state = 'live', marked = 0"+owned+"= 'marked'", j.ID)
	}
	b.add(updateEntry+"expires = "+clock+" + ?"+owned+"IN ('live', 'committing')", lease.Milliseconds(), j.ID)
	return s.fenced(ctx, j, b)
}

// Ledger returns a job's entries, or all if jobID is empty, the first to expire first.
func (s *Store) Ledger(ctx context.Context, jobID string) ([]job.Entry, error) {
	query, args := "SELECT "+entryColumns+" FROM dorisync_ledger", []any{}
	if jobID != "" {
		query, args = query+" WHERE job_id = ?", append(args, jobID)
	}
	entries := []job.Entry{}
	err := s.read(ctx, func(rows *sql.Rows) error {
		var e job.Entry
		var expires, marked int64
		var text []byte
		if err := rows.Scan(&e.ID, &e.JobID, &e.Version, &e.State, &e.Owned, &expires, &marked, &text); err != nil {
			return err
		}
		if e.Expires = time.UnixMilli(expires).UTC(); marked != 0 {
			e.Marked = time.UnixMilli(marked).UTC()
		}
		err := decodeEntry(s.keys, text, &e)
		entries = append(entries, e)
		return err
	}, query+" ORDER BY expires, id", args...)
	return entries, err
}

// Rewrite stores an entry's new state, times and body, unless it has changed since it was
// read. It returns the entry as stored.
func (s *Store) Rewrite(ctx context.Context, e job.Entry) (job.Entry, error) {
	body, err := encodeEntry(s.keys, e)
	if err != nil {
		return e, err
	}
	var marked int64
	if !e.Marked.IsZero() {
		marked = e.Marked.UnixMilli()
	}
	err = s.swap(ctx, updateEntry+"state = ?, expires = ?, marked = ?, body = ? WHERE id = ? AND version = ?",
		string(e.State), e.Expires.UnixMilli(), marked, body, e.ID, e.Version)
	e.Version++
	return e, err
}

// Strike removes an entry, unless it has changed since it was read.
func (s *Store) Strike(ctx context.Context, e job.Entry) error {
	return s.swap(ctx, "DELETE FROM dorisync_ledger WHERE id = ? AND version = ?", e.ID, e.Version)
}

func (s *Store) swap(ctx context.Context, statement string, args ...any) error {
	var b batch
	b.require(ErrChanged, statement+" AND "+sameFormat, args...)
	return s.writeOr(ctx, b, ErrChanged)
}
