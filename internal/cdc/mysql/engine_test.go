package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

func (f *fixture) survey() {
	f.t.Helper()
	var err error
	f.tables, f.at, err = f.Survey(f.ctx())
	must(f.t, err)
}

// start runs statements, and streams from there on.
func (f *fixture) start(statements ...string) {
	f.t.Helper()
	f.exec(statements...)
	f.survey()
	f.resume()
}

// resume starts another reader, at the last position that was taken.
func (f *fixture) resume() {
	f.t.Helper()
	f.stop()
	var err error
	f.reader, err = f.Stream(f.ctx(), f.at, f.tables)
	must(f.t, err)
}

func (f *fixture) stop() {
	if f.reader != nil {
		must(f.t, f.reader.Close())
	}
	f.reader, f.ahead = nil, nil
}

func (f *fixture) head() source.Position {
	f.t.Helper()
	head, err := f.Head(f.ctx())
	must(f.t, err)
	return head
}

func (f *fixture) table(name string) *source.Table {
	f.t.Helper()
	i := slices.IndexFunc(f.tables, func(t *source.Table) bool { return t.Name == name || t.ID == name })
	if i < 0 {
		f.t.Fatalf("no table %s", name)
	}
	return f.tables[i]
}

// next takes an event, and keeps the position and the tables as the engine would.
func (f *fixture) next() source.Event {
	f.t.Helper()
	if len(f.ahead) == 0 {
		var page source.Page
		must(f.t, f.reader.Read(f.ctx(), &page))
		f.ahead = page.Events
	}
	e := f.ahead[0]
	if f.ahead = f.ahead[1:]; e.Position != "" {
		f.at = e.Position
	}
	if e.Schema != nil {
		for _, c := range e.Schema.Changes {
			f.tables = slices.DeleteFunc(slices.Clone(f.tables), func(t *source.Table) bool { return c.Old != nil && t.ID == c.Old.ID && t.Name == c.Old.Name })
		}
		for _, c := range e.Schema.Changes {
			if c.New != nil {
				f.tables = append(f.tables, c.New)
			}
		}
	}
	return e
}

// log returns the events up to the head, without the commits that come alone.
func (f *fixture) log() (lines []string) {
	f.t.Helper()
	for head, open := f.head(), false; open || !f.Reached(f.at, head); {
		switch e := f.next(); e.Kind {
		case source.Begin:
			lines, open = append(lines, "begin"), true
		case source.Commit:
			if open {
				lines, open = append(lines, "commit"), false
			}
		case source.Truncate:
			lines = append(lines, "truncate "+f.table(e.Table).Name)
		case source.Write:
			lines = append(lines, fmt.Sprintf("%s %s>%s", f.table(e.Table).Name, show(e.Before), show(e.After)))
		case source.Schema:
			lines = append(lines, showAlteration(e.Schema)...)
		}
	}
	return lines
}

func showAlteration(a *source.Alteration) (lines []string) {
	for _, c := range a.Changes {
		switch {
		case c.Halt != "":
			lines = append(lines, "halt "+c.Old.Name+": "+c.Halt)
		case c.Lost != "":
			lines = append(lines, "lost "+c.Old.Name+": "+c.Lost)
		case c.New == nil:
			lines = append(lines, "drop "+c.Old.Name)
		case c.Recopy != "":
			lines = append(lines, "recopy "+c.New.Name+": "+c.Recopy)
		case c.Old == nil:
			lines = append(lines, "create "+c.New.Name)
		default:
			lines = append(lines, "alter "+c.New.Name)
		}
	}
	if a.Unknown {
		lines = append(lines, "unknown")
	}
	return lines
}

// expect compares the log. A wanted line that ends with a colon and words only has to contain these.
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	got := f.log()
	for i := range min(len(want), len(got)) {
		if what, words, ok := strings.Cut(want[i], ": "); ok && strings.HasPrefix(got[i], what+": ") && strings.Contains(got[i], words) {
			got[i] = want[i]
		}
	}
	equal(f.t, want, got)
}

// written returns the new rows of the log.
func (f *fixture) written() (rows []string) {
	f.t.Helper()
	for _, line := range f.log() {
		if _, row, ok := strings.Cut(line, ">"); ok {
			rows = append(rows, row)
		} else if line != "begin" && line != "commit" {
			f.t.Error(line)
		}
	}
	return rows
}

func (f *fixture) copy(table string, chunk source.Chunk) (rows []string) {
	f.t.Helper()
	must(f.t, f.Copy(f.ctx(), f.table(table), chunk, func(row source.Row) error {
		rows = append(rows, show(row))
		return nil
	}))
	return rows
}

// readTo reads up to and including the next event of a kind.
func (f *fixture) readTo(kind source.EventKind) {
	f.t.Helper()
	for {
		if f.next().Kind == kind {
			return
		}
	}
}
