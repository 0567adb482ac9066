package plan

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

func TestTheTargetFollowsNames(t *testing.T) {
	replace := func(swap bool) any {
		return &binlog.ReplaceTable{OldID: x, OldName: "x", NewID: y, NewName: "y", Swap: swap}
	}
	create := func(name string) any { return &binlog.CreateTable{TableID: z, Name: name, SQL: createSQL} }
	rename := func(id int64, old, name string) any { return &binlog.RenameTable{TableID: id, Old: old, Name: name} }
	drop := &binlog.DropTable{TableID: x}
	for _, c := range []struct {
		name          string
		spec          job.Spec
		changes       []any
		moves, states string
	}{
		{"rename", job.Spec{}, []any{rename(x, "x", "z")}, "x to z", "y: streaming, z: streaming"},
		{"swap", job.Spec{}, []any{replace(true)}, "swap y x", "x: streaming, y: streaming"},
		{"replace", job.Spec{}, []any{replace(false)}, "swap x y, y to kept_x_101", "x: streaming"},
		{"drop and create", job.Spec{}, []any{drop, create("x")}, "x to kept_x_101, create x", "x: streaming, y: streaming"},
		{"recover", job.Spec{}, []any{drop, &binlog.Recover{TableID: x, Name: "x", NewName: "z"}}, "x to kept_x_101", "y: streaming, z: repairing"},
		{"rename out", job.Spec{Exclude: []string{"z"}}, []any{rename(x, "x", "z")}, "x to kept_x_101", "y: streaming, z: not_replicated"},
		{"rename in", job.Spec{Exclude: []string{"y"}}, []any{rename(y, "y", "z")}, "", "x: streaming, z: repairing"},
		{"table job, rename", tableJob(), []any{rename(x, "x", "z")}, "", "z: streaming"},
		{"table job, its name is back", tableJob(), []any{rename(x, "x", "z"), create("x")}, "", "x: repairing"},
		{"table job, swap", tableJob(), []any{replace(true)}, "", "x: repairing"},
		{"table job, drop", tableJob(), []any{drop}, "", "x: gone"},
		{"table job, rename after an unlogged replace", tableJob(), []any{rename(y, "x", "z")}, "", "z: repairing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, c.spec)
			var moves []string
			for _, change := range c.changes {
				f.Apply(f.record(change), nil)
				moves = append(moves, f.align()...)
			}
			f.equal("moves", strings.Join(moves, ", "), c.moves)
			f.equal("states", f.states(), c.states)
		})
	}
}

func TestACopyTakesTheNameThatItsTableHasByThen(t *testing.T) {
	f := newFixture(t, job.Spec{})
	f.Apply(f.record(&binlog.AlterJob{State: "FINISHED"}, x), nil)
	barrier := f.seq
	f.Apply(f.record(&binlog.RenameTable{TableID: x, Name: "z"}, x), nil)
	f.equal("the rename", f.align(), []string{"x to z"})
	f.equal("the install", f.copy(barrier), []string{"swap z stage1", "stage1 to kept_z_101"})

	f.equal("the cursor", f.Cursor(), barrier)
	f.equal("what is read again", []bool{f.due(f.Tables[x], f.seq), f.due(f.Tables[y], f.seq)}, []bool{true, false})
	f.Advance(f.seq, 0)
	f.equal("states", f.states(), "y: streaming, z: streaming")
}

func TestAStrangerIsNeverOverwritten(t *testing.T) {
	f := newFixture(t, job.Spec{})
	f.target["z"] = Observed{Meta: meta(55, "z"), Definition: doris.ParseDefinition(createSQL)}
	f.Apply(f.record(&binlog.RenameTable{TableID: x, Name: "z"}, x), nil)
	f.equal("moves", f.align(), []string{"x to kept_x_101"})
	f.equal("states", f.states(), "y: streaming, z: halted")
	f.Obey(job.Order{Kind: job.CopyTable, Table: "z"})
	f.equal("moves after the order", f.copy(f.seq), []string{"swap z stage1", "stage1 to kept_z_55"})
}

func TestAForeignWriteHaltsItsTableUntilAnOrder(t *testing.T) {
	f := newFixture(t, job.Spec{})
	f.target["x"].Meta.Partitions[0].VisibleVersion++
	f.Apply(f.record(&binlog.RenameTable{TableID: x, Name: "z"}, x), nil)
	f.align()
	f.equal("states", f.states(), "y: streaming, z: halted")
	f.Obey(job.Order{Kind: job.CopyTable, Table: "z"})
	f.equal("moves", f.copy(f.seq), []string{"swap z stage1", "stage1 to kept_z_101"})
}

func TestTheStoreForgetsADroppedTable(t *testing.T) {
	f := newFixture(t, job.Spec{})
	f.Apply(f.record(&binlog.DropTable{TableID: x}, x), nil)
	f.align()
	for item := range f.store {
		if item != progressItem && item != tableItem(y) && !strings.HasPrefix(item, PartitionItems+"102/") {
			t.Errorf("the item %s is left", item)
		}
	}
}
