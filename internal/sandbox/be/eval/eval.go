// Package eval computes scalar expressions: those of a real FE's plans, and those of
// Stream Load's headers.
//
// As in a Doris that is not strict, a cast or a function that cannot use its input gives NULL.
package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Field is one cell of the rows that an expression reads.
type Field struct {
	Name string
	Slot int32 // in a real FE's plan
	Type value.Type
}

// Fields describes a row.
type Fields []Field

// Find returns the position of the first field of that name, in any case, or -1.
func (fs Fields) Find(name string) int {
	name = strings.TrimPrefix(name, agent.ShadowPrefix)
	return slices.IndexFunc(fs, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Expr is an expression that is ready to run.
type Expr struct {
	Type value.Type // its Kind is zero if the expression came without types
	Eval func(value.Row) value.Value
}

// Constant returns the expression that always gives v.
func Constant(v value.Value) Expr { return Expr{Eval: func(value.Row) value.Value { return v }} }

// Cell returns the expression that gives the row's cell i.
func (fs Fields) Cell(i int) Expr {
	return Expr{Type: fs[i].Type, Eval: func(row value.Row) value.Value { return row[i] }}
}

// Compile resolves e's references among fs, and its functions.
func (fs Fields) Compile(e agent.Expr) (Expr, error) {
	c := compiler{fields: fs, nodes: e.Nodes}
	return c.next()
}

// CompileAll compiles a list of expressions into a function from one row to another.
func (fs Fields) CompileAll(list []agent.Expr) (func(value.Row) value.Row, error) {
	exprs := make([]Expr, len(list))
	for i, e := range list {
		var err error
		if exprs[i], err = fs.Compile(e); err != nil {
			return nil, err
		}
	}
	return func(row value.Row) value.Row { return All(exprs, row) }, nil
}

// All evaluates each of exprs.
func All(exprs []Expr, row value.Row) value.Row {
	out := make(value.Row, len(exprs))
	for i, e := range exprs {
		out[i] = e.Eval(row)
	}
	return out
}

type compiler struct {
	fields Fields
	nodes  []agent.ExprNode
}

func (c *compiler) next() (Expr, error) {
	if len(c.nodes) == 0 {
		return Expr{}, errors.New("an expression is cut short")
	}
	node := &c.nodes[0]
	c.nodes = c.nodes[1:]
	t := node.Type.ValueType()
	if v, ok := node.Constant(); ok {
		return Expr{Type: t, Eval: Constant(Cast(t, v)).Eval}, nil
	}
	if node.NodeType == agent.SlotRefNode || node.NodeType == agent.ColumnRefNode {
		return c.reference(node)
	}
	call := &call{result: t}
	var args []Expr
	for range node.NumChildren {
		arg, err := c.next()
		if err != nil {
			return Expr{}, err
		}
		args, call.types = append(args, arg), append(call.types, arg.Type)
	}
	name := functionName(node)
	f, ok := functions[name]
	if !ok && strings.HasSuffix(name, "_state") {
		f, ok = aggregateState, true
	}
	if !ok {
		return Expr{}, fmt.Errorf("the sandbox backend has no function %s", name)
	}
	if len(args) < f.minArgs {
		return Expr{}, fmt.Errorf("function %s needs at least %d arguments", name, f.minArgs)
	}
	return Expr{Type: t, Eval: func(row value.Row) value.Value {
		values := All(args, row)
		if !f.takesNull && slices.Contains(values, value.Null) {
			return value.Null
		}
		if name == "cast" && call.types[0].Kind == value.Float && t.Kind == value.Double {
			return value.Widen(values[0])
		}
		return Cast(t, f.run(call, values))
	}}, nil
}

func (c *compiler) reference(node *agent.ExprNode) (Expr, error) {
	i := -1
	if node.Slot != nil {
		i = slices.IndexFunc(c.fields, func(f Field) bool { return f.Slot == node.Slot.Value })
	}
	if i < 0 {
		i = c.fields.Find(strings.Trim(node.Label, "`"))
	}
	if i < 0 {
		return Expr{}, fmt.Errorf("unknown column %q", node.Label)
	}
	return c.fields.Cell(i), nil
}

var compoundNames = map[int32]string{1: "not", 2: "and", 3: "or"}

func functionName(node *agent.ExprNode) string {
	switch kind := node.NodeType; {
	case kind == agent.CastNode:
		return "cast"
	case kind == agent.CompoundNode:
		return compoundNames[node.Opcode]
	case kind == agent.ArrayLiteralNode || kind == agent.MapLiteralNode || kind == agent.StructNode:
		return "array"
	case node.NotIn != nil && node.NotIn.Value:
		return "not_in"
	case node.NotIn != nil:
		return "in"
	case node.Case != nil && node.Case.Value:
		return "case_of"
	case node.Case != nil:
		return "case"
	case node.Function != nil:
		return strings.ToLower(node.Function.Name.Name)
	}
	return fmt.Sprintf("for expressions of type %d", node.NodeType)
}

// Cast returns NULL for what does not fit t. It leaves a text's length alone: the sink checks that.
func Cast(t value.Type, v value.Value) value.Value {
	if t.Kind == 0 || t.Kind.IsText() {
		return v
	}
	v, _ = t.Convert(v)
	return v
}
