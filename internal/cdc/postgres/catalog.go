package postgres

import (
	"context"
	_ "embed" // for the catalog query
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// userType is a type that is not built in.
type userType struct {
	Kind   string // typtype
	Schema string
	Name   string
	Base   uint32
	Typmod int32
	Parts  []uint32
	Words  map[string]string
}

//go:embed catalog.sql
var catalogQuery string

// definitions reads those of the tables that still exist, all at one moment.
func (d *database) definitions(ctx context.Context, conn *pgx.Conn, oids ...uint32) ([]*definition, error) {
	query := catalogQuery
	if majorVersion(conn) < 15 {
		query = strings.Replace(query, "pg_publication_namespace", "(SELECT 0::oid AS oid, 0::oid AS pnpubid, 0::oid AS pnnspid)", 1)
	}
	var defs []*definition
	var types map[uint32]userType
	if err := conn.QueryRow(ctx, query, oids, d.publication).Scan(&defs, &types); err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	for _, def := range defs {
		for i := range def.Attributes {
			def.Attributes[i].resolve(types)
		}
	}
	return defs, nil
}

// definition returns nil for a table that is gone.
func (d *database) definition(ctx context.Context, conn *pgx.Conn, oid uint32) (*definition, error) {
	defs, err := d.definitions(ctx, conn, oid)
	if len(defs) == 0 {
		return nil, err
	}
	return defs[0], nil
}

// selected returns the definitions of the job's tables.
func (d *database) selected(ctx context.Context, conn *pgx.Conn) ([]*definition, error) {
	var oids []uint32
	var oid uint32
	var name string
	rows, _ := conn.Query(ctx, `
		SELECT c.oid, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relkind IN ('r', 'p') AND NOT relispartition`, d.Spec.CDC.Schema) // the rows carry the error
	_, err := pgx.ForEachRow(rows, []any{&oid, &name}, func() error {
		if d.selects(d.Spec.CDC.Schema, name) {
			oids = append(oids, oid)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing the tables: %w", err)
	}
	defs, err := d.definitions(ctx, conn, oids...)
	return slices.DeleteFunc(defs, func(def *definition) bool { return !d.selects(def.Schema, def.Name) }), err
}

// Survey implements source.Source.
func (d *database) Survey(ctx context.Context) (tables []*source.Table, at source.Position, err error) {
	err = d.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		defs, err := d.selected(ctx, conn)
		if err != nil {
			return err
		}
		var p position
		if d.streams() {
			if p, err = head(ctx, conn); err != nil {
				return err
			}
			at = p.encode()
		}
		for _, def := range defs {
			def.Since = p.lsn
			tables = append(tables, d.describe(def).Table)
		}
		return nil
	})
	return tables, at, err
}
