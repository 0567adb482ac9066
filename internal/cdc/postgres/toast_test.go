package postgres

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

const toasted = `CREATE TABLE t (id int, tag bytea DEFAULT '\x00', n int, doc text, blob bytea, PRIMARY KEY (tag, id));
	ALTER TABLE t ALTER doc SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL;
	INSERT INTO t (id, doc, blob) SELECT i, repeat(i::text, 5000), repeat('b', 5000)::bytea FROM generate_series(1, 40) i`

// The catalog and the rows are read when each history is over.
func TestUnchangedLargeValuesAreFilledIn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, history, recopy string }{
		{"update", "UPDATE t SET n = 1 | UPDATE t SET n = 2, doc = NULL WHERE id % 2 = 0 | UPDATE t SET n = 3", ""},
		{"key changes", "UPDATE t SET id = id + 100 | UPDATE t SET id = id + 100 WHERE id < 120", ""},
		{"row gone", "UPDATE t SET n = 1 | UPDATE t SET id = 100 WHERE id = 1 | DELETE FROM t WHERE id > 30", ""},
		{"renamed since", "UPDATE t SET n = 1 | ALTER TABLE t RENAME doc TO x; ALTER TABLE t RENAME id TO doc; ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT 1", ""},
		{"table gone", "UPDATE t SET n = 1 | DROP TABLE t", ""},
		{"column gone", "UPDATE t SET n = 1 | ALTER TABLE t DROP doc | UPDATE t SET n = 2", "doc has been dropped"},
		{"hidden since", "UPDATE t SET n = 1 | ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "may no longer read"},
		{"from the old row", "ALTER TABLE t REPLICA IDENTITY FULL | UPDATE t SET n = 1, id = -id | ALTER TABLE t DROP doc", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := newRig(t, toasted).mirror()
			m.exec(strings.Split(c.history, " | ")...)
			if m.sync(); m.writes < 40 && c.recopy == "" {
				t.Errorf("40 rows were updated, and there are %d writes", m.writes)
			}
			m.wantRecopy(c.recopy)
		})
	}
}

func TestLargeValuesComeInSmallPages(t *testing.T) {
	t.Parallel()
	m := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, n int, doc text)", "INSERT INTO t SELECT i, 0, repeat('x', 1000000) FROM generate_series(1, 12) i").mirror()
	m.exec("UPDATE t SET n = 1", "INSERT INTO t VALUES (0, 0, repeat('y', 1000000))")
	if m.sync(); m.largest > 1<<20+256<<10 {
		t.Errorf("a page has %d bytes", m.largest)
	}
}

func TestLargeKey(t *testing.T) {
	t.Parallel()
	m := newRig(t, "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL", "INSERT INTO t VALUES (repeat('k', 2500))").mirror()
	m.exec("UPDATE t SET n = 1")
	m.sync()
	m.wantRecopy("")
}

func TestExcludedColumnsAreNeverRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, toasted, "REVOKE SELECT ON t FROM "+role, "GRANT SELECT (id, tag, n, blob) ON t TO "+role)
	r.options("t", job.TableOptions{ExcludeColumns: []string{"DOC"}})
	m := r.mirror()
	r.exec("UPDATE t SET n = 1", "INSERT INTO t (id, doc) VALUES (0, 'secret')")
	m.sync()
	if row := m.rows[m.known()[0].ID]["AA==|0"]; len(row) != 2 {
		t.Errorf("got %v, want only the key", row)
	}
}

func TestLargeTransactionComesInSmallPages(t *testing.T) {
	t.Parallel()
	m := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, doc text)").mirror()
	m.exec("INSERT INTO t SELECT i, repeat('x', 1000) FROM generate_series(1, 5000) i")
	if m.sync(); m.largest > 300<<10 {
		t.Errorf("a page has %d bytes", m.largest)
	}
}
