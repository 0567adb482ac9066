package agent

import (
	"encoding/binary"
	"net/netip"
	"strconv"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Expr is an expression tree in prefix order.
type Expr struct {
	Nodes []ExprNode `thrift:"1"`
}

// NodeType says what an ExprNode is. Those not listed are calls, named by ExprNode.Function.
type NodeType int32

// The node types that are not plain calls.
const (
	CaseNode         NodeType = 4
	CastNode         NodeType = 5
	CompoundNode     NodeType = 6
	InNode           NodeType = 11
	NullLiteralNode  NodeType = 15
	SlotRefNode      NodeType = 16
	TextLiteralNode  NodeType = 17
	CallNode         NodeType = 20
	ArrayLiteralNode NodeType = 21
	MapLiteralNode   NodeType = 28
	StructNode       NodeType = 29
	ColumnRefNode    NodeType = 33
)

// Boxed is a struct of one field.
type Boxed[T any] struct {
	Value T `thrift:"1"`
}

// ExprNode is one node of an Expr.
type ExprNode struct {
	NodeType    NodeType        `thrift:"1"`
	Type        TypeDesc        `thrift:"2" json:",omitzero"` // may be left out
	Opcode      int32           `thrift:"3,omitempty" json:",omitempty"`
	NumChildren int32           `thrift:"4" json:",omitempty"`
	Merges      *Boxed[bool]    `thrift:"5" json:",omitempty"` // an aggregate: whether its input is partial results
	Bool        *Boxed[bool]    `thrift:"6" json:",omitempty"`
	Case        *Boxed[bool]    `thrift:"7" json:",omitempty"` // whether the first child is the operand
	Date        *Boxed[string]  `thrift:"8" json:",omitempty"`
	Float       *Boxed[float64] `thrift:"9" json:",omitempty"`
	Int         *Boxed[int64]   `thrift:"10" json:",omitempty"`
	NotIn       *Boxed[bool]    `thrift:"11" json:",omitempty"`
	Slot        *Boxed[int32]   `thrift:"15" json:",omitempty"`
	Text        *Boxed[string]  `thrift:"16" json:",omitempty"`
	Decimal     *Boxed[string]  `thrift:"19" json:",omitempty"`
	LargeInt    *Boxed[string]  `thrift:"22" json:",omitempty"`
	Function    *Function       `thrift:"26" json:",omitempty"`
	JSON        *Boxed[string]  `thrift:"30" json:",omitempty"`
	IPv4        *Boxed[int64]   `thrift:"34" json:",omitempty"`
	IPv6        *Boxed[string]  `thrift:"35" json:",omitempty"`
	Label       string          `thrift:"36,omitempty" json:",omitempty"`
}

// Function names the function that a node calls.
type Function struct {
	Name struct {
		Name string `thrift:"2"`
	} `thrift:"1"`
}

// Literal returns a constant. Its text is read as the type that its place calls for.
func Literal(v value.Value) ExprNode {
	if !v.Valid {
		return ExprNode{NodeType: NullLiteralNode}
	}
	return ExprNode{NodeType: TextLiteralNode, Text: &Boxed[string]{v.Text}}
}

// Ref returns a reference to a column by name.
func Ref(column string) Expr {
	return Expr{Nodes: []ExprNode{{NodeType: ColumnRefNode, Label: column}}}
}

// Call returns a call of a function. Operators go by Doris's names: add, eq, lt, and, ...
func Call(name string, args ...Expr) Expr {
	node := ExprNode{NodeType: CallNode, NumChildren: int32(len(args)), Function: &Function{}}
	node.Function.Name.Name = name
	e := Expr{Nodes: []ExprNode{node}}
	for _, arg := range args {
		e.Nodes = append(e.Nodes, arg.Nodes...)
	}
	return e
}

// Constant returns the text of a literal, which may not be canonical, and whether n is one.
func (n *ExprNode) Constant() (value.Value, bool) {
	for _, text := range []*Boxed[string]{n.Text, n.Date, n.Decimal, n.LargeInt, n.JSON, n.IPv6} {
		if text != nil {
			return value.Of(text.Value), true
		}
	}
	switch {
	case n.Int != nil:
		return value.Of(strconv.FormatInt(n.Int.Value, 10)), true
	case n.Bool != nil:
		return value.Bool(n.Bool.Value), true
	case n.Float != nil:
		return value.Of(strconv.FormatFloat(n.Float.Value, 'g', -1, 64)), true
	case n.IPv4 != nil:
		var octets [4]byte
		binary.BigEndian.PutUint32(octets[:], uint32(n.IPv4.Value))
		return value.Of(netip.AddrFrom4(octets).String()), true
	}
	return value.Null, n.NodeType == NullLiteralNode
}

// TypeDesc is a type tree in prefix order.
type TypeDesc struct {
	Nodes []TypeNode `thrift:"1"`
}

// TypeNode is one node of a TypeDesc.
type TypeNode struct {
	Shape  int32 `thrift:"1"` // 1 is an array, 2 a map and 3 a struct
	Scalar *struct {
		Kind      value.Kind `thrift:"1"`
		Len       int32      `thrift:"2"`
		Precision int32      `thrift:"3"`
		Scale     int32      `thrift:"4"`
	} `thrift:"2"`
	Fields []Boxed[string] `thrift:"3"`
}

// ValueType returns the type that d describes. Its Kind is zero if d is empty.
func (d TypeDesc) ValueType() value.Type { return d.next() }

func (d *TypeDesc) next() value.Type {
	if len(d.Nodes) == 0 {
		return value.Type{}
	}
	n := d.Nodes[0]
	d.Nodes = d.Nodes[1:]
	switch {
	case n.Shape == 1:
		return value.Type{Kind: value.Array, Elems: []value.Type{d.next()}}
	case n.Shape == 2:
		return value.Type{Kind: value.Map, Elems: []value.Type{d.next(), d.next()}}
	case n.Shape == 3:
		t := value.Type{Kind: value.Struct}
		for _, field := range n.Fields {
			t.Names, t.Elems = append(t.Names, field.Value), append(t.Elems, d.next())
		}
		return t
	case n.Scalar == nil:
		return value.Type{Kind: value.Variant}
	}
	return value.Type{Kind: n.Scalar.Kind, Len: int(n.Scalar.Len), Precision: int(n.Scalar.Precision), Scale: int(n.Scalar.Scale)}
}
