package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the "sqlite" driver
)

var sqlite = &dialect{
	rewrite: func(sql string) string {
		return strings.NewReplacer(
			clock, "CAST(unixepoch('subsec') * 1000 AS INTEGER)", "{key}", "TEXT", "{text}", "TEXT", "{options}", "WITHOUT ROWID",
		).Replace(lockByUpdate(sql))
	},
	begin: script("BEGIN IMMEDIATE"), commit: script("COMMIT"), rollback: script("ROLLBACK"),
	send:      sendSQLite,
	contended: func(error) bool { return false },
	// A file answers soon, and an interrupt would cost the connection.
	bound: func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	},
}

func sendSQLite(ctx context.Context, conn *sql.Conn, b batch) (found []int64, _ error) {
	for _, st := range b {
		result, err := conn.ExecContext(ctx, st.sql, st.args...)
		if err != nil {
			return found, err
		}
		rows, err := result.RowsAffected()
		if err != nil {
			return found, err
		}
		found = append(found, rows)
	}
	return found, nil
}

func (s *Store) openSQLite(path string, toWrite bool) error {
	s.dialect = sqlite
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// FULL, because an intent has to outlive a power cut: its effect will.
	dsn := (&url.URL{Scheme: "file", Path: path}).String() + "?_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)"
	if toWrite {
		dsn += "&_pragma=journal_mode(WAL)"
		err = s.takeFile(path)
	} else {
		_, err = os.Stat(path)
	}
	if err != nil {
		return err
	}
	if s.writer, err = sql.Open("sqlite", dsn); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1) // so that writers queue here, and not in SQLite's busy loop
	s.pulse = s.writer
	if s.reader, err = sql.Open("sqlite", dsn); err != nil {
		return err
	}
	s.reader.SetMaxOpenConns(2)
	return nil
}

// takeFile locks the file against other processes. It holds passwords, so a new one is for
// its owner alone.
func (s *Store) takeFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another dorisync is using it; stop that one, or give this one another store")
	}
	s.unlock = lock.Unlock
	return nil
}
