package store

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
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
	location string           // for an account with the least privileges
	owner    *Store           // may change tables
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
			f.open()
			f.job = f.create(`it's "a"; --表😀 ? $1 \`)
			test(t, f)
		})
	}
}

// open creates the store, and opens it with no more rights than docs/security.md asks for.
func (f *fixture) open() {
	f.owner = mustOpen(f.t, f.location)
	if f.Store = f.owner; f.server == nil {
		return
	}
	u, err := url.Parse(f.location)
	must(f.t, err)
	name := path.Base(u.Path) // of the database, and of its account
	create, on := "CREATE USER %s IDENTIFIED BY '%s'", name+".*"
	if f.server.Kind == dbserver.Postgres {
		create, on = "CREATE USER %s PASSWORD '%s'", "ALL TABLES IN SCHEMA public"
	}
	must(f.t, f.server.Transact(f.t.Context(), f.location,
		fmt.Sprintf(create, name, f.server.Password), "GRANT SELECT, INSERT, UPDATE, DELETE ON "+on+" TO "+name))
	u.User = url.UserPassword(name, f.server.Password)
	f.location = u.String()
	f.Store = mustOpen(f.t, f.location)
}

func newLocation(t testing.TB, kind string) (string, *dbserver.Server) {
	t.Helper()
	if kind == "sqlite" {
		return filepath.Join(t.TempDir(), "new dir?#", "a.db"), nil
	}
	server, err := testServers.Get(t.Context(), dbserver.Kind(kind))
	dbserver.Require(t, err)
	return server.NewURL().String(), server
}

func mustOpen(t testing.TB, location string, keys ...secret.Key) *Store {
	t.Helper()
	s, err := Open(t.Context(), location, keys...)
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
