package recycler_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// A world is a real store with one job, and things that only note what is done to them.
// The scenarios play the same moves against clusters.
type world struct {
	*testing.T
	*recycler.Recycler
	job job.Job

	mu     sync.Mutex
	calls  []string
	used   bool
	during func() error // runs inside the next call, and gives its result
}

func newWorld(t *testing.T, policy recycler.Policy) *world {
	t.Parallel()
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	w := &world{T: t}
	w.Recycler = &recycler.Recycler{Store: st, Things: w, Policy: policy, Log: slog.New(slog.DiscardHandler)}
	w.job, err = st.Create(t.Context(), job.New(job.Spec{Name: "shop"}))
	w.must(err)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) call(text string) error {
	w.mu.Lock()
	w.calls = append(w.calls, text)
	during := w.during
	w.during = nil
	w.mu.Unlock()
	if during == nil {
		return nil
	}
	return during()
}

func (w *world) Settle(_ context.Context, e job.Entry) (bool, error) {
	return w.used, w.call("settle " + e.Name)
}
func (w *world) Remove(_ context.Context, e job.Entry) error { return w.call("remove " + e.Name) }
func (w *world) Reinstate(_ context.Context, e job.Entry, name string) error {
	return w.call("reinstate " + e.Name + " as " + name)
}

func (w *world) post(p store.Postings) error {
	return w.Store.Save(w.Context(), w.job, store.Change{Ledger: p})
}

func (w *world) enter(kind job.EntryKind, name string, lease time.Duration) job.Entry {
	e := w.job.Entry(kind, name)
	w.must(w.post(store.Postings{Enter: []job.Entry{e}, Lease: lease}))
	return e
}

func (w *world) commit(e job.Entry) error { return w.post(store.Postings{Commit: []job.Entry{e}}) }

func (w *world) pass(haste recycler.Haste) recycler.Report {
	w.Helper()
	report, err := w.Pass(w.Context(), haste)
	w.must(err)
	return report
}

// expect checks the ledger, written as "name state", and the calls since it was last checked.
func (w *world) expect(ledger, calls string) {
	w.Helper()
	held, err := w.Held(w.Context(), "")
	w.must(err)
	var lines []string
	for _, e := range held.Entries {
		lines = append(lines, e.Name+" "+string(e.State))
	}
	slices.Sort(lines)
	slices.Sort(w.calls)
	if gotLedger, gotCalls := strings.Join(lines, ", "), strings.Join(w.calls, ", "); gotLedger != ledger || gotCalls != calls {
		w.Fatalf("the ledger is [%s] after the calls [%s]; want [%s] after [%s]", gotLedger, gotCalls, ledger, calls)
	}
	w.calls = nil
}

var unhurried recycler.Haste

func TestEachKindWaitsItsOwnPeriod(t *testing.T) {
	w := newWorld(t, recycler.Policy{TableWait: time.Hour})
	w.enter(job.EntryStaging, "leased", time.Hour)
	w.enter(job.EntryStaging, "stage", 0)
	w.enter(job.EntryTable, "table", 0)
	w.pass(unhurried)
	w.expect("leased live, stage marked, table marked", "")
	w.pass(unhurried)
	w.expect("leased live, table marked", "remove stage")
	if _, err := w.Pass(t.Context(), recycler.Haste{Only: "shoop", Expire: true, NoWait: true}); !errors.Is(err, recycler.ErrNoEntry) {
		t.Errorf("a pass for an unknown job gave %v", err)
	}
	w.expect("leased live, table marked", "")
	w.pass(recycler.Haste{Only: "shop", Expire: true, NoWait: true})
	w.expect("leased marked", "remove table")
}

func TestMarkedOrMissingRefusesTheCommit(t *testing.T) {
	w := newWorld(t, recycler.Policy{})
	e := w.enter(job.EntryStaging, "a", 0)
	refused := func() error {
		if err := w.commit(e); !errors.Is(err, job.ErrRecycled) {
			t.Errorf("the commit gave %v", err)
		}
		return nil
	}
	w.pass(unhurried)
	w.must(refused())
	w.during = refused
	w.pass(unhurried)
	w.expect("", "remove a")
	w.must(refused())
}

func TestCommitInDoubtIsNeverDeletedUnasked(t *testing.T) {
	w := newWorld(t, recycler.Policy{})
	e := w.enter(job.EntryStaging, "a", 0)
	w.must(w.commit(e))

	w.during = func() error { return errors.New("no answer") }
	w.pass(unhurried)
	w.expect("a committing", "settle a")

	w.during = func() error { return w.commit(e) } // a successor sends it again, just after the look
	w.pass(unhurried)
	w.expect("a committing", "settle a")

	w.pass(unhurried)
	w.expect("a live", "settle a")

	w.must(w.commit(e))
	w.used = true
	w.pass(unhurried)
	w.expect("", "settle a")
}

func TestFailedRemovalStaysWithItsReason(t *testing.T) {
	w := newWorld(t, recycler.Policy{})
	w.enter(job.EntryTable, "a", 0)
	w.pass(unhurried)
	w.during = func() error { return errors.New("no answer") }
	if report := w.pass(unhurried); report.Removed != 0 || !slices.Equal(report.Failures, []string{"table a: no answer"}) {
		t.Errorf("the report is %+v", report)
	}
	w.expect("a removing", "remove a")
	if e, err := w.Restore(t.Context(), "a", ""); err == nil || e.Failure != "no answer" {
		t.Errorf("restoring gave %+v, %v", e, err)
	}
	w.pass(unhurried)
	w.expect("", "remove a")
}

func TestRestore(t *testing.T) {
	w := newWorld(t, recycler.Policy{Lease: time.Hour})
	stage := w.enter(job.EntryStaging, "stage", 0)
	w.enter(job.EntryTable, "table", 0)
	w.pass(unhurried)

	_, err := w.Restore(t.Context(), stage.ID, "")
	w.must(err)
	w.during = func() error { return errors.New("the name is taken") }
	if _, err := w.Restore(t.Context(), "table", ""); err == nil {
		t.Error("a failed rename went unreported")
	}
	w.expect("stage live, table live", "reinstate table as table")

	w.pass(unhurried)
	w.during = func() error { w.pass(unhurried); return nil } // it would have been deleted now
	_, err = w.Restore(t.Context(), "table", "back")
	w.must(err)
	w.expect("stage live", "reinstate table as back")
	w.must(w.commit(stage))

	if _, err := w.Restore(t.Context(), "table", ""); !errors.Is(err, recycler.ErrNoEntry) {
		t.Errorf("restoring it again gave %v", err)
	}
}

// Passes on several nodes race an owner for the same entries.
func TestCommitAndRemovalExcludeEachOther(t *testing.T) {
	w := newWorld(t, recycler.Policy{})
	var entries []job.Entry
	for name := range strings.SplitSeq("abcdefghijklmnopqrst", "") {
		entries = append(entries, w.enter(job.EntryStaging, name, 0))
	}
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for range 2 {
				if _, err := w.Pass(t.Context(), unhurried); err != nil {
					t.Error(err)
				}
			}
		})
	}
	committed := map[string]bool{}
	for _, e := range slices.Backward(entries) {
		committed[e.Name] = w.post(store.Postings{Commit: []job.Entry{e}, Lease: time.Hour}) == nil
	}
	wg.Wait()
	w.pass(unhurried)
	for name, committed := range committed {
		if removed := slices.Contains(w.calls, "remove "+name); removed == committed {
			t.Errorf("%s: committed is %t, and so is removed", name, committed)
		}
	}
}

func TestTransactionsGoBeforeTheirTables(t *testing.T) {
	w := newWorld(t, recycler.Policy{})
	for _, name := range strings.Fields("a b c d e f g h") {
		w.enter(job.EntryTable, name, 0)
	}
	w.enter(job.EntryTransactions, "txns", 0)
	w.pass(unhurried)
	if w.pass(unhurried); len(w.calls) != 9 || w.calls[0] != "remove txns" {
		t.Errorf("the calls were %q", w.calls)
	}
}
