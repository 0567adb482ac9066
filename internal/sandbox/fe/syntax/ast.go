// Package syntax parses the part of Doris's SQL that the stand-in frontend runs.
package syntax

import "github.com/dorisync/dorisync/internal/sandbox/fe/catalog"

// Name is a table's name. DB is empty if the statement leaves it to the session.
type Name struct{ DB, Table string }

// Partitions is a PARTITION clause.
type Partitions struct {
	Names []string
	Temp  bool
	All   bool // PARTITION (*)
}

// Statement is one statement. Verb is its leading keywords in their usual spelling,
// such as "SHOW CREATE TABLE", and says which of the other fields count.
type Statement struct {
	Verb string
	Name
	Text       string // as written
	Arg        string // a label, a path, a user, a new name or an id
	Props      catalog.Props
	Partitions Partitions
	Names      []string // columns, privileges or the ids of jobs
	IfExists   bool     // or IF NOT EXISTS
	Force      bool
	All        bool // FULL, ALL or GLOBAL

	Exclude    bool // of BACKUP: Sources are the tables to leave out
	WithRollup bool // of CREATE TABLE LIKE
	OnlyQuery  bool // of KILL: the connection stays
	TxnQuota   bool // of SET QUOTA: it is that of transactions

	Table   *catalog.TableDef // of CREATE TABLE, and the columns and comment of a view
	Like    *Name             // of CREATE TABLE LIKE
	Clauses []Clause          // of ALTER TABLE
	Sources []*Source         // of BACKUP
	Query   *Query            // also holds the filter, order and limit of SHOW, DELETE and UPDATE
	Rows    [][]*Expr         // of INSERT ... VALUES, whose Query has only the text
	Set     []Item            // of SET and UPDATE
	Pattern *string           // of SHOW ... LIKE
	User    User
}

// User is an account as a statement gives it.
type User struct{ Name, Host, Password string }

// Clause is one clause of ALTER TABLE, read in the same way as a Statement.
type Clause struct {
	Verb       string
	Name       string
	Arg        string // a new name or a comment
	Names      []string
	Temps      []string // of REPLACE PARTITION
	Props      catalog.Props
	IfExists   bool
	Force      bool // also DROP ROLLUP, as against DROP MATERIALIZED VIEW
	Temp       bool
	Standalone bool // it was written as a statement, such as CREATE INDEX

	Columns      []catalog.ColumnDef
	Listed       bool // Columns were in parentheses
	Position     catalog.Position
	Rollup       string
	Partitions   []catalog.PartitionDef
	Rollups      []catalog.RollupDef
	Index        catalog.SecondaryIndex
	Distribution *catalog.Distribution
	SequenceType *catalog.Type
}

// Span is where a piece of syntax is in the text that was parsed.
type Span struct{ Pos, End int }

// Query is one or more SELECTs joined by set operators.
type Query struct {
	Text    string // what the spans refer to
	With    []*Source
	Selects []*Select
	OrderBy []Order
	Limit   string
	Offset  string
}

// Select is one SELECT.
type Select struct {
	SetOp    string // how it joins the one before
	Distinct bool
	Items    []Item
	From     []*Source
	Where    *Expr
	GroupBy  []*Expr
	Having   *Expr
}

// Item is a named expression.
type Item struct {
	Expr  *Expr
	Alias string
	Span  Span // of the alias, or empty at the end of the expression
}

// Order is one term of ORDER BY.
type Order struct {
	Expr *Expr
	How  string // such as " DESC NULLS LAST"
}

// Source is a table, a subquery or a table function in a FROM clause.
type Source struct {
	Name
	Span       Span // of the name
	Query      *Query
	Func       bool // Table names a table function
	Props      catalog.Props
	Partitions Partitions
	Tablets    []string
	Index      string
	Alias      string
	AliasSpan  Span
	Join       string // how it joins those before
	On         *Expr
}

// ExprKind classifies an expression.
type ExprKind int

// The kinds of expression.
const (
	Null     ExprKind = iota
	Number            // Text
	String            // Text, with its escapes resolved
	Bool              // Text is 1 or 0
	Column            // Path
	Star              // Path holds the qualifiers
	Variable          // Text
	Default           // the keyword
	Operator          // Text, such as "+", "IS NULL" or "IN", and Args
	Call              // Text, in lower case, and Args
	Case              // Args are conditions and results in turn, then perhaps the ELSE
	Cast              // Args[0] to Type
	Subquery          // Query
	Interval          // Args[0] of the unit in Text
)

// Expr is an expression.
type Expr struct {
	Kind     ExprKind
	Text     string
	Path     []string
	Args     []*Expr
	Query    *Query
	Type     catalog.Type
	Distinct bool
	Over     *Window
	Span     Span
}

// Window is an OVER clause.
type Window struct {
	PartitionBy []*Expr
	OrderBy     []Order
}

// Columns lists the names of the columns that the expression reads.
func (e *Expr) Columns() (names []string) {
	if e == nil {
		return nil
	}
	if e.Kind == Column {
		return e.Path[len(e.Path)-1:]
	}
	for _, arg := range e.Args {
		names = append(names, arg.Columns()...)
	}
	return names
}

// Conjuncts splits a condition at its ANDs.
func (e *Expr) Conjuncts() []*Expr {
	switch {
	case e == nil:
		return nil
	case e.Kind == Operator && e.Text == "AND":
		return append(e.Args[0].Conjuncts(), e.Args[1].Conjuncts()...)
	default:
		return []*Expr{e}
	}
}

// IsLiteral reports whether the expression is a constant other than NULL.
func (e *Expr) IsLiteral() bool { return e.Kind == Number || e.Kind == String || e.Kind == Bool }
