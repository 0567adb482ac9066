package compare_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestCompareReadsACluster fills two databases alike, then changes one in a way at a time.
// With DORISYNC_FE_HOME set it reads a real FE.
func TestCompareReadsACluster(t *testing.T) {
	box, err := sandbox.Start(t.Context(), sandbox.Options{Backends: 2, FEHome: os.Getenv("DORISYNC_FE_HOME")})
	check(t, err)
	defer func() { check(t, box.Close()) }()
	fe := box.Frontends()[0]
	cluster, err := compare.Open(t.Context(), compare.Address{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort})
	check(t, err)
	defer cluster.Close()
	if cluster.Select {
		t.Fatal("the sandbox's BEs were taken for real ones")
	}
	exec := func(t *testing.T, db, statements string) {
		for statement := range strings.SplitSeq(strings.ReplaceAll(statements, "$db", db), ";") {
			_, err := cluster.Query(t.Context(), statement)
			check(t, err)
		}
	}

	const (
		table = `CREATE TABLE $db.t (k INT, v INT) DUPLICATE KEY(k) PARTITION BY RANGE(k) (PARTITION p VALUES LESS THAN ("9"))
			DISTRIBUTED BY HASH(k) BUCKETS 2 ROLLUP (r (v)) PROPERTIES ("replication_num" = "2")`
		fill = "CREATE DATABASE $db;" + table + "; INSERT INTO $db.t VALUES (1, 1), (2, NULL); CREATE VIEW $db.w AS SELECT k FROM $db.t"
	)
	exec(t, "source", fill)
	for i, tc := range []struct{ change, want string }{
		{"SHOW TABLES FROM $db", "match: 2 tables, 2 rows"},
		{"INSERT INTO $db.t VALUES (1, 1)", "surplus rows (1): (k=1 v=1)"},
		{"TRUNCATE TABLE $db.t; INSERT INTO $db.t VALUES (1, 1), (2, 0)", "missing rows (1): (v=NULL)"},
		{"ALTER TABLE $db.t DROP ROLLUP r", "columns of r: missing on the target"},
		{`ALTER TABLE $db.t ADD TEMPORARY PARTITION tp VALUES LESS THAN ("9")`, "partition tp: only on the target"},
		{"ALTER VIEW $db.w AS SELECT k FROM source.t", "table w, definition"},
	} {
		db := fmt.Sprint("target", i)
		exec(t, db, fill+";"+tc.change)
		for _, cluster.Select = range []bool{false, true} {
			report, err := compare.Compare(t.Context(),
				compare.Side{Cluster: cluster, Database: "source"}, compare.Side{Cluster: cluster, Database: db}, compare.Options{})
			if err != nil || !strings.Contains(report.String(), tc.want) {
				t.Errorf("%s, by SELECT %v: got %v, %s\nwant %q", tc.change, cluster.Select, err, report, tc.want)
			}
		}
	}

	_, err = compare.Compare(t.Context(),
		compare.Side{Cluster: cluster, Database: "source", Table: "none"}, compare.Side{Cluster: cluster, Database: "target0", Table: "none"}, compare.Options{})
	if err == nil {
		t.Error("two missing tables were taken for equal ones")
	}
}
