package syntax

import (
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

func (p *parser) subquery() *Query {
	defer p.nest()()
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) query() *Query {
	q := &Query{Text: p.text}
	if p.accept("WITH") {
		q.With = list(p, func() *Source {
			name := p.name()
			p.expect("AS")
			return &Source{Alias: name, Query: p.subquery()}
		})
	}
	for op := ""; op != "" || q.Selects == nil; op = p.choose("UNION ALL", "UNION DISTINCT", "UNION", "EXCEPT", "INTERSECT") {
		s := p.selectClause()
		s.SetOp = strings.TrimSuffix(op, " DISTINCT")
		q.Selects = append(q.Selects, s)
	}
	p.orderAndLimit(q)
	return q
}

// definition reads a query that is kept as text, so that its spans refer to that text.
func (p *parser) definition() *Query {
	start := p.peek().Pos
	p.query()
	q, err := ParseQuery(p.text[start:p.end()])
	if err != nil {
		panic(bailout{err})
	}
	return q
}

func (p *parser) orderAndLimit(q *Query) {
	q.OrderBy = p.orderBy()
	if !p.accept("LIMIT") {
		return
	}
	q.Limit = p.take(sqllex.Number).Text
	if p.accept(",") {
		q.Offset, q.Limit = q.Limit, p.take(sqllex.Number).Text
	} else if p.accept("OFFSET") {
		q.Offset = p.take(sqllex.Number).Text
	}
}

func (p *parser) orderBy() []Order {
	if !p.accept("ORDER BY") {
		return nil
	}
	return list(p, func() Order {
		return Order{Expr: p.expr(), How: " " + p.choose("ASC", "DESC") + " " + p.choose("NULLS FIRST", "NULLS LAST")}
	})
}

func (p *parser) selectClause() *Select {
	if p.sees("(") {
		return &Select{Items: []Item{{Expr: &Expr{Kind: Star}}}, From: []*Source{{Query: p.subquery()}}}
	}
	p.expect("SELECT")
	s := &Select{Distinct: p.choose("DISTINCT", "ALL") == "DISTINCT"}
	s.Items = list(p, func() Item {
		item := Item{Expr: p.expr()}
		item.Span = Span{p.end(), p.end()}
		if p.accept("AS") || p.seesName() || p.peek().Kind == sqllex.String {
			item.Span, item.Alias = Span{p.peek().Pos, p.peek().End()}, p.nameOrText()
		}
		return item
	})
	if p.accept("FROM") && !p.accept("DUAL") {
		s.From = p.joins()
	}
	s.Where = p.optional("WHERE")
	if p.accept("GROUP BY") {
		s.GroupBy = list(p, p.expr)
	}
	s.Having = p.optional("HAVING")
	return s
}

func (p *parser) optional(keyword string) *Expr {
	if p.accept(keyword) {
		return p.expr()
	}
	return nil
}

func (p *parser) joins() (sources []*Source) {
	for join := ""; join != "" || sources == nil; join = p.choose(",", "JOIN", "INNER JOIN", "CROSS JOIN",
		"LEFT JOIN", "LEFT OUTER JOIN", "RIGHT JOIN", "RIGHT OUTER JOIN", "FULL JOIN", "FULL OUTER JOIN") {
		s := p.source()
		s.Join, s.On = join, p.optional("ON")
		sources = append(sources, s)
	}
	return sources
}

func (p *parser) source() *Source {
	s := &Source{Span: Span{Pos: p.peek().Pos}}
	switch {
	case p.sees("("):
		s.Query = p.subquery()
	case p.ahead(1).Is("("):
		s.Table, s.Func, s.Props = strings.ToLower(p.name()), true, catalog.Props{}
		if !p.accept("( )") {
			s.Props = p.pairs()
		}
	default:
		s.Name = p.tableName()
		s.Span.End = p.end()
		if p.accept("INDEX") {
			s.Index = p.name()
		}
		if s.Partitions = p.partitions(); p.accept("TABLET") {
			s.Tablets = parenthesized(p, func() string { return p.take(sqllex.Number).Text })
		}
	}
	if p.accept("AS") || p.seesName() && !p.sees("PROPERTIES") {
		s.AliasSpan, s.Alias = Span{p.peek().Pos, p.peek().End()}, p.name()
	}
	return s
}
