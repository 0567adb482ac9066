package tablet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// columns returns integer columns, of which the first is the key.
func columns(names ...string) []agent.Column {
	list := make([]agent.Column, len(names))
	for i, name := range names {
		list[i] = agent.NewColumn(name, int32(i), value.Type{Kind: value.Int})
		list[i].IsKey, list[i].Aggregation = i == 0, value.Sum
	}
	return list
}

func create(model agent.KeysType, mergeOnWrite bool, list []agent.Column) *Tablet {
	return New(&agent.CreateTabletRequest{
		Schema: agent.TabletSchema{KeysType: model, Columns: list}, MergeOnWrite: mergeOnWrite, Binlog: &agent.BinlogConfig{Enable: true},
	})
}

// rowset takes rows such as "1,NULL 2,5".
func rowset(list []agent.Column, rows string) *Rowset {
	r := &Rowset{Columns: list}
	for line := range strings.FieldsSeq(rows) {
		var row value.Row
		for cell := range strings.SplitSeq(line, ",") {
			row = append(row, map[bool]value.Value{true: value.Of(cell)}[cell != "NULL"])
		}
		r.Rows = append(r.Rows, row)
	}
	return r
}

func stage(t *Tablet, r *Rowset) *Staged {
	s := t.Stage(t.Merge(nil, r))
	t.MarkReplaced(s)
	return s
}

func load(t *Tablet, rows string) {
	t.Publish(t.Info().Version+1, stage(t, rowset(t.Meta().Columns, rows)))
}

func expect(t *testing.T, tab *Tablet, version int64, list []agent.Column, want string) {
	t.Helper()
	read, err := tab.Read(version, list)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.NewReplacer("] [", " ", " ", ",", "[", "", "]", "").Replace(fmt.Sprint(read.Rows))
	if got != want {
		t.Errorf("version %d has %q, want %q", read.Version, got, want)
	}
}

func TestModels(t *testing.T) {
	for _, c := range []struct {
		model        agent.KeysType
		mergeOnWrite bool
		want         string
	}{
		{agent.DuplicateKeys, false, "NULL,1 NULL,4 2,1 2,2 2,3 10,1"},
		{agent.AggregateKeys, false, "NULL,5 2,6 10,1"},
		{agent.UniqueKeys, false, "NULL,4 2,3 10,1"},
		{agent.UniqueKeys, true, "NULL,4 2,3 10,1"},
	} {
		tab := create(c.model, c.mergeOnWrite, columns("k", "v"))
		load(tab, "10,1 2,1 NULL,1")
		load(tab, "2,2 2,3 NULL,4")
		expect(t, tab, 0, nil, c.want)
		expect(t, tab, 2, nil, "NULL,1 2,1 10,1")
	}
}

// Rowsets are staged early and published in any order, as a pipelined replicator has them.
func TestUniqueKeysMatchAMap(t *testing.T) {
	list := columns("k", "v", agent.SequenceColumn, agent.DeleteSignColumn)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		tab := create(agent.UniqueKeys, seed%2 == 0, list)
		newest, waiting := map[int][4]int{}, map[int64]*Staged{}
		for version := int64(2); version < 20; version++ {
			var rows string
			for range random.IntN(4) {
				row := [4]int{random.IntN(5), random.IntN(1000), random.IntN(4), random.IntN(4) / 3}
				if row[2] >= newest[row[0]][2] {
					newest[row[0]] = row
				}
				rows += fmt.Sprintf("%d,%d,%d,%d ", row[0], row[1], row[2], row[3])
			}
			waiting[version] = stage(tab, rowset(list, rows))
			for _, v := range slices.Sorted(maps.Keys(waiting)) {
				if version == 19 || random.IntN(3) == 0 {
					tab.Publish(v, waiting[v])
				}
			}
		}
		var want []string
		for _, k := range slices.Sorted(maps.Keys(newest)) {
			if row := newest[k]; row[3] == 0 {
				want = append(want, fmt.Sprintf("%d,%d,%d,0", k, row[1], row[2]))
			}
		}
		if expect(t, tab, 19, nil, strings.Join(want, " ")); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func TestSkippedBitmapShowsBothRowsAlsoInACopy(t *testing.T) {
	list := columns("k", "v")
	tab := create(agent.UniqueKeys, true, list)
	load(tab, "1,1")
	tab.Publish(3, tab.Stage(rowset(list, "1,2")))
	expect(t, tab, 0, nil, "1,1 1,2")

	image, _ := tab.Freeze(0, false)
	restored := create(agent.UniqueKeys, true, list)
	restored.Restore(image)
	expect(t, restored, 0, nil, "1,1 1,2")
}

func TestDeleteHidesOnlyEarlierRows(t *testing.T) {
	list := columns("k", "v")
	for _, c := range []struct{ op, values, want string }{
		{"=", "10", "1,NULL 2,9"}, {"!=", "10", "1,NULL 3,10"}, {"<", "10", "1,NULL 3,10"}, {">=", "9", "1,NULL"},
		{"IS", "NULL", "2,9 3,10"}, {"IS", "NOT NULL", "1,NULL"}, {"*=", "9,10", "1,NULL"}, {"!*=", "9,8", "1,NULL 2,9"},
	} {
		tab := create(agent.DuplicateKeys, false, list)
		load(tab, "1,NULL 2,9 3,10")
		condition := agent.Condition{Column: "V", Op: c.op, Values: strings.Split(c.values, ",")}
		tab.Publish(3, tab.Stage(&Rowset{Columns: list, Conditions: []agent.Condition{condition}}))
		load(tab, "4,10")
		expect(t, tab, 0, nil, c.want+" 4,10")
		expect(t, tab, 2, nil, "1,NULL 2,9 3,10")
	}
}

func TestLightSchemaChange(t *testing.T) {
	tab := create(agent.DuplicateKeys, false, columns("k", "a", "b"))
	load(tab, "1,2,3")
	changed := columns("k", "renamed", "b") // b is dropped and added again
	changed[2].UniqueID, changed[2].Default = 3, new("07")
	expect(t, tab, 0, changed, "1,2,7")
	tab.Publish(3, stage(tab, rowset(changed, "2,4,5")))
	expect(t, tab, 0, nil, "1,2,7 2,4,5")
}

func TestPartialUpdateLeavesWholeRowsInTheBinlog(t *testing.T) {
	list := columns("k", "a", "b")
	tab := create(agent.UniqueKeys, true, list)
	partial := rowset(list, "1,NULL,9 2,NULL,9")
	partial.Given = []bool{true, false, true}
	staged := stage(tab, partial)
	load(tab, "1,2,3")
	tab.Publish(3, staged)
	expect(t, tab, 0, nil, "1,2,9 2,NULL,9")
	if got := fmt.Sprint(tab.Binlog(3).Rows); got != "[[1 2 9] [2 NULL 9]]" {
		t.Errorf("the binlog has %s", got)
	}
}

func TestGaps(t *testing.T) {
	for _, mergeOnWrite := range []bool{false, true} {
		list := columns("k", "v")
		tab := create(agent.UniqueKeys, mergeOnWrite, list)
		tab.Publish(3, stage(tab, rowset(list, "1,3")))
		if _, err := tab.Read(3, nil); err == nil || tab.Has(3) == mergeOnWrite {
			t.Errorf("merge-on-write %t: beyond a gap Has is %t, and Read gives %v", mergeOnWrite, tab.Has(3), err)
		}
		tab.Publish(2, stage(tab, rowset(list, "1,2")))
		tab.Publish(2, stage(tab, rowset(list, "5,5")))
		expect(t, tab, 3, nil, "1,3")
	}
}

func TestRestoreTakesTheFrozenVersion(t *testing.T) {
	list := columns("k", "v")
	source, target := create(agent.UniqueKeys, true, list), create(agent.UniqueKeys, true, list)
	load(source, "1,1")
	load(source, "1,2")
	for range 3 {
		load(target, "7,7")
	}
	stale := stage(target, rowset(list, "1,5"))
	image, _ := source.Freeze(2, false)
	target.Restore(image)
	expect(t, target, 0, nil, "1,1")
	if target.Binlog(2) != nil {
		t.Error("a binlog entry outlasted the restore")
	}
	target.Publish(3, stale)
	expect(t, target, 0, nil, "1,5")
}

func TestFillCountsDoubleWritesOnce(t *testing.T) {
	list := columns("k", "v")
	base := create(agent.AggregateKeys, false, list)
	shadow := New(&agent.CreateTabletRequest{BaseTabletID: 1, Schema: agent.TabletSchema{KeysType: agent.AggregateKeys, Columns: list}})
	load(base, "1,1")
	load(base, "1,10")
	shadow.Publish(3, stage(shadow, rowset(list, "1,10")))
	image, _ := base.Freeze(0, false)
	shadow.Publish(4, stage(shadow, rowset(list, "1,100")))
	if err := shadow.Fill(image, list, func(row value.Row) (value.Row, error) { return row, nil }); err != nil {
		t.Fatal(err)
	}
	expect(t, shadow, 4, nil, "1,111")
}

func TestTamperLeavesAShadowUnfilled(t *testing.T) {
	shadow := New(&agent.CreateTabletRequest{BaseTabletID: 1})
	if _, err := shadow.Tamper(agent.Tampering{Column: "k", Value: "1"}); err != nil || !shadow.Unfilled() {
		t.Errorf("error %v, unfilled %t: its alter task would bring no rows", err, shadow.Unfilled())
	}
}
