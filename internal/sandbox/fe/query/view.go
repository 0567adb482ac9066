package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// ViewColumns are the columns of a view that names none. Doris makes up a name for an
// expression that has no alias.
func (p *Plan) ViewColumns() catalog.Columns {
	columns := slices.Clone(p.Columns)
	for i, o := range p.outputs {
		if e := o.item.Expr; o.item.Alias == "" && e.Kind != syntax.Column && e.Kind != syntax.Star {
			name := cmp.Or(OperatorNames[e.Text], "expr")
			switch {
			case e.IsLiteral() || e.Kind == syntax.Null:
				name = "literal"
			case e.Kind == syntax.Call:
				name = e.Text
			case e.Kind == syntax.Cast:
				name = "cast"
			}
			columns[i].Name = fmt.Sprintf("__%s_%d", name, i)
		}
	}
	return columns
}

// ViewText is the query as Doris keeps a view's: every name is qualified, and if the
// view lists its columns, every item gets that name as its alias.
func (p *Plan) ViewText(names []string) string {
	stars := map[syntax.Span][]string{}
	for i, o := range p.outputs {
		alias := ""
		if names != nil {
			alias = " AS " + quoted(names[i])
		}
		switch span := o.item.Expr.Span; {
		case o.qualified != "":
			stars[span] = append(stars[span], o.qualified+alias)
			p.edits[span] = strings.Join(stars[span], ", ")
		case names != nil:
			p.edits[syntax.Span{Pos: span.End, End: o.item.Span.End}] = alias
		case o.item.Alias != "":
			p.edits[o.item.Span] = quoted(o.item.Alias)
		}
	}
	delete(p.edits, syntax.Span{})
	spans := slices.SortedFunc(maps.Keys(p.edits), func(a, b syntax.Span) int { return cmp.Or(b.Pos-a.Pos, b.End-a.End) })
	text := p.query.Text
	for _, span := range spans {
		text = text[:span.Pos] + p.edits[span] + text[span.End:]
	}
	return text
}
