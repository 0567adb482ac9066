package postgres

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

const (
	plain = `CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (m mood);
		CREATE TABLE t (id int PRIMARY KEY, n int, e mood, p pair, s varchar(5), a text); INSERT INTO t VALUES (1, 1, 'sad', '(ok)', 's', 'a'), (2, 2, 'ok', NULL, 't', 'b')`
	narrow = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)"
	parted = `CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE t2 (n int, id int NOT NULL); ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 1), (2, 2), (11, 11)`
	// touch has the log carry a row in the table's shape of the moment.
	touch = "UPDATE t SET id = id WHERE id = 1"
)

// Each history is over before it is read, so the catalog is as far ahead of the log as can be.
func TestHistories(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, setUp, history, recopy string }{
		{"rows", plain, "INSERT INTO t VALUES (3) | UPDATE t SET id = 4 WHERE id = 1 | DELETE FROM t WHERE id = 2 | BEGIN; DELETE FROM t; ROLLBACK", ""},
		{"truncate", narrow, "TRUNCATE t | INSERT INTO t VALUES (7)", ""},
		{"add with no row", plain, "ALTER TABLE t ADD b int DEFAULT 5, ADD c date | ALTER TABLE t ALTER b SET DEFAULT 6", ""},
		{"add one by one", plain, "ALTER TABLE t ADD b int DEFAULT 5 | " + touch + " | ALTER TABLE t ADD c timestamptz DEFAULT now() | INSERT INTO t VALUES (3)", ""},
		{"add within a transaction", plain, "INSERT INTO t VALUES (3); ALTER TABLE t ADD b int DEFAULT 5; INSERT INTO t VALUES (4); ALTER TABLE t ADD c int; UPDATE t SET c = 1", ""},
		{"drop", plain, touch + " | ALTER TABLE t DROP n | " + touch + " | ALTER TABLE t DROP a", ""},
		{"drop, and add another type", plain, "ALTER TABLE t DROP a, ADD a int DEFAULT 1 | " + touch, ""},
		{"rename twice", plain, "ALTER TABLE t RENAME a TO b | UPDATE t SET b = 'x' WHERE id = 1 | ALTER TABLE t RENAME b TO c | ALTER TABLE t RENAME id TO k", ""},
		{"swap names", plain, "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME s TO a; ALTER TABLE t RENAME x TO s | UPDATE t SET a = 'new' WHERE id = 1", ""},
		{"widen", plain, "ALTER TABLE t ALTER s TYPE varchar(9) | UPDATE t SET s = '123456789' | ALTER TABLE t ALTER s TYPE text", ""},
		{"vacuum", narrow, "VACUUM FULL t | CLUSTER t USING t_pkey | REINDEX TABLE t | " + touch, ""},
		{"vacuum after a backfill", plain + "; ALTER TABLE t ADD b int DEFAULT 5", "VACUUM FULL t", ""},
		{"came and went unseen", plain, "ALTER TABLE t ADD b int | ALTER TABLE t DROP b | ALTER TABLE t ADD b int DEFAULT 3", ""},
		{"new label", plain, "ALTER TYPE mood ADD VALUE 'glad' | UPDATE t SET e = 'glad'", ""},
		{"generated", plain, "ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED | " + touch, ""},
		{"rename and drop tables", narrow + "; CREATE TABLE u (id int PRIMARY KEY)", "ALTER TABLE t RENAME TO v | INSERT INTO v VALUES (3) | DROP TABLE u | ALTER TABLE v RENAME TO u", ""},
		{"inheritance", narrow + "; CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t); CREATE TABLE keyless () INHERITS (t)", "INSERT INTO child VALUES (1, 9) | UPDATE t SET n = 3", ""},

		{"same name, other column", plain, "ALTER TABLE t DROP a, ADD a text | UPDATE t SET a = 'new' WHERE id = 1", "dropped and one of its type added"},
		{"renamed, then replaced", plain, "ALTER TABLE t RENAME a TO b | " + touch + " | ALTER TABLE t DROP b, ADD b text", "dropped and one of its type added"},
		{"came and went", plain, "ALTER TABLE t ADD b int | UPDATE t SET b = 1 | ALTER TABLE t DROP b, ADD b int", "more than once"},
		{"volatile default", plain, "ALTER TABLE t ADD b float DEFAULT random()", "was added, and the table rewritten"},
		{"forgotten default", plain, "ALTER TABLE t ADD b int DEFAULT 5 | " + touch + " | VACUUM FULL t", "was added, and the table rewritten"},
		{"using", plain, "ALTER TABLE t ALTER n TYPE int USING n + 1 | " + touch, "was altered, and the table rewritten"},
		{"using, to bigint", narrow, "ALTER TABLE t ALTER n TYPE bigint USING n * 100 | " + touch, "was altered, and the table rewritten"},
		{"other text", narrow + "; UPDATE t SET n = -1", "ALTER TABLE t ALTER n TYPE oid", "prints its values differently"},
		{"renamed label", plain, "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "column e has a type that now prints"},
		{"renamed label within", plain + "; ALTER TABLE t DROP e", "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "column p has a type that now prints"},
		{"longer composite", plain, "ALTER TYPE pair ADD ATTRIBUTE x int", "column p has a type that now prints"},
		{"no longer generated", narrow + "; ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED", "ALTER TABLE t ALTER g DROP EXPRESSION | " + touch, "no longer generated"},
		{"other key", narrow, "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n) | UPDATE t SET n = 5 WHERE id = 1", "no longer covers its key"},
		{"other identity for a while", narrow + "; ALTER TABLE t ALTER n SET NOT NULL; CREATE UNIQUE INDEX i ON t (n)",
			"ALTER TABLE t REPLICA IDENTITY USING INDEX i | UPDATE t SET id = 9 WHERE id = 1 | ALTER TABLE t REPLICA IDENTITY DEFAULT", "no longer covers its key"},
		{"unpublished for a while", narrow, "ALTER PUBLICATION dorisync_{job} DROP TABLE t | DELETE FROM t WHERE id = 1 | ALTER PUBLICATION dorisync_{job} ADD TABLE t", "taken out of the publication"},
		{"new table", narrow, "DROP TABLE t | " + narrow, "new to the job"},
		{"altered and dropped", narrow, "ALTER TABLE t ADD b int | " + touch + " | DROP TABLE t", "dropped since"},

		{"partitions", parted, "UPDATE t SET id = 12 WHERE id = 2 | ALTER TABLE t ADD b int DEFAULT 4 | INSERT INTO t2 (id, n) VALUES (13, 0) | " + touch, ""},
		{"new partition", parted, "CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21)", ""},
		{"attach empty", parted, "CREATE TABLE t3 (LIKE t); ALTER TABLE t ATTACH PARTITION t3 DEFAULT", ""},
		{"attach", parted, "CREATE TABLE t3 (LIKE t); INSERT INTO t3 VALUES (21); ALTER TABLE t ATTACH PARTITION t3 DEFAULT", "t3 was attached"},
		{"detach for a while", parted, "ALTER TABLE t DETACH PARTITION t1 | DELETE FROM t1 | ALTER TABLE t ATTACH PARTITION t1 FOR VALUES FROM (0) TO (10)", "t1 was attached"},
		{"drop partition", parted, "DROP TABLE t2", "t2 was detached or dropped"},
		{"truncate partition", parted, "TRUNCATE t1", "t1 was truncated"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := newRig(t, c.setUp).mirror()
			m.exec(strings.Split(c.history, " | ")...)
			m.sync()
			m.wantRecopy(c.recopy)
		})
	}
}

func TestRandomHistoriesEndEqual(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	m := newRig(t, "CREATE TABLE t (id int PRIMARY KEY)").mirror()
	var live []string
	for step := range 300 {
		name, other := fmt.Sprint("c", random.IntN(4)), fmt.Sprint("c", random.IntN(4))
		switch n := random.IntN(16); {
		case !slices.Contains(live, name):
			live = append(live, name)
			m.exec(fmt.Sprintf("ALTER TABLE t ADD %s %s DEFAULT %s", name, []string{"int", "text"}[n%2], []string{"NULL", "7", "8", "NULL", "9", "(random() * 9)::int"}[n%6]))
		case n < 2:
			live = slices.DeleteFunc(live, func(c string) bool { return c == name })
			m.exec("ALTER TABLE t DROP " + name)
		case n < 7 && !slices.Contains(live, other):
			live[slices.Index(live, name)] = other
			m.exec("ALTER TABLE t RENAME " + name + " TO " + other)
		case n == 7 && step%4 == 0:
			m.exec(fmt.Sprintf("ALTER TABLE t ALTER %s DROP DEFAULT, ALTER %[1]s TYPE int USING %[1]s::int + 1", name))
		case n == 8 && step%4 == 0:
			m.exec("VACUUM FULL t")
		case n > 13:
			m.sync()
		default:
			m.exec(fmt.Sprintf("INSERT INTO t (id, %s) VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET %[1]s = %[3]d", name, random.IntN(8), step))
		}
	}
	m.sync()
}

func TestReplayWithTheNewestTables(t *testing.T) {
	t.Parallel()
	m := newRig(t, plain).mirror()
	start := m.at
	m.exec(`INSERT INTO t VALUES (3, 3); ALTER TABLE t ADD b bool DEFAULT true; INSERT INTO t VALUES (4, 4);
		ALTER TABLE t DROP n; ALTER TABLE t RENAME a TO z; INSERT INTO t (id, z) VALUES (5, 'z')`)
	goal, err := m.db.Head(t.Context())
	must(t, err)
	m.readTo(goal)
	m.hangUp()
	if m.at = start; m.readTo(goal) || m.writes != 6 {
		t.Errorf("the replay has altered the table again, or the two passes have %d writes and not 6", m.writes)
	}
	m.sync()
	m.wantRecopy("")
}

func TestRowsFromBeforeTheFirstSurveyAreNotGuessedAt(t *testing.T) {
	t.Parallel()
	m := newRig(t, plain).mirror()
	m.exec(touch, "ALTER TABLE t DROP a, ADD b text")
	now := m.table(m.db, "t")
	m.tables[now.ID] = now
	m.sync()
	m.wantRecopy("older than its known columns")
}

func TestCopyOfAnotherShapeIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, narrow)
	d := r.open()
	for _, change := range []string{"ALTER TABLE t ADD b int", "ALTER TABLE t DROP b, ADD b int", "ALTER TABLE t ALTER n TYPE int USING 0", "DROP TABLE t; " + narrow, "DROP TABLE t"} {
		known := r.table(d, "t")
		r.exec(change)
		_, splitErr := d.Split(t.Context(), known, "", 1)
		copyErr := d.Copy(t.Context(), known, source.Chunk{}, func(source.Row) error { return nil })
		if !errors.Is(splitErr, source.ErrReshaped) || !errors.Is(copyErr, source.ErrReshaped) {
			t.Errorf("after %s: %v, and %v", change, splitErr, copyErr)
		}
	}
}
