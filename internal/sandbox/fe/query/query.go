// Package query runs a SELECT for the stand-in frontend. It binds the query's names,
// works out its types, and hands the rows of its tables to an embedded SQLite.
package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Relation is what a name in a FROM clause stands for. A view has View, and any other Rows.
type Relation struct {
	DB      string
	Columns catalog.Columns
	View    *syntax.Query
	Rows    func(context.Context) ([]value.Row, error)
	// Unique names the columns whose values the optimizer takes to be in one row each, if any.
	Unique []string
	// Enough, if the query sets it, is a number of rows beyond which Rows may leave some out.
	Enough int
}

// Session is what a query can see.
type Session interface {
	// Relation looks up a table, a view or a table function. text is the query that names it.
	Relation(source *syntax.Source, text string) (*Relation, error)
	// Constant returns a variable, or a function of no arguments such as "database()".
	Constant(name string) (value.Value, catalog.Type, error)
	// Function returns the parameters and body of an alias function, or nil.
	Function(name string) ([]string, *syntax.Expr)
	// ShowHidden reports whether * includes hidden columns.
	ShowHidden() bool
}

// Plan is a query that is ready to run.
type Plan struct {
	Columns catalog.Columns

	query     *syntax.Query
	sql       string
	inputs    []*Relation
	outputs   []output
	edits     map[syntax.Span]string
	viewed    bool      // it reads a view
	constants value.Row // the whole result, if it needs no SQLite
}

// output is one column of a SELECT.
type output struct {
	catalog.Column
	sql       string
	item      syntax.Item
	qualified string // how a view's text names it, if it came from a *
}

// A relation is a Source in a scope.
type relation struct {
	db, name string
	id       string // in the SQL for SQLite
	columns  catalog.Columns
	unique   []string
}

type scope struct {
	outer     *scope
	ctes      []*syntax.Source
	relations []relation
	aliases   []output
	params    map[string]term
	clause    string
}

type binder struct {
	*Plan
	session Session
	text    string
	ids     int
	depth   int // of views and functions
}

const maxNesting = 32

// Bind resolves a query's names. Only its inputs' Rows touch anything afterwards.
func Bind(q *syntax.Query, session Session) (*Plan, error) {
	b := &binder{Plan: &Plan{query: q, edits: map[syntax.Span]string{}}, session: session, text: q.Text}
	var err error
	if b.sql, b.outputs, err = b.bindQuery(q, nil); err != nil {
		return nil, err
	}
	b.Columns = catalog.Map(b.outputs, func(o output) catalog.Column { return o.Column })
	b.foldConstants()
	return b.Plan, nil
}

// foldConstants answers a SELECT of literals and variables at once.
func (b *binder) foldConstants() {
	s := b.query.Selects[0]
	if len(b.query.Selects) > 1 || s.From != nil || s.Where != nil || b.query.Limit == "0" {
		return
	}
	var row value.Row
	for _, item := range s.Items {
		t, err := b.expr(item.Expr, &scope{})
		if err != nil || t.constant == nil {
			return
		}
		row = append(row, *t.constant)
	}
	b.constants = row
}

func (b *binder) edit(at syntax.Span, text string) {
	if b.depth == 0 {
		b.edits[at] = text
	}
}

func (b *binder) bindQuery(q *syntax.Query, outer *scope) (sql string, outputs []output, err error) {
	outer = &scope{outer: outer, ctes: q.With}
	var last *scope
	for i, s := range q.Selects {
		last = &scope{outer: outer}
		text, own, err := b.bindSelect(s, last)
		switch {
		case err != nil:
			return "", nil, err
		case i == 0:
			outputs = own
		case len(own) != len(outputs):
			return "", nil, catalog.Refuse("Operands have unequal number of columns")
		}
		for j := range outputs {
			outputs[j].Type = wider(outputs[j].Type, own[j].Type)
		}
		sql += " " + s.SetOp + " " + text
	}
	if len(q.Selects) > 1 {
		last = &scope{aliases: slices.Clone(outputs)}
		for i := range last.aliases {
			last.aliases[i].sql = strconv.Itoa(i + 1)
		}
	}
	last.clause = "SORT"
	order, err := b.orderBy(q.OrderBy, last)
	if q.Limit != "" {
		order += " LIMIT " + q.Limit + " OFFSET " + cmp.Or(q.Offset, "0")
	}
	return sql + order, outputs, err
}

func (b *binder) orderBy(order []syntax.Order, in *scope) (string, error) {
	terms, err := b.exprs(catalog.Map(order, func(o syntax.Order) *syntax.Expr { return o.Expr }), in)
	if err != nil || len(terms) == 0 {
		return "", err
	}
	for i := range terms {
		terms[i].sql += order[i].How
	}
	return " ORDER BY " + join(terms), nil
}

func (b *binder) bindSelect(s *syntax.Select, in *scope) (string, []output, error) {
	from, err := b.bindFrom(s.From, in)
	if err != nil {
		return "", nil, err
	}
	in.clause = "PROJECT"
	outputs, err := b.bindItems(s.Items, in)
	if err != nil {
		return "", nil, err
	}
	items := make([]string, len(outputs))
	for i, o := range outputs {
		items[i] = fmt.Sprintf("%s AS c%d", o.sql, i)
	}
	sql := "SELECT "
	if s.Distinct {
		sql += "DISTINCT "
	}
	sql += strings.Join(items, ", ") + from
	for _, part := range []struct {
		keyword, clause string
		exprs           []*syntax.Expr
	}{{"WHERE", "FILTER", optional(s.Where)}, {"GROUP BY", "AGGREGATE", s.GroupBy}, {"HAVING", "HAVING", optional(s.Having)}} {
		in.clause = part.clause
		terms, err := b.exprs(part.exprs, in)
		if err != nil {
			return "", nil, err
		}
		if part.keyword == "GROUP BY" && groupsByUniqueKey(s, in) {
			terms = []term{{sql: in.relations[0].id + ".rowid"}}
		}
		if in.aliases = outputs; len(terms) > 0 {
			sql += " " + part.keyword + " " + join(terms)
		}
	}
	return sql, outputs, checkGrouping(s)
}

func optional(e *syntax.Expr) []*syntax.Expr {
	if e == nil {
		return nil
	}
	return []*syntax.Expr{e}
}

func (b *binder) bindItems(items []syntax.Item, in *scope) (outputs []output, err error) {
	for _, item := range items {
		if item.Expr.Kind == syntax.Star {
			expanded := b.expandStar(item, in)
			if len(expanded) == 0 {
				return nil, catalog.Refuse("unknown qualifier: %s", strings.Join(item.Expr.Path, "."))
			}
			outputs = append(outputs, expanded...)
			continue
		}
		t, err := b.expr(item.Expr, in)
		if err != nil {
			return nil, err
		}
		name := cmp.Or(item.Alias, strings.Join(item.Expr.Path[max(len(item.Expr.Path)-1, 0):], ""), b.text[item.Expr.Span.Pos:item.Expr.Span.End])
		outputs = append(outputs, output{sql: t.sql, item: item, Column: catalog.Column{Name: name, Type: t.typ, Nullable: !t.notNull}})
	}
	return outputs, nil
}

func (b *binder) expandStar(item syntax.Item, in *scope) (outputs []output) {
	for _, r := range in.relations {
		for i, c := range r.columns {
			if r.matches(item.Expr.Path) && (!c.Hidden || b.session.ShowHidden()) {
				outputs = append(outputs, output{
					Column: catalog.Column{Name: c.Name, Type: c.Type, Nullable: c.Nullable},
					sql:    fmt.Sprintf("%s.c%d", r.id, i), item: item, qualified: r.qualify(c.Name),
				})
			}
		}
	}
	return outputs
}

func (r relation) matches(qualifiers []string) bool {
	n := len(qualifiers)
	return n == 0 || qualifiers[n-1] == r.name && (n == 1 || qualifiers[n-2] == r.db)
}

func (r relation) qualify(column string) string {
	if r.db == "" {
		return quoted(r.name, column)
	}
	return quoted("internal", r.db, r.name, column)
}

func quoted(path ...string) string {
	return catalog.Join(path, ".", func(name string) string { return catalog.Quote(strings.ReplaceAll(name, "`", "``")) })
}

func (b *binder) bindFrom(sources []*syntax.Source, in *scope) (sql string, err error) {
	in.clause = "JOIN"
	for _, s := range sources {
		b.ids++
		r := relation{name: cmp.Or(s.Alias, s.Table), id: "r" + strconv.Itoa(b.ids)}
		text, err := b.bindSource(s, &r, in.outer)
		if err != nil {
			return "", err
		}
		if s.Alias != "" {
			b.edit(s.AliasSpan, quoted(s.Alias))
		}
		in.relations = append(in.relations, r)
		sql += " " + cmp.Or(s.Join, "FROM") + " " + text + " AS " + r.id
		if s.On != nil {
			on, err := b.expr(s.On, in)
			if err != nil {
				return "", err
			}
			sql += " ON " + on.sql
		}
	}
	return sql, nil
}

func (b *binder) bindSource(s *syntax.Source, r *relation, outer *scope) (string, error) {
	q := s.Query
	for in := outer; in != nil && q == nil && s.DB == ""; in = in.outer {
		if i := slices.IndexFunc(in.ctes, func(cte *syntax.Source) bool { return cte.Alias == s.Table }); i >= 0 {
			q, outer = in.ctes[i].Query, &scope{outer: in.outer, ctes: in.ctes[:i]}
		}
	}
	if q != nil {
		sql, outputs, err := b.bindQuery(q, outer)
		r.columns = catalog.Map(outputs, func(o output) catalog.Column { return o.Column })
		return "(" + sql + ")", err
	}
	found, err := b.session.Relation(s, b.text)
	if err != nil {
		return "", err
	}
	if r.db, r.columns = found.DB, found.Columns; !s.Func {
		b.edit(s.Span, quoted("internal", r.db, s.Table))
	}
	if found.View == nil {
		b.inputs, r.unique = append(b.inputs, found), found.Unique
		return "t" + strconv.Itoa(len(b.inputs)-1), nil
	}
	if b.viewed = true; b.depth == maxNesting {
		return "", catalog.Refuse("view %s is nested too deeply", s.Table)
	}
	defer func(text string) { b.text, b.depth = text, b.depth-1 }(b.text)
	b.text, b.depth = found.View.Text, b.depth+1
	sql, _, err := b.bindQuery(found.View, nil)
	return "(" + sql + ")", err
}
