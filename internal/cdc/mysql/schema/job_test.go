package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

var (
	mysql8  = NewServer("8.4.3", 0)
	maria10 = NewServer("5.5.5-10.11.6-MariaDB-log", 0)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newScope selects all tables of a database but those that start with x.
func newScope(server Server, database string) Scope {
	spec := job.Spec{Source: job.Endpoint{Database: database}, Exclude: []string{"x*", "_x*"}, CDC: &job.CDC{Kind: job.MySQL}}
	return Scope{Spec: spec.WithDefaults(), Server: server}
}

// follower stands for the engine. It stores the tables, and starts anew from its store
// for each statement unless it is told to keep its tracker.
type follower struct {
	t       testing.TB
	scope   Scope
	session Statement
	known   []*source.Table
	kept    *Tracker
	count   int
}

func newFollower(t testing.TB, scope Scope) *follower {
	return &follower{t: t, scope: scope, session: Statement{Database: scope.Spec.Source.Database, Charset: utf8mb4, ExplicitTimestamps: true}}
}

func (f *follower) tracker() *Tracker {
	if f.kept != nil {
		return f.kept
	}
	tracker, err := NewTracker(f.scope, f.known)
	must(f.t, err)
	return tracker
}

func (f *follower) apply(text string) Outcome {
	f.t.Helper()
	f.count++
	s := f.session
	s.Text, s.Seed = text, fmt.Sprint(f.count)
	out := f.tracker().Apply(s)
	if out.Alteration != nil {
		f.adopt(out.Alteration.Changes)
	}
	return out
}

func (f *follower) adopt(changes []source.Change) {
	f.t.Helper()
	for _, c := range changes {
		if c.Old == nil {
			continue
		}
		i := slices.IndexFunc(f.known, func(t *source.Table) bool { return t.ID == c.Old.ID })
		if i < 0 || c.New != nil && c.New.ID != c.Old.ID {
			f.t.Fatalf("the change of %s has a wrong ID, or is its second", c.Old.Name)
		}
		f.known = slices.Delete(f.known, i, i+1)
	}
	for _, c := range changes {
		if c.New == nil {
			continue
		}
		if slices.ContainsFunc(f.known, func(t *source.Table) bool { return t.ID == c.New.ID || t.Name == c.New.Name }) {
			f.t.Fatalf("%s has the name or the ID of another table", c.New.Name)
		}
		stored, err := json.Marshal(c.New)
		must(f.t, err)
		var t source.Table
		must(f.t, json.Unmarshal(stored, &t))
		f.known = append(f.known, &t)
	}
}

func (f *follower) table(name string) *source.Table {
	f.t.Helper()
	i := slices.IndexFunc(f.known, func(t *source.Table) bool { return t.Name == name })
	if i < 0 {
		f.t.Fatalf("%s is not known", name)
	}
	return f.known[i]
}

// summary tells an outcome in a few words, and leaves out shadows.
func summary(out Outcome) string {
	var words []string
	if a := out.Alteration; a != nil {
		for _, c := range a.Changes {
			if word := summarize(c); word != "" {
				words = append(words, word)
			}
		}
		slices.Sort(words)
		if a.Unknown {
			words = append(words, "unknown")
		}
		if a.Warning != "" {
			words = append(words, "warning")
		}
	}
	for range out.Truncated {
		words = append(words, "truncate")
	}
	return strings.Join(words, ", ")
}

func summarize(c source.Change) (word string) {
	switch {
	case c.Old != nil && c.Old.Shadow, c.New != nil && c.New.Shadow:
		return ""
	case c.Halt != "":
		return "halt " + c.Old.Name
	case c.Lost != "":
		return "lose " + c.Old.Name
	case c.New == nil:
		return "drop " + c.Old.Name
	case c.Old == nil:
		word = "create " + c.New.Name
	case c.Old.Name != c.New.Name:
		word = "rename " + c.Old.Name + " " + c.New.Name
	default:
		word = "alter " + c.New.Name
	}
	if c.Recopy != "" {
		word += " recopy"
	}
	return word
}

// step is a line of a script: [SERVER:] STATEMENT [=> SUMMARY].
type step struct{ only, text, want string }

// readScripts returns the scripts of a file by their titles, which start with #.
func readScripts(t testing.TB, path string) (titles []string, scripts map[string][]step) {
	text, err := os.ReadFile(path)
	must(t, err)
	scripts = map[string][]step{}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if title, ok := strings.CutPrefix(line, "# "); ok {
			titles = append(titles, title)
		} else if line != "" {
			var s step
			s.text, s.want, _ = strings.Cut(line, " => ")
			if only, rest, _ := strings.Cut(s.text, ": "); only == "mysql" || only == "mariadb" {
				s.only, s.text = only, rest
			}
			scripts[titles[len(titles)-1]] = append(scripts[titles[len(titles)-1]], s)
		}
	}
	return titles, scripts
}
