package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

// Load is one statement's write to one table: one new version in each of its partitions.
// On the target it is a transaction or a sub-transaction.
type Load struct {
	Table    *Table
	TargetID int64
	Writes   []Write
	Rows     int64
	order    int // within its source transaction
}

// Write is one new version of one partition.
type Write struct {
	SourceID, TargetID int64
	Version            int64
	Routes             []Route
}

// Txn is a run of source transactions that the target commits as one.
type Txn struct {
	Loads  []Load
	First  int64  // the first record's seq
	Seq    int64  // the last record's
	Millis int64  // and its time
	Label  string // the first record's label at the source

	records, tablets int
	Rows             int64
}

// A transaction stays small enough to be ingested well within the 30 minutes after which
// Doris takes a sub-transaction's rowsets for orphans.
const (
	maxTxnTablets = 4096
	maxTxnRows    = 5_000_000
)

// LostVersion is a version of a source partition that no replica has the binlog of.
type LostVersion struct{ Partition, Version int64 }

// Loader turns load records into transactions.
type Loader struct {
	State   *State
	Layouts map[int64]*Layout // by source table id, for each of LoadedTables
	Lost    map[LostVersion]bool
	// MaxLoads bounds a transaction of several records. One record is never split.
	MaxLoads int
	// Admits, unless it is nil, can keep a version back. Held is set if that stops the first record.
	Admits func(SourceVersion) bool
	Held   *SourceVersion
	// Allows, unless it is nil, is asked about each record's loads in turn, and can end the plan before them.
	Allows func(*Txn) bool

	planned map[*Partition]int64 // versions after the transactions so far
}

// IsLoad reports whether a record is for a Loader: a load, or a record with nothing to do.
func IsLoad(r binlog.Record) bool {
	_, upsert := r.Change.(*binlog.Upsert)
	return upsert || r.Change == nil
}

// LoadedTables lists the tables that some of the records are due for.
func (s *State) LoadedTables(records []binlog.Record) []*Table {
	tables := map[int64]*Table{}
	for _, r := range records {
		if upsert, ok := r.Change.(*binlog.Upsert); ok {
			for id := range upsert.Tables {
				if t := s.Tables[id]; s.due(t, r.Seq) {
					tables[id] = t
				}
			}
		}
	}
	return slices.Collect(maps.Values(tables))
}

// An obstacle is what keeps a record from being loaded, and what to do about it.
type obstacle func()

// Plan returns the transactions for as many of the records as can be loaded, and how many
// those are. If that is none, it has dealt with what stands in the way of the first, or was not allowed it.
func (l *Loader) Plan(records []binlog.Record) (txns []*Txn, taken int) {
	l.planned = map[*Partition]int64{}
	txn := &Txn{}
	for _, r := range records {
		next, remedy := l.record(r)
		if remedy != nil && taken == 0 {
			remedy()
			return nil, 0
		} else if remedy != nil || l.Allows != nil && !l.Allows(next) {
			break
		}
		if !l.fits(txn, next) {
			txns, txn = append(txns, txn), &Txn{}
		}
		txn.add(next)
		taken++
	}
	return append(txns, txn), taken
}

func (l *Loader) fits(txn, next *Txn) bool {
	return txn.records == 0 || next.records == 0 ||
		len(txn.Loads)+len(next.Loads) <= l.MaxLoads && txn.tablets+next.tablets <= maxTxnTablets && txn.Rows+next.Rows <= maxTxnRows
}

func (txn *Txn) add(next *Txn) {
	if txn.records == 0 {
		txn.First, txn.Label = next.Seq, next.Label
	}
	txn.Loads, txn.Seq, txn.Millis = append(txn.Loads, next.Loads...), next.Seq, max(txn.Millis, next.Millis)
	txn.records, txn.tablets, txn.Rows = txn.records+next.records, txn.tablets+next.tablets, txn.Rows+next.Rows
}

func (l *Loader) record(r binlog.Record) (*Txn, obstacle) {
	txn := &Txn{Seq: r.Seq, Millis: r.Millis}
	upsert, ok := r.Change.(*binlog.Upsert)
	if !ok {
		return txn, nil
	}
	for _, id := range slices.Sorted(maps.Keys(upsert.Tables)) {
		if t := l.State.Tables[id]; l.State.due(t, r.Seq) {
			loads, remedy := l.table(t, r.Seq, upsert)
			if remedy != nil {
				return nil, remedy
			}
			txn.Loads = append(txn.Loads, loads...)
		}
	}
	slices.SortStableFunc(txn.Loads, func(a, b Load) int { return cmp.Compare(a.order, b.order) })
	for _, load := range txn.Loads {
		txn.records, txn.Label, txn.Rows = 1, upsert.Label, txn.Rows+load.Rows
		for _, w := range load.Writes {
			txn.tablets += len(w.Routes)
		}
	}
	return txn, nil
}

// table plans one table's share of a record: a load for each statement that wrote it.
func (l *Loader) table(t *Table, seq int64, upsert *binlog.Upsert) (loads []Load, _ obstacle) {
	share := upsert.Tables[t.ID]
	order := func(p binlog.UpsertPartition) int { return slices.Index(upsert.SubTxns, p.SubTxn) }
	partitions := slices.Clone(share.Partitions)
	slices.SortStableFunc(partitions, func(a, b binlog.UpsertPartition) int { return cmp.Compare(order(a), order(b)) })
	for _, p := range partitions {
		w, remedy := l.write(t, seq, p, share.Indexes)
		if remedy != nil {
			return nil, remedy
		} else if w == nil {
			continue
		}
		if len(loads) == 0 || loads[len(loads)-1].order != order(p) {
			loads = append(loads, Load{Table: t, TargetID: t.Target.ID, order: order(p)})
		}
		load := &loads[len(loads)-1]
		load.Writes = append(load.Writes, *w)
		for _, route := range w.Routes {
			load.Rows += share.Rows[route.Source.ID]
		}
	}
	return loads, nil
}

// write plans one new version. It returns neither for a version that is to be passed over.
func (l *Loader) write(t *Table, seq int64, p binlog.UpsertPartition, written []int64) (*Write, obstacle) {
	s, layout := l.State, l.Layouts[t.ID]
	heal := func(format string, args ...any) obstacle {
		return func() { s.heal(t, format, args...) }
	}
	source, target := layout.source[p.ID], layout.byRange[rangeKey{doris.NormalRange(p.Range), p.Temp}]
	switch {
	case source == nil:
		// The source has dropped it. The record of that lies ahead, or else an audit finds
		// that there is none. The lists of dropped ids cannot tell the two apart: they miss the
		// temporary partitions of a truncated table, and a restart costs them the replaced ones.
		return l.salvage(t, seq, p, target, written), nil
	case target == nil && p.Temp:
		return nil, nil // older than the copy; the table is recopied if this ever replaces anything
	case target == nil || target.SourceID != 0 && target.SourceID != p.ID:
		return nil, heal("a load wrote to partition %s, which the binlog never made", source.Name)
	case seq <= target.Barrier:
		return nil, nil
	}

	at := cmp.Or(l.planned[target], target.Version)
	var fault string
	if p.Version != at+1 {
		fault = fmt.Sprintf("partition %s is at version %d, and the next load makes version %d", target.Name, at, p.Version)
	} else if l.Lost[LostVersion{p.ID, p.Version}] {
		fault = fmt.Sprintf("no source replica has the binlog of partition %s, version %d", target.Name, p.Version)
	}
	routes, err := s.route(t, layout, source, target, written)
	if rollup, ok := errors.AsType[droppedRollup](err); ok {
		return nil, func() {
			a := alteration{State: s, table: t, mirror: t.Target}
			a.dropRollupsByName([]string{rollup.name})
			s.Pending, s.PendingSeq = a.steps, seq
		}
	} else if err != nil {
		return nil, func() { s.recopy(t, err.Error()) }
	} else if fault != "" {
		return nil, func() { target.SourceID = p.ID; s.healPartitions(t, fault, target) }
	} else if next := (SourceVersion{p.ID, p.Version}); l.Admits != nil && !l.Admits(next) {
		return nil, func() { l.Held = &next }
	}
	l.planned[target] = p.Version
	return &Write{TargetID: target.ID, SourceID: p.ID, Version: p.Version, Routes: routes}, nil
}
