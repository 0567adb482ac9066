package dbserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"

	_ "github.com/go-sql-driver/mysql" // the "mysql" driver
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
)

// Open returns a pool of connections to the database of a URL, or of a name.
func (s *Server) Open(location string) (*sql.DB, error) {
	driver, form := "pgx", "postgres://%s:%s@%s/%s"
	if s.Kind != Postgres {
		driver, form = "mysql", "%s:%s@tcp(%s)/%s"
	}
	return sql.Open(driver, fmt.Sprintf(form, User, s.Password, s.Addr, path.Base(location)))
}

// Transact runs statements in one transaction, in the database of a URL, or of a name.
func (s *Server) Transact(ctx context.Context, location string, statements ...string) error {
	db, err := s.Open(location)
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

// CreateDatabase makes an empty database. PostgreSQL does that in no transaction.
func (s *Server) CreateDatabase(ctx context.Context, name string) error {
	db, err := s.Open(s.Kind.Scheme())
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "CREATE DATABASE "+name)
	return err
}
