package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/job"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openWithJob(t *testing.T) (*Store, string, job.Job) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "new dir?#", "a.db")
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	j := job.New(job.Spec{Name: `it's "a"; --表`, Source: job.Endpoint{Password: `p\<&`}})
	must(t, s.Create(t.Context(), j))
	return s, path, j
}

func TestStateOutlivesTheProcess(t *testing.T) {
	s, path, j := openWithJob(t)
	must(t, s.Save(t.Context(), j, Change{Items: map[string]any{"a": 1, "b": 2, "skip/c": 3}}))
	must(t, s.Save(t.Context(), j, Change{Items: map[string]any{"a": nil, "b": 4}}))
	must(t, s.Close())

	s, err := Open(t.Context(), path)
	must(t, err)
	defer s.Close()
	got, err := s.Get(t.Context(), j.Spec.Name)
	must(t, err)
	items, err := s.Items(t.Context(), j, "skip/")
	must(t, err)
	if diff := cmp.Diff(j, got) + cmp.Diff(map[string][]byte{"b": []byte("4")}, items); diff != "" {
		t.Error(diff)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
}

func TestEveryWriteUnderAnOldEpochIsRefused(t *testing.T) {
	s, _, old := openWithJob(t)
	current, err := s.Claim(t.Context(), old)
	must(t, err)
	refused := func(j job.Job) {
		t.Helper()
		_, claimed := s.Claim(t.Context(), j)
		for _, err := range []error{claimed, s.Save(t.Context(), j, Change{Items: map[string]any{"a": 1}}), s.Delete(t.Context(), j)} {
			if !errors.Is(err, ErrFenced) {
				t.Errorf("epoch %d: got %v", j.Epoch, err)
			}
		}
	}
	refused(old)

	// A job of the same name is another job, though its epochs start again.
	must(t, s.Save(t.Context(), current, Change{Items: map[string]any{"b": 1}, Events: []job.Event{{}}}))
	must(t, s.Delete(t.Context(), current))
	must(t, s.Create(t.Context(), job.New(old.Spec)))
	refused(old)
	refused(current)
	items, _ := s.Items(t.Context(), old, "")
	events, _ := s.Events(t.Context(), old, 10)
	if len(items)+len(events) > 0 {
		t.Errorf("left behind: %s, %v", items, events)
	}
}

func TestAChangeIsAllOrNothing(t *testing.T) {
	s, _, j := openWithJob(t)
	change := Change{Items: map[string]any{"bad": make(chan int)}}
	for i := range 50 {
		change.Items[fmt.Sprint(i)] = i
	}
	err := s.Save(t.Context(), j, change)
	if items, _ := s.Items(t.Context(), j, ""); err == nil || len(items) > 0 {
		t.Errorf("got %v, and %d items", err, len(items))
	}
}

func TestNames(t *testing.T) {
	s, _, j := openWithJob(t)
	if err := s.Create(t.Context(), job.New(j.Spec)); !errors.Is(err, job.ErrExists) {
		t.Errorf("a second job of one name: %v", err)
	}
	if _, err := s.Get(t.Context(), "other"); !errors.Is(err, job.ErrNotFound) {
		t.Errorf("an unknown name: %v", err)
	}
}

func TestOnlyTheNewestEventsAreKept(t *testing.T) {
	s, _, j := openWithJob(t)
	var change Change
	for i := range keptEvents + 5 {
		change.Events = append(change.Events, job.Event{Message: fmt.Sprint(i)})
	}
	must(t, s.Save(t.Context(), j, change))
	events, err := s.Events(t.Context(), j, 1000)
	must(t, err)
	if diff := cmp.Diff(change.Events[5:], events); diff != "" {
		t.Error(diff)
	}
}

func TestOpenRefuses(t *testing.T) {
	s, path, _ := openWithJob(t)
	refuses := func(path, why string) {
		t.Helper()
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	refuses(path, "another dorisync is using it")

	_, err := s.writer.ExecContext(t.Context(), "INSERT INTO dorisync_format (version_id, is_applied) VALUES (999, 1)")
	must(t, errors.Join(err, s.Close()))
	refuses(path, "run a newer dorisync")

	text := filepath.Join(t.TempDir(), "notes.txt")
	must(t, os.WriteFile(text, []byte(strings.Repeat("my notes ", 100)), 0o600))
	refuses(text, "not a database")
}
