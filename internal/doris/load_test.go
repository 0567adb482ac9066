package doris_test

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// TestTarget runs on the stand-in FE, or on the real one in DORISYNC_FE_HOME. Each case
// starts with a table t (k, v).
func TestTarget(t *testing.T) {
	box := startSandbox(t, sandbox.Options{})
	for name, run := range map[string]func(*target){
		"texts": textsSurvive, "kinds": everyKind, "rejections": rejections, "names": oddNames,
		"partials": partialLoads, "sequences": sequenceLoads, "phases": twoPhases, "running": runningLoad,
		"overtaken": overtakenLoads, "faults": loadFaults, "bodies": failingBodies,
		"schemas": schemaChanges, "sessions": sessionsAndAccounts,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newTarget(t, box, "db_"+name)
			x.create("t", "v VARCHAR(20)")
			run(x)
		})
	}
}

func textsSurvive(x *target) {
	rows := []string{
		"1|", "2|NULL", `3|\N`, `4|"`, `5|""`, `6|\`, `7|\"`, "8|a\tb\nc\r\n", "9|\"\t\"\n", "10| \x00é😀 ", `11|\\N`, "12|\ufeff", `13|"\N"`,
	}
	l := x.load(slices.Concat([]string{"1|first", "20|gone", "~20|NULL", "~2|NULL"}, rows)...)
	l.OnePhase = true
	loaded, err := x.StreamLoad(x.Context(), l)
	if x.must(err); loaded.Rows != int64(4+len(rows)) {
		x.Errorf("loaded %d rows", loaded.Rows)
	}
	x.expect("t", rows...)
}

func everyKind(x *target) {
	x.create("kinds", `a BOOLEAN, b TINYINT, c SMALLINT, d INT DEFAULT "7", e LARGEINT, f FLOAT, g DOUBLE, h DECIMAL(38, 10), i DATE,
		j DATETIME(6), l DATETIME, m VARCHAR(65533) NOT NULL DEFAULT "", n STRING, o ARRAY<FLOAT>`)
	info := x.describe("kinds")
	want := &doris.TableInfo{Unique: true, MergeOnWrite: true, Partitions: info.Partitions[:1], Columns: []doris.ColumnInfo{
		{Name: "k", Kind: "BIGINT", Key: true}, {Name: "a", Kind: "BOOLEAN"}, {Name: "b", Kind: "TINYINT"}, {Name: "c", Kind: "SMALLINT"},
		{Name: "d", Kind: "INT", Default: new("7")}, {Name: "e", Kind: "LARGEINT"}, {Name: "f", Kind: "FLOAT"}, {Name: "g", Kind: "DOUBLE"},
		{Name: "h", Kind: "DECIMAL", Size: 38, Scale: 10}, {Name: "i", Kind: "DATE"}, {Name: "j", Kind: "DATETIME", Scale: 6},
		{Name: "l", Kind: "DATETIME"}, {Name: "m", Kind: "VARCHAR", Size: 65533, Default: new("")}, {Name: "n", Kind: "STRING"},
		{Name: "o", Kind: "ARRAY<FLOAT>"},
	}}
	rows := []string{
		"1|0|-128|-32768|-2147483648|-170141183460469231731687303715884105728|NaN|-Inf|-9999999999999999999999999999.9999999999|" +
			"0000-01-01|0000-01-01 00:00:00.000000|1969-12-31 23:59:59|||[]",
		"2|1|127|32767|2147483647|170141183460469231731687303715884105727|3.402823e+38|1e-300|0.0000000001|" +
			"9999-12-31|9999-12-31 23:59:59.999999|2024-02-29 00:00:00|é|text|[1, 2.5]",
		"3" + strings.Repeat("|NULL", 11) + "||NULL|NULL",
	}
	l := x.load(rows...)
	l.Table, l.Columns = "kinds", nil
	for i, c := range want.Columns {
		want.Columns[i].Nullable, l.Columns = c.Name != "m", append(l.Columns, c.Name)
	}
	if diff := cmp.Diff(want, info); diff != "" {
		x.Error(diff)
	}
	x.apply(l)
	x.expect("kinds", rows...)
}

func rejections(x *target) {
	x.create("strict", "v VARCHAR(3), d DATE, b BOOLEAN, n DECIMAL(3, 1), s STRING, m INT NOT NULL DEFAULT '0'")
	for _, test := range []struct{ column, field, text string }{
		{"v", "éé", "too long"}, {"v", "\xff", "UTF-8"}, {"v", "a|b", "Column count mismatch"}, {"d", "0000-00-00", "column(d)"},
		{"d", "2023-02-29", "column(d)"}, {"b", "2", "column(b)"}, {"n", "100", "column(n)"}, {"m", "2147483648", "column(m)"},
		{"m", "NULL", "null"}, {"s", strings.Repeat("x", 10<<20+1), "too long"}, {"absent", "1", "no column `absent`"},
	} {
		l := x.load("1|" + test.field)
		l.Table, l.Columns[1] = "strict", test.column
		x.fails(x.try(l), doris.ErrRejected, false, test.text)
	}
	x.expect("strict")
	l := x.load()
	l.Label = "a.b"
	x.fails(x.try(l), doris.ErrRejected, false, "Label format")
	l = x.load()
	l.Table = "absent"
	x.fails(x.try(l), doris.ErrNoTable, false, "absent")
	x.exec("CREATE VIEW $.w AS SELECT k, v FROM $.t")
	l.Table = "w"
	x.fails(x.try(l), doris.ErrRejected, false, "OLAP")
	if open := x.openLoads(); len(open) > 0 {
		x.Errorf("left open: %v", open)
	}
	x.exec("DROP DATABASE " + x.db + " FORCE")
	x.fails(x.try(x.load()), doris.ErrNoTable, true, x.db)
	if info := x.describe("t"); info != nil {
		x.Errorf("described %v", info)
	}
}

func oddNames(x *target) {
	for table, names := range map[string][]string{
		`t a?b#c%d/e;f\g+h`: {"select", "a b", "a,b=c", "a`b", `"q'`, "名前", "Mixed", " lead", `back\slash`, "1", "a\tb", "/*x", "$%"},
		"表":                 {"a.b", "line\nend", "v"},
	} {
		var columns, fields []string
		for _, name := range names {
			columns, fields = append(columns, doris.Name(name)+" STRING"), append(fields, "of "+name)
		}
		x.create(table, strings.Join(columns, ", "), `"function_column.sequence_type" = "LARGEINT"`)
		row := strings.Join(fields, "|")
		l := x.load("1|"+row, "2|"+row, "~2|"+row)
		l.Table, l.Columns, l.Sequence = table, append([]string{"k"}, names...), "1"
		x.apply(l)
		x.expect(table, "1|"+row)
	}
	l := x.load("1|x")
	l.Table, l.Columns[1], l.Sequence = "表", "a.b", "2"
	x.fails(x.try(l), doris.ErrRejected, false, `"a.b"`)
}

func partialLoads(x *target) {
	x.exec(`ALTER TABLE $.t ADD COLUMN big STRING NULL DEFAULT "default" AFTER v`)
	l := x.load("1|a|one", "2|b|two", "3|c|three", "4|d|four", "~4|NULL|NULL")
	l.Columns = []string{"k", "v", "big"}
	x.apply(l)
	l = x.load("1|A", "~2|NULL", "4|D", "5|E")
	l.Partial, l.Columns = true, []string{"K", "V"}
	x.apply(l)
	x.expect("t", "1|A|one", "3|c|three", "4|D|default", "5|E|default")
	x.apply(x.load("3|C"))
	x.expect("t", "1|A|one", "3|C|default", "4|D|default", "5|E|default")
	l = x.load("x")
	l.Partial, l.Columns = true, []string{"v"}
	x.fails(x.try(l), doris.ErrRejected, false, "all key columns")
}

func sequenceLoads(x *target) {
	at := func(sequence string, rows ...string) doris.Load {
		l := x.load(rows...)
		l.Sequence, l.Partial = sequence, strings.HasPrefix(sequence, "0")
		return l
	}
	x.apply(x.load("1|before", "4|before"))
	x.fails(x.try(at("1", "1|a")), doris.ErrRejected, false, "no sequence column")
	x.exec(`ALTER TABLE $.t ENABLE FEATURE "SEQUENCE_LOAD" WITH PROPERTIES ("function_column.sequence_type" = "LARGEINT")`)
	x.await("the sequence column", func() bool { return !x.altering("t") })
	x.exec(`ALTER TABLE $.t ADD COLUMN w INT DEFAULT "5"`)
	if !x.describe("t").Sequenced {
		x.Error("the table is not sequenced")
	}
	x.fails(x.try(x.load("1|a")), doris.ErrRejected, false, "need to specify the sequence column")
	x.fails(x.try(at("1 or 1", "1|a")), doris.ErrRejected, false, "LARGEINT")
	const high = "17014118346046923173168730371588410572"
	x.apply(at(high+"5", "1|tie", "1|new", "2|new", "~3|NULL"))
	x.apply(at(high+"4", "1|stale", "~2|NULL", "3|stale"))
	x.apply(at("09", "1|stale", "4|partial"))
	x.expect("t", "1|new|5", "2|new|5", "4|partial|5")
	x.apply(at("0"+high+"5", "1|same", "~2|NULL"))
	x.expect("t", "1|same|5", "4|partial|5")
}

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

func schemaChanges(x *target) {
	if x.describe("absent") != nil {
		x.Error("described a table that is not there")
	}
	before := x.describe("t").Partitions
	x.exec("TRUNCATE TABLE $.t")
	info := x.describe("t")
	if slices.Equal(before, info.Partitions) {
		x.Error("TRUNCATE kept the partition's id")
	}
	x.apply(x.load("1|a"))
	release := x.arm(agent.Fault{Point: agent.Alter, Hold: true, Scope: agent.Scope{PartitionID: info.Partitions[0]}})
	id := x.precommit(x.load("2|b"))
	x.exec("ALTER TABLE $.t MODIFY COLUMN v STRING")
	x.must(x.CommitLoad(x.Context(), x.db, id))
	x.apply(x.load("3|c"))
	if !x.altering("t") || x.altering("other") || x.describe("t").Columns[1].Kind != "VARCHAR" {
		x.Error("the schema change is not under way")
	}
	x.fails(x.Exec(x.Context(), "ALTER TABLE "+x.db+".t ADD COLUMN w INT"), doris.ErrTemporary, true, "not NORMAL")
	release()
	x.await("the schema change", func() bool { return !x.altering("t") })
	if kind := x.describe("t").Columns[1].Kind; kind != "STRING" {
		x.Errorf("v is a %s", kind)
	}
	x.expect("t", "1|a", "2|b", "3|c")
}

func sessionsAndAccounts(x *target) {
	ctx := x.Context()
	session, err := x.OpenSession(ctx)
	x.must(err)
	defer session.Close()
	err = session.Exec(ctx, "CREATE TABLE "+x.db+".three (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1")
	x.fails(err, doris.ErrTooFewBackends, true, "backend")
	x.must(session.Exec(ctx, "ALTER TABLE "+x.db+".t RENAME u"))
	x.must(x.open(x.config).Kill(ctx, session.ID))
	x.fails(session.Exec(ctx, "DROP TABLE "+x.db+".u"), doris.ErrUnreachable, true, "DROP TABLE")
	x.must(x.Refresh(ctx))
	if objects, err := x.Objects(ctx, x.db); len(objects) != 1 || objects["u"] != doris.TableObject {
		x.Errorf("objects: %v, %v", objects, err)
	}
	if n, err := x.LiveBackends(ctx); n != 1 {
		x.Errorf("%d live backends: %v", n, err)
	}

	root := x.config
	root.User, root.Password = "root", ""
	x.must(x.open(root).Exec(ctx, "REVOKE LOAD_PRIV ON "+x.db+".* FROM "+x.db))
	l := x.load("1|a")
	l.Table = "u"
	x.fails(x.try(l), doris.ErrTemporary, true, "Access denied")
}

func TestLoadsOutliveTheirFrontend(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{Frontends: 3}), "db")
	x.create("t", "v STRING")
	l := x.load("1|a")
	id := x.precommit(l)
	x.must(x.box.StopFrontend(t.Context(), 0))
	x.await("the commit", func() bool {
		err := x.CommitLoad(t.Context(), x.db, id)
		if err != nil && !doris.Passing(err) {
			t.Fatal(err)
		}
		return err == nil
	})
	x.must(x.AwaitLoad(t.Context(), x.db, l.Label))
	x.expect("t", "1|a")

	// A follower leads to the master, or does by itself if it is all that can be reached.
	x.must(x.box.StartFrontend(t.Context(), 0))
	master := x.box.Frontends()[x.box.Master()]
	for want, hosts := range map[int]doris.HostMap{
		master.QueryPort: nil, x.config.Address.QueryPort: {address(master.Host, master.QueryPort): closedPort(t)},
	} {
		x.config.Hosts = hosts
		x.Cluster = x.open(x.config)
		x.apply(x.load("2|b"))
		session, err := x.OpenSession(t.Context())
		x.must(err)
		if session.Close(); session.ID.Frontend.QueryPort != want {
			t.Errorf("with %v the session is on %v, want port %d", hosts, session.ID.Frontend, want)
		}
	}
}

func TestOlderDorisTellsTheFirstErrorInAFile(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{Version: "2.1"}), "db")
	x.create("t", "v INT")
	x.fails(x.try(x.load("1|access denied")), doris.ErrRejected, false, "column(v) value is incorrect")
}

func TestDiscardedLoadsAreCounted(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{Frontends: 1, DiscardLoads: true}), "db")
	x.create("t", "v STRING")
	x.apply(x.load("1|a\n\"\n", `2|\`, "~3|NULL"))
	if stats, err := x.backend().Stats(t.Context(), agent.Scope{}); stats.Loads != 1 || stats.LoadedRows != 3 {
		t.Errorf("%+v, %v", stats, err)
	}
	x.expect("t")
}
