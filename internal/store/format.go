package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// format is the version of the tables, and of the JSON in them.
const format = 2

// ErrNewerFormat refuses a store that a newer dorisync has written.
var ErrNewerFormat = errors.New("run a newer dorisync")

var errNoFormat = errors.New("it holds no dorisync store")

// sameFormat is a condition of every write to a job or the ledger, since the format can rise under a running node.
var sameFormat = fmt.Sprint("(SELECT version FROM dorisync_format WHERE id = 1) = ", format)

// migrations/N.sql takes a store from format N-1 to N. Its statements have to bear being
// repeated, and run by several nodes at once: MySQL commits each change to a table by itself.
//
//go:embed migrations
var migrations embed.FS

var comment = regexp.MustCompile(`(?m)^--.*$`)

// migrate creates the store, or brings it up to a format. Only a script that changes tables
// needs the right to.
func (s *Store) migrate(ctx context.Context, scripts fs.FS, wanted int) error {
	found, _ := s.readFormat(ctx) // if that is no missing table, the first script fails too
	for next := found + 1; next <= wanted; next++ {
		script, err := fs.ReadFile(scripts, fmt.Sprintf("migrations/%d.sql", next))
		if err != nil {
			return err
		}
		b := slices.Clone(s.dialect.creating)
		for statement := range strings.SplitSeq(comment.ReplaceAllString(string(script), ""), ";") {
			if strings.TrimSpace(statement) != "" {
				b.add(statement)
			}
		}
		b.add("INSERT INTO dorisync_format (id, version) VALUES (1, ?) ON CONFLICT DO NOTHING", next)
		b.add("UPDATE dorisync_format SET version = ? WHERE version < ?", next, next)
		if err := s.write(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) readFormat(ctx context.Context) (found int, err error) {
	err = s.read(ctx, func(rows *sql.Rows) error { return rows.Scan(&found) }, "SELECT version FROM dorisync_format")
	return found, err
}

func (s *Store) checkFormat(ctx context.Context) error {
	found, err := s.readFormat(ctx)
	if err != nil {
		return err
	}
	return knownFormat(found)
}

func knownFormat(found int) error {
	switch {
	case found < 1:
		return errNoFormat
	case found > format:
		return fmt.Errorf("its format is version %d, and this dorisync knows only up to %d; %w", found, format, ErrNewerFormat)
	}
	return nil
}
