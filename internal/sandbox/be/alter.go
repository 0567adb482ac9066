package be

import (
	"context"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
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
