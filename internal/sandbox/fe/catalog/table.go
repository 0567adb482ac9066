package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

// Database is a set of tables and views.
type Database struct {
	ID       int64
	Name     string
	Props    Props
	TxnQuota int

	byID   map[int64]*Table
	byName map[string]*Table
}

// NewDatabase returns an empty database.
func NewDatabase(id int64, name string, props Props) *Database {
	return &Database{ID: id, Name: name, Props: props.Clone(), byID: map[int64]*Table{}, byName: map[string]*Table{}}
}

// Table returns the named table or view, or nil.
func (db *Database) Table(name string) *Table { return db.byName[name] }

// TableByID returns the table or view with the id, or nil.
func (db *Database) TableByID(id int64) *Table { return db.byID[id] }

// Has reports whether t is still in the database.
func (db *Database) Has(t *Table) bool { return db.byID[t.ID] == t }

// Tables returns the tables and views, oldest first.
func (db *Database) Tables() []*Table {
	return slices.SortedFunc(maps.Values(db.byID), func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
}

// Add puts in a table, whose name must be free.
func (db *Database) Add(t *Table) { db.byID[t.ID], db.byName[t.Name] = t, t }

// Remove takes a table out.
func (db *Database) Remove(t *Table) {
	delete(db.byID, t.ID)
	delete(db.byName, t.Name)
}

// Known returns the named table or view, or the error that most statements give.
func (db *Database) Known(name string) (*Table, error) {
	if t := db.Table(name); t != nil {
		return t, nil
	}
	return nil, Refuse("Unknown table '%s'", name)
}

// Stored returns the named table if it holds rows, or the error that most calls give.
func (db *Database) Stored(name string) (*Table, error) {
	switch t := db.Table(name); {
	case t == nil:
		return nil, NotFound("table not found, tableName=%s", name)
	case t.Kind == View:
		return nil, NotFound("table type is not OLAP, tableName=%s, type=VIEW", name)
	default:
		return t, nil
	}
}

// TableKind tells tables from views.
type TableKind string

// The kinds of table.
const (
	OLAP      TableKind = "OLAP"
	View      TableKind = "VIEW"
	AsyncView TableKind = "MATERIALIZED_VIEW"
)

// KeysType is a key model.
type KeysType string

// The key models.
const (
	DupKeys    KeysType = "DUP_KEYS"
	UniqueKeys KeysType = "UNIQUE_KEYS"
	AggKeys    KeysType = "AGG_KEYS"
)

// TableState says which job holds a table.
type TableState string

// The states of a table.
const (
	Normal            TableState = "NORMAL"
	InSchemaChange    TableState = "SCHEMA_CHANGE"
	InRollup          TableState = "ROLLUP"
	InRestore         TableState = "RESTORE"
	InRestoreWithLoad TableState = "RESTORE_WITH_LOAD" // a new table of a restore with allow_load
)

// Table is a table or a view. Its JSON is what a snapshot carries.
type Table struct {
	ID        int64
	Name      string
	Kind      TableKind
	Comment   string
	Query     string // a view's definition
	Temporary bool
	Created   time.Time

	State           TableState `json:"-"`
	InAtomicRestore bool       `json:"-"`
	NextAutoID      int64      `json:"-"` // not in a snapshot, so a copy hands out used values

	Indexes      []*Index // the base, then rollups, then those that a job is building
	Secondary    []SecondaryIndex
	Partitioning Partitioning
	Distribution Distribution
	Partitions   []*Partition // temporary ones too
	Props        Props
	BloomColumns []string
	BloomFPP     string
	Colocate     string

	Version     int64 // counts changes to the data
	VersionTime time.Time
}

// Index is a schema that has tablets: the base table, a rollup or a synchronous
// materialized view.
type Index struct {
	ID            int64
	Name          string
	Keys          KeysType
	Columns       Columns
	SchemaHash    int32
	SchemaVersion int
	MaxUniqueID   int
	Query         string // the definition of a materialized view
	Building      bool   // loads write it, but nothing reads it yet
}

// Base returns the index that holds all columns.
func (t *Table) Base() *Index { return t.Indexes[0] }

// Columns returns the table's schema, hidden columns included.
func (t *Table) Columns() Columns { return t.Base().Columns }

// Keys returns the table's key model.
func (t *Table) Keys() KeysType { return t.Base().Keys }

// MergeOnWrite reports whether a unique key's older rows are hidden when it is written.
func (t *Table) MergeOnWrite() bool { return t.Props.Bool(PropMergeOnWrite) }

// Ready returns the indexes that queries can see.
func (t *Table) Ready() []*Index {
	return Filter(t.Indexes, func(ix *Index) bool { return !ix.Building })
}

// Index returns the named index, or nil.
func (t *Table) Index(name string) *Index {
	return Find(t.Indexes, func(ix *Index) bool { return ix.Name == name })
}

// RemoveIndex takes out an index and its tablets.
func (t *Table) RemoveIndex(ix *Index) {
	t.Indexes = Filter(t.Indexes, func(other *Index) bool { return other != ix })
	for _, p := range t.Partitions {
		delete(p.Tablets, ix.ID)
	}
}

// Rename changes the name, and with it that of the base index and of an unpartitioned
// table's partition. The table must be in no database meanwhile.
func (t *Table) Rename(name string) {
	if p := t.Partition(t.Name, false); p != nil && !t.Partitioned() {
		p.Name = name
	}
	t.Name, t.Base().Name = name, name
}

// Touch notes a change to the table's data.
func (t *Table) Touch(now time.Time) { t.Version, t.VersionTime = t.Version+1, now }

// CheckIdle refuses to alter a table that a job holds.
func (t *Table) CheckIdle() error {
	switch {
	case t.State != Normal:
		return Refuse("Table[%s]'s state(%s) is not NORMAL. Do not allow doing ALTER ops", t.Name, t.State)
	case t.InAtomicRestore:
		return Refuse("Table[%s] is in atomic restore state. Do not allow doing ALTER ops", t.Name)
	}
	return nil
}

// Quorum is the number of replicas of each of p's tablets that a load must reach.
func (t *Table) Quorum(p *Partition) int {
	if n, _ := strconv.Atoi(t.Props[PropMinLoadReplicas]); n > 0 {
		return min(n, p.Replicas.Total())
	}
	return p.Replicas.Total()/2 + 1
}

// Tablet is one bucket of one index of a partition.
type Tablet struct {
	ID       int64
	Replicas []*Replica
}

// Replica is a tablet's copy on one backend.
type Replica struct {
	ID          int64
	Backend     int64
	Version     int64 // it has every version up to this one
	LastFailed  int64 // the newest version that it lacks, or 0
	LastSuccess int64 // it has every version above LastFailed up to this one
}

// Published records that the replica took, or missed, a version.
func (r *Replica) Published(version int64, ok bool) {
	switch {
	case version <= r.Version:
	case !ok:
		r.LastFailed = version
	case r.LastFailed == 0:
		r.Version, r.LastSuccess = version, version
	default:
		r.LastSuccess = version
	}
}

// Repaired records that the replica now has every version up to the given one.
func (r *Replica) Repaired(version int64) {
	r.Version = max(r.Version, version)
	if version >= r.LastFailed {
		r.Version = max(r.Version, r.LastSuccess)
		r.LastFailed, r.LastSuccess = 0, r.Version
	}
}
