package compare

import (
	"slices"
	"strings"
	"testing"
)

const statement = "CREATE TABLE `t` (\n  `k` int NULL,\n  `v` int NULL,\n  INDEX i (`v`) USING INVERTED\n) ENGINE=OLAP\n" +
	"DUPLICATE KEY(`k`)\nPARTITION BY LIST (`k`)\n(PARTITION p2 VALUES IN (\"a\"b\"),\nPARTITION p1 VALUES IN (\"1\"))\n" +
	"DISTRIBUTED BY HASH(`k`) BUCKETS 2\nPROPERTIES (\n\"replication_allocation\" = \"tag.location.default: 2\",\n" +
	"\"is_being_synced\" = \"false\",\n\"storage_medium\" = \"hdd\"\n);"

func row(k, v string) Row { return Row{newCell("k", k, true), newCell("v", v, v != "")} }

func sample() *Database {
	shard := func(rows ...Row) Shard {
		return Shard{{Name: "a", Rows: rows}, {Name: "b", Rows: slices.Clone(rows)}}
	}
	t := &Table{
		Name: "t", Kind: OLAP, Columns: map[string][]string{Base: {"k", "v"}, "r": {"v"}}, IndexIDs: map[string]string{"i": "7"},
		Partitions: map[string]*Partition{"p1": {
			Range: "[1]", Version: 3, Buckets: 2, Allocation: "tag.location.default: 2", Medium: "HDD",
			Indexes: map[string][]Shard{
				Base: {shard(row("1", "1"), row("1", "1"), row("2", "")), shard(row("3", "3"))},
				"r":  {shard(row("1", "2")), shard()},
			},
		}},
	}
	t.Definition, t.Properties = tableDefinition(statement)
	return &Database{Tables: map[string]*Table{"t": t}}
}

// A subject is the parts of two equal copies that the cases below change.
type subject struct {
	source, target *Database
	s, t           *Table
	p              *Partition // the target's
	replica        *Replica   // the second one of its first bucket
	options        Options
}

func TestDiff(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*subject)
		want   string // a part of the report; empty for no difference
	}{
		"nothing":          {func(*subject) {}, ""},
		"order of rows":    {func(x *subject) { slices.Reverse(x.replica.Rows) }, ""},
		"doubled row":      {func(x *subject) { x.replica.Rows = append(x.replica.Rows, row("1", "1")) }, "table t, partition p1, index (base), bucket 0, b: surplus rows (1): (k=1 v=1)"},
		"one of two twins": {func(x *subject) { x.replica.Rows = x.replica.Rows[1:] }, "missing rows (1): (k=1 v=1)"},
		"NULL as text":     {func(x *subject) { x.replica.Rows[2] = row("2", "NULL") }, `surplus rows (1): (k=2 v="NULL")`},
		"wrong bucket":     {func(x *subject) { slices.Reverse(x.p.Indexes[Base]) }, "bucket 1, a: missing rows"},
		"rollup's rows":    {func(x *subject) { x.p.Indexes["r"][0][0].Rows = nil }, "index r, bucket 0, a: missing rows"},
		"rollup":           {func(x *subject) { delete(x.p.Indexes, "r") }, "index r: missing on the target"},
		"source at odds":   {func(x *subject) { x.s.Partitions["p1"].Indexes[Base][1][1].Rows = nil }, "the source's own b: missing rows"},
		"stale replica":    {func(x *subject) { *x.replica = Replica{Name: "b", Stale: true} }, "b: behind"},
		"stale by consent": {func(x *subject) { *x.replica, x.options.StaleReplicas = Replica{Stale: true}, true }, ""},
		"no replica":       {func(x *subject) { x.p.Indexes["r"][1] = nil }, "no live replica"},
		"version":          {func(x *subject) { x.p.Version++ }, "version: the target has 4, not 3"},
		"range":            {func(x *subject) { x.p.Range = "[2]" }, "range"},
		"buckets":          {func(x *subject) { x.p.Buckets = 1 }, "buckets"},
		"medium":           {func(x *subject) { x.p.Medium = "SSD" }, "medium"},
		"own medium": {func(x *subject) {
			x.p.Medium, x.t.Properties["storage_medium"], x.options.OwnMedium = "SSD", "ssd", true
		}, ""},
		"replica count":    {func(x *subject) { x.p.Allocation = "tag.location.default: 1" }, "replicas"},
		"ignored override": {func(x *subject) { x.options.Allocation = "tag.location.default: 1" }, "replicas: the target has tag.location.default: 2"},
		"partition":        {func(x *subject) { x.t.Partitions["p2"] = &Partition{} }, "partition p2: only on the target"},
		"source's temp":    {func(x *subject) { x.s.Partitions["tp"] = &Partition{Temporary: true} }, ""},
		"target's temp":    {func(x *subject) { x.t.Partitions["tp"] = &Partition{Temporary: true} }, "partition tp: only on the target"},
		"index id":         {func(x *subject) { x.t.IndexIDs["i"] = "8" }, "id of index i: the target has 8, not 7"},
		"column order":     {func(x *subject) { slices.Reverse(x.t.Columns[Base]) }, "columns of (base): the target has the order"},
		"lost expression":  {func(x *subject) { x.s.Columns["r"][0] += " DefineExpr=`v`" }, "columns of r: missing lines"},
		"same, by alias":   {func(x *subject) { x.s.Columns["r"][0] += " DefineExpr=`v`"; x.t.Name = "u" }, ""},
		"same, elsewhere":  {func(x *subject) { x.s.Columns["r"][0] += " DefineExpr=`v`"; x.target.Name = "d" }, ""},
		"column type":      {func(x *subject) { x.t.Definition[1] = "`v` bigint NULL" }, "definition: missing lines (1): `v` int NULL"},
		"property":         {func(x *subject) { x.t.Properties["compression"] = "ZSTD" }, "property compression: only on the target"},
		"newer property":   {func(x *subject) { x.t.Properties["new"], x.options.MixedVersions = "1", true }, ""},
		"synced mark":      {func(x *subject) { x.t.Properties["is_being_synced"] = "true" }, ""},
		"group dropped":    {func(x *subject) { x.s.Properties["colocate_with"] = "g" }, ""},
		"group kept":       {func(x *subject) { x.s.Properties["colocate_with"], x.t.Properties["colocate_with"] = "g", "g" }, "colocate_with: only on the target"},
		"missing table":    {func(x *subject) { clear(x.target.Tables) }, "table t: missing on the target"},
		"view for table":   {func(x *subject) { x.t.Kind = View }, "the target has view, not table"},
		"excluded table":   {func(x *subject) { x.options.Exclude = []string{"t*"} }, "table t: only on the target"},
		"not included":     {func(x *subject) { clear(x.target.Tables); x.options.Include = []string{"u"} }, ""},
		"async view":       {func(x *subject) { x.source.Tables["m"] = &Table{Kind: AsyncView} }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			x := subject{source: sample(), target: sample()}
			x.s, x.t = x.source.Tables["t"], x.target.Tables["t"]
			x.p = x.t.Partitions["p1"]
			x.replica = &x.p.Indexes[Base][0][1]
			tc.change(&x)
			if report := Diff(x.source, x.target, x.options); report.Equal() != (tc.want == "") || !strings.Contains(report.String(), tc.want) {
				t.Errorf("%s\nwant %q", report, tc.want)
			}
		})
	}
}

func TestTableDefinition(t *testing.T) {
	lines, properties := tableDefinition(statement)
	want := []string{
		"`k` int NULL", "`v` int NULL", "INDEX i (`v`) USING INVERTED", ") ENGINE=OLAP", "DUPLICATE KEY(`k`)",
		"PARTITION BY LIST (`k`)", "DISTRIBUTED BY HASH(`k`) BUCKETS 2",
	}
	if !slices.Equal(lines, want) || len(properties) != 3 || properties["storage_medium"] != "hdd" {
		t.Errorf("lines %q, properties %v", lines, properties)
	}
}

func TestViewDefinition(t *testing.T) {
	want := viewDefinition("CREATE VIEW `v` (k) AS SELECT `internal`.`a`.`t`.`k` FROM `internal`.`a`.`t` WHERE s = 'a';", "a")
	for text, same := range map[string]bool{
		"CREATE VIEW `v` (k) AS SELECT `internal`.`b`.`t`.`k` AS `k` FROM `internal`.`b`.`t` WHERE s = 'a';": true,
		"CREATE VIEW `v` (k) AS SELECT `internal`.`a`.`t`.`k` FROM `internal`.`a`.`t` WHERE s = 'a';":        false,
		"CREATE VIEW `v` (k) AS SELECT `internal`.`b`.`t`.`k` FROM `internal`.`b`.`t` WHERE s = 'b';":        false,
		"CREATE VIEW `v` (j) AS SELECT `internal`.`b`.`t`.`k` AS `j` FROM `internal`.`b`.`t` WHERE s = 'a';": false,
	} {
		if got := viewDefinition(text, "b"); slices.Equal(got, want) != same {
			t.Errorf("got %q and %q; should they be the same? %v", got, want, same)
		}
	}
}

func TestVersionless(t *testing.T) {
	old := []string{"`k` int NULL COMMENT 'it's'", "COMMENT 'table'", "CREATE VIEW `a b` COMMENT 'c' AS SELECT f ( k ) AS `j` ;"}
	current := []string{"`k` int NULL COMMENT \"it's\"", "COMMENT 'table'", "CREATE VIEW `a b` ( j ) COMMENT 'c' AS SELECT f ( k ) AS `j` ;"}
	if want := []string{current[0], current[1], old[2]}; !slices.Equal(versionless(old), want) || !slices.Equal(versionless(current), want) {
		t.Errorf("got %q and %q, want %q", versionless(old), versionless(current), want)
	}
}
