package doris

import (
	"context"
	"strconv"
	"strings"
)

// Select returns the few rows of a query that may have much to read, as text in which NULL is
// empty. clauses are all that follows the expressions, from FROM on.
func (s *Scanner) Select(ctx context.Context, expressions []string, clauses string) (result [][]string, err error) {
	alias := func(i int) string { return "__dorisync_" + strconv.Itoa(i) }
	list := make([]string, len(expressions))
	for i, expression := range expressions {
		list[i] = expression + " AS " + alias(i)
	}
	rows, err := s.scan(ctx, "SELECT "+strings.Join(list, ", ")+" "+clauses)
	for _, r := range rows {
		cells := make([]string, len(expressions))
		for i := range cells {
			cells[i] = r[alias(i)]
		}
		result = append(result, cells)
	}
	return result, err
}

// Replicas returns the most replicas that a partition of a table is meant to have.
func (c *Cluster) Replicas(ctx context.Context, database, table string) (most int, err error) {
	partitions, err := c.query(ctx, "SHOW PARTITIONS FROM "+Name(database, table))
	for _, r := range partitions {
		most = max(most, int(r.int("ReplicationNum")))
	}
	return most, err
}
