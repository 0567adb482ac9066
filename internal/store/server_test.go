package store

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// behindRelay opens the fixture's store a second time, as another node would.
func (f *fixture) behindRelay() (*Store, *dbserver.Relay) {
	f.t.Helper()
	relay, err := f.server.Relay()
	must(f.t, err)
	f.t.Cleanup(relay.Close)
	return mustOpen(f.t, relay.URL(f.location)), relay
}

var commitRequest = regexp.MustCompile(`COMMIT\b`)

func TestNodesThatStartAtOnceCreateOneStore(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		location := f.server.NewURL().String() + "-%60%22odd"
		must(t, errors.Join(atOnce(6, func() error {
			s, err := Open(t.Context(), location)
			if err != nil {
				return err
			}
			return errors.Join(errOf(s.Survey(t.Context())), s.Close())
		})...))
	})
}

func TestAClientFrozenInATransactionDoesNotBlockItsSuccessor(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		frozen, relay := f.behindRelay()
		relay.Strand(commitRequest)
		refused(t, ErrUnavailable, frozen.Save(t.Context(), f.job, item("a", 1)))
		next, err := f.Claim(t.Context(), f.job)
		must(t, err)

		relay.Mend()
		items, err := f.Load(t.Context(), next)
		must(t, err)
		equal(t, 0, len(items))
	})
}

func TestLoadWaitsForACommitWhoseReplyWasLost(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		s, relay := f.behindRelay()
		relay.Strand(commitRequest)
		refused(t, ErrUnavailable, s.Save(t.Context(), f.job, item("a", 1)))

		// The commit arrives while Load waits, or the server has given up on it by then.
		loaded := make(chan map[string][]byte)
		go func() {
			items, err := f.Load(t.Context(), f.job)
			refused(t, nil, err)
			loaded <- items
		}()
		for range 20 {
			f.items()
		}
		relay.Mend()
		seen := texts(<-loaded)
		must(t, s.Save(t.Context(), f.job, Change{}))
		equal(t, f.items(), seen)
	})
}

func TestTheStoreWorksAgainAfterAnOutage(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		s, relay := f.behindRelay()
		relay.Cut()
		refused(t, ErrUnavailable, s.Save(t.Context(), f.job, item("a", 1)), errOf(s.List(t.Context())))
		relay.Mend()
		must(t, s.Save(t.Context(), f.job, item("b", 1)))
		equal(t, map[string]string{"b": "1"}, f.items())
	})
}

func TestAnOutageBetweenCallsFailsNone(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		s, relay := f.behindRelay()
		for i := range 3 { // a connection is checked before its second use, but not always later
			refused(t, nil, s.Save(t.Context(), f.job, item("a", i)), errOf(s.List(t.Context())))
		}
		relay.Cut()
		relay.Mend()
		refused(t, nil, s.Save(t.Context(), f.job, item("a", 3)), errOf(s.List(t.Context())))
		equal(t, map[string]string{"a": "3"}, f.items())
	})
}

func TestASaveIsTwoRoundTrips(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		s, relay := f.behindRelay()
		entries := []job.Entry{f.job.Entry(job.EntryTransactions, "")}
		change := Change{Items: map[string]any{"a": 1, "b": 2, "c": nil}, Events: []job.Event{{}}, Ledger: Postings{Enter: entries, Commit: entries}}
		// The least of several, since a connection is opened first, and checked after a pause.
		least := 100
		for range 5 {
			_, before := relay.Counts()
			must(t, s.Save(t.Context(), f.job, change))
			_, after := relay.Counts()
			least = min(least, after-before)
		}
		equal(t, 2, least)
	})
}

func TestConnectionsAreBounded(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		s, relay := f.behindRelay()
		must(t, errors.Join(atOnce(100, func() error {
			return errors.Join(s.Save(t.Context(), f.job, Change{Events: []job.Event{{}}}), errOf(s.List(t.Context())), s.Leave(t.Context(), job.Node{}))
		})...))
		if peak, _ := relay.Counts(); peak > MaxConnections {
			t.Errorf("%d connections at once", peak)
		}
		events, err := f.Events(t.Context(), f.job, 1000)
		must(t, err)
		equal(t, 100, len(events))
	})
}

func TestThePasswordCanComeFromTheEnvironment(t *testing.T) {
	for _, kind := range kinds[1:] {
		t.Run(kind, func(t *testing.T) {
			_, server := newLocation(t, kind)
			u := server.NewURL()
			u.User = url.User(dbserver.User)
			if _, err := Open(t.Context(), u.String()); err == nil {
				t.Error("the server asks for no password")
			}
			t.Setenv(PasswordVariable, server.Password)
			equal(t, u.String(), mustOpen(t, u.String()).String())
		})
	}
}

func TestNoErrorShowsAPassword(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		if strings.Contains(f.String(), f.server.Password) {
			t.Errorf("the store's name is %s", f)
		}
		for _, form := range []string{
			"%s://u:SECRET@%s/d", "%s://u@%s/d?password=SECRET", "%s://u:1/SECRET@%s/d", "%s://u:1?SECRET@%s/d", "%s://u:1#SECRET@%s/d",
			"%s://u:SECRET%%zz@%s/d", "%s://u:SECRET@tcp(%s)/d", "%s:/u:SECRET@%s/d", "%s:u:SECRET@%s", "x%s://u:SECRET@%s/d",
			"%s:SECRET@tcp(%s)/d", "user=%s host=%s password=SECRET", "%s://u:SECRET@%s/d?tls=x&sslmode=x", "%s://u:SECRET@%s/d?%%",
			"%s://u@%s/d?sslpassword=SECRET&sslmode=x", "%s://u@%s/d&password=SECRET", "%s://u@%s/d?tls=true?password=SECRET",
		} {
			if _, err := Open(t.Context(), fmt.Sprintf(form, f.server.Kind, f.server.Addr)); err == nil || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("%s: got %v", form, err)
			}
		}
	})
}

func TestTheFirstStartNeedsOnlyCreateBesides(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		u := f.server.NewURL()
		name := path.Base(u.Path)
		statements := []string{
			fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'p'", name), fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON %s.* TO %[1]s", name),
		}
		if f.server.Kind == dbserver.Postgres {
			statements = []string{fmt.Sprintf("CREATE USER %s PASSWORD 'p'", name), "GRANT CREATE ON SCHEMA public TO " + name}
		}
		empty, err := Connect(t.Context(), u.String(), true)
		must(t, err)
		must(t, errors.Join(empty.Close(), f.server.Transact(t.Context(), u.String(), statements...)))
		u.User = url.UserPassword(name, "p")
		must(t, errOf(mustOpen(t, u.String()).Create(t.Context(), f.job)))
	})
}
