package be

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A batch is a load's rows on their way to a table, less those that were rejected.
type batch struct {
	fields eval.Fields
	rows   []value.Row
	given  eval.Fields // the columns that the load named, for a partial update

	filtered, unselected int64
	firstError           string
}

func (b *batch) reject(cause error) {
	if b.filtered++; b.firstError == "" {
		b.firstError = cause.Error()
	}
}

// transform replaces each row. A row that fails is rejected, and one that gives nil is unselected.
func (b *batch) transform(f func(value.Row) (value.Row, error)) {
	kept := b.rows[:0]
	for _, row := range b.rows {
		switch row, err := f(row); {
		case err != nil:
			b.reject(err)
		case row == nil:
			b.unselected++
		default:
			kept = append(kept, row)
		}
	}
	b.rows = kept
}

// filter keeps the rows for which all conditions hold.
func (b *batch) filter(fields eval.Fields, conditions []agent.Expr) error {
	test, err := fields.CompileAll(conditions)
	if err != nil {
		return err
	}
	b.transform(func(row value.Row) (value.Row, error) {
		if slices.ContainsFunc(test(row), func(v value.Value) bool { return !v.True() }) {
			return nil, nil
		}
		return row, nil
	})
	return nil
}

func (b *batch) project(exprs []agent.Expr, to eval.Fields) error {
	if len(exprs) != len(to) {
		return fmt.Errorf("the plan has %d expressions for %d slots", len(exprs), len(to))
	}
	compute, err := b.fields.CompileAll(exprs)
	if err != nil {
		return err
	}
	b.transform(func(row value.Row) (value.Row, error) { return compute(row), nil })
	b.fields = to
	return nil
}

// order sorts the rows, if an order is given, and then skips some.
func (b *batch) order(order *agent.Order, skip int64) error {
	order = cmp.Or(order, &agent.Order{})
	if len(order.Ascending) != len(order.By) || len(order.NullsFirst) != len(order.By) {
		return errors.New("a sort key of the plan lacks its direction")
	}
	keys := make([]eval.Expr, len(order.By))
	for i, by := range order.By {
		var err error
		if keys[i], err = b.fields.Compile(by); err != nil {
			return err
		}
	}
	slices.SortStableFunc(b.rows, func(first, second value.Row) int {
		for i, key := range keys {
			x, y := key.Eval(first), key.Eval(second)
			forward := order.Ascending[i]
			if !x.Valid || !y.Valid {
				forward = order.NullsFirst[i]
			}
			if c := key.Type.Compare(x, y); c != 0 && forward {
				return c
			} else if c != 0 {
				return -c
			}
		}
		return 0
	})
	b.rows = b.rows[max(0, min(skip, int64(len(b.rows)))):]
	return nil
}

func (b *batch) checkQuality(maxRatio float64) error {
	if float64(b.filtered) > maxRatio*float64(b.filtered+int64(len(b.rows))) {
		return failure(dataQualityError, "too many filtered rows: %s", b.firstError)
	}
	return nil
}
