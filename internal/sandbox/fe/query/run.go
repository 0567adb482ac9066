package query

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Run answers the query. For all but the simplest it reads their tables into a fresh SQLite database.
func (p *Plan) Run(ctx context.Context) ([]value.Row, error) {
	if p.constants != nil {
		return []value.Row{p.constants}, nil
	}
	if p.scansOneTable() {
		if offset, limit := p.window(); limit > 0 && p.query.OrderBy == nil {
			p.inputs[0].Enough = offset + limit
		}
		if l := p.asListing(); l != nil {
			return l.run(ctx)
		}
	}
	return p.runInSQLite(ctx)
}

func (p *Plan) runInSQLite(ctx context.Context) ([]value.Row, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil) // also pins the one connection that has the tables
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // the database goes away with it
	for i, input := range p.inputs {
		if err := fill(ctx, tx, fmt.Sprint("t", i), input); err != nil {
			return nil, err
		}
	}
	rows, err := tx.QueryContext(ctx, p.sql)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var result []value.Row
	cells := catalog.Map(p.Columns, func(catalog.Column) any { return new(any) })
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := make(value.Row, len(cells))
		for i, cell := range cells {
			row[i] = load(*cell.(*any), p.Columns[i].Type)
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

func fill(ctx context.Context, tx *sql.Tx, table string, from *Relation) error {
	rows, err := from.Rows(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(from.Columns))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	if _, err := tx.ExecContext(ctx, "CREATE TABLE "+table+" ("+strings.Join(names, ", ")+")"); err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO "+table+" VALUES (?"+strings.Repeat(", ?", len(names)-1)+")")
	if err != nil {
		return err
	}
	defer insert.Close()
	cells := make([]any, len(names))
	for _, row := range rows {
		for i := range cells {
			cells[i] = store(row[i], from.Columns[i].Type)
		}
		if _, err := insert.ExecContext(ctx, cells...); err != nil {
			return err
		}
	}
	return nil
}
