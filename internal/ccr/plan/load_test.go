package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// upsert is a load that makes a version of a table's n-th partition.
func (f *fixture) upsert(table, n, version int64) binlog.Record {
	p := binlog.UpsertPartition{ID: table*10 + n, Range: fmt.Sprint("range ", n), Version: version}
	return f.record(&binlog.Upsert{Tables: map[int64]binlog.UpsertTable{table: {Partitions: []binlog.UpsertPartition{p}}}}, table)
}

// load plans records, and commits what it can. It returns a line for each transaction.
func (f *fixture) load(l Loader, records ...binlog.Record) (txns []string, taken int) {
	f.t.Helper()
	l.State, l.Layouts = f.State, map[int64]*Layout{}
	for _, t := range f.LoadedTables(records) {
		l.Layouts[t.ID] = NewLayout(t.Target, f.source.Tables[t.ID], f.target[t.Target.Name].Meta, f.source.Dropped)
	}
	planned, taken := l.Plan(records)
	for _, txn := range planned {
		var writes []string
		for _, load := range txn.Loads {
			for _, w := range load.Writes {
				writes = append(writes, fmt.Sprintf("%d@%d", w.TargetID, w.Version))
			}
		}
		txns = append(txns, strings.Join(writes, " "))
		f.Committed(txn.Commit(1))
	}
	f.restart()
	return txns, taken
}

func TestLoadsShareTransactionsInOrder(t *testing.T) {
	f := newFixture(t, job.Spec{})
	records := []binlog.Record{f.upsert(x, 1, 2), f.upsert(y, 2, 2), f.upsert(x, 1, 3), f.upsert(x, 2, 2)}
	txns, _ := f.load(Loader{MaxLoads: 3}, records...)
	f.equal("transactions", txns, []string{"1011@2 1022@2 1011@3", "1012@2"})
	f.equal("position", f.Position, f.seq)

	txns, taken := f.load(Loader{MaxLoads: 3}, records...)
	f.equal("the same records again", []any{txns, taken}, []any{[]string{""}, 4})
}

func TestAnObstacleWaitsForTheLoadsBeforeIt(t *testing.T) {
	f := newFixture(t, job.Spec{})
	records := []binlog.Record{f.upsert(x, 1, 2), f.upsert(x, 1, 4)}
	_, taken := f.load(Loader{MaxLoads: 9}, records...)
	f.equal("before the missing version", []any{taken, f.states()}, []any{1, "x: streaming, y: streaming"})
	_, taken = f.load(Loader{MaxLoads: 9}, records[1])
	f.equal("at it", []any{taken, f.states()}, []any{0, "x: repairing, y: streaming"})
	c, _ := f.NextCopy()
	f.equal("the copy", c.InPlace, &InPlace{Table: "x", Partitions: map[string]int64{"p1": 11}, Versions: map[string]int64{"p1": 2}})
}

func TestALoadMeetsASourceThatHasMovedOn(t *testing.T) {
	for name, c := range map[string]struct {
		since   func(*fixture)
		lost    map[LostVersion]bool
		taken   int
		copies  job.Copies
		pending string
	}{
		"partition dropped": {since: func(f *fixture) { f.source.Tables[x].Partitions = f.source.Tables[x].Partitions[1:] }, taken: 1},
		"table dropped":     {since: func(f *fixture) { delete(f.source.Tables, x) }, taken: 1},
		"table rewritten":   {since: func(f *fixture) { f.source.Tables[x].Partitions[0].Indexes[0].ID = 999 }, copies: job.Copies{Table: 1}},
		"binlog lost":       {since: func(*fixture) {}, lost: map[LostVersion]bool{{11, 2}: true}, copies: job.Copies{Partition: 1}},
		"rollup dropped": {
			since:   func(f *fixture) { f.source.Tables[x] = meta(x, "x", "r1") },
			pending: "DROP ROLLUP `r2`",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, job.Spec{})
			c.since(f)
			txns, taken := f.load(Loader{MaxLoads: 1, Lost: c.lost}, f.upsert(x, 1, 2))
			c.copies.Full = 1
			f.equal("writes, records taken, copies, DDL", []any{strings.Join(txns, ""), taken, f.Copies, f.pending()}, []any{"", c.taken, c.copies, c.pending})
			f.equal("their reasons", f.Recopies, job.Recopies{Change: c.copies.Table, Drift: c.copies.Partition})
		})
	}
}
