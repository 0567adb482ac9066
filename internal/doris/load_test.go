package doris_test

import (
	"slices"
	"strings"
	"testing"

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
		"held": heldLoads, "schemas": schemaChanges, "sessions": sessionsAndAccounts,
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
		l.Partial = true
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

	// Only until a compaction does a delete keep older rows out.
	x.must(x.backend().Compact(x.Context(), agent.Scope{PartitionID: x.describe("t").Partitions[0]}))
	x.apply(at("1", "1|stale", "3|stale"))
	x.expect("t", "1|same|5", "3|stale|5", "4|partial|5")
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
