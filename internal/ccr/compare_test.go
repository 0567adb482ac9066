package ccr

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/verify"
)

func TestAHoldEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hs holds
		at := func(version int64) plan.SourceVersion { return plan.SourceVersion{Partition: 1, Version: version} }
		h := hs.place(1, time.Second)
		if hs.admit(at(2)) || !hs.admit(plan.SourceVersion{Partition: 2, Version: 2}) {
			t.Error("a new hold has to keep back all of its partition, and no other")
		}
		h.allow(5)
		time.Sleep(time.Hour) // in which it keeps nothing back
		if !hs.admit(at(5)) || hs.admit(at(6)) {
			t.Error("the hold is not at version 5")
		}
		began := time.Now()
		if hs.await(t.Context(), at(6)); time.Since(began) != time.Second || !hs.admit(at(6)) {
			t.Errorf("the job was held for %s", time.Since(began))
		}
	})
}

func TestAnAuditListsWhatNoCopyWillReplace(t *testing.T) {
	since := time.Unix(100, 0)
	mirror := &plan.Mirror{Partitions: map[int64]*plan.Partition{
		1: {ID: 1, Name: "old", Range: "1", LoadedAt: 99},
		2: {ID: 2, Name: "loaded", Range: "2", LoadedAt: 100},
		3: {ID: 3, Name: "stale", Range: "3", LoadedAt: 100, Stale: true},
	}}
	for partial, want := range map[bool][]string{true: {"loaded"}, false: nil} {
		table := &plan.Table{Name: "x", State: job.TableRepairing, Repair: plan.Repair{Partial: partial}, Target: mirror}
		var parts []string
		for _, u := range unitsOf(table, job.VerifyRequest{Depth: job.DepthKeys, Since: since}, false) {
			parts = append(parts, u.Part)
		}
		if !slices.Equal(parts, want) {
			t.Errorf("in a repair that is partial (%t), an audit lists %v; want %v", partial, parts, want)
		}
	}
}

// With no job, versions say nothing: p1 has the same rows at two versions, and p2 other rows at one.
func TestComparingWithNoJob(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a sandbox")
	}
	box, err := sandbox.Start(t.Context(), sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	fe := box.Frontends()[0]
	at := func(database string) job.Endpoint {
		return job.Endpoint{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort, User: "root", Database: database}
	}
	e := NewEngine(nil, time.Minute, slog.New(slog.DiscardHandler))
	doris, release := e.cluster("source", at("a"))
	defer release()
	const shape = ` (k INT, v INT) DUPLICATE KEY(k) PARTITION BY LIST(k) (PARTITION p1 VALUES IN (1), PARTITION p2 VALUES IN (2))
		DISTRIBUTED BY HASH(k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`
	for _, statement := range []string{
		"CREATE DATABASE a", "CREATE DATABASE b", "CREATE TABLE a.x" + shape, "CREATE TABLE b.x" + shape, "CREATE TABLE a.y" + shape,
		"INSERT INTO a.x VALUES (1, 1), (1, 2), (2, 1)", "INSERT INTO b.x VALUES (1, 1), (2, 7)", "INSERT INTO b.x VALUES (1, 2)",
	} {
		if err := doris.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	v := verify.Once(t.Context(), e.Comparer(job.Job{Spec: job.Spec{Source: at("a"), Target: at("b")}}), job.VerifyRequest{}, nil)
	var places []string
	for _, d := range v.Differences {
		place, _, _ := strings.Cut(d.String(), ":")
		places = append(places, place)
	}
	if !slices.Equal(places, []string{"x, p2", "y"}) || len(v.NotVerified) > 0 {
		t.Errorf("%+v", v)
	}
}
