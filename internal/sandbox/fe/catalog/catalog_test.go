package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

const (
	hashed    = " DISTRIBUTED BY HASH(k) BUCKETS 2"
	duplicate = "(k INT, v INT, s VARCHAR(10)) DUPLICATE KEY(k)" + hashed
	unique    = "(k INT, g INT, v INT) UNIQUE KEY(k, g)" + hashed
	ranged    = `(k INT) PARTITION BY RANGE(k) (PARTITION p1 VALUES [("0"), ("10")), PARTITION p2 VALUES LESS THAN ("20"))` + hashed
	listed    = `(k INT) PARTITION BY LIST(k) (PARTITION p1 VALUES IN ("1", "2"))` + hashed
)

func parse(t *testing.T, sql string) *syntax.Statement {
	t.Helper()
	statements, err := syntax.Parse(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return statements[0]
}

func create(t *testing.T, sql string) (*catalog.Table, error) {
	t.Helper()
	var id int64
	return catalog.NewTable(catalog.NewDatabase(1, "d", nil), *parse(t, sql).Table, catalog.Rules{}, func() int64 { id++; return id })
}

func table(t *testing.T, definition string) *catalog.Table {
	t.Helper()
	made, err := create(t, "CREATE TABLE x "+definition)
	if err != nil {
		t.Fatalf("%s: %v", definition, err)
	}
	return made
}

// layout writes each column as name:id, with a * after a key.
func layout(columns catalog.Columns) string {
	return catalog.Join(columns, " ", func(c catalog.Column) string {
		return fmt.Sprint(c.Name, ":", c.UniqueID, map[bool]string{true: "*"}[c.Key])
	})
}

// check wants got, or else the error's text, to hold want.
func check(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	if err != nil {
		got = "refused: " + err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("%s\n got %s\nwant %s", input, got, want)
	}
}

func TestShowCreateMakesTheSameTable(t *testing.T) {
	for _, definition := range []string{
		duplicate, unique, ranged, listed,
		`(k INT, v INT SUM DEFAULT "0", b BITMAP BITMAP_UNION) AGGREGATE KEY(k)` + hashed,
		`(k INT, a ARRAY<INT>, d DECIMAL(9, 2), at DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3), INDEX i (k) USING INVERTED)` + hashed,
		`(k DATE NOT NULL) AUTO PARTITION BY RANGE (date_trunc(k, 'month')) ()` + hashed,
		unique + ` PROPERTIES ("function_column.sequence_col" = "v", "bloom_filter_columns" = "g", "store_row_column" = "true")`,
	} {
		first := table(t, definition)
		second, err := create(t, first.ShowCreate(catalog.Current))
		if err != nil {
			t.Fatalf("%s: %v", first.ShowCreate(catalog.Current), err)
		}
		check(t, definition, second.ShowCreate(catalog.Current)+layout(second.Columns()), nil, first.ShowCreate(catalog.Current)+layout(first.Columns()))
	}
}

func TestNewTableRefuses(t *testing.T) {
	for definition, want := range map[string]string{
		"(k INT, v INT, v INT) DUPLICATE KEY(k)" + hashed: "Duplicate column name 'v'",
		"(k INT, v INT) DUPLICATE KEY(v)" + hashed:        "ordered prefix",
		"(k INT, v INT) AGGREGATE KEY(k)" + hashed:        "should specify aggregate type",
		"(g INT, k INT) UNIQUE KEY(g)" + hashed:           "is not key column",
		"(k INT, d DECIMAL(60, 2))" + hashed:              "enable_decimal256",
		duplicate + ` PROPERTIES ("colour" = "blue")`:     "Unknown properties: {colour=blue}",
	} {
		_, err := create(t, "CREATE TABLE x "+definition)
		check(t, definition, "accepted", err, want)
	}
}

func TestNewPartition(t *testing.T) {
	for _, c := range []struct{ table, clause, want string }{
		{ranged, `PARTITION p VALUES LESS THAN ("30")`, "[types: [INT]; keys: [20]; ..types: [INT]; keys: [30]; )"},
		{ranged, `TEMPORARY PARTITION p VALUES [("5"), ("15"))`, "[types: [INT]; keys: [5]; .."},
		{ranged, `PARTITION p VALUES [("5"), ("15"))`, "is intersected with range"},
		{ranged, `PARTITION p1 VALUES LESS THAN ("30")`, "Duplicate partition name p1"},
		{listed, `PARTITION p`, "keys: [default key]"},
		{listed, `PARTITION p VALUES IN ("2")`, "is conflict with current partitionKeys"},
	} {
		x, got := table(t, c.table), ""
		p, err := x.NewPartition(parse(t, "ALTER TABLE x ADD "+c.clause).Clauses[0].Partitions[0])
		if err == nil {
			got = x.RangeText(p)
		}
		check(t, c.clause, got, err, c.want)
	}
}

func TestDynamicPlan(t *testing.T) {
	x := table(t, `(k DATE) PARTITION BY RANGE(k) (PARTITION stale VALUES [("2024-01-01"), ("2024-01-02")))`+hashed+` PROPERTIES (
		"dynamic_partition.time_unit" = "DAY", "dynamic_partition.start" = "-3", "dynamic_partition.end" = "1", "dynamic_partition.prefix" = "p")`)
	wanted, expired := x.DynamicPlan(time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC))
	got := catalog.Join(wanted, " ", func(p catalog.PartitionDef) string { return p.Name }) + ", less " +
		catalog.Join(expired, " ", func(p *catalog.Partition) string { return p.Name })
	check(t, "on a leap day", got, nil, "p20240229 p20240301, less stale")
}

func plan(change *catalog.Change, c syntax.Clause) error {
	switch c.Verb {
	case "ADD COLUMN":
		return change.AddColumns(c.Columns, c.Listed, c.Position, c.Rollup)
	case "DROP COLUMN":
		return change.DropColumn(c.Name, c.Rollup)
	case "MODIFY COLUMN":
		return change.ModifyColumn(c.Columns[0], c.Position, c.Rollup)
	case "ADD INDEX":
		return change.AddIndex(c.Index, 1, "")
	default:
		return change.Reorder(c.Names, c.Rollup)
	}
}

func TestChange(t *testing.T) {
	for _, c := range []struct{ table, clauses, want string }{
		{duplicate, "ADD COLUMN w INT AFTER v", "light k:0* v:1 w:3 s:2"},
		{duplicate, "DROP COLUMN v, ADD COLUMN w INT", "light k:0* s:2 w:3"},
		{duplicate, "MODIFY COLUMN s VARCHAR(20)", "light"},
		{duplicate, "ADD INDEX i (s) USING INVERTED", "light"},
		{unique, "ADD COLUMN w INT", "light k:0* g:1* v:2 w:5 __DORIS_DELETE_SIGN__:3"},
		{duplicate, "MODIFY COLUMN v BIGINT", "heavy k:0* v:1 s:2"},
		{duplicate, "ORDER BY (k, s, v)", "heavy k:0* s:2 v:1"},
		{duplicate, "ADD INDEX i (s) USING NGRAM_BF", "heavy"},
		{duplicate + ` PROPERTIES ("light_schema_change" = "false")`, "ADD COLUMN w INT", "heavy k:-1* v:-1 s:-1 w:-1"},
		// The record's SQL loses KEY, so that running it adds a value column.
		{duplicate, "ADD COLUMN h INT KEY", "heavy k:0* h:3* v:1 s:2; ALTER TABLE x ADD COLUMN `h` INT NULL COMMENT \"\""},
		{duplicate, "MODIFY COLUMN v INT", "Nothing is changed"},
		{duplicate, "MODIFY COLUMN s VARCHAR(5)", "Shorten type length is prohibited"},
		{duplicate, "MODIFY COLUMN k BIGINT", "Can not modify distribution column[k]"},
		{duplicate, "ADD COLUMN v INT", "already exists"},
		{unique, "DROP COLUMN g", "Can not drop key column"},
	} {
		x := table(t, c.table)
		before, change := x.ShowCreate(catalog.Current), x.NewChange(catalog.Rules{})
		var err error
		for _, clause := range parse(t, "ALTER TABLE x "+c.clauses).Clauses {
			if err == nil {
				err = plan(change, clause)
			}
		}
		if err == nil {
			err = change.Check()
		}
		weight := map[bool]string{false: "light ", true: "heavy "}[change.Heavy]
		check(t, c.clauses, weight+layout(change.Indexes[0].Columns)+"; "+change.SQL("x"), err, c.want)
		check(t, c.clauses+" before it is applied", x.ShowCreate(catalog.Current), nil, before)
	}
}

func TestNewRollup(t *testing.T) {
	for _, c := range []struct{ table, columns, want string }{
		{duplicate, "s, k", "s:0* k:1"},
		{duplicate, "k, v", "is useless"},
		{unique, "g, k, v", "g:0* k:1* v:2 __DORIS_DELETE_SIGN__:3"},
		{unique, "g, v", "should contains all unique keys"},
	} {
		got := ""
		ix, err := table(t, c.table).NewRollup(catalog.RollupDef{Name: "r", Columns: strings.Split(c.columns, ", ")}, 9)
		if err == nil {
			got = layout(ix.Columns)
		}
		check(t, c.columns, got, err, c.want)
	}
}

func TestReplicaCatchesUpPastAGap(t *testing.T) {
	r := catalog.Replica{Version: 1, LastSuccess: 1}
	r.Published(2, false)
	if r.Published(3, true); r.Version != 1 {
		t.Errorf("with version 2 missing, it is at %d", r.Version)
	}
	if r.Repaired(2); r.Version != 3 || r.LastFailed != 0 {
		t.Errorf("after the repair, it is %+v", r)
	}
}
