package agent

import (
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// The hidden columns that a BE acts on, and the prefix of a column that a schema change is replacing.
const (
	DeleteSignColumn = "__DORIS_DELETE_SIGN__"
	VersionColumn    = "__DORIS_VERSION_COL__"
	SequenceColumn   = "__DORIS_SEQUENCE_COL__"
	ShadowPrefix     = "__doris_shadow_"
)

// KeysType is a table's data model.
type KeysType int32

// The data models.
const (
	DuplicateKeys KeysType = 1
	UniqueKeys    KeysType = 2
	AggregateKeys KeysType = 3
)

// ScalarType is a type without its element types.
type ScalarType struct {
	Kind      value.Kind `thrift:"1"`
	Len       int32      `thrift:"2"`
	Precision int32      `thrift:"4"`
	Scale     int32      `thrift:"5"`
}

// Column describes one column of an index.
//
// Stored rows are matched to columns by UniqueID, and by name only where that is negative.
// A column that the stored rows lack reads as its Default.
type Column struct {
	Name          string            `thrift:"1"`
	Type          ScalarType        `thrift:"2"`
	Aggregation   value.Aggregation `thrift:"3"` // counts only for the value columns of AggregateKeys
	IsKey         bool              `thrift:"4"`
	Nullable      bool              `thrift:"5"`
	Default       *string           `thrift:"6" json:",omitempty"`
	Children      []Column          `thrift:"10" json:",omitempty"`
	UniqueID      int32             `thrift:"11"`
	AutoIncrement bool              `thrift:"18,omitempty" json:",omitempty"`

	// Define computes the column, in a load, from the base index's columns (see Ref). Only the
	// stand-in FE sets it: for a materialized view's column, and for a mapped sequence column.
	Define *Expr `thrift:"8" json:",omitempty"`
}

// NewColumn returns a nullable value column that does not aggregate.
func NewColumn(name string, uniqueID int32, t value.Type) Column {
	c := Column{
		Name: name, UniqueID: uniqueID, Nullable: true, Aggregation: value.None,
		Type: ScalarType{Kind: t.Kind, Len: int32(t.Len), Precision: int32(t.Precision), Scale: int32(t.Scale)},
	}
	for i, elem := range t.Elems {
		c.Children = append(c.Children, NewColumn("", -1, elem))
		if i < len(t.Names) {
			c.Children[i].Name = t.Names[i]
		}
	}
	return c
}

// ValueType returns the column's whole type.
func (c *Column) ValueType() value.Type {
	t := value.Type{Kind: c.Type.Kind, Len: int(c.Type.Len), Precision: int(c.Type.Precision), Scale: int(c.Type.Scale)}
	for _, child := range c.Children {
		t.Elems, t.Names = append(t.Elems, child.ValueType()), append(t.Names, child.Name)
	}
	return t
}

// Hidden reports whether the column is one that Doris adds by itself.
func (c *Column) Hidden() bool { return strings.HasPrefix(c.Name, "__DORIS_") }

// TabletSchema is the schema that a tablet is created with.
type TabletSchema struct {
	ShortKeyColumns int16    `thrift:"1"`
	SchemaHash      int32    `thrift:"2"`
	KeysType        KeysType `thrift:"3"`
	Columns         []Column `thrift:"5"`
}
