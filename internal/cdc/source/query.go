package source

import (
	"context"
	"strconv"
)

// Querier is a Source whose server can sum up a table's rows by itself, for a verify.
type Querier interface {
	// Terms has one for each of a table's columns. It does not connect.
	Terms(t *Table) ([]Term, error)
	// Query runs a SELECT of one table, and returns its few rows as text, in which NULL is empty.
	// As with Copy, the table is as it is known, and the transactions up to seen are visible.
	Query(ctx context.Context, t *Table, q Query, seen Position) ([][]string, error)
}

// Query is a SELECT of one table, in its server's own SQL.
type Query struct {
	Select []string
	Where  string
	// Grouped groups the rows by the first thing that is selected.
	Grouped bool
	// Repeated, unless it is zero, keeps up to that many of the groups that have several rows.
	Repeated int
}

// Clauses returns what follows the table's name.
func (q Query) Clauses() string {
	clauses := " WHERE " + q.Where
	if q.Grouped {
		clauses += " GROUP BY 1"
	}
	if q.Repeated > 0 {
		clauses += " HAVING COUNT(*) > 1 LIMIT " + strconv.Itoa(q.Repeated)
	}
	return clauses
}

// Term is a column in its server's own SQL. The server does the printing, so a verify shares no
// mistake with the code that writes a Row.
type Term struct {
	Name string
	// Text is the value as a Row has it, though a float may have other digits. It is empty if the
	// server cannot print the value exactly.
	Text string
	// Double is a float's value, widened without loss.
	Double string
	// Unfit, if set, holds for a date or a decimal that Doris's type for it cannot take.
	// Nearest is the text that a clamp makes of that, given the greatest that does fit.
	Unfit   string
	Nearest func(greatest string) string
	// Doubt, if set, holds for each value that is Invalid, and perhaps for others.
	Doubt string
	// Finds, if set, reports whether Name = 'text' finds the rows with that Text, which is plain ASCII.
	Finds func(text string) bool
}
