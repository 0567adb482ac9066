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

const (
	// surveyPasses bounds the readings of all tables, and surveyTries those of the restless ones before each.
	surveyPasses = 4
	surveyTries  = 20
)

var errRestless = errors.New("the source's tables keep changing; wait for the migration to end, or exclude those that are made and dropped all the time")

// Survey reads each definition before and after the head. A statement holds its tables' locks
// until it is logged, and SHOW CREATE TABLE waits for these. So what is the same both times
// is as it was at the head.
func (d *database) Survey(ctx context.Context) (tables []*source.Table, position source.Position, err error) {
	err = d.with(ctx, func(s *session) error {
		c, err := s.catalog()
		if err == nil {
			position, err = c.pin(func() (source.Position, error) { return s.head(ctx) })
		}
		if err != nil {
			return err
		}
		tables = s.describe(c.tables, position)
		return s.estimate(tables)
	})
	return tables, position, err
}

// shown is what a server says of a table. It is empty for one that the user may not see.
type shown struct {
	text   string
	labels map[string][]string
}

// catalog is the tracked tables, each as it was last read.
type catalog struct {
	*session
	tables map[string]shown
	// restless are those that have been seen to change. They are read just before and just after
	// the head, so that they need to keep still only for a moment, however many the others are.
	restless map[string]bool
}

func (s *session) catalog() (*catalog, error) {
	c := &catalog{s, map[string]shown{}, map[string]bool{}}
	_, err := c.glance()
	clear(c.restless)
	return c, err
}

// pin returns a head at which the tables were as the catalog then has them.
func (c *catalog) pin(head func() (source.Position, error)) (source.Position, error) {
	for range surveyPasses {
		position, err := c.pinRestless(head)
		if err != nil {
			return "", err
		}
		calm := slices.DeleteFunc(slices.Collect(maps.Keys(c.tables)), func(name string) bool { return c.restless[name] })
		if changed, err := c.read(calm); err != nil || !changed {
			return position, err
		}
	}
	return "", errRestless
}

func (c *catalog) pinRestless(head func() (source.Position, error)) (source.Position, error) {
	for range surveyTries {
		position, err := head()
		if err != nil {
			return "", err
		}
		if changed, err := c.glance(); err != nil || !changed {
			return position, err
		}
	}
	return "", errRestless
}

// glance reads the list of tables, and those that are restless, have come or have gone.
func (c *catalog) glance() (changed bool, err error) {
	name := wire.Name(c.Spec.Source.Database)
	listed, err := c.pairs("SHOW FULL TABLES FROM " + name)
	switch {
	case wire.Is(err, databaseDenied):
		return false, c.lacks("SELECT", name+".*")
	case wire.Is(err, unknownDatabase):
		return false, fmt.Errorf("the source has no database %s; check its name", name)
	case err != nil:
		return false, err
	}
	maps.DeleteFunc(listed, func(table, kind string) bool {
		return kind != "BASE TABLE" && kind != "SYSTEM VERSIONED" || !c.Tracks(table)
	})
	before := len(c.tables)
	maps.DeleteFunc(c.tables, func(table string, _ shown) bool { return listed[table] == "" })
	gone := len(c.tables) < before
	changed, err = c.read(slices.DeleteFunc(slices.Collect(maps.Keys(listed)), func(table string) bool {
		_, known := c.tables[table]
		return known && !c.restless[table]
	}))
	return changed || gone, err
}

// read reports whether any of some tables is no longer as it was.
func (c *catalog) read(names []string) (changed bool, err error) {
	for _, name := range names {
		var now shown
		if now.text, err = c.definition(name); err == nil {
			now.labels, err = c.trueLabels(name, now.text)
		}
		was, known := c.tables[name]
		switch {
		case wire.Is(err, unknownTable):
			delete(c.tables, name)
			changed = changed || known
		case err != nil && !wire.Is(err, tableDenied):
			return false, fmt.Errorf("read the definition of %s: %w", name, err)
		case !known || !reflect.DeepEqual(was, now):
			c.tables[name], c.restless[name], changed = now, true, true
		}
	}
	return changed, nil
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
