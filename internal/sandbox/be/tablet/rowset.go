package tablet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Rowset is what one load or one DELETE adds to one tablet. It never changes once built.
type Rowset struct {
	Columns    []agent.Column    `thrift:"1"` // as they were at the time
	Rows       []value.Row       `thrift:"2"`
	Conditions []agent.Condition `thrift:"3"` // hide the rows of earlier versions that meet them all
	Given      []bool            `thrift:"4"` // in a partial update, the columns that have values
}

// Default returns the value of a column that a stored row lacks.
func Default(c *agent.Column) value.Value {
	t := c.ValueType()
	if c.Default != nil {
		if v, err := t.Parse(*c.Default); err == nil {
			return v
		}
	}
	if c.Nullable && c.Default == nil {
		return value.Null
	}
	return t.Zero()
}

// Find returns the position of the column of that name, in any case, or -1.
func Find(columns []agent.Column, name string) int {
	name = strings.TrimPrefix(name, agent.ShadowPrefix)
	return slices.IndexFunc(columns, func(c agent.Column) bool {
		return strings.EqualFold(strings.TrimPrefix(c.Name, agent.ShadowPrefix), name)
	})
}

// A projection reads rows that were stored under one list of columns as rows of another.
type projection []func(value.Row) value.Value

func project(from, to []agent.Column) projection {
	p := make(projection, len(to))
	for i := range to {
		want := &to[i]
		j := slices.IndexFunc(from, func(c agent.Column) bool { return c.UniqueID == want.UniqueID })
		if want.UniqueID < 0 || len(from) > 0 && from[0].UniqueID < 0 {
			j = Find(from, want.Name)
		}
		if j < 0 {
			absent := Default(want)
			p[i] = func(value.Row) value.Value { return absent }
		} else {
			// No conversion: a rowset of the wrong schema is to show as wrong rows.
			p[i] = func(row value.Row) value.Value { return row[j] }
		}
	}
	return p
}

func (p projection) apply(row value.Row) value.Row {
	out := make(value.Row, len(p))
	for i, cell := range p {
		out[i] = cell(row)
	}
	return out
}

// Check reports whether the rowset is well formed.
func (r *Rowset) Check() error {
	for _, row := range r.Rows {
		if len(row) != len(r.Columns) {
			return fmt.Errorf("a row has %d cells for %d columns", len(row), len(r.Columns))
		}
	}
	_, err := r.predicate()
	return err
}

// predicate returns the test of r's conditions, for rows of r's columns.
func (r *Rowset) predicate() (func(value.Row) bool, error) {
	var tests []func(value.Row) bool
	for _, c := range r.Conditions {
		i := Find(r.Columns, c.Column)
		if i < 0 || len(c.Values) == 0 {
			return nil, fmt.Errorf("invalid delete condition on column %q", c.Column)
		}
		test, err := conditionTest(c, r.Columns[i].ValueType())
		if err != nil {
			return nil, err
		}
		tests = append(tests, func(row value.Row) bool { return test(row[i]) })
	}
	return func(row value.Row) bool {
		return !slices.ContainsFunc(tests, func(test func(value.Row) bool) bool { return !test(row) })
	}, nil
}

// orderings lists, for each operator, the results of Compare that satisfy it.
var orderings = map[string][]int{
	"=": {0}, "*=": {0}, "!=": {-1, 1}, "!*=": {0}, "<": {-1}, "<<": {-1}, "<=": {-1, 0}, ">": {1}, ">>": {1}, ">=": {0, 1},
}

func conditionTest(c agent.Condition, t value.Type) (func(value.Value) bool, error) {
	if strings.EqualFold(c.Op, "IS") {
		wantNull := strings.EqualFold(c.Values[0], "NULL")
		return func(v value.Value) bool { return v.Valid != wantNull }, nil
	}
	accepted, ok := orderings[c.Op]
	if !ok {
		return nil, fmt.Errorf("invalid delete condition: unknown operator %q", c.Op)
	}
	t.Len = 0
	operands := make(value.Row, len(c.Values))
	for i, text := range c.Values {
		var err error
		if operands[i], err = t.Parse(text); err != nil {
			return nil, fmt.Errorf("invalid delete condition on column %q: %w", c.Column, err)
		}
	}
	return func(v value.Value) bool {
		met := slices.ContainsFunc(operands, func(o value.Value) bool { return slices.Contains(accepted, t.Compare(v, o)) })
		return v.Valid && met != (c.Op == "!*=")
	}, nil
}

// A layout knows what the columns of a row are for.
type layout struct {
	columns              []agent.Column
	types                []value.Type
	keys                 []int
	sequence, deleteSign int // -1 if there is none
}

func layoutOf(columns []agent.Column) *layout {
	l := &layout{
		columns: columns, types: make([]value.Type, len(columns)),
		sequence: Find(columns, agent.SequenceColumn), deleteSign: Find(columns, agent.DeleteSignColumn),
	}
	for i := range columns {
		l.types[i] = columns[i].ValueType()
		if columns[i].IsKey {
			l.keys = append(l.keys, i)
		}
	}
	return l
}

func (l *layout) compareKeys(a, b value.Row) int {
	for _, i := range l.keys {
		if c := l.types[i].Compare(a[i], b[i]); c != 0 {
			return c
		}
	}
	return 0
}

func (l *layout) key(row value.Row) string {
	var key []byte
	for _, i := range l.keys {
		if row[i].Valid {
			key = strconv.AppendInt(key, int64(len(row[i].Text)), 10)
		}
		key = append(append(key, ':'), row[i].Text...)
	}
	return string(key)
}

func (l *layout) sequenceOf(row value.Row) value.Value {
	if l.sequence < 0 {
		return value.Null
	}
	return row[l.sequence]
}

// supersedes reports whether a later row takes the place of one that has that sequence value.
func (l *layout) supersedes(later value.Row, sequence value.Value) bool {
	return l.sequence < 0 || l.types[l.sequence].Compare(later[l.sequence], sequence) >= 0
}

func (l *layout) deleted(row value.Row) bool { return l.deleteSign >= 0 && row[l.deleteSign].True() }

// merge sorts rows, given oldest first, and leaves one for each key unless the model keeps
// duplicates. It reuses the slice, but changes no row.
func (l *layout) merge(model agent.KeysType, rows []value.Row) []value.Row {
	slices.SortStableFunc(rows, l.compareKeys)
	if model != agent.UniqueKeys && model != agent.AggregateKeys {
		return rows
	}
	merged := rows[:0]
	for _, row := range rows {
		last := len(merged) - 1
		switch {
		case last < 0 || l.compareKeys(merged[last], row) != 0:
			merged = append(merged, row)
		case model == agent.AggregateKeys:
			merged[last] = l.aggregate(merged[last], row)
		case l.supersedes(row, l.sequenceOf(merged[last])):
			merged[last] = row
		}
	}
	return merged
}

func (l *layout) aggregate(older, newer value.Row) value.Row {
	row := slices.Clone(older)
	for i := range l.columns {
		if c := &l.columns[i]; !c.IsKey {
			row[i] = l.types[i].Aggregate(c.Aggregation, older[i], newer[i])
		}
	}
	return row
}
