package doris

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// scanTimeout bounds one scan.
const scanTimeout = 6 * time.Hour

// A Scanner is a connection that reads one replica of each tablet as it is stored, with no
// cache and no shortcut in between. One goroutine uses it at a time.
type Scanner struct {
	*Session
	witnessless bool // its Doris lacks partitions()
}

// OpenScanner pins a connection that reads each tablet's nth replica, from 0, or else its last.
// Only replicas that are alive and have the version count.
func (c *Cluster) OpenScanner(ctx context.Context, replica int) (*Scanner, error) {
	session, err := c.OpenSession(ctx)
	if err != nil {
		return nil, err
	}
	// The optimizer takes a unique key to be unique, and drops a GROUP BY on it.
	err = session.Exec(ctx, fmt.Sprintf(`SET use_fix_replica = %d, disable_nereids_rules = "ELIMINATE_GROUP_BY", query_timeout = %.0f, time_zone = "+00:00"`,
		replica, scanTimeout.Seconds()))
	for _, setting := range []string{
		"enable_sql_cache = false", "enable_query_cache = false", "enable_materialized_view_rewrite = false",
		"skip_bad_tablet = false", "sql_select_limit = 9223372036854775807",
	} {
		if err != nil {
			break
		}
		if err = session.Exec(ctx, "SET "+setting); !Passing(err) && ctx.Err() == nil {
			err = nil // from a version that has no such feature
		}
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	return &Scanner{Session: session}, nil
}

// Read runs a scan.
func (s *Scanner) Read(ctx context.Context, scan Scan) (Reading, error) {
	if s.witnessless {
		scan.Witness = 0
	}
	rows, err := s.scan(ctx, scan.Statement())
	if err != nil && scan.Witness != 0 && !Passing(err) && ctx.Err() == nil {
		scan.Witness = 0
		rows, err = s.scan(ctx, scan.Statement())
		s.witnessless = err == nil
	}
	return readingOf(rows), err
}

// Duplicates returns up to limit of the keys that several rows of a partition have.
func (s *Scanner) Duplicates(ctx context.Context, scan Scan, limit int) (keys []string, err error) {
	rows, err := s.scan(ctx, scan.DuplicatesStatement(limit))
	for _, r := range rows {
		keys = append(keys, r["grp"])
	}
	return keys, err
}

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

// scan kills a query that it gives up on, which Doris would run to its end.
func (s *Scanner) scan(ctx context.Context, statement string) ([]row, error) {
	c, fe := s.cluster, s.ID.Frontend
	rows, err := c.queryOn(ctx, s.conn, fe.queryAddr(), scanTimeout, statement)
	if err != nil && ctx.Err() != nil {
		ctx, cancel := bound(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.killAt(ctx, fe, s.ID) // or else it ends by its timeout
	} else if errors.Is(err, ErrUnreachable) {
		c.distrust(fe)
	}
	return rows, err
}
