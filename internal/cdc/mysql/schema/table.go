// Package schema knows the definitions of MySQL and MariaDB tables at a place in the binlog.
// It reads them from SHOW CREATE TABLE, follows logged statements, and touches no network.
//
// Its parser is its own, as it has to know MariaDB's syntax, and needs no expressions.
// It never guesses: a table is reported lost when a statement on it is not understood to
// its end, or contradicts what is known, and is copied again when its rows may have changed.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// Table is a table as the engine sees it, and as its server does. The two have the same
// columns in the same order. It is never changed in place.
type Table struct {
	Source *source.Table `json:"-"`

	Columns     []Column     `json:"columns,omitempty"`
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	Charset     string       `json:"charset,omitempty"`   // of new columns
	Collation   string       `json:"collation,omitempty"` // likewise
	Engine      string       `json:"engine,omitempty"`    // in lower case; empty if no statement named it
	Comment     string       `json:"comment,omitempty"`
	// Versioned is MariaDB's WITH SYSTEM VERSIONING.
	Versioned bool `json:"versioned,omitempty"`
	// Unreadable is why the definition is not known, if it is not.
	Unreadable string `json:"unreadable,omitempty"`

	// LastID is the greatest ID that a column has had.
	LastID int `json:"last_id,omitempty"`
	// Aside is the name that a real table has between the two steps of a cut-over.
	Aside string `json:"aside,omitempty"`
	// Origin is the fingerprint of the table whose rows a shadow takes, for as long as
	// its history vouches for that.
	Origin string `json:"origin,omitempty"`
	// Triggers are those of pt-online-schema-change that write to a shadow.
	Triggers []string `json:"triggers,omitempty"`
	// Picked says that the key is one of the unique ones, and that another would do as well.
	Picked bool `json:"picked,omitempty"`
}

// Index is an index of any kind.
type Index struct {
	Name   string `json:"name"` // PRIMARY for the primary key
	Unique bool   `json:"unique,omitempty"`
	Parts  []Part `json:"parts"`
	// Implicit marks one that the server has made for a foreign key.
	Implicit bool `json:"implicit,omitempty"`
}

// Part is a column of an index.
type Part struct {
	Column string `json:"column,omitempty"` // empty for an expression
	Prefix int    `json:"prefix,omitempty"`
}

// ForeignKey is a reference to another table.
type ForeignKey struct {
	Name   string `json:"name,omitempty"`
	Parent string `json:"parent"`
	// Cascades says that changes to the parent change this table's rows.
	Cascades bool `json:"cascades,omitempty"`
}

const primary = "PRIMARY"

// Native returns the whole of a table that this package has described.
func Native(t *source.Table) (*Table, error) {
	native := &Table{Source: t}
	if err := json.Unmarshal(t.Native, native); err != nil {
		return nil, fmt.Errorf("the stored definition of table %s is damaged: %w", t.Name, err)
	}
	if len(native.Columns) != len(t.Columns) {
		return nil, fmt.Errorf("the stored definition of table %s has %d columns, not %d", t.Name, len(native.Columns), len(t.Columns))
	}
	return native, nil
}

// Yields reports whether the job takes the table's rows. t may be nil.
func (t *Table) Yields() bool { return t != nil && !t.Source.Shadow && t.Source.Problem == "" }

// Hidden returns the most columns that a logged row can have after Columns. They stand
// behind indexes on expressions or long values, and behind system versioning.
func (t *Table) Hidden() (n int) {
	for _, index := range t.Indexes {
		if index.Unique && index.Name != primary { // MariaDB hashes a key when it finds it too long
			n++
		}
		for _, part := range index.Parts {
			if part.Column == "" {
				n++
			}
		}
	}
	if t.Versioned {
		n += 2
	}
	return n
}

// Cascades returns the tables whose changes reach this one's rows through foreign keys.
func (t *Table) Cascades() (parents []string) {
	for _, key := range t.ForeignKeys {
		if key.Cascades && !slices.Contains(parents, key.Parent) {
			parents = append(parents, key.Parent)
		}
	}
	return parents
}

func (t *Table) column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

func (t *Table) columnByID(id int) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
}

func (t *Table) index(name string) int {
	return slices.IndexFunc(t.Indexes, func(x Index) bool { return strings.EqualFold(x.Name, name) })
}

func (t *Table) clone() *Table {
	c := *t
	c.Columns, c.Indexes, c.ForeignKeys = slices.Clone(t.Columns), slices.Clone(t.Indexes), slices.Clone(t.ForeignKeys)
	for i := range c.Indexes {
		c.Indexes[i].Parts = slices.Clone(c.Indexes[i].Parts)
	}
	return &c
}

// encode returns what goes into a source.Table's Native.
func (t *Table) encode() json.RawMessage {
	text, _ := json.Marshal(t) // it has no value that could fail
	return text
}
