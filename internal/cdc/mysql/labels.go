package mysql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// trueLabels returns the labels that a table's definition may have masked, by column. It leaves
// out those that the server refuses to tell, as MySQL 5.7 does.
func (s *session) trueLabels(table, createTable string) (map[string][]string, error) {
	if !schema.Doubtful(createTable) {
		return nil, nil
	}
	t, err := schema.Native(s.Describe(table, createTable, ""))
	if err != nil {
		return nil, err
	}
	labels := map[string][]string{}
	for _, c := range t.Columns {
		if !c.Masked {
			continue
		}
		found, err := s.labelsOf(table, &c)
		if _, refused := errors.AsType[*wire.Error](err); err != nil && !refused {
			return nil, err
		}
		labels[c.Name] = found
	}
	return labels, nil
}

func (s *session) labelsOf(table string, c *schema.Column) (_ []string, err error) {
	labels := slices.Clone(c.Labels)
	for i, label := range labels {
		if !schema.Doubtful(label) {
			continue
		}
		number := uint64(i + 1)
		if c.Type == schema.Set {
			number = 1 << i
		}
		if labels[i], err = s.label(s.qualified(table), quoted(c), number); err != nil {
			return nil, err
		}
	}
	return labels, nil
}

// label stores a number in something of a column's type. That reads no row, and needs only SELECT.
func (s *session) label(table, column string, number uint64) (string, error) {
	if !s.Server.MariaDB { // a recursive query has the types of its first part
		return s.Value(fmt.Sprintf(`WITH RECURSIVE labels (step, label) AS (
			SELECT 0, t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE UNION ALL SELECT 1, %d FROM labels WHERE step = 0
		) SELECT CONVERT(label USING utf8mb4) FROM labels WHERE step = 1`, column, table, number))
	}
	err := s.Exec(fmt.Sprintf("BEGIN NOT ATOMIC DECLARE label TYPE OF %s.%s DEFAULT %d; SET @label = CONVERT(label USING utf8mb4); END", table, column, number))
	if err != nil {
		return "", err
	}
	return s.Value("SELECT @label")
}
