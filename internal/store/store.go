// Package store keeps jobs, their positions and their intents in SQLite, MySQL or PostgreSQL.
//
// Every write for a job names its epoch and is refused under an old one, so a worker that
// has lost its job cannot change the store, however late it wakes.
//
// A write that fails with ErrUnavailable may have happened all the same. None is repeated
// once its commit is sent: its caller reads again, and Load waits until the outcome is decided.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/secret"
)

var (
	// ErrFenced refuses a write under an epoch that has ended, or to a deleted job.
	ErrFenced = errors.New("the job has been taken over or deleted")
	// ErrUnavailable wraps every failure of the database itself, or of the way to it.
	ErrUnavailable error = outage{}
)

type outage struct{}

func (outage) Error() string    { return "the store failed" }
func (outage) Category() string { return "db" }

// Store is an open store, safe for concurrent use.
type Store struct {
	name    string
	keys    secret.Keys
	dialect *dialect
	writer  *sql.DB
	reader  *sql.DB
	// pulse renews the node's lease, which must not queue behind the jobs' writes.
	pulse  *sql.DB
	unlock func() error
}

// Open opens a store, and creates what is missing of it. The location is the path of a
// SQLite file, or a mysql:// or postgres:// URL.
//
// All that holds passwords is brought under the first of the keys. If something is sealed with
// none of them, the error is a secret.ErrKey, and nothing has been changed.
func Open(ctx context.Context, location string, keys ...secret.Key) (*Store, error) {
	s, err := open(ctx, location, true)
	if err != nil {
		return nil, err
	}
	s.keys = keys
	if err := s.reseal(ctx); err != nil {
		return nil, fmt.Errorf("store %s: %w", s.name, errors.Join(err, s.Close()))
	}
	return s, nil
}

func open(ctx context.Context, location string, toWrite bool) (*Store, error) {
	u, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	s := &Store{name: location, unlock: func() error { return nil }}
	if u == nil {
		err = s.openSQLite(location, toWrite)
	} else {
		s.name = u.String()
		err = s.openServer(ctx, u, toWrite)
	}
	if err == nil && toWrite {
		err = s.migrate(ctx, migrations, format)
	}
	if err == nil {
		err = s.checkFormat(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", s.name, errors.Join(err, s.Close()))
	}
	return s, nil
}

// String names the store, without its password.
func (s *Store) String() string { return s.name }

// Shared reports whether other processes can use the store at the same time.
func (s *Store) Shared() bool { return s.dialect != sqlite }

// Close releases the connections, or the file.
func (s *Store) Close() error {
	var errs []error
	for _, db := range slices.Compact([]*sql.DB{s.reader, s.writer, s.pulse}) {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(append(errs, s.unlock())...)
}

// Now returns the store's time.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	var millis int64
	err := s.read(ctx, func(rows *sql.Rows) error { return rows.Scan(&millis) }, "SELECT "+clock)
	return time.UnixMilli(millis).UTC(), err
}

// read calls scan for each row of a query.
func (s *Store) read(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	ctx, cancel := s.dialect.bound(ctx)
	defer cancel()
	return s.readFrom(ctx, pooled{s.reader}, scan, query, args...)
}

// exists reports whether a query has any row.
func (s *Store) exists(ctx context.Context, query string, args ...any) (found bool, err error) {
	err = s.read(ctx, func(*sql.Rows) error {
		found = true
		return nil
	}, query, args...)
	return found, err
}

// pooled passes over the connections that the server has dropped.
type pooled struct{ db *sql.DB }

func (p pooled) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	for started, dropped := time.Now(), 0; ; dropped++ {
		if rows, err := p.db.QueryContext(ctx, query, args...); err == nil || dropped == readers || time.Since(started) > droppedWithin {
			return rows, err
		}
	}
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (s *Store) readFrom(ctx context.Context, from querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := from.QueryContext(ctx, s.dialect.translate(query), args...)
	if err != nil {
		return unavailable(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return fmt.Errorf("store: %w", err)
		}
	}
	return unavailable(rows.Err())
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
