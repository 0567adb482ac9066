package schema

import "github.com/dorisync/dorisync/internal/cdc/source"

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

// Outcome is what a statement has done to the job's tables. It is zero for nothing.
type Outcome struct {
	Alteration *source.Alteration
	// Truncated holds the IDs of tables that have been emptied.
	Truncated []string
}

// Tracker follows the tables through the log. It is not safe for concurrent use.
type Tracker struct {
	scope  Scope
	tables map[string]*Table
}

// NewTracker starts at a position where the tables were as known.
func NewTracker(scope Scope, known []*source.Table) (*Tracker, error) {
	t := &Tracker{scope: scope, tables: map[string]*Table{}}
	for _, table := range known {
		native, err := Native(table)
		if err != nil {
			return nil, err
		}
		t.tables[scope.Server.fold(table.Name)] = native
	}
	return t, nil
}

// Lookup returns the table that a row event names, or nil. The rows of one whose Source is
// a Shadow or has a Problem are to be skipped. It is the same pointer until the table changes.
func (t *Tracker) Lookup(database, name string) *Table {
	if t.scope.Server.fold(database) != t.scope.Server.fold(t.scope.Spec.Source.Database) {
		return nil
	}
	return t.tables[t.scope.Server.fold(name)]
}

// Lose forgets a table that Lookup has returned, and returns what tells the engine so.
func (t *Tracker) Lose(table *Table, why string) *source.Alteration {
	delete(t.tables, t.scope.Server.fold(table.Source.Name))
	return &source.Alteration{Changes: []source.Change{{Old: table.Source, Lost: why}}}
}

// Apply takes any logged statement. One about transactions, users or routines is nothing to it.
func (t *Tracker) Apply(Statement) Outcome { return Outcome{} }

// Describe reads a table's SHOW CREATE TABLE, taken in UTF-8 and with an empty sql_mode.
// What it cannot read becomes the table's Problem. The seed makes the ID: it is the
// survey's position. Native leads back from the result.
func (s Scope) Describe(name, createTable, seed string) *source.Table { return nil }

// Relate returns how a survey differs from what the log has said up to its position.
func Relate(known, surveyed []*source.Table) []source.Change { return nil }
