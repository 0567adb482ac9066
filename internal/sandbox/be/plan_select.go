package be

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

func (e *execution) sort(node *agent.PlanNode, b *batch) error {
	if slots := node.Sort.Order.Slots; len(slots) > 0 && len(node.Tuples) > 0 {
		if err := b.project(slots, e.tuple(node.Tuples[0])); err != nil {
			return err
		}
	}
	return b.order(&node.Sort.Order, node.Sort.Offset)
}

// An aggregator folds a column. Its partial result is a result like any other.
type aggregator struct {
	input eval.Expr
	how   value.Aggregation
	t     value.Type
	empty value.Value
}

var aggregations = map[string]value.Aggregation{
	"count": value.Sum, "sum": value.Sum, "min": value.Min, "max": value.Max, "any_value": value.ReplaceIfNotNull,
	"bitmap_union": value.BitmapUnion, "hll_union": value.HLLUnion,
}

func newAggregator(fields eval.Fields, call agent.Expr) (aggregator, error) {
	if len(call.Nodes) == 0 || call.Nodes[0].Function == nil {
		return aggregator{}, errors.New("an aggregate of the plan has no function")
	}
	root := call.Nodes[0]
	name := root.Function.Name.Name
	how, ok := aggregations[name]
	if !ok || root.NumChildren > 1 {
		return aggregator{}, failure(wire.NotImplemented, "the sandbox backend has no aggregate function %s", name)
	}
	a := aggregator{how: how, t: root.Type.ValueType(), input: eval.Constant(value.Bool(true))}
	argument := agent.Expr{Nodes: call.Nodes[1:]}
	if name == "count" {
		a.t, a.empty = value.Type{Kind: value.BigInt}, value.Of("0")
		if root.Merges == nil || !root.Merges.Value {
			argument = agent.Call("is_not_null_pred", argument)
		}
	}
	if root.NumChildren == 0 {
		return a, nil
	}
	var err error
	if a.input, err = fields.Compile(argument); a.t.Kind.IsText() {
		a.t = a.input.Type // the plan calls a partial result text
	}
	return a, err
}

func (e *execution) aggregate(node *agent.PlanNode, in *batch) (*batch, error) {
	plan := node.Aggregation
	keyOf, err := in.fields.CompileAll(plan.GroupBy)
	if err != nil {
		return nil, err
	}
	aggregators, empty := make([]aggregator, len(plan.Functions)), value.Row{}
	for i, call := range plan.Functions {
		if aggregators[i], err = newAggregator(in.fields, call); err != nil {
			return nil, err
		}
		empty = append(empty, aggregators[i].empty)
	}
	out, groups := &batch{fields: e.tuple(plan.Tuple)}, map[string]value.Row{}
	if len(out.fields) != len(plan.GroupBy)+len(aggregators) {
		return nil, errUnsupportedPlan
	}
	for _, row := range in.rows {
		key := keyOf(row)
		id := fmt.Sprintf("%#v", key)
		if groups[id] == nil {
			groups[id] = slices.Concat(key, empty)
			out.rows = append(out.rows, groups[id])
		}
		results := groups[id][len(key):]
		for i, a := range aggregators {
			results[i] = a.t.Aggregate(a.how, results[i], a.input.Eval(row))
		}
	}
	if len(plan.GroupBy) == 0 && len(out.rows) == 0 {
		out.rows = []value.Row{empty}
	}
	return out, nil
}
