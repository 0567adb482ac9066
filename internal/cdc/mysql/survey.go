package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

const surveyRounds = 20

// Survey reads the definitions before and after the head. A statement holds its tables' locks
// until it is logged, and SHOW CREATE TABLE waits for these. So what is the same both times
// is as it was at the head.
func (d *database) Survey(ctx context.Context) (tables []*source.Table, position source.Position, err error) {
	err = d.with(ctx, func(s *session) error {
		before, err := s.definitions()
		if err != nil {
			return err
		}
		for range surveyRounds {
			if position, err = s.head(ctx); err != nil {
				return err
			}
			after, err := s.definitions()
			if err != nil {
				return err
			}
			if reflect.DeepEqual(before, after) {
				tables = s.describe(after, position)
				return s.estimate(tables)
			}
			before = after
		}
		return errors.New("the source's tables keep changing; exclude those that are made and dropped all the time")
	})
	return tables, position, err
}

// shown is what a server says of a table.
type shown struct {
	text   string
	labels map[string][]string
}

// definitions has an empty one for a table that the user may not see.
func (s *session) definitions() (map[string]shown, error) {
	name := wire.Name(s.Spec.Source.Database)
	kinds, err := s.pairs("SHOW FULL TABLES FROM " + name)
	switch {
	case wire.Is(err, databaseDenied):
		return nil, s.lacks("SELECT", name+".*")
	case wire.Is(err, unknownDatabase):
		return nil, fmt.Errorf("the source has no database %s; check its name", name)
	case err != nil:
		return nil, err
	}
	definitions := map[string]shown{}
	for table, kind := range kinds {
		if kind != "BASE TABLE" && kind != "SYSTEM VERSIONED" || !s.Tracks(table) {
			continue
		}
		var d shown
		if d.text, err = s.definition(table); err == nil {
			d.labels, err = s.trueLabels(table, d.text)
		}
		switch {
		case err == nil, wire.Is(err, tableDenied):
			definitions[table] = d
		case !wire.Is(err, unknownTable):
			return nil, fmt.Errorf("read the definition of %s: %w", table, err)
		}
	}
	return definitions, nil
}

var counterPattern = regexp.MustCompile(`(?m)^(\) .*?) AUTO_INCREMENT=\d+`)

// definition leaves out the counter, which each insert may change.
func (s *session) definition(table string) (string, error) {
	row, err := s.Row("SHOW CREATE TABLE "+s.qualified(table), 2)
	if err != nil {
		return "", err
	}
	return counterPattern.ReplaceAllString(row[1], "$1"), nil
}

func (s *session) describe(definitions map[string]shown, at source.Position) (tables []*source.Table) {
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		table := s.Describe(name, definitions[name].text, string(at))
		schema.Unmask(table, definitions[name].labels)
		if definitions[name].text == "" {
			table.Problem = s.lacks("SELECT", s.qualified(name)).Error()
		}
		tables = append(tables, table)
	}
	return tables
}

func (s *session) estimate(tables []*source.Table) error {
	counts, err := s.pairs(fmt.Sprintf("SELECT table_name, table_rows FROM information_schema.tables WHERE table_schema = _utf8mb4 x'%x'", s.Spec.Source.Database))
	for _, table := range tables {
		table.Rows, _ = strconv.ParseInt(counts[table.Name], 10, 64) // an engine may have no estimate
	}
	return err
}
