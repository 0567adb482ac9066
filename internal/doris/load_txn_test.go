package doris_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

func twoPhases(x *target) {
	ctx := x.Context()
	kept, dropped, expired := x.precommit(x.load("1|kept")), x.precommit(x.load("2|dropped")), x.precommit(x.load("3|expired"))
	if open := x.openLoads(); !maps.Equal(open, map[int64]string{kept: "l_1", dropped: "l_2", expired: "l_3"}) {
		x.Errorf("open: %v", open)
	}
	again := x.load("1|again")
	again.Label = "l_1"
	x.fails(x.try(again), doris.ErrLabelTaken, false, "PRECOMMITTED")
	if has, err := x.HasRows(ctx, x.db, "t"); has || err != nil {
		x.Errorf("has rows before a commit: %t, %v", has, err)
	}
	for range 2 {
		x.must(x.CommitLoad(ctx, x.db, kept))
		x.must(x.AbortLoad(ctx, x.db, kept))
		x.must(x.AwaitLoad(ctx, x.db, "l_1"))
		x.must(x.AbortLoad(ctx, x.db, dropped))
	}
	if n, err := x.box.ExpireLoads(ctx, x.db); n != 1 || err != nil {
		x.Errorf("expired %d loads: %v", n, err)
	}
	x.fails(x.CommitLoad(ctx, x.db, dropped), doris.ErrAborted, false, "already aborted")
	x.fails(x.CommitLoad(ctx, x.db, expired), doris.ErrAborted, false, "already aborted")
	x.fails(x.AwaitLoad(ctx, x.db, "l_2"), doris.ErrAborted, false, "l_2")
	x.fails(x.try(again), doris.ErrLabelTaken, false, "VISIBLE")
	x.expect("t", "1|kept")
	if has, err := x.HasRows(ctx, x.db, "t"); !has || err != nil {
		x.Errorf("has no rows: %v", err)
	}

	x.must(x.box.ForgetLoads(ctx, x.db))
	x.fails(x.CommitLoad(ctx, x.db, kept), doris.ErrNoTransaction, false, "not found")
	x.must(x.AbortLoad(ctx, x.db, kept))
	x.must(x.AwaitLoad(ctx, x.db, "l_2"))
	x.apply(again) // whose body no refusal has touched
	x.expect("t", "1|again")
}

// A load whose sender has stalled is listed, and can be cut off.
func runningLoad(x *target) {
	rows, writer := io.Pipe()
	l, done := x.load(), make(chan error)
	l.Body = rows
	go func() { done <- x.try(l) }()
	_, err := io.Copy(writer, body("1|zombie"))
	x.must(err)
	open := slices.Collect(maps.Keys(x.openLoads()))
	if len(open) != 1 {
		x.Fatalf("open: %v", open)
	}
	twin := x.load()
	twin.Label = l.Label
	x.fails(x.try(twin), doris.ErrLabelTaken, true, "PREPARE")
	x.fails(x.CommitLoad(x.Context(), x.db, open[0]), doris.ErrTemporary, true, "not pre-committed")
	x.must(x.AbortLoad(x.Context(), x.db, open[0]))
	x.must(writer.Close())
	x.fails(<-done, doris.ErrTemporary, true, "User Abort")
	x.expect("t")
}

func overtakenLoads(x *target) {
	ctx := x.Context()
	x.exec("ALTER TABLE $.t ADD COLUMN w INT")
	partial := x.load("1|a")
	partial.Partial = true
	id := x.precommit(partial)
	x.exec("ALTER TABLE $.t MODIFY COLUMN v VARCHAR(30)")
	x.fails(x.CommitLoad(ctx, x.db, id), doris.ErrAborted, false, "schema")

	l := x.load("1|truncated")
	id = x.precommit(l)
	x.exec("TRUNCATE TABLE $.t")
	x.must(x.CommitLoad(ctx, x.db, id))
	x.must(x.AwaitLoad(ctx, x.db, l.Label))
	x.expect("t")

	l = x.load("1|swapped")
	id = x.precommit(l)
	x.exec("CREATE TABLE $.u LIKE $.t")
	x.exec(`ALTER TABLE $.t REPLACE WITH TABLE u PROPERTIES ("swap" = "true")`)
	x.must(x.CommitLoad(ctx, x.db, id))
	x.must(x.AwaitLoad(ctx, x.db, l.Label))
	x.expect("u", "1|swapped|NULL")

	committed, open := x.precommit(x.load("1|a")), x.precommit(x.load("2|b"))
	x.must(x.CommitLoad(ctx, x.db, committed))
	x.exec("DROP TABLE $.t FORCE")
	x.must(x.CommitLoad(ctx, x.db, committed))
	x.fails(x.CommitLoad(ctx, x.db, open), doris.ErrAborted, false, "table")
	if open := x.openLoads(); len(open) > 0 {
		x.Errorf("left open: %v", open)
	}
}

func loadFaults(x *target) {
	ctx := x.Context()
	for _, test := range []struct {
		point agent.Point
		kind  error
		text  string
		open  int
	}{
		{agent.NoTwoPhase, doris.ErrNoTwoPhase, "2pc", 0}, {agent.TooManyVersions, doris.ErrTemporary, "[E-235]", 0},
		{agent.LoadCommit, doris.ErrTemporary, "injected", 0}, {agent.LoadCommitted, doris.ErrTemporary, "injected", 1},
		{agent.LoadReply, doris.ErrUnreachable, "target BE", 2},
	} {
		x.arm(agent.Fault{Point: test.point})
		x.fails(x.try(x.load("1|lost")), test.kind, test.point != agent.NoTwoPhase, test.text)
		if open := x.openLoads(); len(open) != test.open {
			x.Fatalf("%s: open: %v", test.point, open)
		}
	}
	for id := range x.openLoads() {
		x.arm(agent.Fault{Point: agent.AbortReply})
		x.fails(x.AbortLoad(ctx, x.db, id), doris.ErrUnreachable, true, "abort of load")
		x.must(x.AbortLoad(ctx, x.db, id))
	}

	id := x.precommit(x.load("2|once"))
	x.arm(agent.Fault{Point: agent.Commit})
	x.arm(agent.Fault{Point: agent.CommitReply})
	x.fails(x.CommitLoad(ctx, x.db, id), doris.ErrTemporary, true, "injected")
	x.fails(x.CommitLoad(ctx, x.db, id), doris.ErrUnreachable, true, "commit of load")
	x.must(x.CommitLoad(ctx, x.db, id))

	x.arm(agent.Fault{Point: agent.PublishTimeout})
	l := x.load("3|late")
	l.OnePhase = true
	x.precommit(l)
	x.must(x.AwaitLoad(ctx, x.db, l.Label))
	x.expect("t", "2|once", "3|late")
}

func failingBodies(x *target) {
	broken := errors.New("the source is gone")
	l := x.load()
	l.Body, l.OnePhase = io.MultiReader(body("1|half"), iotest.ErrReader(broken)), true
	x.fails(x.try(l), broken, false, "reading its rows")
	x.await("the load to be aborted", func() bool { return len(x.openLoads()) == 0 })
	x.expect("t")

	// The writer of a pipe learns why its load has failed.
	rows, writer := io.Pipe()
	l.Body, l.Label = rows, "a.b"
	go func() { _ = x.try(l) }()
	_, err := io.Copy(writer, body("1|never"))
	x.fails(err, doris.ErrRejected, false, "Label format")
}

// A load that is held before its precommit goes on without its client.
func heldLoads(x *target) {
	release := x.arm(agent.Fault{Point: agent.LoadCommit, Hold: true, Skip: 1})
	x.apply(x.load("1|free"))
	ctx, cancel := context.WithCancel(x.Context())
	defer cancel()
	l, done := x.load("1|zombie"), make(chan error, 1)
	l.OnePhase = true
	go func() {
		_, err := x.StreamLoad(ctx, l)
		done <- err
	}()
	x.await("the hold", func() bool {
		faults, err := x.backend().Faults(ctx)
		x.must(err)
		return slices.ContainsFunc(faults, func(f agent.FaultState) bool { return f.Database == x.db && f.Waiting > 0 })
	})
	cancel()
	x.fails(<-done, context.Canceled, true, "target BE")
	x.expect("t", "1|free")
	release()
	x.must(x.AwaitLoad(x.Context(), x.db, l.Label))
	x.expect("t", "1|zombie")
}

func TestLoadsExpireByThemselves(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{Frontends: 1}), "db")
	x.create("t", "v STRING")
	x.config.User, x.config.Password = "root", ""
	set := func(key, to string) {
		x.must(x.open(x.config).Exec(t.Context(), "ADMIN SET FRONTEND CONFIG "+doris.Properties(map[string]string{key: to})))
	}
	commit := func(id int64) error { return x.CommitLoad(t.Context(), x.db, id) }
	older, newer := x.precommit(x.load("1|a")), x.precommit(x.load("2|b"))
	x.must(commit(older))
	x.must(x.AwaitLoad(t.Context(), x.db, "l_1"))
	set("stream_load_default_precommit_timeout_second", "0")
	x.await("the precommit to expire", func() bool { return len(x.openLoads()) == 0 })
	set("label_num_threshold", "1")
	x.await("the older to be forgotten", func() bool { return errors.Is(commit(older), doris.ErrNoTransaction) })
	x.fails(commit(newer), doris.ErrAborted, false, "timeout by txn manager")
	set("streaming_label_keep_max_second", "0")
	x.await("the newer to be forgotten", func() bool { return errors.Is(commit(newer), doris.ErrNoTransaction) })
}
