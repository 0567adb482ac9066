package store

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// format is the version of the tables, and of the JSON in them.
const format = 1

// ErrNewerFormat refuses a store that a newer dorisync has written.
var ErrNewerFormat = errors.New("run a newer dorisync")

var errNoFormat = errors.New("it holds no dorisync store")

// sameFormat is a condition of every write, since the format can rise under a running node.
var sameFormat = fmt.Sprint("(SELECT version FROM dorisync_format WHERE id = 1) = ", format)

//go:embed schema.sql
var schema string

// createTables can be repeated, and run by several nodes at once. The format comes last,
// because MySQL commits each table by itself.
func (s *Store) createTables(ctx context.Context) error {
	b := slices.Clone(s.dialect.creating)
	for table := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(schema), ";"), ";") {
		b.add(table)
	}
	b.add("INSERT INTO dorisync_format (id, version) VALUES (1, ?) ON CONFLICT DO NOTHING", format)
	if err := s.write(ctx, b); err != nil {
		return err
	}
	return s.checkFormat(ctx)
}

func (s *Store) checkFormat(ctx context.Context) error {
	var found int
	if err := s.read(ctx, func(rows *sql.Rows) error { return rows.Scan(&found) }, "SELECT version FROM dorisync_format"); err != nil {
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
