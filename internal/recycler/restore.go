package recycler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// ErrNoEntry is returned for a name that the ledger does not list.
var ErrNoEntry = errors.New("the recycler holds nothing of that id or name")

func noEntry(name string) error {
	return fmt.Errorf("%q: %w; see dorisync recycle list", name, ErrNoEntry)
}

// Held lists a job's entries, or all if jobID is empty.
func (r *Recycler) Held(ctx context.Context, jobID string) (job.Held, error) {
	entries, err := r.Store.Ledger(ctx, jobID)
	held := job.Held{Count: len(entries), Entries: entries}
	for i, e := range entries {
		held.Bytes += e.Bytes
		entries[i].Due = cmp.Or(e.Marked, e.Expires).Add(r.Policy.wait(e))
	}
	return held, err
}

// Restore brings back the entry of that id or name. A dropped or replaced table leaves the
// ledger, and gets its old name again, or as if that is not empty. Anything else gets a new lease.
func (r *Recycler) Restore(ctx context.Context, which, as string) (job.Entry, error) {
	e, err := r.find(ctx, which)
	if err != nil {
		return e, err
	}
	now, err := r.Store.Now(ctx)
	switch {
	case err != nil:
		return e, err
	case e.State == job.Removing:
		return e, invalid("%s is being deleted, and can no longer be brought back", e)
	case e.State == job.Committing:
		return e, invalid("%s is being put to use or set aside; try again in a moment, or settle it with: dorisync recycle run --expire --only %s", e, e.ID)
	case e.Kind != job.EntryTable && as != "":
		return e, invalid("%s is not a table that was dropped or replaced, so it takes no new name", e)
	}
	e.State, e.Marked, e.Expires = job.Live, time.Time{}, now.Add(r.Policy.Lease)
	if e.Kind != job.EntryTable {
		return r.Store.Rewrite(ctx, e)
	}

	// The rename is a commit like an owner's. If this process dies in it, a pass asks Doris.
	e.State = job.Committing
	if e, err = r.Store.Rewrite(ctx, e); err != nil {
		return e, err
	}
	name := cmp.Or(as, e.Name)
	failure := r.Things.Reinstate(ctx, e, name)
	ctx = context.WithoutCancel(ctx)
	if failure != nil {
		e.State, e.Expires = job.Live, now // its waiting period starts anew
		_, err = r.Store.Rewrite(ctx, e)
		return e, errors.Join(failure, err)
	}
	r.Log.Info(fmt.Sprintf("brought back %s as %s", e, name), "job", e.Job)
	err = r.Store.Strike(ctx, e)
	e.State, e.Name = job.Live, name
	return e, err
}

func (r *Recycler) find(ctx context.Context, which string) (job.Entry, error) {
	entries, err := r.entries(ctx)
	entries = slices.DeleteFunc(entries, func(e job.Entry) bool { return e.ID != which && e.Name != which })
	switch {
	case err != nil:
		return job.Entry{}, err
	case len(entries) == 0:
		return job.Entry{}, noEntry(which)
	case len(entries) > 1:
		var ids []string
		for _, e := range entries {
			ids = append(ids, e.ID)
		}
		return job.Entry{}, invalid("%d entries are called %q; give one of their ids, here from oldest to newest: %s", len(ids), which, strings.Join(ids, ", "))
	}
	return entries[0], nil
}

func invalid(format string, args ...any) error {
	return &job.InvalidError{Problem: fmt.Sprintf(format, args...)}
}
