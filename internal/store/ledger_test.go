package store

import (
	"errors"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

func (f *fixture) ledger() []job.Entry {
	f.t.Helper()
	entries, err := f.Ledger(f.t.Context(), f.job.ID)
	must(f.t, err)
	return entries
}

// stands checks the job's only entry, and returns it.
func (f *fixture) stands(state job.EntryState, owned, expired bool) job.Entry {
	f.t.Helper()
	entries := f.ledger()
	now, err := f.Now(f.t.Context())
	if must(f.t, err); len(entries) != 1 {
		f.t.Fatalf("got %+v", entries)
	}
	e := entries[0]
	equal(f.t, []any{state, owned, expired}, []any{e.State, e.Owned, !e.Expires.After(now)})
	return e
}

func (f *fixture) post(p Postings) error {
	p.Lease = time.Hour
	return f.Save(f.t.Context(), f.job, Change{Items: map[string]any{"posted": p}, Ledger: p})
}

func (f *fixture) mark() error {
	e := f.ledger()[0]
	e.State, e.Marked, e.Expires = job.Marked, time.UnixMilli(5).UTC(), time.UnixMilli(4).UTC()
	return errOf(f.Rewrite(f.t.Context(), e))
}

func (f *fixture) entry() ([]job.Entry, []string) {
	e := f.job.Entry(job.EntryStaging, "表")
	e.Cause, e.Bytes, e.Where = "why", 1<<40, []byte(`{"password":"it's"}`)
	return []job.Entry{e}, []string{e.ID}
}

func TestAnEntrysLife(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		entries, ids := f.entry()
		must(t, f.post(Postings{Enter: entries}))
		got, want := f.stands(job.Live, true, false), entries[0]
		want.State, want.Owned, want.Expires, want.Version = got.State, got.Owned, got.Expires, got.Version
		equal(t, want, got)

		must(t, f.post(Postings{Commit: entries}))
		must(t, f.post(Postings{Commit: entries}))
		f.stands(job.Committing, true, false)
		must(t, f.post(Postings{Release: ids}))
		f.stands(job.Live, true, false)
		must(t, f.post(Postings{Abandon: ids}))
		must(t, f.Renew(t.Context(), f.job, time.Hour, true))
		f.stands(job.Live, false, true)

		must(t, f.mark())
		equal(t, time.UnixMilli(5).UTC(), f.stands(job.Marked, false, true).Marked)
		must(t, f.post(Postings{Enter: entries}))
		equal(t, time.Time{}, f.stands(job.Live, true, false).Marked)
		must(t, f.post(Postings{Forget: ids}))
		equal(t, 0, len(f.ledger()))
	})
}

func TestAMarkedOrMissingEntryRefusesTheWholeCommit(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		entries, _ := f.entry()
		refused(t, job.ErrRecycled, f.post(Postings{Commit: entries}))
		equal(t, 0, len(f.items()))

		must(t, f.post(Postings{Enter: entries}))
		must(t, f.mark())
		must(t, f.Renew(t.Context(), f.job, time.Hour, false))
		refused(t, job.ErrRecycled, f.post(Postings{Commit: entries}))
		must(t, f.Renew(t.Context(), f.job, time.Hour, true))
		f.stands(job.Live, true, false)
		must(t, f.post(Postings{Commit: entries}))
	})
}

func TestAMarkAndACommitExcludeEachOther(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		entries, _ := f.entry()
		for range 20 {
			must(t, f.post(Postings{Enter: entries}))
			read := f.ledger()[0]
			read.State = job.Marked
			marked := make(chan error)
			go func() { marked <- errOf(f.Rewrite(t.Context(), read)) }()
			commit, mark := f.post(Postings{Commit: entries}), <-marked
			commitWon, markWon := commit == nil && errors.Is(mark, ErrChanged), mark == nil && errors.Is(commit, job.ErrRecycled)
			if !commitWon && !markWon {
				t.Fatalf("the commit: %v; the mark: %v", commit, mark)
			}
		}
	})
}

func TestEntriesOutliveTheirJob(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		entries, _ := f.entry()
		must(t, f.post(Postings{Enter: entries}))
		stale := f.ledger()[0]
		must(t, f.Delete(t.Context(), f.job))
		refused(t, ErrChanged, f.Strike(t.Context(), stale), errOf(f.Rewrite(t.Context(), stale)))

		rewritten, err := f.Rewrite(t.Context(), f.stands(job.Live, false, true))
		must(t, err)
		all, err := f.Ledger(t.Context(), "")
		must(t, err)
		equal(t, []job.Entry{rewritten}, all)
		must(t, f.Strike(t.Context(), rewritten))
		equal(t, 0, len(f.ledger()))
	})
}
