package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

const maxNesting = 100

// Mapping is one item of Stream Load's columns header: a field of the file, or, with Expr,
// a column to compute.
type Mapping struct {
	Name string
	Expr *agent.Expr
}

// Parse reads a SQL expression.
func Parse(sql string) (agent.Expr, error) {
	p := newParser(sql)
	e := p.expression(0)
	return e, p.finish()
}

// ParseMappings reads a columns header, such as "k, raw, v = raw * 2".
func ParseMappings(sql string) ([]Mapping, error) {
	p := newParser(sql)
	var mappings []Mapping
	for more := len(p.tokens) > 0; more; more = p.accept(",") {
		m := Mapping{Name: p.take().Value()}
		if p.accept("=") {
			m.Expr = new(p.expression(0))
		}
		mappings = append(mappings, m)
	}
	return mappings, p.finish()
}

// A parser stops at its first error, and from then on has no tokens.
type parser struct {
	sql    string
	tokens []sqllex.Token
	depth  int
	err    error
}

func newParser(sql string) *parser {
	p := &parser{sql: sql}
	p.tokens, p.err = sqllex.Split(sql)
	return p
}

func (p *parser) fail() {
	if p.err == nil && len(p.tokens) > 0 {
		p.err = fmt.Errorf("syntax error at %.40q", p.sql[p.tokens[0].Pos:])
	} else if p.err == nil {
		p.err = fmt.Errorf("syntax error at the end of %.80q", p.sql)
	}
	p.tokens = nil
}

func (p *parser) finish() error {
	if len(p.tokens) > 0 {
		p.fail()
	}
	return p.err
}

func (p *parser) take() sqllex.Token {
	if len(p.tokens) == 0 {
		p.fail()
		return sqllex.Token{}
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

// accept takes the next tokens if they are those of text.
func (p *parser) accept(text string) bool {
	want, _ := sqllex.Split(text)
	same := func(a, b sqllex.Token) bool { return a.Is(b.Text) }
	if len(want) > len(p.tokens) || !slices.EqualFunc(p.tokens[:len(want)], want, same) {
		return false
	}
	p.tokens = p.tokens[len(want):]
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail()
	}
}

type operator struct{ text, function string }

// levels lists the operators that follow an operand, from the loosest binding to the tightest.
var levels = [][]operator{
	{{"OR", "or"}},
	{{"AND", "and"}},
	{
		{"<=>", "eq_for_null"}, {"<=", "le"}, {">=", "ge"}, {"<>", "ne"}, {"!=", "ne"}, {"=", "eq"}, {"<", "lt"}, {">", "gt"},
		{"IS NULL", "is_null_pred"}, {"IS NOT NULL", "is_not_null_pred"}, {"IN (", "in"}, {"NOT IN (", "not_in"}, {"LIKE", "like"},
	},
	{{"+", "add"}, {"-", "subtract"}},
	{{"*", "multiply"}, {"/", "divide"}, {"%", "mod"}, {"DIV", "int_divide"}},
}

const comparisonLevel = 2

func (p *parser) expression(level int) agent.Expr {
	if level == len(levels) {
		return p.operand()
	}
	e := p.expression(level + 1)
	for {
		i := slices.IndexFunc(levels[level], func(op operator) bool { return p.accept(op.text) })
		if i < 0 {
			return e
		}
		switch op := levels[level][i]; {
		case strings.HasSuffix(op.text, "NULL"):
			e = agent.Call(op.function, e)
		case strings.HasSuffix(op.text, "("):
			e = agent.Call(op.function, append([]agent.Expr{e}, p.arguments()...)...)
		default:
			e = agent.Call(op.function, e, p.expression(level+1))
		}
	}
}

func (p *parser) arguments() []agent.Expr {
	if p.accept(")") {
		return nil
	}
	args := []agent.Expr{p.expression(0)}
	for p.accept(",") {
		args = append(args, p.expression(0))
	}
	p.expect(")")
	return args
}

func (p *parser) operand() agent.Expr {
	if p.depth++; p.depth > maxNesting {
		p.fail()
	}
	defer func() { p.depth-- }()
	literal := func(v value.Value) agent.Expr { return agent.Expr{Nodes: []agent.ExprNode{agent.Literal(v)}} }
	switch {
	case p.accept("NOT"):
		return agent.Call("not", p.expression(comparisonLevel))
	case p.accept("-"):
		return agent.Call("subtract", literal(value.Of("0")), p.operand())
	case p.accept("("):
		defer p.expect(")")
		return p.expression(0)
	case p.accept("NULL"):
		return literal(value.Null)
	}
	switch token := p.take(); {
	case token.Is("TRUE") || token.Is("FALSE"):
		return literal(value.Bool(token.Is("TRUE")))
	case token.Kind == sqllex.Number || token.Kind == sqllex.String:
		return literal(value.Of(token.Value()))
	case p.accept("("):
		return agent.Call(token.Value(), p.arguments()...)
	default:
		return agent.Ref(token.Value())
	}
}
