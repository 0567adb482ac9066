package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// mirror is the least of engines: it does to rows in memory just what the source tells it.
type mirror struct {
	*rig
	db     *database
	reader source.Reader
	at     source.Position
	tables map[string]*source.Table
	rows   map[string]map[string]record // by table ID and key
	// recopies has the cause of each copy after the first.
	recopies []string
	writes   int
	// largest is the most text that a page had.
	largest int
}

// record has the values that are not NULL, by column ID.
type record map[int]string

func (r *rig) mirror() *mirror {
	r.Helper()
	m := &mirror{rig: r, db: r.open(), tables: map[string]*source.Table{}, rows: map[string]map[string]record{}}
	_, err := m.db.Check(r.Context())
	must(r, err)
	m.at, err = m.db.Establish(r.Context(), "")
	must(r, err)
	tables, _, err := m.db.Survey(r.Context())
	must(r, err)
	for _, t := range tables {
		m.apply(source.Change{New: t, Recopy: "first"})
	}
	m.recopies = nil
	r.Cleanup(m.hangUp)
	return m
}

func (m *mirror) known() []*source.Table { return slices.Collect(maps.Values(m.tables)) }

func (m *mirror) hangUp() {
	if m.reader != nil {
		must(m, m.reader.Close())
		m.reader = nil
	}
}

func (m *mirror) dial() {
	m.Helper()
	if m.reader == nil {
		var err error
		m.reader, err = m.db.Stream(m.Context(), m.at, m.known())
		must(m, err)
	}
}

// readTo reports whether a Schema event came on the way.
func (m *mirror) readTo(goal source.Position) (altered bool) {
	m.Helper()
	ctx, cancel := context.WithTimeout(m.Context(), time.Minute)
	defer cancel()
	m.dial()
	for page := new(source.Page); !m.db.Reached(m.at, goal); page.Reset() {
		must(m, m.reader.Read(ctx, page))
		m.largest = max(m.largest, len(page.Text))
		for _, e := range page.Events {
			altered = altered || e.Kind == source.Schema
			m.take(e)
		}
	}
	return altered
}

func (m *mirror) take(e source.Event) {
	switch t := m.tables[e.Table]; e.Kind {
	case source.Write:
		if m.writes++; e.Before != nil {
			delete(m.rows[e.Table], keyOf(t, e.Before))
		}
		if e.After != nil {
			m.rows[e.Table][keyOf(t, e.After)] = recordOf(t, e.After)
		}
	case source.Truncate:
		clear(m.rows[e.Table])
	case source.Schema:
		for _, c := range e.Schema.Changes {
			m.apply(c)
		}
	case source.Commit:
		m.at = e.Position
	}
}

func (m *mirror) apply(c source.Change) {
	if why := c.Lost + c.Recopy; why != "" {
		m.recopies = append(m.recopies, why)
	}
	if c.New == nil {
		delete(m.tables, c.Old.ID)
		return
	}
	if m.tables[c.New.ID] = c.New; c.New.Problem != "" {
		return
	}
	if c.Recopy != "" {
		must(m, m.db.Watch(m.Context(), c.New))
		m.rows[c.New.ID] = m.copy(c.New, 1000)
		return
	}
	for _, row := range m.rows[c.New.ID] {
		maps.DeleteFunc(row, func(id int, _ string) bool { return !hasColumn(c.New, id) })
		for _, added := range c.New.Columns {
			if !hasColumn(c.Old, added.ID) && added.Backfill != nil {
				row[added.ID] = *added.Backfill
			}
		}
	}
}

func (m *mirror) copy(t *source.Table, chunkRows int) map[string]record {
	m.Helper()
	rows := map[string]record{}
	for after := source.Bound(""); ; {
		through, err := m.db.Split(m.Context(), t, after, chunkRows)
		must(m, err)
		had := len(rows)
		must(m, m.db.Copy(m.Context(), t, source.Chunk{After: after, Through: through, Seen: m.at}, func(row source.Row) error {
			if rows[keyOf(t, row)] != nil {
				m.Errorf("two chunks have the key %s", keyOf(t, row))
			}
			rows[keyOf(t, row)] = recordOf(t, row)
			return nil
		}))
		if after = through; after == "" {
			return rows
		} else if len(rows)-had != chunkRows {
			m.Fatalf("the chunk through %s has %d rows, want %d", through, len(rows)-had, chunkRows)
		}
	}
}

// sync catches up, and then has to hold what the source does.
func (m *mirror) sync() {
	m.Helper()
	for {
		tables, at, err := m.db.Survey(m.Context())
		must(m, err)
		if m.readTo(at) {
			continue
		}
		changes := m.db.Relate(m.known(), tables)
		if len(changes) == 0 {
			break
		}
		m.hangUp()
		for _, c := range changes {
			m.apply(c)
		}
	}
	for id, t := range m.tables {
		if t.Problem != "" {
			continue
		}
		if diff := cmp.Diff(m.copy(t, 1000), m.rows[id]); diff != "" {
			m.Fatalf("table %s differs (-source +mirror), after the recopies %q:\n%.2000s", t.Name, m.recopies, diff)
		}
	}
}

// wantRecopy wants none for the empty cause.
func (m *mirror) wantRecopy(cause string) {
	m.Helper()
	if cause == "" && len(m.recopies) > 0 {
		m.Errorf("needless recopies: %q", m.recopies)
	}
	wantText(m, m.recopies, cause)
}

func hasColumn(t *source.Table, id int) bool {
	return slices.ContainsFunc(t.Columns, func(c source.Column) bool { return c.ID == id })
}

func keyOf(t *source.Table, row source.Row) string {
	var parts []string
	for _, i := range t.Key {
		parts = append(parts, string(row[i].Text))
	}
	return strings.Join(parts, "|")
}

func recordOf(t *source.Table, row source.Row) record {
	r := record{}
	for i, value := range row {
		if value.Invalid {
			r[t.Columns[i].ID] = "invalid " + string(value.Text)
		} else if !value.Null {
			r[t.Columns[i].ID] = string(value.Text)
		}
	}
	return r
}
