package be

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// maxNumbers bounds the numbers() table, since its rows are held in memory.
const maxNumbers = 10_000_000

var errUnsupportedPlan = failure(wire.NotImplemented,
	"the sandbox backend runs only scans, filters, unions, sorts and simple aggregates: no joins, windows or external tables")

func slotFields(slots []agent.Slot) eval.Fields {
	fields := make(eval.Fields, len(slots))
	for i, slot := range slots {
		fields[i] = eval.Field{Name: slot.Name, Slot: slot.ID, Type: slot.Type.ValueType()}
	}
	return fields
}

func tupleFields(table *agent.DescriptorTable, tuple int32) eval.Fields {
	return slotFields(slices.DeleteFunc(slices.Clone(table.Slots), func(s agent.Slot) bool { return s.TupleID != tuple }))
}

func scanRanges(params *agent.FragmentParams, node int32) []agent.ScanRange {
	var ranges []agent.ScanRange
	for _, instance := range params.Instances {
		for _, r := range instance.ScanRanges[node] {
			ranges = append(ranges, r.Value)
		}
	}
	return ranges
}

// checkPlan refuses at once a fragment that cannot run, so that nobody waits for it.
func checkPlan(f *agent.Fragment) error {
	runnable := []int32{
		agent.OlapScanNode, agent.ExchangeNode, agent.SelectNode, agent.EmptySetNode, agent.UnionNode, agent.DataGenNode, agent.FileScanNode,
		agent.SortNode, agent.AggregationNode, agent.SchemaScanNode, agent.MetaScanNode,
	}
	if f.Plan == nil || f.Sink == (agent.DataSink{}) ||
		slices.ContainsFunc(f.Plan.Value, func(n agent.PlanNode) bool { return !slices.Contains(runnable, n.Type) }) {
		return errUnsupportedPlan
	}
	return nil
}

// An execution runs all of one BE's instances of a fragment as one, a whole batch at a time.
type execution struct {
	*process
	query  *query
	params *agent.FragmentParams
	nodes  []agent.PlanNode // those not yet run
}

func (e *execution) next(ctx context.Context) (*batch, error) {
	if len(e.nodes) == 0 {
		return nil, errors.New("the plan is cut short")
	}
	node := &e.nodes[0]
	e.nodes = e.nodes[1:]
	children := make([]*batch, node.NumChildren)
	for i := range children {
		var err error
		if children[i], err = e.next(ctx); err != nil {
			return nil, err
		}
	}
	b, err := e.produce(ctx, node, children)
	if err != nil {
		return nil, err
	}
	if err := b.filter(b.fields, node.Conjuncts); err != nil {
		return nil, err
	}
	if node.Limit >= 0 {
		b.rows = b.rows[:min(int64(len(b.rows)), node.Limit)]
	}
	for i := range min(len(node.InnerProjections), len(node.InnerTuples)) {
		if err := b.project(node.InnerProjections[i], e.tuple(node.InnerTuples[i])); err != nil {
			return nil, err
		}
	}
	if len(node.Projections) > 0 {
		err = b.project(node.Projections, e.tuple(node.OutputTuple))
	}
	return b, err
}

func (e *execution) tuple(id int32) eval.Fields { return tupleFields(e.params.Descriptors, id) }

// toSinkSlots gives the rows the form that a fragment's table sink takes.
func (b *batch) toSinkSlots(f *agent.Fragment) error {
	schema := &f.Sink.Table.Schema
	slots := slotFields(schema.Slots)
	for _, name := range schema.PartialColumns {
		b.given = append(b.given, eval.Field{Name: name})
	}
	if len(f.Output) == 0 && len(b.fields) == len(slots) {
		b.fields = slots
		return nil
	}
	return b.project(f.Output, slots)
}

func (e *execution) produce(ctx context.Context, node *agent.PlanNode, children []*batch) (*batch, error) {
	switch {
	case node.Union != nil:
		return e.union(node, children)
	case node.OlapScan != nil:
		return e.scan(ctx, node)
	case node.DataGen != nil:
		return e.numbers(node)
	case node.MetaScan != nil:
		return e.scanMetadata(ctx, node.MetaScan, scanRanges(e.params, node.ID))
	case node.SchemaScan != nil:
		return e.scanSchema(ctx, node.SchemaScan)
	case node.Exchange != nil || node.Type == agent.EmptySetNode:
		return e.exchange(node)
	case len(children) != 1:
		return nil, errUnsupportedPlan
	case node.Sort != nil:
		return children[0], e.sort(node, children[0])
	case node.Aggregation != nil:
		return e.aggregate(node, children[0])
	}
	return children[0], nil
}

func (e *execution) exchange(node *agent.PlanNode) (*batch, error) {
	b := new(batch)
	for _, tuple := range node.Tuples {
		b.fields = append(b.fields, e.tuple(tuple)...)
	}
	var err error
	if b.rows, err = e.query.collect(node.ID, int(e.params.Senders[node.ID])); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(b.rows, func(row value.Row) bool { return len(row) != len(b.fields) }) {
		return nil, errors.New("an exchange got rows of another shape than its own")
	}
	if node.Exchange == nil {
		return b, nil
	}
	return b, b.order(node.Exchange.Order, node.Exchange.Offset)
}

func (e *execution) union(node *agent.PlanNode, children []*batch) (*batch, error) {
	union := &batch{fields: e.tuple(node.Union.Tuple)}
	for range node.Union.Constants {
		children = append(children, &batch{rows: []value.Row{{}}})
	}
	for i, exprs := range slices.Concat(node.Union.Results, node.Union.Constants) {
		if i >= len(children) {
			return nil, errors.New("a union has more results than children")
		}
		if err := children[i].project(exprs, union.fields); err != nil {
			return nil, err
		}
		union.rows = append(union.rows, children[i].rows...)
	}
	return union, nil
}

func (e *execution) scan(ctx context.Context, node *agent.PlanNode) (*batch, error) {
	b := &batch{fields: e.tuple(node.OlapScan.Tuple)}
	columns := node.OlapScan.Columns
	for _, r := range scanRanges(e.params, node.ID) {
		if r.Tablet == nil {
			continue
		}
		version, err := strconv.ParseInt(r.Tablet.Version, 10, 64)
		if err != nil {
			return nil, err
		}
		read, err := e.read(ctx, agent.ReadRequest{TabletID: r.Tablet.TabletID, Version: version, Columns: columns})
		if err != nil {
			return nil, err
		}
		stored := columnFields(read.Columns)
		cells := make([]eval.Expr, len(b.fields))
		for i, field := range b.fields {
			j := tablet.Find(read.Columns, field.Name)
			if j < 0 {
				return nil, fmt.Errorf("tablet %d has no column %s", r.Tablet.TabletID, field.Name)
			}
			cells[i] = stored.Cell(j)
		}
		for _, row := range read.Rows {
			b.rows = append(b.rows, eval.All(cells, row))
		}
	}
	return b, nil
}

func (e *execution) numbers(node *agent.PlanNode) (*batch, error) {
	b := &batch{fields: e.tuple(node.DataGen.Value)}
	for _, r := range scanRanges(e.params, node.ID) {
		if r.Numbers == nil || r.Numbers.Value.Value > maxNumbers {
			return nil, fmt.Errorf("the sandbox backend makes at most %d numbers", maxNumbers)
		}
		for n := range r.Numbers.Value.Value {
			b.rows = append(b.rows, slices.Repeat(value.Row{value.Of(strconv.FormatInt(n, 10))}, len(b.fields)))
		}
	}
	return b, nil
}
