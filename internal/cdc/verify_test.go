package cdc

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

func TestVerifyFindsEachFaultAndARepairMendsIt(t *testing.T) {
	onEachServer(t, func(r *realRig) {
		r.unitRows = 100
		r.onSource(
			"CREATE TABLE numbered (id BIGINT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9))", "INSERT INTO numbered"+rows(300, "# - 50, 'a', ''"),
			"INSERT INTO numbered VALUES (9000000000000, 'a', '')",
			"CREATE TABLE named (name VARCHAR(9), n INT, v INT, PRIMARY KEY (name, n))", "INSERT INTO named"+rows(150, "'k#', 1, 0"),
			"INSERT INTO named VALUES ('Z é', 1, 0), ('_', 1, 0)",
			"CREATE TABLE sound (id INT PRIMARY KEY, secret TEXT, v INT, old INT)", "INSERT INTO sound VALUES (1, 'hush', 2, 3)",
			"CREATE TABLE altered (id INT PRIMARY KEY, v INT)")
		r.begin(job.CDC{Tables: map[string]job.TableOptions{"sound": {Target: "other", ExcludeColumns: []string{"secret"}}}})
		if v := r.expect(job.DepthChecksums); v.Rows != 454 || v.Total < 12 || v.Verdict != job.Equal {
			r.Fatalf("%d rows in %d units are %s", v.Rows, v.Total, v.Verdict)
		}

		r.onSource("ALTER TABLE sound RENAME COLUMN v TO w", "ALTER TABLE sound DROP COLUMN old", "INSERT INTO sound VALUES (2, 'hush', 4)")
		r.onTarget("INSERT INTO db.numbered VALUES (-7, 'A', ''), (1, 'a', NULL), (2, '', 'a'), (-999, 'a', '')", "DELETE FROM db.numbered WHERE id = 128",
			"INSERT INTO db.named VALUES ('Z é', 1, 1), ('K7', 1, 0)")
		r.catchUp()
		r.expect(job.DepthCatalog)
		r.expect(job.DepthKeys)
		r.expect(job.DepthCounts, "numbered id=-999 extra", "numbered id=128 missing", "named name=K7, n=1 extra")

		r.onTarget("ALTER TABLE db.altered DROP COLUMN v")
		want := []string{
			"numbered id=-7 changed", "numbered id=1 changed", "numbered id=2 changed", "numbered id=-999 extra", "numbered id=128 missing",
			`named name="Z é", n=1 changed`, "named name=K7, n=1 extra",
			"altered: the target lacks the column v", "not verified: altered, all rows: the target lacks the column v",
		}
		if !r.postgres() {
			r.onSource("SET sql_log_bin = 0", "UPDATE named SET v = 5 WHERE name = 'k9'", "SET sql_log_bin = 1")
			want = append(want, "named name=k9, n=1 changed")
		}
		r.repair(r.expect(job.DepthChecksums, want...))
		r.expect(job.DepthChecksums)
		if copies := r.status().Copies; copies.Table != 3 {
			r.Fatalf("the copies are %+v", copies)
		}

		name := fmt.Sprintf("d%08x", rand.Uint32()) // the BEs hold other tests' rows too
		r.onSource("INSERT INTO named VALUES ('" + name + "', 1, 0)")
		r.catchUp()
		r.double("name", name)
		r.expect(job.DepthKeys, "named name="+name+", n=1 doubled")
		r.expect(job.DepthChecksums, "named name="+name+", n=1 doubled")

		r.onSource(r.either("SET sql_log_bin = 0", "SELECT 1"), "ALTER TABLE altered ADD unlogged INT", "CREATE TABLE fresh (id INT PRIMARY KEY)")
		r.expect(job.DepthCatalog, r.either("altered: the table has changed on the source", "not verified: altered: the table has"),
			"not verified: fresh: the job has yet to take the table up")
	})
}

func TestVerifyUnderWritesRaisesNoFalseAlarm(t *testing.T) {
	onEachServer(t, func(r *realRig) {
		r.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t"+rows(200, "#, 0"),
			"CREATE TABLE s (id VARCHAR(9) PRIMARY KEY, n INT)", "INSERT INTO s"+rows(200, "'k#', 0"))
		r.begin(job.CDC{BatchInterval: 200 * time.Millisecond})
		ctx, stop := context.WithCancel(r.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for _, statement := range []func() string{
			func() string { return "UPDATE t SET n = n + 1 WHERE id = 1" }, // a row that never rests
			func() string { return "UPDATE t SET n = 1 - n WHERE id = 2" }, // and one that keeps changing back
			func() string { return fmt.Sprint("UPDATE t SET id = -id WHERE ABS(id) = ", 3+rand.IntN(190)) },
			func() string { return fmt.Sprintf("UPDATE s SET n = n + 1 WHERE id = 'k%d'", rand.IntN(200)) },
		} {
			writers.Go(func() {
				for clock.Sleep(ctx, 20*time.Millisecond) == nil {
					if _, err := r.pool.ExecContext(context.WithoutCancel(ctx), statement()); err != nil {
						r.Log(err) // a deadlock between the writers
					}
				}
			})
		}
		equal, before := 0, r.status().Stream.Rows
		for run := range *verifyRuns {
			if run > 0 && run%10 == 0 {
				r.Logf("%d of %d so far", equal, run)
			}
			switch v := verify.Once(ctx, r.comparer(), job.VerifyRequest{}, nil); v.Verdict {
			case job.Equal:
				equal++
			case job.Different:
				r.Fatalf("a false alarm: %q", findings(v))
			default:
				r.Logf("%q", findings(v))
			}
		}
		r.Logf("%d of %d runs have verified all, while the job loaded %d rows", equal, *verifyRuns, r.status().Stream.Rows-before)
		if equal < *verifyRuns*95/100 {
			r.Error("those are too few")
		}
		r.onSource("INSERT INTO t VALUES (500, 0)")
		r.catchUp()
		r.onTarget("INSERT INTO db.t VALUES (500, 1)")
		r.expect(job.DepthChecksums, "t id=500 changed")
	})
}

func (r *realRig) catchUp() {
	r.Helper()
	c := r.comparer()
	defer c.Close()
	if err := c.catchUp(r.Context(), nil); err != nil {
		r.Fatal(err)
	}
	r.awaitCopies()
}

func TestAJobRepairsByItselfOnlyWhatNobodyCanHaveWritten(t *testing.T) {
	for problem, want := range map[string]bool{job.RowMissing: true, job.RowDoubled: true, job.RowExtra: false, job.RowChanged: false} {
		found := []job.Difference{{Table: "t", Samples: []job.Sample{{Problem: job.RowMissing}, {Problem: problem}}}}
		if _, got := new(comparer).Remedy(found, false); got != want {
			t.Errorf("for a row that is %s the answer is %t", problem, got)
		}
	}
}

func TestVerifyOfATableThatDiffersThroughout(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a server")
	}
	r := newRealRig(t, dbserver.MariaDB)
	r.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT) SELECT seq id, 0 n FROM seq_1_to_17000")
	r.begin(job.CDC{})
	r.onSource("SET sql_log_bin = 0", "UPDATE t SET n = 1", "SET sql_log_bin = 1")
	v := verify.Once(t.Context(), r.comparer(), job.VerifyRequest{}, nil)
	if len(v.Differences) != 1 || !strings.HasSuffix(v.Differences[0].Detail, "changed, and perhaps more") || len(v.Differences[0].Samples) != samplesEach {
		t.Fatalf("%+v", v)
	}

	// A write that a paused job has yet to read could explain any difference.
	r.worker.Stop()
	r.job.Paused = true
	r.onSource("INSERT INTO t VALUES (0, 0)")
	r.expect(job.DepthCounts, "not verified: t: the job is paused")
}
