package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

func TestStateOutlivesTheProcess(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		f.save(Change{Items: map[string]any{"a": 1, "b": 2, "skip/c": 3, "SKIP/c": `\'?`}})
		f.save(Change{Items: map[string]any{"a": nil, "b": 4}})
		must(t, f.Close())

		s := mustOpen(t, f.location)
		got, err := s.Get(t.Context(), f.job.Spec.Name)
		must(t, err)
		equal(t, f.job, got)
		items, err := s.Items(t.Context(), f.job, "skip/")
		must(t, err)
		equal(t, map[string]string{"b": "4", "SKIP/c": `"\\'?"`}, texts(items))
	})
}

func TestEveryWriteUnderAnOldEpochIsRefused(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		ctx, old := t.Context(), f.job
		fenced := func(j job.Job) {
			t.Helper()
			refused(t, ErrFenced, errOf(f.Claim(ctx, j)), f.Save(ctx, j, item("a", 1)), f.Delete(ctx, j), f.Renew(ctx, j, 0, true), errOf(f.Load(ctx, j)))
		}
		current, err := f.Claim(ctx, old)
		must(t, err)
		fenced(old)
		equal(t, 0, len(f.items()))

		// A job of the same name is another job.
		must(t, f.Save(ctx, current, Change{Items: map[string]any{"b": 1}, Events: []job.Event{{}}}))
		must(t, f.Delete(ctx, current))
		f.create(old.Spec.Name)
		fenced(old)
		fenced(current)
		events, err := f.Events(ctx, old, 10)
		must(t, err)
		equal(t, 0, len(f.items())+len(events))
		refused(t, job.ErrNotFound, errOf(f.Attendance(ctx, current)))
	})
}

func TestNoWriteLandsAfterTheClaimThatEndsItsEpoch(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		for round := range 10 {
			old := f.job
			var wg sync.WaitGroup
			wrote := make(chan struct{})
			wg.Go(func() {
				defer close(wrote)
				var err error
				for n := 0; err == nil; n++ {
					if err = f.Save(t.Context(), old, item("a", n)); n == round {
						wrote <- struct{}{}
					}
				}
				refused(t, ErrFenced, err)
			})
			<-wrote
			var err error
			f.job, err = f.Claim(t.Context(), old)
			must(t, err)
			seen := f.items()
			wg.Wait()
			equal(t, seen, f.items())
		}
	})
}

func TestOneOfManyWins(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		for loss, try := range map[error]func() error{
			ErrFenced:     func() error { return errOf(f.Claim(t.Context(), f.job)) },
			job.ErrExists: func() error { return errOf(f.Create(t.Context(), job.New(job.Spec{Name: "new"}))) },
		} {
			losses := slices.DeleteFunc(atOnce(8, try), func(err error) bool { return err == nil })
			equal(t, 7, len(losses))
			refused(t, loss, losses...)
		}
	})
}

func atOnce(n int, try func() error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = try() })
	}
	wg.Wait()
	return errs
}

func TestNoEpochComesTwiceAfterAnOldStoreIsBroughtBack(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		backedUp := f.job
		backedUp.Epoch -= 3_600_000
		f.exec("UPDATE dorisync_jobs SET epoch = ?", backedUp.Epoch)
		next, err := f.Claim(t.Context(), backedUp)
		if must(t, err); next.Epoch < f.job.Epoch {
			t.Errorf("got epoch %d after %d", next.Epoch, f.job.Epoch)
		}

		// And if the clock is set back, epochs rise all the same.
		next.Epoch += 3_600_000
		f.exec("UPDATE dorisync_jobs SET epoch = ?", next.Epoch)
		last, err := f.Claim(t.Context(), next)
		must(t, err)
		equal(t, next.Epoch+1, last.Epoch)
	})
}

func TestAChangeIsAllOrNothing(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		var b batch
		for i := range 2 * tripStatements {
			must(t, b.saveItems(f.job.ID, map[string]any{fmt.Sprint(i): i}))
		}
		b.add("DELETE FROM no_such_table")
		refused(t, ErrUnavailable, f.fenced(t.Context(), f.job, b))
		if err := f.Save(t.Context(), f.job, Change{Items: map[string]any{"a": 1, "bad": make(chan int)}}); err == nil {
			t.Error("an item that is no JSON was taken")
		}
		f.save(item("next", 1))
		equal(t, map[string]string{"next": "1"}, f.items())
	})
}

func TestLargeChangesFit(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		// Together they are more than MariaDB takes in one packet.
		items, want := map[string]any{}, map[string]string{}
		for i := range 1200 {
			text := strings.Repeat("x", max(10, 6<<20*bit(i < 3)))
			items[fmt.Sprint(i)], want[fmt.Sprint(i)] = text, `"`+text+`"`
		}
		f.save(Change{Items: items})
		equal(t, want, f.items())
	})
}

func TestNamesCompareByteForByte(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		long := strings.Repeat("n", job.MaxNameLength-1)
		names := []string{f.job.Spec.Name, "a", "A", "a ", "á", "ss", "ß", "😀", "😁", long + "1", long + "2"}
		for _, name := range names[1:] {
			f.create(name)
			f.save(item("view/"+name, 1))
		}
		equal(t, len(names)-1, len(f.items()))
		jobs, err := f.List(t.Context())
		must(t, err)
		equal(t, len(names), len(jobs))
		for i, name := range slices.Sorted(slices.Values(names)) {
			j, err := f.Get(t.Context(), name)
			must(t, err)
			equal(t, []string{name, name}, []string{j.Spec.Name, jobs[i].Spec.Name})
		}
		for _, name := range []string{"other", "a  ", "a\x00", "\xff", "%"} {
			refused(t, job.ErrNotFound, errOf(f.Get(t.Context(), name)))
		}
	})
}

func TestOnlyTheNewestEventsAreKept(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		var all []job.Event
		for i := range keptEvents + 10 {
			all = append(all, job.Event{Message: fmt.Sprint(i)})
		}
		f.save(Change{Events: all[:keptEvents+5]})
		f.save(Change{Events: all[keptEvents+5:]})
		events, err := f.Events(t.Context(), f.job, 1000)
		must(t, err)
		equal(t, all[10:], events)
	})
}

func TestANewerFormatIsRefusedAlsoWhileRunning(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.save(Change{Ledger: Postings{Enter: []job.Entry{f.job.Entry(job.EntryCopy, "a")}}})
		entry := f.ledger()[0]
		f.exec("UPDATE dorisync_format SET version = ?", format+1)
		refused(t, ErrNewerFormat, f.Save(ctx, f.job, item("a", 1)), errOf(f.Claim(ctx, f.job)), f.Delete(ctx, f.job),
			errOf(f.Create(ctx, job.New(job.Spec{Name: "b"}))), f.Strike(ctx, entry), errOf(f.Survey(ctx)))
		must(t, f.owner.write(ctx, script("DROP TABLE dorisync_nodes")))
		refused(t, ErrNewerFormat, errOf(f.Survey(ctx)))
		must(t, f.Close())
		refused(t, ErrNewerFormat, errOf(Open(ctx, f.location)))
	})
}

func TestASQLiteFileIsOneDaemonsAlone(t *testing.T) {
	path, _ := newLocation(t, "sqlite")
	mustOpen(t, path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	link, text := filepath.Join(t.TempDir(), "link.db"), filepath.Join(t.TempDir(), "notes.txt")
	must(t, errors.Join(os.Symlink(path, link), os.WriteFile(text, []byte(strings.Repeat("my notes ", 100)), 0o600)))
	for path, why := range map[string]string{path: "another dorisync is using it", link: "another dorisync is using it", text: "not a database"} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}
