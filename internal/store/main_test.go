package store

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

var testServers dbserver.Pool

func TestMain(m *testing.M) {
	defer testServers.Close()
	m.Run()
}

var kinds = []string{"sqlite", "mysql", "postgres"}

// A fixture is a new store of one kind, with one job.
type fixture struct {
	*Store
	t        testing.TB
	location string
	server   *dbserver.Server // nil for SQLite
	job      job.Job
}

// onEachKind is the contract suite's driver: all kinds of store pass the same tests.
func onEachKind(t *testing.T, test func(*testing.T, *fixture)) { on(t, kinds, test) }

func onServers(t *testing.T, test func(*testing.T, *fixture)) { on(t, kinds[1:], test) }

func on(t *testing.T, kinds []string, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := &fixture{t: t}
			f.location, f.server = newLocation(t, kind)
			f.Store = mustOpen(t, f.location)
			f.job = f.create(`it's "a"; --表😀 ? $1 \`)
			test(t, f)
		})
	}
}

func newLocation(t testing.TB, kind string) (string, *dbserver.Server) {
	t.Helper()
	if kind == "sqlite" {
		return filepath.Join(t.TempDir(), "new dir?#", "a.db"), nil
	}
	server, err := testServers.Get(t.Context(), dbserver.Kind(kind))
	if _, missing := errors.AsType[dbserver.Missing](err); missing {
		t.Skip(err)
	}
	must(t, err)
	return server.NewURL().String(), server
}

func mustOpen(t testing.TB, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *fixture) create(name string) job.Job {
	f.t.Helper()
	j, err := f.Create(f.t.Context(), job.New(job.Spec{Name: name, Source: job.Endpoint{Password: `p\<&'`}}))
	must(f.t, err)
	return j
}

func (f *fixture) save(change Change) {
	f.t.Helper()
	must(f.t, f.Save(f.t.Context(), f.job, change))
}

func (f *fixture) items() map[string]string {
	f.t.Helper()
	items, err := f.Items(f.t.Context(), f.job, "")
	must(f.t, err)
	return texts(items)
}

func texts(items map[string][]byte) map[string]string {
	texts := map[string]string{}
	for name, body := range items {
		texts[name] = string(body)
	}
	return texts
}

func (f *fixture) exec(statement string, args ...any) {
	f.t.Helper()
	must(f.t, f.write(f.t.Context(), batch{{sql: statement, args: args}}))
}

func item(name string, value any) Change { return Change{Items: map[string]any{name: value}} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, want error, errs ...error) {
	t.Helper()
	for i, err := range errs {
		if !errors.Is(err, want) {
			t.Errorf("call %d: got %v, want %v", i+1, err, want)
		}
	}
}

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%.2000s", diff)
	}
}

func errOf[T any](_ T, err error) error { return err }
