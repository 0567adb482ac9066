package source

import (
	"encoding/json"
	"strings"
)

// Table is a table's definition at some position. It is stored, and never changed in place.
type Table struct {
	// ID stays through renames, and through the swap of an online schema change.
	// A table that is dropped and created again has another.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Columns are in the order of a Row's values.
	Columns []Column `json:"columns,omitempty"`
	// Key indexes the columns that tell rows apart, in the order of their index: those that
	// the job names, or else the primary key, or else a unique key that is never NULL.
	Key     []int  `json:"key,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Problem is why the table cannot be replicated, with the remedy. It then yields no rows.
	Problem string `json:"problem,omitempty"`
	// Shadow marks the work table of an online schema change. It yields no rows, and the
	// engine only hands it back.
	Shadow bool `json:"shadow,omitempty"`
	// Rows is a survey's estimate, for show.
	Rows int64 `json:"rows,omitempty"`
	// Native is whatever else the source has to remember.
	Native json.RawMessage `json:"native,omitempty"`
}

// Column is one column of a Table.
type Column struct {
	// ID is positive, stays through renames, and is never used again in its table.
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	Comment string `json:"comment,omitempty"`
	// Excluded says that the job leaves the column out. Its values are all NULL.
	Excluded bool `json:"excluded,omitempty"`
	// Backfill is the value that existing rows got when the column was added, as in a Row.
	// It is nil for NULL, and counts only in the Change that adds the column.
	Backfill *string `json:"backfill,omitempty"`
}

// Type is the Doris type that holds a column's values.
type Type struct {
	Kind Kind `json:"kind"`
	// Size is a Varchar's bytes, or a Decimal's digits.
	Size int `json:"size,omitempty"`
	// Scale is the digits after the point, of a Decimal or a DateTime.
	Scale int `json:"scale,omitempty"`
}

// The greatest Size of a Varchar, and of a Decimal.
const (
	MaxVarchar = 65533
	MaxDecimal = 38
)

// IntegerBits is the width of an integer type, and zero for any other.
func (t Type) IntegerBits() int { return integerBits[t.Kind] }

var integerBits = map[Kind]int{TinyInt: 8, SmallInt: 16, Int: 32, BigInt: 64, LargeInt: 128}

// IsInteger is false for a Boolean.
func (t Type) IsInteger() bool { return t.IntegerBits() > 0 }

// IsText reports whether the type is a Varchar or a String.
func (t Type) IsText() bool { return t.Kind == Varchar || t.Kind == String }

// Latest is the greatest value of a Date or a DateTime.
func (t Type) Latest() string {
	if t.Kind == Date {
		return "9999-12-31"
	}
	return strings.TrimSuffix("9999-12-31 23:59:59."+strings.Repeat("9", t.Scale), ".")
}

// Kind is a type's name in Doris.
type Kind string

// The kinds, and how their values are written.
const (
	Boolean  Kind = "BOOLEAN" // 0 or 1
	TinyInt  Kind = "TINYINT"
	SmallInt Kind = "SMALLINT"
	Int      Kind = "INT"
	BigInt   Kind = "BIGINT"
	LargeInt Kind = "LARGEINT"
	Float    Kind = "FLOAT" // digits that give the same bits back; or NaN, Infinity, -Infinity
	Double   Kind = "DOUBLE"
	Decimal  Kind = "DECIMAL"  // with no exponent
	Date     Kind = "DATE"     // 2006-01-02
	DateTime Kind = "DATETIME" // 2006-01-02 15:04:05.999999, in UTC if it is an instant
	Varchar  Kind = "VARCHAR"  // UTF-8; bytes are in base64
	String   Kind = "STRING"
	Vector   Kind = "ARRAY<FLOAT>" // [1,2.5]
)

// Change is what has become of one table.
type Change struct {
	// Old is nil for a table that is new to the job. New is nil for one that was dropped,
	// renamed to a name that the job does not select, or Lost.
	Old, New *Table
	// Recopy is why the table has rows or values that no event has told of. A new table
	// without it is empty. A change of type without it has kept each value.
	Recopy string
	// Lost is why the reader no longer knows the table, and yields nothing more for it.
	// The engine takes a survey, and copies the table again.
	Lost string
	// Halt is why the log cannot be trusted for this table, with the remedy.
	Halt string
}
