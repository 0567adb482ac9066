package be

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// alterTablet fills a shadow tablet or a rollup from its base tablet.
func (p *process) alterTablet(req *agent.AlterTabletRequest) error {
	base, err := p.tablets.get(req.BaseTabletID)
	if err != nil {
		return err
	}
	t, err := p.tablets.get(req.NewTabletID)
	if err != nil || !t.Unfilled() {
		return err
	}
	if err := p.faults.pass(p.ctx, agent.Alter, t.Scope()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(p.ctx, readPatience)
	defer cancel()
	if !base.Await(ctx, req.Version) {
		return fmt.Errorf("base tablet %d lacks version %d", base.ID, req.Version)
	}
	image, err := base.Freeze(0, false)
	if err != nil {
		return err
	}
	columns := req.Columns
	if len(columns) == 0 {
		columns = image.Meta.Columns
	}
	convert, err := alterConversion(req, columns, t.Meta().Columns)
	if err != nil {
		return err
	}
	defer p.reportVersion.Add(1)
	return t.Fill(image, columns, convert.apply)
}

func alterConversion(req *agent.AlterTabletRequest, from, to []agent.Column) (*conversion, error) {
	fields := columnFields(from)
	if req.Descriptors != nil {
		for _, slot := range req.Descriptors.Slots {
			if i := fields.Find(slot.Name); i >= 0 && fields[i].Slot == noSlot {
				fields[i].Slot = slot.ID
			}
		}
	}
	to = slices.Clone(to)
	var where *agent.Expr
	for _, param := range req.Params {
		if i := tablet.Find(to, param.Column); i >= 0 {
			to[i].Define = param.Expr
		} else if param.Column == agent.WhereSign {
			where = param.Expr
		}
	}
	return newConversion(fields, to, where)
}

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
