package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// Statement is a query event.
type Statement struct {
	// Text is in UTF-8, converted from the session's character_set_client.
	Text string
	// Database is the session's default one.
	Database string
	// SQLMode has the bits that the event has.
	SQLMode uint64
	// ExplicitTimestamps is the session's explicit_defaults_for_timestamp.
	ExplicitTimestamps bool
	// Charset is the default of the job's database.
	Charset string
	// Seed makes the IDs of new tables. It is the same each time that the event is read, and
	// no other event has it.
	Seed string
}

// Outcome is what a statement has done to the job's tables. It is zero for nothing,
// and may have both its parts.
type Outcome struct {
	Alteration *source.Alteration
	// Truncated holds the IDs of tables that have been emptied.
	Truncated []string
}

// Tracker follows the tables through the log. It is not safe for concurrent use.
type Tracker struct {
	scope  Scope
	tables map[string]*Table // by the folded names that they have on the server
	// temporary has the names that some session has given to a temporary table.
	temporary map[string]bool
	// warned has the databases in which a write was logged as text.
	warned map[string]bool
	// charset is the database's default, once a statement has set it.
	charset string
}

// NewTracker starts at a position where the tables were as known.
func NewTracker(scope Scope, known []*source.Table) (*Tracker, error) {
	t := &Tracker{scope: scope, tables: map[string]*Table{}, temporary: map[string]bool{}, warned: map[string]bool{}}
	for _, table := range known {
		native, err := Native(table)
		if err != nil {
			return nil, err
		}
		t.tables[t.slot(native)] = native
	}
	return t, nil
}

func (t *Tracker) slot(table *Table) string {
	return t.scope.Server.fold(cmp.Or(table.Aside, table.Source.Name))
}

// Lookup returns the table that a row event names, or nil. Its rows are to be skipped unless it
// Yields. It is the same pointer until the table changes.
func (t *Tracker) Lookup(database, name string) *Table {
	if !t.scope.owns(database) {
		return nil
	}
	return t.tables[t.scope.Server.fold(name)]
}

// Tables returns all that are tracked, by name.
func (t *Tracker) Tables() []*Table {
	return slices.SortedFunc(maps.Values(t.tables), func(a, b *Table) int { return strings.Compare(a.Source.Name, b.Source.Name) })
}

// Lose forgets a table that Lookup has returned, and returns what tells the engine so.
func (t *Tracker) Lose(table *Table, why string) *source.Alteration {
	e := edit{Tracker: t}
	e.lose(table, why)
	return e.finish().Alteration
}

// Apply takes any logged statement. One about transactions, users or routines is nothing to it.
func (t *Tracker) Apply(s Statement) Outcome {
	e := edit{Tracker: t, parser: newParser(t.scope.Server, s), seed: s.Seed, databaseCharset: cmp.Or(t.charset, charsetNamed(s.Charset))}
	e.statement()
	return e.finish()
}
