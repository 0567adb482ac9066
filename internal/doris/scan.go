package doris

import (
	"fmt"
	"strings"
)

// A Scan sums up the rows of a partition.
type Scan struct {
	Database, Table string
	// Partition is empty for a table that has none.
	Partition string
	// Rollup names the rollup or synchronous materialized view to read, in place of the table's own
	// rows. Doris merges the rows of a key before count(*) sees them, however far compaction has come.
	Rollup string
	Digest Digest
	// CountOnly leaves the sums at zero.
	CountOnly bool
	// Digits, unless it is zero, groups the rows by that many hex digits of their key's hash.
	// ByKey groups them by key.
	Digits int
	ByKey  bool
	// Within leaves out the rows whose key's hash starts with none of these, which have one length.
	Within []string
	// Witness is the id of the partition, if the Reading is to have a Version.
	Witness int64
}

// Sum is what a group of rows adds up to. Hashes are added, so two equal rows do not cancel out.
type Sum struct {
	Rows   int64
	Firm   [2]int64
	Fickle int64
}

// Reading is the result of a Scan.
type Reading struct {
	Groups map[string]Sum
	// Version is the partition's when the scan began to run, or zero if there is no telling. Doris
	// fixes the version that it reads a moment earlier, however long the scan then takes.
	Version int64
}

// Rows counts the rows of all groups.
func (r Reading) Rows() (n int64) {
	for _, sum := range r.Groups {
		n += sum.Rows
	}
	return n
}

func (s Scan) from() string {
	from := Name(s.Database, s.Table)
	if s.Rollup != "" {
		from += " INDEX " + Name(s.Rollup)
	}
	if s.Partition != "" {
		from += " PARTITION (" + Name(s.Partition) + ")"
	}
	return from
}

// Statement gives a row for each group, and for the witness one whose group is NULL.
func (s Scan) Statement() string {
	key := s.Digest.keyText()
	prefix := func(digits int) string { return fmt.Sprintf("substr(md5(%s), 1, %d)", key, digits) }
	group, grouping := "''", ""
	if s.ByKey {
		group, grouping = key, " GROUP BY g"
	} else if s.Digits > 0 {
		group, grouping = prefix(s.Digits), " GROUP BY g"
	}
	columns, sums := []string{group + " AS g"}, [3]string{"0", "0", "0"}
	if !s.CountOnly {
		// 32 bits at a time, so that a BIGINT holds the sum of two thousand million.
		sum := func(hash string, at int) string {
			return fmt.Sprintf("sum(CAST(conv(substr(%s, %d, 8), 16, 10) AS BIGINT))", hash, at)
		}
		columns, sums[0], sums[1] = append(columns, "md5("+framed(s.Digest.firm)+") AS h"), sum("h", 1), sum("h", 9)
		if s.Digest.fickle != nil {
			columns, sums[2] = append(columns, framed(s.Digest.fickle)+" AS t"), sum("md5(concat(h, t))", 1)
		}
	}
	rows := "SELECT " + strings.Join(columns, ", ") + " FROM " + s.from()
	if len(s.Within) > 0 {
		rows += " WHERE " + prefix(len(s.Within[0])) + " IN ('" + strings.Join(s.Within, "', '") + "')"
	}
	if group = "g"; grouping == "" {
		group = "''"
	}
	statement := fmt.Sprintf("SELECT %s AS grp, count(*) AS n, %s AS a, %s AS b, %s AS f FROM (%s) hashed%s", group, sums[0], sums[1], sums[2], rows, grouping)
	if s.Witness == 0 {
		return statement
	}
	// A BE asks the FE for the rows of partitions() when the query starts to run.
	return fmt.Sprintf(`SELECT CAST(NULL AS STRING) AS grp, VisibleVersion AS n, 0 AS a, 0 AS b, 0 AS f FROM partitions%s WHERE PartitionId = %d UNION ALL %s`,
		Properties(map[string]string{"catalog": "internal", "database": s.Database, "table": s.Table}), s.Witness, statement)
}

func readingOf(rows []row) Reading {
	reading := Reading{Groups: map[string]Sum{}}
	for _, r := range rows {
		if group, ok := r["grp"]; !ok {
			reading.Version = r.int("n")
		} else if r.int("n") > 0 {
			reading.Groups[group] = Sum{r.int("n"), [2]int64{r.int("a"), r.int("b")}, r.int("f")}
		}
	}
	return reading
}

// DuplicatesStatement lists up to limit of the keys that several rows have. It finds none
// unless it is sent by a Scanner.
func (s Scan) DuplicatesStatement(limit int) string {
	return fmt.Sprintf("SELECT %s AS grp FROM %s GROUP BY %s HAVING count(*) > 1 LIMIT %d", s.Digest.keyText(), s.from(), Names(s.Digest.keys), limit)
}
