package syntax

import (
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

const maxDepth = 500

// node finishes an expression that began at the given offset.
func (p *parser) node(start int, e Expr) *Expr {
	e.Span = Span{start, p.end()}
	return &e
}

func (p *parser) operator(start int, op string, args ...*Expr) *Expr {
	return p.node(start, Expr{Kind: Operator, Text: op, Args: args})
}

var spellings = map[string]string{"||": "OR", "&&": "AND", "==": "=", "<>": "!=", "RLIKE": "REGEXP"}

func (p *parser) chooseOperator(ops ...string) string {
	op := p.choose(ops...)
	if usual, ok := spellings[op]; ok {
		return usual
	}
	return op
}

func (p *parser) binary(operand func() *Expr, ops ...string) *Expr {
	start, e := p.peek().Pos, operand()
	for op := p.chooseOperator(ops...); op != ""; op = p.chooseOperator(ops...) {
		e = p.operator(start, op, e, operand())
	}
	return e
}

func (p *parser) expr() *Expr {
	// A lone literal is most of what a large INSERT holds.
	if next := p.ahead(1); next.Is(",") || next.Is(")") {
		return p.primary()
	}
	return p.binary(func() *Expr { return p.binary(p.negation, "AND", "&&") }, "OR", "||")
}

// nest bounds the parser's recursion, until the function that it returns is called.
func (p *parser) nest() func() {
	if p.depth++; p.depth > maxDepth {
		p.refuse("Exceeded the maximum depth of an expression tree (%d).", maxDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) negation() *Expr {
	defer p.nest()()
	if start := p.peek().Pos; p.choose("NOT", "!") != "" {
		return p.operator(start, "NOT", p.negation())
	}
	return p.predicate()
}

func (p *parser) predicate() *Expr {
	start := p.peek().Pos
	e := p.binary(p.sum, "=", "==", "<=>", "!=", "<>", "<", "<=", ">", ">=")
	if op := p.choose("IS NULL", "IS NOT NULL"); op != "" {
		return p.operator(start, op, e)
	}
	negated := p.accept("NOT")
	switch op := p.chooseOperator("IN", "BETWEEN", "LIKE", "REGEXP", "RLIKE", "MATCH", "MATCH_ANY", "MATCH_ALL", "MATCH_PHRASE"); {
	case op == "" && negated:
		p.fail()
	case op == "":
	case op == "IN" && p.seesSubquery():
		e = p.operator(start, op, e, p.primary())
	case op == "IN":
		e = p.operator(start, op, append([]*Expr{e}, parenthesized(p, p.expr)...)...)
	case op == "BETWEEN":
		low := p.operator(start, ">=", e, p.sum())
		p.expect("AND")
		e = p.operator(start, "AND", low, p.operator(start, "<=", e, p.sum()))
	default:
		e = p.operator(start, op, e, p.sum())
	}
	if negated {
		return p.operator(start, "NOT", e)
	}
	return e
}

func (p *parser) sum() *Expr {
	return p.binary(func() *Expr { return p.binary(p.unary, "*", "/", "%", "DIV") }, "+", "-", "&", "|")
}

func (p *parser) unary() *Expr {
	defer p.nest()()
	start := p.peek().Pos
	switch {
	case p.accept("+"):
		return p.unary()
	case p.sees("-") && p.ahead(1).Kind == sqllex.Number:
		p.at++
		return p.node(start, Expr{Kind: Number, Text: "-" + p.take(sqllex.Number).Text})
	case p.accept("-"):
		return p.operator(start, "-", p.unary())
	}
	e := p.primary()
	for p.accept("[") {
		key := p.expr()
		p.expect("]")
		e = p.node(start, Expr{Kind: Call, Text: "element_at", Args: []*Expr{e, key}})
	}
	return e
}

func (p *parser) seesSubquery() bool { return p.sees("( SELECT") || p.sees("( WITH") }

func (p *parser) primary() *Expr {
	start := p.peek().Pos
	switch p.peek().Kind {
	case sqllex.Number:
		return p.node(start, Expr{Kind: Number, Text: p.take(sqllex.Number).Text})
	case sqllex.String:
		return p.node(start, Expr{Kind: String, Text: p.stringValue()})
	case sqllex.Symbol:
		return p.node(start, p.bracketed())
	default:
		return p.node(start, p.worded())
	}
}

func (p *parser) bracketed() Expr {
	if p.seesSubquery() {
		return Expr{Kind: Subquery, Query: p.subquery()}
	}
	switch p.expect("(", "[", "{", "@@", "@", "*") {
	case "(":
		e := p.expr()
		p.expect(")")
		return Expr{Kind: Operator, Text: "(", Args: []*Expr{e}}
	case "[":
		return Expr{Kind: Call, Text: "array", Args: p.arguments("]")}
	case "{":
		e := Expr{Kind: Call, Text: "map"}
		for !p.accept("}") {
			e.Args = append(e.Args, p.expr())
			p.choose(":", ",")
		}
		return e
	case "*":
		return Expr{Kind: Star}
	case "@":
		return Expr{Kind: Variable, Text: "@" + p.nameOrText()}
	default:
		p.choose("SESSION .", "GLOBAL .")
		return Expr{Kind: Variable, Text: strings.ToLower(p.name())}
	}
}

func (p *parser) arguments(closing string) (args []*Expr) {
	if !p.sees(closing) {
		args = list(p, p.expr)
	}
	p.expect(closing)
	return args
}

func (p *parser) worded() Expr {
	switch word := p.choose("NULL", "TRUE", "FALSE", "DEFAULT", "CASE", "CAST (", "EXISTS", "INTERVAL"); word {
	case "NULL":
		return Expr{Kind: Null}
	case "TRUE":
		return Expr{Kind: Bool, Text: "1"}
	case "FALSE":
		return Expr{Kind: Bool, Text: "0"}
	case "DEFAULT":
		return Expr{Kind: Default}
	case "CASE":
		return p.caseExpr()
	case "CAST (":
		e := Expr{Kind: Cast, Args: []*Expr{p.expr()}}
		p.expect("AS")
		e.Type = p.dataType()
		p.expect(")")
		return e
	case "EXISTS":
		return Expr{Kind: Operator, Text: word, Args: []*Expr{p.primary()}}
	case "INTERVAL":
		return Expr{Kind: Interval, Args: []*Expr{p.sum()}, Text: strings.ToLower(p.name())}
	}
	if p.peek().Kind == sqllex.Word && p.ahead(1).Is("(") {
		return p.call()
	}
	if word := p.choose("CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_USER"); word != "" {
		return Expr{Kind: Call, Text: strings.ToLower(word)}
	}
	if p.ahead(1).Kind == sqllex.String && p.choose("DATE", "TIMESTAMP") != "" {
		return Expr{Kind: String, Text: p.stringValue()}
	}
	path := []string{p.name()}
	for p.accept(".") {
		if p.accept("*") {
			return Expr{Kind: Star, Path: path}
		}
		path = append(path, p.name())
	}
	if p.accept("(") {
		return Expr{Kind: Call, Text: strings.ToLower(path[len(path)-1]), Args: p.arguments(")")}
	}
	return Expr{Kind: Column, Path: path}
}

func (p *parser) call() Expr {
	e := Expr{Kind: Call, Text: strings.ToLower(p.take(sqllex.Word).Text)}
	p.expect("(")
	e.Distinct = p.accept("DISTINCT")
	e.Args = p.arguments(")")
	if p.accept("OVER (") {
		e.Over = &Window{}
		if p.accept("PARTITION BY") {
			e.Over.PartitionBy = list(p, p.expr)
		}
		e.Over.OrderBy = p.orderBy()
		p.expect(")")
	}
	return e
}

func (p *parser) caseExpr() Expr {
	var operand *Expr
	if !p.sees("WHEN") {
		operand = p.expr()
	}
	e := Expr{Kind: Case}
	for p.expect("WHEN"); ; {
		condition := p.expr()
		if operand != nil {
			condition = p.operator(condition.Span.Pos, "=", operand, condition)
		}
		p.expect("THEN")
		if e.Args = append(e.Args, condition, p.expr()); !p.accept("WHEN") {
			break
		}
	}
	if p.accept("ELSE") {
		e.Args = append(e.Args, p.expr())
	}
	p.expect("END")
	return e
}
