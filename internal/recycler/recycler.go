// Package recycler removes what jobs have left on their clusters, and never in one step.
//
// It knows only the ledger. A pass marks an entry whose lease has run out. A later pass,
// after the waiting period, confirms the mark, has the thing's owner aborted and the thing
// deleted, and only then strikes the entry. Each change to an entry is a compare-and-swap
// against its owner's commit, so one of the two is refused; and each step can be repeated,
// so passes may crash, and may run on several nodes at once.
package recycler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	entriesAtOnce = 4
	entryTimeout  = 10 * time.Minute // a snapshot is released tablet by tablet
)

// Policy is how patient the recycler is.
type Policy struct {
	Every time.Duration // between passes; zero leaves them to the operator
	Lease time.Duration // how long an entry lasts that its job does not renew
	// Wait lies between an entry's mark and its removal. TableWait does so for a table that
	// was dropped or replaced, which may hold the only copy of its rows.
	Wait, TableWait time.Duration
}

// DefaultPolicy keeps a table over a weekend.
var DefaultPolicy = Policy{Every: time.Minute, Lease: time.Hour, Wait: time.Hour, TableWait: 72 * time.Hour}

func (p Policy) wait(e job.Entry) time.Duration {
	if e.Kind == job.EntryTable {
		return p.TableWait
	}
	return p.Wait
}

// Things acts on what entries stand for. Each method is safe to repeat.
type Things interface {
	// Settle cuts off the commit that an entry's owner had begun. It reports whether that
	// has put the thing to use, so that there is nothing left to recycle.
	Settle(ctx context.Context, e job.Entry) (used bool, err error)
	// Remove aborts what is at work on the thing, and deletes it. One that is missing is no error.
	Remove(ctx context.Context, e job.Entry) error
	// Reinstate gives a displaced table a name of the operator's again.
	Reinstate(ctx context.Context, e job.Entry, name string) error
}

// Recycler works through a store's ledger.
type Recycler struct {
	Store  *store.Store
	Things Things
	Policy Policy
	Log    *slog.Logger
}

// Haste narrows a pass, or hurries it. No pass both marks and removes an entry.
type Haste struct {
	Only   string `json:"only,omitempty"`    // an entry's id or a job's name
	Expire bool   `json:"expire,omitempty"`  // take leases as run out; a job that is at work starts over
	NoWait bool   `json:"no_wait,omitempty"` // take waiting periods as over
}

// Report counts what a pass did.
type Report struct {
	Settled  int      `json:"settled"`
	Marked   int      `json:"marked"`
	Removed  int      `json:"removed"`
	Failures []string `json:"failures"`
}

// Run makes passes until ctx ends.
func (r *Recycler) Run(ctx context.Context) {
	for ticks := time.Tick(r.Policy.Every); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if _, err := r.Pass(ctx, Haste{}); err != nil && ctx.Err() == nil {
			r.Log.Warn("the recycler cannot read its ledger", "error", err)
		}
	}
}

// Pass takes each entry that is due one step further.
func (r *Recycler) Pass(ctx context.Context, haste Haste) (Report, error) {
	report := Report{Failures: []string{}}
	entries, err := r.entries(ctx)
	if err != nil {
		return report, err
	}
	if haste.Only != "" {
		entries = slices.DeleteFunc(entries, func(e job.Entry) bool { return haste.Only != e.ID && haste.Only != e.Job })
		if len(entries) == 0 {
			return report, noEntry(haste.Only)
		}
	}
	now, err := r.Store.Now(ctx)
	if err != nil {
		return report, err
	}
	// Transactions go first, since Doris rolls none back once one of its tables is gone.
	isTxns := func(e job.Entry) bool { return e.Kind == job.EntryTransactions }
	r.advance(ctx, slices.DeleteFunc(slices.Clone(entries), func(e job.Entry) bool { return !isTxns(e) }), haste, now, &report)
	r.advance(ctx, slices.DeleteFunc(entries, isTxns), haste, now, &report)
	return report, context.Cause(ctx)
}

func (r *Recycler) advance(ctx context.Context, entries []job.Entry, haste Haste, now time.Time, report *Report) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(entriesAtOnce)
	for _, e := range entries {
		var step func(context.Context, job.Entry) error
		var count *int
		switch expired := haste.Expire || !now.Before(e.Expires); {
		case e.State == job.Live && expired:
			step, count = r.mark, &report.Marked
		case e.State == job.Committing && expired:
			step, count = r.settle, &report.Settled
		case e.State == job.Removing, e.State == job.Marked && (haste.NoWait || now.Sub(e.Marked) >= r.Policy.wait(e)):
			step, count = r.remove, &report.Removed
		default:
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, entryTimeout)
			defer cancel()
			err := step(ctx, e)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				*count++
			} else if !errors.Is(err, store.ErrChanged) { // its owner, or another pass, came first
				report.Failures = append(report.Failures, e.String()+": "+err.Error())
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the report
}

// entries reads the ledger. An entry whose job still exists gets that job's present endpoints.
func (r *Recycler) entries(ctx context.Context) ([]job.Entry, error) {
	entries, err := r.Store.Ledger(ctx, "")
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	jobs, err := r.Store.List(ctx)
	for i, e := range entries {
		if at := slices.IndexFunc(jobs, func(j job.Job) bool { return j.ID == e.JobID }); at >= 0 {
			entries[i] = e.At(jobs[at].Spec)
		}
	}
	return entries, err
}

func (r *Recycler) mark(ctx context.Context, e job.Entry) (err error) {
	if e.Marked, err = r.Store.Now(ctx); err == nil {
		e.State = job.Marked
		_, err = r.Store.Rewrite(ctx, e)
	}
	return err
}

// settle asks Doris about a commit whose owner has not come back. It deletes nothing.
func (r *Recycler) settle(ctx context.Context, e job.Entry) error {
	used, err := r.Things.Settle(ctx, e)
	switch {
	case err != nil:
		return r.failed(ctx, e, err)
	case used:
		return r.Store.Strike(ctx, e)
	}
	e.State, e.Failure = job.Live, ""
	_, err = r.Store.Rewrite(ctx, e)
	return err
}

func (r *Recycler) remove(ctx context.Context, e job.Entry) (err error) {
	if e.State == job.Marked {
		e.State = job.Removing
		if e, err = r.Store.Rewrite(ctx, e); err != nil {
			return err
		}
	}
	if err := r.Things.Remove(ctx, e); err != nil {
		return r.failed(ctx, e, err)
	}
	r.Log.Info("recycled "+e.String(), "job", e.Job, "bytes", e.Bytes)
	return r.Store.Strike(ctx, e)
}

// failed leaves the entry for the next pass, with the reason in it.
func (r *Recycler) failed(ctx context.Context, e job.Entry, why error) error {
	if e.Failure == "" {
		r.Log.Warn("cannot recycle "+e.String()+" yet", "job", e.Job, "error", why)
	}
	e.Failure = why.Error()
	_, _ = r.Store.Rewrite(ctx, e) // it is only a note
	return why
}
