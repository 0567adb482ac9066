package source

import "time"

// Event is one thing in the log. A reader yields only what has been committed, in the
// order of the commits.
type Event struct {
	Kind EventKind
	// Table is the ID of the table of a Write or a Truncate.
	Table string
	// Before and After are a Write's. Of Before only the key counts, and it may be nil if
	// the key is the same. After is the whole row, or nil for a delete. Each logged change of
	// a row yields one Write, every time that it is read, even if both turn out to be nil.
	Before, After Row
	// Txn names the transaction of a Begin, the same every time that it is read.
	Txn string
	// Position is the log's after a Commit, and after a Schema that is a transaction of its own.
	Position Position
	// Time is when the source wrote that, or the present if the reader has caught up.
	Time time.Time
	// Schema is set for that kind alone.
	Schema *Alteration
}

// EventKind says which of an Event's fields count.
type EventKind uint8

// The kinds of event. Writes and Truncates stand between a Begin and a Commit. A Commit
// also comes alone, for whatever in the log concerns no table of the job.
const (
	Begin EventKind = iota + 1
	Write
	Truncate
	Schema
	Commit
)

// Alteration is what one statement has done to the tables.
type Alteration struct {
	// Changes hold at most one for a table, and take effect together.
	Changes []Change
	// Unknown says that there may now be a table which the reader does not know.
	Unknown bool
	// Warning is for the operator.
	Warning string
}

// Row has a value for each of its table's columns. A value has the same text whether it
// comes from a copy or from the log.
type Row []Value

// Value is written as its Kind says. One that Doris cannot hold, such as a zero date, a date
// BC, infinity or a decimal NaN, is passed on as its server prints it.
type Value struct {
	Text []byte
	Null bool
	// Invalid marks bytes that are no text in their character set. Text holds them as they are.
	Invalid bool
}

// Page is a run of events, with the memory of their rows. It is used again and again.
type Page struct {
	Events []Event
	// Text is for readers to append to, and to slice values from.
	Text   []byte
	values []Value
}

const (
	pageBytes  = 256 << 10
	pageValues = 16 << 10
	pageEvents = 2 << 10
)

// NewRow returns a row of zero values.
func (p *Page) NewRow(columns int) Row {
	start := len(p.values)
	p.values = append(p.values, make([]Value, columns)...)
	return p.values[start:len(p.values):len(p.values)]
}

// Full reports whether the page should be handed on.
func (p *Page) Full() bool {
	return len(p.Text) >= pageBytes || len(p.values) >= pageValues || len(p.Events) >= pageEvents
}

// Reset empties the page, and gives up the memory that an outsize row has taken.
func (p *Page) Reset() {
	if cap(p.Text) > 4*pageBytes {
		*p = Page{}
	}
	p.Events, p.Text, p.values = p.Events[:0], p.Text[:0], p.values[:0]
}
