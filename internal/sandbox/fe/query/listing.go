package query

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A listing is a query that only picks, sorts and limits the columns of one table. Tests
// compare whole tables that way, so it is run without SQLite, which is slow to fill and
// cannot sort numbers of more than 64 bits.
type listing struct {
	from          *Relation
	columns       []int
	order         []sortKey
	offset, limit int // a limit below zero is none
}

type sortKey struct {
	column, sign int
	typ          value.Type
}

// scansOneTable reports whether each row of the result stems from one row of one table.
func (p *Plan) scansOneTable() bool {
	q, s := p.query, p.query.Selects[0]
	return len(q.Selects) == 1 && q.With == nil && len(s.From) == 1 && s.From[0].Query == nil && len(p.inputs) == 1 && !p.viewed &&
		s.Where == nil && s.Having == nil && s.GroupBy == nil && !s.Distinct &&
		!slices.ContainsFunc(s.Items, func(item syntax.Item) bool {
			return item.Expr.Kind != syntax.Column && item.Expr.Kind != syntax.Star && !item.Expr.IsLiteral()
		})
}

// window returns the query's OFFSET, and its LIMIT or -1.
func (p *Plan) window() (offset, limit int) {
	offset, _ = strconv.Atoi(p.query.Offset) // none is zero
	limit, err := strconv.Atoi(p.query.Limit)
	if err != nil {
		limit = -1
	}
	return offset, limit
}

// asListing returns nil for any other query that scans one table.
func (p *Plan) asListing() *listing {
	l := &listing{from: p.inputs[0]}
	l.offset, l.limit = p.window()
	for _, o := range p.outputs {
		i := l.from.Columns.Index(o.Name)
		if i < 0 || o.item.Alias != "" || o.item.Expr.IsLiteral() {
			return nil
		}
		l.columns = append(l.columns, i)
	}
	for _, o := range p.query.OrderBy {
		key := sortKey{column: l.sortColumn(o.Expr), sign: 1}
		how := strings.TrimSpace(o.How)
		if how == "DESC" {
			key.sign = -1
		}
		if key.column < 0 || how != "" && how != "ASC" && how != "DESC" {
			return nil
		}
		key.typ = ValueType(l.from.Columns[key.column].Type)
		l.order = append(l.order, key)
	}
	return l
}

// sortColumn finds a column by its name, or by its place in the result.
func (l *listing) sortColumn(e *syntax.Expr) int {
	if e.Kind == syntax.Column {
		return l.from.Columns.Index(e.Path[len(e.Path)-1])
	}
	if n, err := strconv.Atoi(e.Text); err == nil && e.Kind == syntax.Number && n >= 1 && n <= len(l.columns) {
		return l.columns[n-1]
	}
	return -1
}

func (l *listing) run(ctx context.Context) ([]value.Row, error) {
	rows, err := l.from.Rows(ctx)
	if err != nil {
		return nil, err
	}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, l.compare)
	if rows = rows[min(l.offset, len(rows)):]; l.limit >= 0 {
		rows = rows[:min(l.limit, len(rows))]
	}
	return catalog.Map(rows, func(row value.Row) value.Row {
		return catalog.Map(l.columns, func(i int) value.Value { return row[i] })
	}), nil
}

func (l *listing) compare(a, b value.Row) int {
	for _, key := range l.order {
		if c := key.typ.Compare(a[key.column], b[key.column]); c != 0 {
			return c * key.sign
		}
	}
	return 0
}
