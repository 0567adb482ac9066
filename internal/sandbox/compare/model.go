package compare

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Database is a copy in memory of some or all of a database. Outside the Name fields it names
// neither the database nor a table, so that copies under different names can be equal.
type Database struct {
	Name   string
	Tables map[string]*Table
}

// Rename lists a table under another name, if the copy has it.
func (d *Database) Rename(from, to string) {
	if t := d.Tables[from]; t != nil {
		delete(d.Tables, from)
		d.Tables[to] = t
	}
}

// Kind tells tables from views.
type Kind string

// The kinds of Table.
const (
	OLAP      Kind = "table"
	View      Kind = "view"
	AsyncView Kind = "asynchronous materialized view" // never replicated, so not read further
)

// Base stands for a table's own name as that of its base index, and of its only partition
// if it is not partitioned.
const Base = "(base)"

// Table is a table or a view.
type Table struct {
	Name       string
	Kind       Kind
	ID         int64    // never compared
	Statement  string   // as SHOW CREATE TABLE gave it; never compared
	Definition []string // its lines, without partitions and properties
	Properties map[string]string
	Columns    map[string][]string // by index, a line of DESC ALL each, hidden columns too; of a view, the names
	IndexIDs   map[string]string   // of the secondary indexes, whose files on the BEs are named by id
	Partitions map[string]*Partition
}

// Rows returns the rows of the base index, from the first replica of each bucket that has them.
// Temporary partitions are left out.
func (t *Table) Rows() []Row {
	var rows []Row
	for _, p := range t.Partitions {
		if p.Temporary {
			continue
		}
		for _, shard := range p.Indexes[Base] {
			if r := shard.current(); r != nil {
				rows = append(rows, r.Rows...)
			}
		}
	}
	return rows
}

// Partition is a partition and its rows. Of a temporary one, only its existence is read.
type Partition struct {
	ID         int64 // never compared
	Temporary  bool
	Range      string
	Version    int64
	Buckets    int
	Allocation string
	Medium     string
	Indexes    map[string][]Shard
}

// Shard is the live replicas of one bucket. When rows are read by SELECT, it is those of all
// the buckets of an index.
type Shard []Replica

func (s Shard) current() *Replica {
	if i := slices.IndexFunc(s, func(r Replica) bool { return !r.Stale }); i >= 0 {
		return &s[i]
	}
	return nil
}

// Replica is one copy of a Shard, as of its partition's version.
type Replica struct {
	Name  string
	Stale bool // it lacks that version, and so has no rows here
	Rows  []Row
}

// Row is the visible cells of a row, in the order of its columns.
type Row []Cell

// Cell is one value of a row.
type Cell struct {
	Column string
	Text   string // NULL, a plain word or number, or a quoted string
}

var plainText = regexp.MustCompile(`^[\pL\pN_.:-]+$`)

func newCell(column, text string, valid bool) Cell {
	switch {
	case !valid:
		text = "NULL"
	case text == "NULL" || !plainText.MatchString(text):
		text = strconv.Quote(text)
	}
	return Cell{column, text}
}

func (r Row) String() string {
	cells := make([]string, len(r))
	for i, c := range r {
		cells[i] = c.Column + "=" + c.Text
	}
	return "(" + strings.Join(cells, " ") + ")"
}
