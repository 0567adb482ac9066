package recycler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

type place struct {
	Source job.Endpoint `json:"source,omitzero"`
	Target job.Endpoint `json:"target"`
	ID     int64        `json:"id"`
}

// logins are things that note how they would be reached.
type logins struct{ *world }

func (l logins) Remove(_ context.Context, e job.Entry) error {
	var p place
	if err := json.Unmarshal(e.Where, &p); err != nil {
		return err
	}
	return l.call(fmt.Sprintf("%s %q %q %d", e.Name, p.Source.Password, p.Target.Password, p.ID))
}

func (l logins) Reinstate(ctx context.Context, e job.Entry, _ string) error { return l.Remove(ctx, e) }

func TestEntriesFollowTheirJobsEndpoints(t *testing.T) {
	w := newWorld(t, recycler.DefaultPolicy)
	w.Things = logins{w}
	old := job.Endpoint{Password: "old"}
	enter := func(kind job.EntryKind, name string, cdc bool, source job.Endpoint) string {
		e := w.job.Entry(kind, name)
		e.CDC = cdc
		e.Where, _ = json.Marshal(place{source, old, 1<<60 + 1})
		w.must(w.post(store.Postings{Enter: []job.Entry{e}}))
		return e.ID
	}
	remove := func(id string) {
		for range 2 {
			w.pass(recycler.Haste{Only: id, Expire: true, NoWait: true})
		}
	}
	snapshot, staging := enter(job.EntryCopy, "copy", false, old), enter(job.EntryStaging, "cdc", true, job.Endpoint{})
	kept, orphan := enter(job.EntryTable, "kept", false, job.Endpoint{}), enter(job.EntryTable, "orphan", false, job.Endpoint{})

	var err error
	w.job.Spec.Source.Password, w.job.Spec.Target.Password = "from", "to\xff"
	w.job, err = w.Store.Claim(t.Context(), w.job)
	w.must(err)
	remove(snapshot)
	remove(staging)
	_, err = w.Restore(t.Context(), kept, "")
	w.must(err)
	const rest = ` "to\xff" 1152921504606846977`
	w.expect("orphan live", `cdc ""`+rest+`, copy "from"`+rest+`, kept ""`+rest)

	w.must(w.Store.Delete(t.Context(), w.job))
	_, err = w.Store.Create(t.Context(), job.New(job.Spec{Name: w.job.Spec.Name, Target: job.Endpoint{Password: "a namesake's"}}))
	w.must(err)
	remove(orphan)
	w.expect("", `orphan ""`+rest)
}
