package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// onSelected makes a check of what a SELECT finds in a table of the target.
func onSelected(table string, look func(columns []string, rows []compare.Record) (any, bool)) check {
	return func(ctx context.Context, r *run) (any, bool, error) {
		columns, rows, err := r.selectAll(ctx, table)
		if err != nil {
			return nil, false, err
		}
		saw, ok := look(columns, rows)
		return saw, ok, nil
	}
}

func selectedRowsCheck(_ *plan, a *args) check {
	table, want := a.word("a table"), a.count()
	return onSelected(table, func(_ []string, rows []compare.Record) (any, bool) { return len(rows), want.holds(len(rows)) })
}

// selectedColumnsCheck wants exactly these columns, in this order.
func selectedColumnsCheck(_ *plan, a *args) check {
	table, want := a.word("a table"), a.rest()
	return onSelected(table, func(columns []string, _ []compare.Record) (any, bool) { return columns, slices.Equal(columns, want) })
}

func selectedValuesCheck(_ *plan, a *args) check {
	table, named, want := a.word("a table"), strings.Split(a.word("columns"), ","), a.rest()
	return onSelected(table, func(columns []string, rows []compare.Record) (any, bool) {
		var got []string
		for _, row := range rows {
			cells := make([]string, len(named))
			for i, name := range named {
				if at := slices.Index(row.Columns, name); at < 0 {
					return fmt.Sprint("the columns ", columns), false
				} else if cells[i] = row.Values[at].String; !row.Values[at].Valid {
					cells[i] = "NULL"
				}
			}
			got = append(got, strings.Join(cells, ","))
		}
		return sameSet(got, want)
	})
}

func visibleTablesCheck(_ *plan, a *args) check {
	want := a.rest()
	return func(ctx context.Context, r *run) (any, bool, error) {
		got, err := r.visibleTables(ctx)
		saw, ok := sameSet(got, want)
		return saw, ok, err
	}
}

// eitherAnswerCheck is answerCheck, with the server for its source. That has to answer with one value.
func eitherAnswerCheck(p *plan, a *args) check {
	if !a.flag("source") {
		return answerCheck(p, a)
	}
	text, want := a.word("a statement"), a.pattern()
	return func(ctx context.Context, r *run) (any, bool, error) {
		values, err := r.cdc.column(ctx, r.cdc.expand(text))
		return values, len(values) == 1 && want.MatchString(values[0]), err
	}
}

// numberCheck bounds a number in the job's status, such as stream.readers or
// tables.t.unfit_values. True is 1, and a key that its object leaves out is 0.
func numberCheck(_ *plan, a *args) check {
	path, want := strings.Split(a.word("a path"), "."), a.count()
	return onStatus(func(s *status) (any, bool) {
		var value any
		_ = json.Unmarshal([]byte(s.raw), &value) // it has been decoded before
		for _, key := range path {
			if value == nil {
				return "nothing that could hold " + key, false
			}
			value = child(value, key)
		}
		n, _ := value.(float64)
		if value == true {
			n = 1
		}
		return value, want.holds(int(n))
	})
}

// child returns an object's value for a key, or a list's object of that name.
func child(parent any, key string) any {
	list, _ := parent.([]any)
	for _, item := range list {
		if child(item, "name") == key {
			return item
		}
	}
	object, _ := parent.(map[string]any)
	return object[key]
}

func sourceCountCheck(list func(*origin, context.Context) ([]string, error)) func(*plan, *args) check {
	return func(_ *plan, a *args) check {
		want := a.count()
		return func(ctx context.Context, r *run) (any, bool, error) {
			names, err := list(r.cdc.origin, ctx)
			return names, want.holds(len(names)), err
		}
	}
}
