package postgres

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// definition is what the catalog says of a table. It is stored as a Table's Native.
type definition struct {
	OID         uint32 `json:"oid"`
	Schema      string `json:"schema"`
	Name        string `json:"name"`
	Comment     string `json:"comment,omitempty"`
	Rows        int64  `json:"rows,omitempty"`
	Partitioned bool   `json:"partitioned,omitempty"`
	Owned       bool   `json:"owned,omitempty"`
	RowSecurity bool   `json:"row_security,omitempty"`

	// Attributes are the columns that the log carries: those neither dropped nor generated.
	Attributes []attribute `json:"attributes"`
	Generated  []string    `json:"generated,omitempty"`
	// LastNum is the highest attnum ever given, and LastDropped the highest of a dropped column.
	LastNum     int `json:"last_num"`
	LastDropped int `json:"last_dropped,omitempty"`

	// Indexes are the unique ones, the best key first.
	Indexes []index `json:"indexes,omitempty"`
	// Heaps hold the rows: the table itself, or its leaf partitions.
	Heaps      []heap     `json:"heaps,omitempty"`
	Membership membership `json:"membership,omitzero"`

	// Since is a position from which the table is known to have had these attributes.
	Since lsn `json:"since,omitempty"`
	// Earlier are the attributes of rows shortly before that, which may be read again.
	Earlier [][]field `json:"earlier,omitempty"`
}

// field is a column as a Relation message tells of it, where Num is unknown.
type field struct {
	Num    int    `json:"num"`
	Name   string `json:"name"`
	Type   uint32 `json:"type"`
	Typmod int32  `json:"typmod"`
}

type attribute struct {
	field
	Comment string `json:"comment,omitempty"`
	NotNull bool   `json:"not_null,omitempty"`
	Denied  bool   `json:"denied,omitempty"`
	// Missing is the value in the rows that are older than the column.
	Missing *string `json:"missing,omitempty"`
	// Version is the xmin of its catalog row, which each ALTER of the column changes.
	Version string `json:"version,omitempty"`

	// Base is the type below any domains.
	Base       uint32 `json:"base"`
	BaseTypmod int32  `json:"base_typmod"`
	// Words are what the text of its values takes from the catalog: the labels of enums,
	// and the attributes of composite types, by OID.
	Words map[string]string `json:"words,omitempty"`
	// Operators is the schema of an extension's type, and Cast the enum below a domain.
	// A comparison needs them.
	Operators string `json:"operators,omitempty"`
	Cast      string `json:"cast,omitempty"`
}

type index struct {
	Columns    []int `json:"columns"`
	Deferrable bool  `json:"deferrable,omitempty"`
}

type heap struct {
	OID  uint32 `json:"oid"`
	Name string `json:"name"`
	// File changes whenever the rows are written anew, and Toast only if ALTER TABLE does so.
	File     uint32 `json:"file"`
	Toast    uint32 `json:"toast,omitempty"`
	Unlogged bool   `json:"unlogged,omitempty"` // or foreign
	// Full or else Identity, in the table's own attnums, is the replica identity.
	Full     bool  `json:"full,omitempty"`
	Identity []int `json:"identity,omitempty"`
	// Computed says that it has a generated column, and the server is 18 or later. That
	// refuses updates and deletes once the table is published without the column.
	Computed bool `json:"computed,omitempty"`
	// Attached is the xmin of a partition's tie to its parent.
	Attached string `json:"attached,omitempty"`
	// Clean says that a partition has no row from before that.
	Clean bool `json:"clean,omitempty"`
}

// membership is how the job's publication has a table.
type membership struct {
	// OID is that of the catalog row which says so, or 0.
	OID      uint32 `json:"oid,omitempty"`
	Filtered bool   `json:"filtered,omitempty"`
	// Partial says that it leaves out a kind of change.
	Partial   bool `json:"partial,omitempty"`
	ByLeaf    bool `json:"by_leaf,omitempty"`
	Generated bool `json:"generated,omitempty"`
}

// table is a source.Table with its Native at hand. Its Columns match the Attributes.
type table struct {
	*source.Table
	def *definition
}

func revive(t *source.Table) (table, error) {
	def := new(definition)
	if err := json.Unmarshal(t.Native, def); err != nil || len(def.Attributes) != len(t.Columns) {
		return table{}, fmt.Errorf("the stored definition of table %s is damaged; copy the table again", t.Name)
	}
	return table{t, def}, nil
}

// find returns the index of an attribute, or -1.
func (def *definition) find(num int) int {
	if i, ok := slices.BinarySearchFunc(def.Attributes, num, func(a attribute, num int) int { return a.Num - num }); ok {
		return i
	}
	return -1
}

func (def *definition) fields() []field {
	fields := make([]field, len(def.Attributes))
	for i, a := range def.Attributes {
		fields[i] = a.field
	}
	return fields
}

// target names the table in a statement, without the tables that inherit from it.
func (def *definition) target() string {
	if def.Partitioned {
		return quote(def.Schema, def.Name)
	}
	return "ONLY " + quote(def.Schema, def.Name)
}
