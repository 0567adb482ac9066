package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// apply returns what a plan makes of a table, given the database's character set.
//
// A server does not run the clauses one by one. Those that drop, change or rename a column
// name it as it was before the statement; AFTER and new indexes name it as it will be.
func (pl *plan) apply(old *Table, databaseCharset string) (*Table, error) {
	t := old.clone()
	inherit := func(charset string) string {
		if charset == inherited {
			return cmp.Or(databaseCharset, inherited)
		}
		return charset
	}
	if charset := cmp.Or(pl.charset, pl.convert); charset == inherited || charset+old.Charset == "" {
		t.Charset, t.Collation = inherit(inherited), cmp.Or(pl.collation, inherited)
	} else if charset != "" || pl.collation != "" {
		t.Charset, t.Collation = cmp.Or(charset, t.Charset), pl.collation
	}
	t.Engine, t.Versioned = cmp.Or(pl.engine, t.Engine), t.Versioned || pl.versioned
	t.Comment = *cmp.Or(pl.comment, &t.Comment)

	clauses, err := pl.effectiveColumns(old)
	if err != nil {
		return nil, err
	}
	if err := pl.alterExisting(old, t); err != nil {
		return nil, err
	}
	if pl.convert != "" {
		if clauses, err = convertAll(t, clauses, inherit(pl.convert)); err != nil {
			return nil, err
		}
	}
	if err := declare(old, t, clauses); err != nil {
		return nil, err
	}
	return t, pl.applyIndexes(old, t)
}

// effectiveColumns leaves out the clauses that IF EXISTS and IF NOT EXISTS turn off.
func (pl *plan) effectiveColumns(old *Table) (clauses []columnClause, err error) {
	for _, c := range pl.columns {
		off := c.optional && old.column(c.old) < 0
		if c.optional && c.old == "" {
			off = old.column(c.Name) >= 0 || slices.ContainsFunc(clauses, func(d columnClause) bool { return strings.EqualFold(c.Name, d.Name) })
		}
		if c.optional && (c.primary || c.unique) {
			return nil, fmt.Errorf("column %s brings a key under a condition", c.Name)
		}
		if !off {
			clauses = append(clauses, c)
		}
	}
	return clauses, nil
}

// locate returns where the column is now that had a name before the statement.
func locate(old, t *Table, name string) int {
	if i := old.column(name); i >= 0 {
		return t.columnByID(old.Columns[i].ID)
	}
	return -1
}

func missing(column string) error { return fmt.Errorf("column %s is not known", column) }

func (pl *plan) alterExisting(old, t *Table) error {
	for _, drop := range pl.dropColumns {
		if i := locate(old, t, drop.name); i >= 0 {
			t.Columns = slices.Delete(t.Columns, i, i+1)
		} else if !drop.optional {
			return missing(drop.name)
		}
	}
	for _, tweak := range pl.tweaks {
		i := locate(old, t, tweak.name)
		switch {
		case slices.ContainsFunc(pl.columns, func(c columnClause) bool {
			return strings.EqualFold(cmp.Or(c.old, c.Name), tweak.name) && (c.old != "" || i < 0)
		}):
			return fmt.Errorf("column %s is altered twice", tweak.name)
		case i >= 0:
			tweak.apply(&t.Columns[i])
		case !tweak.optional:
			return missing(tweak.name)
		}
	}
	return nil
}

// convertAll converts the columns, and those that the clauses declare.
func convertAll(t *Table, clauses []columnClause, charset string) ([]columnClause, error) {
	for i := range t.Columns {
		if err := t.Columns[i].convert(charset, t.Collation); err != nil {
			return nil, err
		}
	}
	for i, c := range clauses {
		if c.Charset != "" && c.Charset != charset {
			return nil, fmt.Errorf("column %s is given two character sets", c.Name)
		}
		clauses[i].Charset, clauses[i].Collation = charset, t.Collation
	}
	return clauses, nil
}

// declare puts the clauses' columns into a table.
func declare(old, t *Table, clauses []columnClause) error {
	columns := make([]Column, len(clauses))
	for n, c := range clauses {
		columns[n] = c.resolve(t)
		if c.old == "" {
			t.LastID++
			columns[n].ID = t.LastID
			continue
		}
		i := locate(old, t, c.old)
		if i < 0 || slices.ContainsFunc(columns, func(d Column) bool { return d.ID == t.Columns[i].ID }) {
			return missing(c.old)
		}
		columns[n].ID = t.Columns[i].ID
		t.Columns[i] = columns[n]
	}
	for n, c := range clauses {
		if err := t.place(columns[n], c.first, c.after); err != nil {
			return err
		}
	}
	return t.checkColumns()
}

func (t *Table) place(c Column, first bool, after string) error {
	at := len(t.Columns)
	if i := t.columnByID(c.ID); i >= 0 {
		t.Columns, at = slices.Delete(t.Columns, i, i+1), i
	}
	if first {
		at = 0
	} else if after != "" {
		if at = t.column(after) + 1; at == 0 {
			return missing(after)
		}
	}
	t.Columns = slices.Insert(t.Columns, at, c)
	return nil
}

func (t *Table) checkColumns() error {
	if len(t.Columns) == 0 || len(t.Columns) > maxItems {
		return errors.New("no table has that number of columns")
	}
	for i, c := range t.Columns {
		if t.column(c.Name) != i {
			return fmt.Errorf("column %s exists already", c.Name)
		}
	}
	return nil
}

// follow is apply for a logged statement, where the server may have done otherwise than it says.
func (pl *plan) follow(old *Table, databaseCharset string) (*Table, error) {
	if old.Unreadable != "" || old.Versioned {
		return nil, errors.New("its definition is not fully known")
	}
	t, err := pl.apply(old, databaseCharset)
	if err != nil {
		return nil, err
	}
	for _, c := range t.Columns {
		if i := old.columnByID(c.ID); i < 0 || !c.sameType(old.Columns[i]) {
			if err := c.predictable(); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}
