package query

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// OperatorNames are the names of the functions that operators stand for.
var OperatorNames = map[string]string{
	"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "mod", "DIV": "int_divide", "AND": "and", "OR": "or",
	"NOT": "not", "=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "LIKE": "like",
	"IS NULL": "is_null_pred", "IS NOT NULL": "is_not_null_pred",
}

// term is an expression in SQLite's SQL, with the type that Doris would give it.
type term struct {
	sql      string
	typ      catalog.Type
	notNull  bool
	constant *value.Value
}

var (
	boolean  = catalog.Type{Kind: catalog.Boolean}
	integer  = catalog.Type{Kind: catalog.Int}
	bigInt   = catalog.Type{Kind: catalog.BigInt}
	double   = catalog.Type{Kind: catalog.Double}
	date     = catalog.Type{Kind: catalog.Date}
	dateTime = catalog.Type{Kind: catalog.DateTime}
	varchar  = catalog.Type{Kind: catalog.Varchar, Len: catalog.MaxVarchar}
)

func join(terms []term) string {
	return catalog.Join(terms, ", ", func(t term) string { return t.sql })
}

func sqlString(s string) string {
	return "('" + strings.NewReplacer("'", "''", "\x00", "'||char(0)||'").Replace(s) + "')"
}

func constant(v value.Value, typ catalog.Type) term {
	t := term{sql: "NULL", typ: typ, notNull: v.Valid, constant: &v}
	switch stored := store(v, typ).(type) {
	case string:
		t.sql = sqlString(stored)
	case []byte:
		t.sql = fmt.Sprintf("x'%x'", stored)
	case int64, float64:
		t.sql = v.Text
	}
	return t
}

func numberType(text string) catalog.Type {
	if n, ok := new(big.Int).SetString(text, 10); ok {
		for _, kind := range []catalog.Kind{catalog.TinyInt, catalog.SmallInt, catalog.Int, catalog.BigInt, catalog.LargeInt} {
			if t := (catalog.Type{Kind: kind}); n.BitLen() < 8*t.Size() {
				return t
			}
		}
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if strings.ContainsAny(text, "eE") {
		return double
	}
	return catalog.Decimal(len(whole)+len(fraction), len(fraction))
}

// wider returns a type that holds the values of both.
func wider(a, b catalog.Type) catalog.Type {
	switch {
	case a.Is(catalog.Null, ""):
		return b
	case b.Is(catalog.Null, "") || a.Equal(b):
		return a
	case a.IsTime() && b.IsTime():
		return catalog.Type{Kind: catalog.DateTime, Scale: max(a.Scale, b.Scale)}
	case !a.IsNumber() || !b.IsNumber():
		return varchar
	case a.Is(catalog.Float, catalog.Double) || b.Is(catalog.Float, catalog.Double):
		return double
	case a.IsDecimal() || b.IsDecimal():
		return catalog.Decimal(38, max(a.Scale, b.Scale))
	case a.Size() > b.Size():
		return a
	default:
		return b
	}
}

func (b *binder) exprs(exprs []*syntax.Expr, in *scope) ([]term, error) {
	terms := make([]term, len(exprs))
	for i, e := range exprs {
		var err error
		if terms[i], err = b.expr(e, in); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

func (b *binder) expr(e *syntax.Expr, in *scope) (term, error) {
	switch e.Kind {
	case syntax.Null:
		return constant(value.Null, catalog.Type{Kind: catalog.Null}), nil
	case syntax.Number:
		return constant(value.Of(e.Text), numberType(e.Text)), nil
	case syntax.String:
		return constant(value.Of(e.Text), varchar), nil
	case syntax.Bool:
		return constant(value.Of(e.Text), boolean), nil
	case syntax.Variable:
		v, typ, err := b.session.Constant(e.Text)
		return constant(v, typ), err
	case syntax.Column:
		return b.column(e, in)
	case syntax.Star:
		return term{sql: "*"}, nil
	case syntax.Default:
		return term{}, catalog.Refuse("Default value keyword is only allowed in INSERT ... VALUES")
	case syntax.Subquery:
		sql, outputs, err := b.bindQuery(e.Query, in)
		if err != nil {
			return term{}, err
		}
		return term{sql: "(" + sql + ")", typ: outputs[0].Type}, nil
	}
	args, err := b.exprs(e.Args, in)
	if err != nil {
		return term{}, err
	}
	switch e.Kind {
	case syntax.Operator:
		return operator(e, args), nil
	case syntax.Cast:
		return cast(args[0], e.Type), nil
	case syntax.Case:
		return caseTerm(args), nil
	case syntax.Interval:
		return term{sql: args[0].sql + ", " + sqlString(e.Text), typ: catalog.Type{Func: e.Text}}, nil
	default:
		return b.call(e, args, in)
	}
}

func (b *binder) column(e *syntax.Expr, in *scope) (term, error) {
	qualifiers, name := e.Path[:len(e.Path)-1], e.Path[len(e.Path)-1]
	for s := in; s != nil; s = s.outer {
		if param, ok := s.params[name]; ok {
			return param, nil
		}
		for _, o := range s.aliases {
			if len(qualifiers) == 0 && strings.EqualFold(o.Name, name) && (o.item.Alias != "" || s.relations == nil) {
				return term{sql: o.sql, typ: o.Type}, nil
			}
		}
		holders := catalog.Filter(s.relations, func(r relation) bool { return r.matches(qualifiers) && r.columns.Find(name) != nil })
		if len(holders) > 1 {
			return term{}, catalog.Refuse("%s is ambiguous: %s.", name, catalog.Join(holders, ", ", func(r relation) string { return r.name + "." + name }))
		}
		for _, r := range holders {
			i := r.columns.Index(name)
			b.edit(e.Span, r.qualify(r.columns[i].Name))
			return term{sql: fmt.Sprintf("%s.c%d", r.id, i), typ: r.columns[i].Type, notNull: !r.columns[i].Nullable}, nil
		}
	}
	return term{}, catalog.Refuse("Unknown column '%s' in '%s' in %s clause%s",
		name, cmp.Or(strings.Join(qualifiers, "."), "table list"), in.clause, syntax.Place(b.text, min(e.Span.Pos, len(b.text))))
}

func cast(t term, to catalog.Type) term {
	if t.constant != nil {
		v, _ := ValueType(to).Convert(*t.constant) // what does not convert is NULL
		return constant(v, to)
	}
	if t.typ.Is(catalog.Float) && to.Is(catalog.Double) {
		return term{sql: "doris_widen(" + t.sql + ")", typ: to}
	} else if t.typ.IsDecimal() && to.IsText() {
		t.sql = "doris_print(" + t.sql + ", " + sqlString(t.typ.String()) + ")"
	}
	return term{sql: "doris_cast(" + t.sql + ", " + sqlString(to.String()) + ")", typ: to}
}

func caseTerm(args []term) term {
	t := term{sql: "CASE"}
	for ; len(args) > 1; args = args[2:] {
		t.sql, t.typ = t.sql+" WHEN "+args[0].sql+" THEN "+args[1].sql, wider(t.typ, args[1].typ)
	}
	for _, otherwise := range args {
		t.sql, t.typ = t.sql+" ELSE "+otherwise.sql, wider(t.typ, otherwise.typ)
	}
	t.sql += " END"
	return t
}

// alike makes terms compare in SQLite as they would in Doris.
func alike(args []term) []term {
	var common catalog.Type
	for _, arg := range args {
		if arg.typ.IsTime() {
			common = catalog.Type{Kind: catalog.DateTime, Scale: 6}
		} else if arg.typ.IsNumber() && common.Kind == "" {
			common = double
		}
	}
	return catalog.Map(args, func(t term) term {
		if common.IsTime() || common.IsNumber() && t.typ.IsText() {
			return cast(t, common)
		}
		return t
	})
}

func operator(e *syntax.Expr, args []term) term {
	op, first := e.Text, args[0]
	predicate := func(format string, parts ...any) term {
		return term{sql: "(" + fmt.Sprintf(format, parts...) + ")", typ: boolean}
	}
	switch {
	case op == "(":
		return first
	case op == "IS NULL" || op == "IS NOT NULL":
		return predicate("%s %s", first.sql, op)
	case op == "NOT" || op == "EXISTS":
		return predicate("%s %s", op, first.sql)
	case op == "IN" && e.Args[1].Kind == syntax.Subquery:
		return predicate("%s IN %s", first.sql, args[1].sql)
	case op == "IN":
		args = alike(args)
		return predicate("%s IN (%s)", args[0].sql, join(args[1:]))
	case len(args) == 1:
		return term{sql: "(- " + first.sql + ")", typ: first.typ}
	case op == "LIKE" || op == "REGEXP" || strings.HasPrefix(op, "MATCH"):
		return predicate("doris_matches(%s, '%s')", join(args), op)
	case op == "AND" || op == "OR":
		return predicate("%s %s %s", first.sql, op, args[1].sql)
	case strings.ContainsAny(op, "<=>"):
		args = alike(args)
		return predicate("%s %s %s", args[0].sql, strings.Replace(op, "<=>", "IS", 1), args[1].sql)
	case e.Args[1].Kind == syntax.Interval:
		return shift(first, args[1], op)
	default:
		return arithmetic(op, first, args[1])
	}
}

// shift adds an interval to a time, or subtracts it.
func shift(at, by term, sign string) term {
	typ := at.typ
	if unit := by.typ.Func; !typ.IsTime() || typ.Is(catalog.Date) && (unit == "hour" || unit == "minute" || unit == "second") {
		typ = dateTime
	}
	if by.typ.Func == "" {
		by.sql += ", 'day'"
	}
	return cast(term{sql: "doris_shift(" + at.sql + ", " + sign + "1 * " + by.sql + ")"}, typ)
}

func arithmetic(op string, a, b term) term {
	t := term{sql: "(" + a.sql + " " + op + " " + b.sql + ")", typ: wider(a.typ, b.typ), notNull: a.notNull && b.notNull}
	switch {
	case op == "DIV":
		t.sql, t.typ = "CAST("+a.sql+" / "+b.sql+" AS INTEGER)", bigInt
	case op == "/" && t.typ.IsDecimal():
		t.sql, t.typ = "("+a.sql+" * 1.0 / "+b.sql+")", catalog.Decimal(38, a.typ.Scale+4)
	case op == "/":
		t.sql, t.typ = "("+a.sql+" * 1.0 / "+b.sql+")", double
	case op == "*" && t.typ.IsDecimal():
		t.typ.Scale = a.typ.Scale + b.typ.Scale
	case t.typ.IsInteger() && op != "%":
		promoted := map[catalog.Kind]catalog.Kind{catalog.TinyInt: catalog.SmallInt, catalog.SmallInt: catalog.Int, catalog.Int: catalog.BigInt}
		t.typ.Kind = cmp.Or(promoted[t.typ.Kind], t.typ.Kind)
	case !t.typ.IsNumber():
		t.typ = double
	}
	return t
}

func (b *binder) call(e *syntax.Expr, args []term, in *scope) (term, error) {
	f, known := functions[e.Text]
	if !known {
		return b.sessionCall(e, args)
	}
	if len(args) < f.arity {
		return term{}, catalog.Refuse("Can not found function '%s' which has %d arity", e.Text, len(args))
	}
	if e.Distinct && len(args) > 0 {
		args[0].sql = "DISTINCT " + args[0].sql
	}
	t := f.build(args)
	if e.Over == nil {
		return t, nil
	}
	by, err := b.exprs(e.Over.PartitionBy, in)
	if err != nil {
		return t, err
	}
	window, err := b.orderBy(e.Over.OrderBy, in)
	if len(by) > 0 {
		window = "PARTITION BY " + join(by) + window
	}
	t.sql += " OVER (" + window + ")"
	return t, err
}

func (b *binder) sessionCall(e *syntax.Expr, args []term) (term, error) {
	if params, body := b.session.Function(e.Text); body != nil && len(params) == len(args) && b.depth < maxNesting {
		in := &scope{params: map[string]term{}}
		for i, name := range params {
			in.params[name] = args[i]
		}
		b.depth++
		defer func() { b.depth-- }()
		return b.expr(body, in)
	}
	if v, typ, err := b.session.Constant(e.Text + "()"); err == nil && len(args) == 0 {
		return constant(v, typ), nil
	}
	if name, ok := strings.CutSuffix(e.Text, "_state"); ok && len(args) > 0 && functions[name].build != nil {
		return args[0], nil // an aggregate's state is the value that it has seen
	}
	if name, ok := strings.CutSuffix(e.Text, "_merge"); ok && len(args) == 1 && functions[name].arity == 1 {
		return functions[name].build([]term{cast(args[0], append(args[0].typ.Elems, args[0].typ)[0])}), nil
	}
	return term{}, catalog.Refuse("Can not found function '%s'", e.Text)
}

// ValueType converts a type for the package that parses and compares values.
func ValueType(t catalog.Type) value.Type {
	switch t.Kind {
	case catalog.AggState:
		return value.Type{Kind: value.AggState}
	case catalog.Null, "":
		return value.Type{Kind: value.String}
	}
	parsed, err := value.ParseType(t.String())
	if err != nil {
		return value.Type{Kind: value.String}
	}
	return parsed
}
