package sandbox

import (
	"database/sql"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

func start(t *testing.T, o Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// play runs a script on one connection to an FE. A statement is followed by "=> rows", with
// commas between cells and spaces between rows, or by "=> !" and a part of its error.
func play(t *testing.T, fe Frontend, script string) {
	t.Helper()
	db, err := fe.open()
	must(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	for line := range strings.Lines(strings.TrimSpace(script)) {
		statement, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got, err := answer(t, db, statement)
		if refusal, refused := strings.CutPrefix(want, "!"); refused != (err != nil) || !refused && got != want || refused && !strings.Contains(err.Error(), refusal) {
			t.Fatalf("%s: got %q, %v; want %s", statement, got, err, want)
		}
	}
}

func answer(t *testing.T, db *sql.DB, statement string) (string, error) {
	rows, err := db.QueryContext(t.Context(), statement)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var lines []string
	for rows.Next() {
		names, _ := rows.Columns()
		texts, cells := make([]string, len(names)), make([]any, len(names))
		for i := range cells {
			cells[i] = &texts[i]
		}
		must(t, rows.Scan(cells...))
		lines = append(lines, strings.Join(texts, ","))
	}
	return strings.Join(lines, " "), rows.Err()
}

const tables = `CREATE DATABASE d
	USE d
	CREATE TABLE u (k INT, v INT DEFAULT "7") UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2
	CREATE TABLE r (k INT, v INT) PARTITION BY RANGE (k) (PARTITION p1 VALUES LESS THAN (10), PARTITION p2 VALUES LESS THAN (20)) DISTRIBUTED BY HASH (k) BUCKETS 1`

func TestWrites(t *testing.T) {
	play(t, start(t, Options{Backends: 3}).Frontends()[0], tables+`
		INSERT INTO u VALUES (1, DEFAULT), (2, 1 + 1), (3, 3)
		INSERT INTO u VALUES (4, 4), (5, "five") => !Insert has filtered data in strict mode
		INSERT INTO u WITH LABEL once (k) VALUES (4)
		INSERT INTO u WITH LABEL once (k) VALUES (5) => !has already been used
		UPDATE u SET v = v * 10 WHERE k = 2
		UPDATE u SET k = 9 WHERE k = 2 => !Only value columns
		DELETE FROM u WHERE v % 2 = 1 AND k > 1 AND k < 4
		SELECT * FROM u ORDER BY k => 1,7 2,20 4,7

		INSERT INTO r VALUES (1, 1), (2, 2), (11, 11)
		INSERT INTO r VALUES (20, 0) => !no partition for this tuple
		DELETE FROM r WHERE k < 10 AND v NOT IN (2)
		DELETE FROM r WHERE k + v = 4 => !Where clause only supports
		INSERT OVERWRITE TABLE r PARTITION (p1) VALUES (12, 0) => !no partition for this tuple
		SHOW TEMPORARY PARTITIONS FROM r
		INSERT OVERWRITE TABLE r PARTITION (*) VALUES (12, 12)
		SELECT * FROM r ORDER BY k => 2,2 12,12

		BEGIN
		INSERT INTO r SELECT k, v FROM u WHERE k = 1
		INSERT INTO r VALUES (3, 3) => !at the same time
		DELETE FROM r WHERE k = 2 => !there is a insert operation
		SELECT 1 => !This is in a transaction
		UPDATE u SET v = 0 WHERE k = 1
		COMMIT
		BEGIN
		INSERT INTO u VALUES (8, 8)
		INSERT INTO r VALUES (8, 8) => !Only one table
		ROLLBACK
		SELECT (SELECT sum(v) FROM u), (SELECT sum(v) FROM r) => 27,21
		SHOW TABLES LIKE "_" => r u
		SHOW VARIABLES WHERE Variable_name LIKE "insert_%" AND Changed = 0 ORDER BY Value DESC LIMIT 1 => insert_visible_timeout_ms,60000,60000,0`)
}

func TestNodesComeAndGo(t *testing.T) {
	c, ctx := start(t, Options{Backends: 3, Frontends: 3}), t.Context()
	fes := c.Frontends()
	play(t, fes[1], tables)

	must(t, c.StopBackend(ctx, 0))
	play(t, fes[0], `INSERT INTO d.u VALUES (1, 1), (2, 2)`)
	must(t, c.StopFrontend(ctx, 0))
	must(t, c.StopBackend(ctx, 1))
	play(t, fes[2], `SELECT Alive, IsMaster FROM frontends() => false,false true,true true,false
		INSERT INTO d.u VALUES (3, 3) => !alive replica num 1 < load required replica num 2
		SELECT count(*) FROM d.u => 2`)

	// The backend that missed the load must get it from the only other one that is up.
	must(t, c.StartBackend(ctx, 0))
	db, err := fes[1].open()
	must(t, err)
	defer db.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(backendPoll) {
		if _, err = db.ExecContext(ctx, "INSERT INTO d.u VALUES (1, 10), (2, 20)"); err == nil || time.Now().After(deadline) {
			break
		}
	}
	must(t, err)
	must(t, c.StopBackend(ctx, 2))
	must(t, c.Failover(ctx))
	play(t, fes[1], `SELECT * FROM d.u ORDER BY k => 1,10 2,20`)
}

func TestRefusedTruncateKeepsItsTablets(t *testing.T) {
	c := start(t, Options{Backends: 3})
	fe := c.Frontends()[0]
	play(t, fe, tables+`
		INSERT INTO r VALUES (1, 1), (11, 11)`)
	must(t, c.StopBackend(t.Context(), 0))
	play(t, fe, `TRUNCATE TABLE d.r => !available backend num is 2
		INSERT INTO d.r VALUES (2, 2), (12, 12)
		SELECT k FROM d.r ORDER BY k => 1 2 11 12`)
}

// A backend publishes by partition, so a replica that does not know its own misses every load.
func TestAddedReplicaKnowsItsPartition(t *testing.T) {
	c := start(t, Options{Backends: 2})
	play(t, c.Frontends()[0], `CREATE DATABASE d
		CREATE TABLE d.t (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")
		ALTER TABLE d.t SET ("replication_num" = "2")`)
	partitions, err := c.query(t.Context(), "SHOW PARTITIONS FROM d.t")
	must(t, err)
	id, err := strconv.ParseInt(partitions[0].Get("PartitionId"), 10, 64)
	must(t, err)
	replicas := func(scope agent.Scope) (n int) {
		for _, b := range c.Backends() {
			stats, err := b.Client().Stats(t.Context(), scope)
			must(t, err)
			n += stats.Tablets
		}
		return n
	}
	for deadline := time.Now().Add(time.Minute); replicas(agent.Scope{}) < 2 && time.Now().Before(deadline); {
		time.Sleep(backendPoll)
	}
	if n := replicas(agent.Scope{PartitionID: id}); n != 2 {
		t.Errorf("the backends hold %d replicas of the partition, want 2", n)
	}
}

func TestRoundTripTime(t *testing.T) {
	const rtt = 30 * time.Millisecond
	fe := start(t, Options{RTT: rtt}).Frontends()[0]
	began := time.Now()
	play(t, fe, strings.Repeat("SELECT 1 => 1\n", 5))
	if took := time.Since(began); took < 5*rtt {
		t.Errorf("five statements took only %s", took)
	}
}
