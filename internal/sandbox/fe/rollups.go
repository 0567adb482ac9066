package fe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

func (a *alteration) addRollups(c syntax.Clause) error {
	if err := a.checkNoTempPartitions(); err != nil {
		return err
	}
	var rollups []*catalog.Index
	for _, def := range c.Rollups {
		ix, err := a.table.NewRollup(def, a.nextID())
		if err != nil {
			return err
		}
		if slices.ContainsFunc(rollups, func(other *catalog.Index) bool { return other.Name == ix.Name }) {
			return refuse("Rollup index[%s] already exists", ix.Name)
		}
		rollups = append(rollups, ix)
	}
	a.journal() // one entry for all the jobs, which leaves no PENDING record
	for _, ix := range rollups {
		a.startRollup(ix).sql = new("")
	}
	return nil
}

func (a *alteration) startRollup(ix *catalog.Index) *alterJob {
	j := a.newAlterJob(catalog.InRollup)
	j.pairs = []indexPair{{origin: a.table.Base(), built: ix}}
	a.startAlterJob(j)
	return j
}

// dropRollups gives all its records one seq, so that a stream keeps only the first.
func (a *alteration) dropRollups(c syntax.Clause) error {
	t, isView := a.table, !c.Force
	for _, name := range c.Names {
		switch {
		case name == t.Name:
			return refuse("Cannot drop base index by using DROP ROLLUP or DROP MATERIALIZED VIEW.")
		case t.Index(name) == nil && c.IfExists:
			return nil
		case t.Index(name) == nil:
			return catalog.NotFound("Materialized view [%s] does not exist in table [%s]", name, t.Name)
		}
	}
	if err := a.checkNoTempPartitions(); err != nil && !isView {
		return err
	}
	seq := a.journal()
	for _, ix := range catalog.Filter(t.Indexes, func(ix *catalog.Index) bool { return slices.Contains(c.Names, ix.Name) }) {
		a.eraseIndex(t, ix)
		a.recordWith(a.db, t, wire.BinlogDropRollup, fields{
			"ctl": "internal", "dbId": a.db.ID, "tableId": t.ID, "tableName": t.Name, "indexId": ix.ID, "indexName": ix.Name,
			"isView": false, "forceDrop": c.Force, "recycleTime": 0,
		}, binlog.Record{Binlog: wire.Binlog{CommitSeq: seq}, Drops: binlog.Dropped{Indexes: []int64{ix.ID}}})
	}
	return nil
}

func (a *alteration) renameRollup(c syntax.Clause) error {
	t, ix := a.table, a.table.Index(c.Name)
	switch {
	case c.Name == t.Name:
		return refuse("Using ALTER TABLE RENAME to change table name")
	case c.Name == c.Arg:
		return refuse("Same rollup name")
	case ix == nil:
		return refuse("Rollup index[%s] does not exists", c.Name)
	case t.Index(c.Arg) != nil:
		return refuse("Rollup name[%s] is already used", c.Arg)
	}
	if err := catalog.CheckTableName(c.Arg); err != nil {
		return err
	}
	ix.Name = c.Arg
	a.log(wire.BinlogRenameRollup, renamed(a.db, t, fields{"ind": ix.ID, "nR": c.Arg, "oR": c.Name}))
	return nil
}

// createSyncView makes a materialized view that is an index of the one table that it reads.
func (s *stmt) createSyncView() error {
	q := s.Query
	selection := q.Selects[0]
	if len(q.Selects) > 1 || len(selection.From) != 1 || selection.From[0].Query != nil || selection.From[0].Func {
		return refuse("subquery or join is not supported")
	}
	plan, err := query.Bind(q, s)
	if err != nil {
		return err
	}
	db, t, err := s.lookup(selection.From[0].Name)
	if err != nil {
		return err
	}
	a := &alteration{s, db, t}
	if t.Kind == catalog.View {
		return refuse("subquery or join is not supported")
	}
	def := catalog.SyncViewDef{Name: s.Name.Table, Query: q.Text, Columns: plan.ViewColumns(), Grouped: selection.GroupBy != nil, KeyCount: len(q.OrderBy)}
	if len(def.Columns) != len(selection.Items) {
		return refuse("The materialized view currently does not support * in select statement")
	}
	for i, item := range selection.Items {
		defineColumn(&def.Columns[i], q, item.Expr)
	}
	ix, err := t.NewSyncView(def, s.nextID())
	if err = cmp.Or(t.CheckIdle(), a.checkNoTempPartitions(), err); err != nil {
		return err
	}
	s.recordAlterJob(a.startRollup(ix))
	return nil
}

// defineColumn splits a select item into what a load computes for each row, and how rows are merged.
func defineColumn(column *catalog.Column, q *syntax.Query, e *syntax.Expr) {
	column.Define, column.Uses = q.Render(e), e.Columns()
	if e.Kind != syntax.Call || len(e.Args) != 1 {
		return
	}
	switch e.Text {
	case "sum", "min", "max", "bitmap_union", "hll_union":
		column.Agg, column.Define = strings.ToUpper(e.Text), q.Render(e.Args[0])
	case "count":
		if column.Agg, column.Define = "SUM", "1"; e.Args[0].Kind != syntax.Star {
			column.Define = "if(" + q.Render(e.Args[0]) + " IS NULL, 0, 1)"
		}
	}
}
