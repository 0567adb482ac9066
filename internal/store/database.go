package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Database is a store's kind of connection, and its one SQL, for tables that are not a store's.
type Database struct{ s *Store }

// Connect opens the database at a location as Open takes it, but neither locks nor fills it.
func Connect(ctx context.Context, location string, create bool) (*Database, error) {
	u, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	s := &Store{name: location, unlock: func() error { return nil }}
	if u != nil {
		s.name = u.String()
		err = s.openServer(ctx, u, create)
	} else if err = touch(location, create); err == nil {
		err = s.openSQLite(location, false)
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.name, errors.Join(err, s.Close()))
	}
	return &Database{s}, nil
}

// touch leaves a file that exists unopened, since closing it would drop SQLite's locks on it.
func touch(path string, create bool) error {
	if _, err := os.Stat(path); !create || !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// String names the database, without its password.
func (d *Database) String() string { return d.s.name }

// Close releases the connections.
func (d *Database) Close() error { return d.s.Close() }

// Shared reports whether the database is on a server.
func (d *Database) Shared() bool { return d.s.Shared() }

// MySQL reports whether that server is MySQL or MariaDB.
func (d *Database) MySQL() bool { return d.s.dialect == mySQL.dialect }

// Has reports whether a table exists.
func (d *Database) Has(ctx context.Context, table string) (bool, error) {
	query := "SELECT 1 FROM sqlite_master WHERE name = ?"
	if d.MySQL() {
		query = "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?"
	} else if d.Shared() {
		query = "SELECT 1 WHERE to_regclass(?) IS NOT NULL"
	}
	return d.s.exists(ctx, query, table)
}

// Read calls scan for each row of a query.
func (d *Database) Read(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	return d.s.read(ctx, scan, query, args...)
}

// Statement is one part of a write.
type Statement struct {
	SQL  string
	Args []any
	// OrElse, if set, fails the whole write when the statement finds no row.
	OrElse error
}

// Write runs statements in one transaction.
func (d *Database) Write(ctx context.Context, statements ...Statement) error {
	var b batch
	for _, st := range statements {
		b.require(st.OrElse, st.SQL, st.Args...)
	}
	return d.s.write(ctx, b)
}

// Define runs statements that create tables, which other nodes may be doing too.
func (d *Database) Define(ctx context.Context, statements ...string) error {
	return d.s.write(ctx, slices.Concat(d.s.dialect.creating, script(statements...)))
}
