// Package store keeps jobs, their positions and their intents in SQLite.
//
// Every write names the job's epoch and is refused under an old one, so a worker that
// has lost its job cannot change the store, however late it wakes.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the "sqlite" driver
)

// ErrFenced refuses a write under an epoch that has ended, or to a deleted job.
var ErrFenced = errors.New("the job has been taken over or deleted")

// timeout bounds every operation on the store.
const timeout = 30 * time.Second

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open store, safe for concurrent use.
type Store struct {
	writer *sql.DB // one connection, so that writers queue here and not in SQLite's busy loop
	reader *sql.DB
	lock   *flock.Flock
}

// Open opens the SQLite file at path, which it creates or migrates as needed.
// The file holds passwords, so a new one is for its owner alone.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	s := &Store{lock: flock.New(path + ".lock")}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another dorisync is using it; stop that one, or give this one another store")
	}
	if err := s.connect(ctx, path); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	// FULL, because an intent has to outlive a power cut: its effect will.
	dsn := (&url.URL{Scheme: "file", Path: path}).String() + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	if s.writer, err = sql.Open("sqlite", dsn+"&_txlock=immediate"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.reader, err = sql.Open("sqlite", dsn); err != nil {
		return err
	}
	s.reader.SetMaxOpenConns(2)
	return s.migrate(ctx)
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer, files, goose.WithTableName("dorisync_format"))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("its format is version %d, and this dorisync knows only up to %d; run a newer dorisync", found, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close releases the file.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(append(errs, s.lock.Unlock())...)
}

// write runs do in a transaction. A write that has begun is not cancelled, so that its
// caller always learns whether it happened.
func (s *Store) write(ctx context.Context, do func(context.Context, *sql.Tx) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	tx, err := s.writer.BeginTx(ctx, nil)
	if err == nil {
		if err = do(ctx, tx); err == nil {
			err = tx.Commit()
		} else {
			_ = tx.Rollback() // err says more
		}
	}
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	return nil
}

// read calls scan for each row of a query.
func (s *Store) read(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	if err = errors.Join(err, rows.Err()); err != nil {
		return fmt.Errorf("store: %w", err)
	}
	return nil
}
