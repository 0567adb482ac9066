package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

var aggregates = strings.Fields(`count sum avg min max any_value ndv group_concat max_by
	bitmap_union bitmap_union_count hll_union hll_union_agg`)

func isAggregate(e *syntax.Expr) bool {
	return e.Kind == syntax.Call && e.Over == nil && slices.Contains(aggregates, strings.TrimSuffix(e.Text, "_merge"))
}

func hasAggregate(e *syntax.Expr) bool {
	return isAggregate(e) || slices.ContainsFunc(e.Args, hasAggregate)
}

// checkGrouping refuses a column that is neither grouped nor aggregated. SQLite would take it from any row.
func checkGrouping(s *syntax.Select) error {
	if s.GroupBy == nil && !slices.ContainsFunc(s.Items, func(item syntax.Item) bool { return hasAggregate(item.Expr) }) {
		return nil
	}
	groups := slices.Clone(s.GroupBy)
	for i, item := range s.Items {
		if slices.ContainsFunc(s.GroupBy, func(g *syntax.Expr) bool {
			return g.Kind == syntax.Number && g.Text == strconv.Itoa(i+1) || len(g.Path) == 1 && strings.EqualFold(g.Path[0], item.Alias)
		}) {
			groups = append(groups, item.Expr)
		}
	}
	for _, item := range s.Items {
		if loose := ungrouped(item.Expr, groups); loose != nil {
			return catalog.Refuse("PROJECT expression '%s' must appear in the GROUP BY clause or be used in an aggregate function.", loose[0])
		}
	}
	return nil
}

// groupsByUniqueKey reports whether Doris would drop a GROUP BY, and take each row for a group.
func groupsByUniqueKey(s *syntax.Select, in *scope) bool {
	if len(in.relations) != 1 || in.relations[0].unique == nil {
		return false
	}
	var grouped []string
	for _, e := range s.GroupBy {
		if e.Kind != syntax.Column {
			return false
		}
		grouped = append(grouped, e.Path[len(e.Path)-1])
	}
	return !slices.ContainsFunc(in.relations[0].unique, func(key string) bool { return !catalog.HasName(grouped, key) })
}

func ungrouped(e *syntax.Expr, groups []*syntax.Expr) (columns []string) {
	switch {
	case isAggregate(e) || slices.ContainsFunc(groups, func(g *syntax.Expr) bool { return same(e, g) }):
		return nil
	case e.Kind == syntax.Column:
		return e.Columns()
	}
	for _, arg := range e.Args {
		columns = append(columns, ungrouped(arg, groups)...)
	}
	return columns
}

// same reports whether two expressions are alike but for their columns' qualifiers.
func same(a, b *syntax.Expr) bool {
	return a.Kind == b.Kind && a.Text == b.Text && slices.EqualFunc(a.Columns(), b.Columns(), strings.EqualFold) && slices.EqualFunc(a.Args, b.Args, same)
}
