package be

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A fileReader fills a batch with a file's records, as rows of those fields.
type fileReader func(names []string, defaults []evalFunc) error

// scanFile makes a table's rows of a file's, by the plan of a real FE.
func scanFile(params *agent.FragmentParams, strict bool, read fileReader, b *batch) error {
	if params.Fragment.Plan == nil || len(params.Fragment.Plan.Value) != 1 || params.Descriptors == nil {
		return errors.New("the plan of the load is not one file scan")
	}
	node := &params.Fragment.Plan.Value[0]
	file := fileParams(params, node.ID)
	all := slotFields(params.Descriptors.Slots)
	var source eval.Fields
	var names []string
	var defaults []evalFunc
	for _, slot := range file.FileSlots {
		i := slices.IndexFunc(all, func(f eval.Field) bool { return f.Slot == slot.Value })
		if i < 0 {
			return fmt.Errorf("the plan of the load lacks slot %d", slot.Value)
		}
		absent, _ := source.Compile(file.Defaults[slot.Value]) // none is NULL
		source, names, defaults = append(source, all[i]), append(names, all[i].Name), append(defaults, absent.Eval)
	}
	dest := tupleFields(params.Descriptors, file.DestTuple)
	var exprs []agent.Expr
	copiedFrom := make([]int, len(dest))
	for i, field := range dest {
		exprs = append(exprs, file.DestExprs[field.Slot])
		slot, copied := file.Copied[field.Slot]
		copiedFrom[i] = slices.IndexFunc(source, func(f eval.Field) bool { return copied && f.Slot == slot })
	}
	compute, err := source.CompileAll(exprs)
	if err != nil {
		return err
	}
	if err := read(names, defaults); err != nil {
		return err
	}
	if err := b.filter(source, file.PreFilters); err != nil {
		return err
	}
	b.transform(func(row value.Row) (value.Row, error) {
		out := compute(row)
		for i, j := range copiedFrom {
			if j < 0 {
				continue
			}
			if dest[i].Type.Kind == value.Boolean {
				out[i] = castField(dest[i].Type, row[j])
			}
			if err := checkCast(dest[i].Name, row[j], out[i]); strict && err != nil {
				return nil, err
			}
		}
		return out, nil
	})
	if err := b.filter(dest, node.Conjuncts); err != nil {
		return err
	}
	b.fields = dest
	return b.toSinkSlots(&params.Fragment)
}

// castField casts a file's text, for which a number other than 0 or 1 is no BOOLEAN.
func castField(t value.Type, field value.Value) value.Value {
	if t.Kind == value.Boolean && field.Valid {
		return value.ParseBool(field.Text)
	}
	return eval.Cast(t, field)
}

func checkCast(column string, field, cast value.Value) error {
	if field.Valid && !cast.Valid {
		return fmt.Errorf("column(%s) value is incorrect while strict mode is true, src value is %.200s", column, field)
	}
	return nil
}

func fileParams(params *agent.FragmentParams, node int32) agent.FileParams {
	for _, r := range scanRanges(params, node) {
		if r.File != nil && r.File.Value.Params != nil {
			return *r.File.Value.Params
		}
	}
	return params.FileScans[node]
}

// mapByHeaders makes a table's rows of a file's where the FE, being the stand-in, sends no plan.
func mapByHeaders(put *agent.StreamLoadPutRequest, schema *agent.SinkSchema, read fileReader, b *batch) error {
	if len(schema.Indexes) == 0 {
		return errors.New("the sink has no index")
	}
	base := schema.Indexes[0].Columns
	mappings, err := headerMappings(put, base)
	if err != nil {
		return failure(wire.AnalysisError, "%v", err)
	}
	var names []string
	var defaults []evalFunc
	for _, m := range mappings {
		if m.Expr != nil {
			continue
		}
		absent := value.Null
		if i := tablet.Find(base, m.Name); i >= 0 && base[i].Default != nil {
			absent = tablet.Default(&base[i])
		}
		names, defaults = append(names, m.Name), append(defaults, eval.Constant(absent).Eval)
		b.fields = append(b.fields, eval.Field{Name: m.Name, Slot: noSlot})
	}
	if err := read(names, defaults); err != nil {
		return err
	}
	for _, m := range mappings {
		if err := b.compute(m, base, put.Strict); err != nil {
			return failure(wire.AnalysisError, "column %s: %v", m.Name, err)
		}
	}
	schema.PartialUpdate = put.PartialUpdate
	if err := b.toBaseColumns(schema); err != nil || put.Where == "" {
		return err
	}
	where, err := eval.Parse(put.Where)
	if err != nil {
		return failure(wire.AnalysisError, "where: %v", err)
	}
	return b.filter(b.fields, []agent.Expr{where})
}

// compute gives each row the mapping's value. Unless the load is strict, a value that does not
// fit its column becomes NULL, or is cut to as many characters as the column has bytes.
func (b *batch) compute(m eval.Mapping, base []agent.Column, strict bool) error {
	source := agent.Ref(m.Name)
	if m.Expr != nil {
		source = *m.Expr
	}
	e, err := b.fields.Compile(source)
	if err != nil {
		return err
	}
	var t value.Type
	if i := tablet.Find(base, m.Name); i >= 0 {
		t = base[i].ValueType()
	}
	cast := castField
	if m.Expr != nil {
		cast = eval.Cast
	}
	at := b.fields.Find(m.Name)
	if at < 0 {
		at, b.fields = len(b.fields), append(b.fields, eval.Field{Name: m.Name, Slot: noSlot})
	}
	b.transform(func(row value.Row) (value.Row, error) {
		given := e.Eval(row)
		v := cast(t, given)
		if err := checkCast(m.Name, given, v); strict && m.Expr == nil && err != nil {
			return nil, err
		}
		if !strict && t.Kind.IsText() && t.Len > 0 && utf8.RuneCountInString(v.Text) > t.Len {
			v.Text = string([]rune(v.Text)[:t.Len])
		}
		if at == len(row) {
			return append(row, v), nil
		}
		row[at] = v
		return row, nil
	})
	return nil
}

// headerMappings lists what to compute, and then the file's fields, so that expressions see those
// before they are cast. An expression also sees the results of those before it.
func headerMappings(put *agent.StreamLoadPutRequest, base []agent.Column) ([]eval.Mapping, error) {
	mappings, err := eval.ParseMappings(put.Columns)
	if err != nil {
		return nil, fmt.Errorf("columns: %w", err)
	}
	var computed, fields []eval.Mapping
	for _, m := range mappings {
		if strings.Contains(m.Name, ".") {
			m.Name = strconv.Quote(m.Name) // Doris leaves it in quotes, so that it names no column
		}
		if m.Expr != nil {
			computed = append(computed, m)
		} else {
			fields = append(fields, m)
		}
	}
	if len(fields) == 0 {
		for i := range base {
			if !base[i].Hidden() || slices.Contains(strings.Split(strings.ReplaceAll(put.HiddenColumns, " ", ""), ","), base[i].Name) {
				fields = append(fields, eval.Mapping{Name: base[i].Name})
			}
		}
	}
	if put.MergeType != agent.MergeAppend {
		if tablet.Find(base, agent.DeleteSignColumn) < 0 {
			return nil, errors.New("load by MERGE or DELETE is only supported in unique tables")
		}
		condition := "true"
		if put.MergeType == agent.MergeMerge {
			condition = put.DeleteCondition
		}
		sign, err := eval.Parse(condition)
		if err != nil {
			return nil, fmt.Errorf("delete: %w", err)
		}
		computed = append(computed, eval.Mapping{Name: agent.DeleteSignColumn, Expr: &sign})
	}
	if put.SequenceColumn != "" {
		if tablet.Find(base, agent.SequenceColumn) < 0 {
			return nil, errors.New("there is no sequence column in the table")
		}
		computed = append(computed, eval.Mapping{Name: agent.SequenceColumn, Expr: new(agent.Ref(put.SequenceColumn))})
	}
	return append(computed, fields...), nil
}
