package scenario

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// onTable makes a check of a table on the target.
func onTable(name string, look func(*compare.Table) (any, bool)) check {
	return func(ctx context.Context, r *run) (any, bool, error) {
		s, name := r.sides[target], r.targetName(name)
		db, err := compare.Side{Cluster: s.oracle(), Database: s.database, Table: name}.Read(ctx)
		if err != nil {
			return nil, false, err
		}
		if db.Tables[name] == nil {
			return nil, false, fmt.Errorf("%s on the target: %w", name, errAbsent)
		}
		saw, ok := look(db.Tables[name])
		return saw, ok, nil
	}
}

func sameSet(got, want []string) (any, bool) {
	slices.Sort(got)
	return got, slices.Equal(got, slices.Sorted(slices.Values(want)))
}

func rowsCheck(_ *plan, a *args) check {
	name, want := a.word("a table"), a.count()
	return onTable(name, func(t *compare.Table) (any, bool) {
		n := len(t.Rows())
		return n, want.holds(n)
	})
}

// valuesCheck wants exactly these rows, cut down to the named columns: k,v 1,10 2,20.
func valuesCheck(_ *plan, a *args) check {
	name, columns, want := a.word("a table"), strings.Split(a.word("columns"), ","), a.rest()
	return onTable(name, func(t *compare.Table) (any, bool) {
		var got []string
		for _, row := range t.Rows() {
			cells := make([]string, len(columns))
			for _, cell := range row {
				if i := slices.Index(columns, cell.Column); i >= 0 {
					cells[i] = cell.Text
				}
			}
			got = append(got, strings.Join(cells, ","))
		}
		return sameSet(got, want)
	})
}

func partitionsCheck(_ *plan, a *args) check {
	name, want := a.word("a table"), a.rest()
	return onTable(name, func(t *compare.Table) (any, bool) { return sameSet(slices.Collect(maps.Keys(t.Partitions)), want) })
}

// definitionCheck searches SHOW CREATE TABLE, followed by a line for each index's columns.
func definitionCheck(_ *plan, a *args) check {
	name, want := a.word("a table"), a.pattern()
	return onTable(name, func(t *compare.Table) (any, bool) {
		text := t.Statement
		for _, index := range slices.Sorted(maps.Keys(t.Columns)) {
			var names []string
			for _, m := range fieldName.FindAllStringSubmatch(strings.Join(t.Columns[index], "\n"), -1) {
				names = append(names, m[1])
			}
			text += "\nindex " + index + ": " + strings.Join(names, " ") + ";"
		}
		return text, want.MatchString(text)
	})
}

var fieldName = regexp.MustCompile(`Field=(.*?) Type=`)

// targetNames lists all tables and views of the target's database, which need not exist.
func (r *run) targetNames(ctx context.Context) (names []string, err error) {
	s := r.sides[target]
	if meta, err := s.oracle().Meta(ctx, s.database); err != nil || meta == nil {
		return nil, err
	}
	records, err := s.show(ctx, "FULL TABLES", "")
	for _, record := range records {
		names = append(names, record.Values[0].String)
	}
	return names, err
}

// targetTables sorts the target's tables into plain and staged ones, and leaves out the kept ones.
func (r *run) targetTables(ctx context.Context) (plain, staged []string, err error) {
	names, err := r.targetNames(ctx)
	for _, name := range names {
		switch {
		case strings.HasPrefix(name, compare.StagingPrefix):
			staged = append(staged, name)
		case !strings.HasPrefix(name, compare.KeptPrefix):
			plain = append(plain, name)
		}
	}
	return plain, staged, err
}

func tablesCheck(_ *plan, a *args) check {
	want := a.rest()
	return func(ctx context.Context, r *run) (any, bool, error) {
		got, _, err := r.targetTables(ctx)
		saw, ok := sameSet(got, want)
		return saw, ok, err
	}
}

// keptCheck wants a displaced table with that many rows to have been kept.
func keptCheck(_ *plan, a *args) check {
	want := a.count()
	return func(ctx context.Context, r *run) (any, bool, error) {
		s := r.sides[target]
		db, err := s.oracle().Read(ctx, s.database, func(name string) bool { return strings.HasPrefix(name, compare.KeptPrefix) })
		if err != nil {
			return nil, false, err
		}
		var sizes []int
		for _, t := range db.Tables {
			sizes = append(sizes, len(t.Rows()))
		}
		return fmt.Sprint("kept tables with these numbers of rows: ", sizes), slices.ContainsFunc(sizes, want.holds), nil
	}
}

// answerCheck searches the answer to a statement, written as column=value, a row to a line.
func answerCheck(_ *plan, a *args) check {
	on, text, want := a.side(), a.word("a statement"), a.pattern()
	return func(ctx context.Context, r *run) (any, bool, error) {
		conn, err := r.sides[on].session(ctx)
		if err != nil {
			return nil, false, err
		}
		records, err := compare.Query(ctx, conn, text)
		var answer strings.Builder
		for _, record := range records {
			for i, column := range record.Columns {
				fmt.Fprintf(&answer, "%s=%s ", column, record.Values[i].String)
			}
			answer.WriteString("\n")
		}
		return answer.String(), want.MatchString(answer.String()), err
	}
}
