package doris_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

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

	// A job that is cancelled is over too, and has changed nothing.
	x.exec("ALTER TABLE $.t ADD COLUMN n INT")
	_, err := x.backend().Arm(x.Context(), agent.Fault{Point: agent.Alter, Scope: agent.Scope{PartitionID: info.Partitions[0]}})
	x.must(err)
	x.exec("ALTER TABLE $.t MODIFY COLUMN n BIGINT")
	x.await("the failure", func() bool { return !x.altering("t") })
	if kind := x.describe("t").Columns[2].Kind; kind != "INT" {
		x.Errorf("n is a %s", kind)
	}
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

// A job compares these with a record's visible columns, and copies the table again if they differ.
func TestColumnsLeavesOutHiddenOnesThatTheClusterShows(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{}), "db")
	x.create("t", "v STRING")
	root := x.config
	root.User, root.Password = "root", ""
	x.must(x.open(root).Exec(t.Context(), "SET GLOBAL show_hidden_columns = true"))
	columns, err := x.open(x.config).Columns(t.Context(), x.db, "t")
	if x.must(err); !slices.Equal(columns, []string{"k", "v"}) {
		t.Errorf("the columns are %q", columns)
	}
}
