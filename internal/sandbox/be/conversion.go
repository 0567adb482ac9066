package be

import (
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

const noSlot = -1

func columnFields(columns []agent.Column) eval.Fields {
	fields := make(eval.Fields, len(columns))
	for i := range columns {
		fields[i] = eval.Field{Name: strings.TrimPrefix(columns[i].Name, agent.ShadowPrefix), Slot: noSlot, Type: columns[i].ValueType()}
	}
	return fields
}

// A conversion makes the rows of one index from rows of other fields. Each column comes from
// its definition, else from the field of its name, else from its default.
type conversion struct {
	columns []agent.Column
	types   []value.Type
	sources []eval.Expr
	where   eval.Expr
}

func newConversion(fields eval.Fields, columns []agent.Column, where *agent.Expr) (*conversion, error) {
	c := &conversion{columns: columns, where: eval.Constant(value.Bool(true))}
	var err error
	if where != nil {
		if c.where, err = fields.Compile(*where); err != nil {
			return nil, err
		}
	}
	for i := range columns {
		source, err := columnSource(fields, &columns[i])
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", columns[i].Name, err)
		}
		c.types, c.sources = append(c.types, columns[i].ValueType()), append(c.sources, source)
	}
	return c, nil
}

func columnSource(fields eval.Fields, c *agent.Column) (eval.Expr, error) {
	if c.Define != nil {
		return fields.Compile(*c.Define)
	}
	if i := fields.Find(c.Name); i >= 0 {
		return fields.Cell(i), nil
	}
	return eval.Constant(tablet.Default(c)), nil
}

// apply returns nil for a row that the index leaves out.
func (c *conversion) apply(row value.Row) (value.Row, error) {
	if !c.where.Eval(row).True() {
		return nil, nil
	}
	out := eval.All(c.sources, row)
	for i, cell := range out {
		if c.sources[i].Type.Kind == value.Float && c.types[i].Kind == value.Double {
			cell = value.Widen(cell)
		}
		var err error
		if out[i], err = c.types[i].Convert(cell); err != nil {
			return nil, fmt.Errorf("column_name[%s], %w", c.columns[i].Name, err)
		}
		if !cell.Valid && !c.columns[i].Nullable {
			return nil, fmt.Errorf("column_name[%s], null value for not null column", c.columns[i].Name)
		}
	}
	return out, nil
}
