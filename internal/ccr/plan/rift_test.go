package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// A parting is a fixture whose target has just been promoted, with both sides still equal.
type parting struct {
	*fixture
	q        *Sequel
	promoted *doris.Catalog
}

func newParting(t *testing.T) parting {
	f := newFixture(t, job.Spec{})
	p := parting{f, &Sequel{Catalog: f.source, Definitions: map[int64]doris.Definition{}}, &doris.Catalog{Tables: map[int64]*wire.TableMeta{}}}
	for id, table := range f.Tables {
		p.q.Definitions[id], p.promoted.Tables[table.Target.ID] = doris.ParseDefinition(createSQL), f.target[table.Name].Meta
	}
	return p
}

// partition returns the n-th of the source's y.
func (p parting) partition(n int) *wire.PartitionMeta { return &p.source.Tables[y].Partitions[n-1] }

func (p parting) describe() string {
	var lines []string
	list, _ := Divergences(p.Rifts(p.q, p.promoted))
	for _, d := range list {
		lines = append(lines, fmt.Sprint(d.Table, " ", d.Remedy, " ", d.Partitions, d.Surplus))
	}
	return strings.Join(lines, "; ")
}

func TestRifts(t *testing.T) {
	const whole, first = "y recopy_table [] []", "y recopy_partitions [p1] []"
	dropSecond := func(table *wire.TableMeta) { table.Partitions = table.Partitions[:1] }
	for name, c := range map[string]struct {
		change func(parting)
		want   string
	}{
		"nothing": {func(parting) {}, ""},
		"its demotion": {func(p parting) {
			p.q.Add(p.record(&binlog.ModifyProperties{Properties: map[string]string{"is_being_synced": "true"}}, y))
		}, ""},
		"a load on the promoted side": {func(p parting) { p.target["y"].Meta.Partitions[0].VisibleVersion++ }, ""},
		"a load on each side": {func(p parting) {
			p.partition(1).VisibleVersion++
			p.target["y"].Meta.Partitions[0].VisibleVersion++
		}, first},
		"rewound, and loaded up to the same version": {func(p parting) {
			p.q.Add(p.record(&binlog.Upsert{Tables: map[int64]binlog.UpsertTable{y: {Partitions: []binlog.UpsertPartition{{ID: p.partition(1).ID}}}}}, y))
		}, first},
		"truncated":                {func(p parting) { p.partition(1).ID = 99 }, first},
		"every partition loaded":   {func(p parting) { p.partition(1).VisibleVersion, p.partition(2).VisibleVersion = 2, 2 }, whole},
		"a partition renamed":      {func(p parting) { p.partition(1).Name = "other" }, whole},
		"a partition dropped":      {func(p parting) { dropSecond(p.source.Tables[y]) }, whole},
		"dropped on both sides":    {func(p parting) { dropSecond(p.source.Tables[y]); dropSecond(p.target["y"].Meta) }, ""},
		"altered":                  {func(p parting) { p.q.Add(p.record(&binlog.RenameColumn{}, y)) }, whole},
		"halted before":            {func(p parting) { p.Foreign(p.Tables[y], ForeignChange{What: "a write"}) }, whole},
		"its binlog expired":       {func(p parting) { p.q.Expired = true }, ""},
		"and its definition too":   {func(p parting) { p.q.Expired, p.q.Definitions[y] = true, doris.Definition{} }, whole},
		"and there was a RESTORE":  {func(p parting) { p.q.Expired, p.q.Restore = true, 5 }, "x recopy_table [] []; " + whole},
		"a new table":              {func(p parting) { p.source.Tables[z] = meta(z, "z") }, "z set_aside [] []"},
		"one that was never taken": {func(p parting) { p.source.Tables[z], p.Tables[z] = meta(z, "z"), &Table{ID: z, Name: "z"} }, ""},
		"a new partition": {func(p parting) {
			p.source.Tables[y].Partitions = append(p.source.Tables[y].Partitions, wire.PartitionMeta{ID: 99, Name: "p9", Range: "range 9"})
		}, "y recopy_partitions [] [p9]"},
		"another database with the same ids": {func(p parting) { p.source.DatabaseID++ }, "x recopy_table [] []; x set_aside [] []; " + whole + "; y set_aside [] []"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newParting(t)
			c.change(p)
			p.equal("rifts", p.describe(), c.want)
		})
	}
}

func TestDigestChangesWithEachWrite(t *testing.T) {
	p, seen := newParting(t), map[string]bool{"": true}
	for range 2 {
		p.partition(1).VisibleVersion++
		_, digest := Divergences(p.Rifts(p.q, p.promoted))
		p.equal("a digest that was seen before", seen[digest], false)
		seen[digest] = true
	}
}

func TestReverseOverwritesOnlyWhatWasGivenUp(t *testing.T) {
	for discard, want := range map[bool]job.TableState{false: job.TableHalted, true: job.TableRepairing} {
		p := newParting(t)
		p.partition(1).VisibleVersion++
		mirrors := [2]int64{p.Tables[x].Target.ID, p.Tables[y].Target.ID}
		p.State = p.Reverse(Reversal{Database: 8, Position: 50, Sequel: p.q, Rifts: p.Rifts(p.q, p.promoted), Discard: discard})
		p.equal("where its lag begins", p.Applied(), int64(50))
		clear(p.store)
		p.restart()
		same, diverged := p.Tables[mirrors[0]], p.Tables[mirrors[1]]
		p.equal("states", []job.TableState{same.State, diverged.State}, []job.TableState{job.TableStreaming, want})
		p.equal("a change to the old source", same.Target.Check(p.source.Tables[x]), (*ForeignChange)(nil))
		next, _ := p.NextCopy()
		if p.equal("there is a copy", next != nil, discard); discard {
			p.equal("its partitions", next.InPlace.Partitions, map[string]int64{"p1": p.target["y"].Meta.Partitions[0].ID})
		}
	}
}
