// Package binlog keeps a frontend's binlog: a stream of records for each database and
// table, their removal, readers' locks, and the ids that the records say were dropped.
// It takes no locks of its own.
package binlog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// WholeDatabase stands for the database where a table id is expected.
const WholeDatabase = -1

// Dropped lists the objects that a record removes, or brings back.
type Dropped struct{ Partitions, Tables, Indexes []int64 }

// Record is an entry of one or more streams.
type Record struct {
	wire.Binlog
	Drops, Recovers Dropped

	// Versions are what an UPSERT made, for the backends to forget along with the record.
	Versions map[*catalog.Partition]int64
	// Replayed is Data as an FE builds it from the journal, if that differs.
	Replayed func() string
	// Unjournaled marks a record that only the master that wrote it has.
	Unjournaled bool
}

func (r *Record) size() int64 { return int64(80 + 8*len(r.TableIDs) + len(r.Data)) }

// Settings looks up the binlog properties of a database, or of one of its tables.
// It returns nil for one that does not exist.
type Settings func(db, table int64) catalog.Props

// Log is a cluster's binlog.
type Log struct {
	settings  Settings
	cache     map[int64]catalog.Props // by database or table id
	databases map[int64]*database
}

type database struct {
	streams                     map[int64]*Stream // by table id, and WholeDatabase
	partitions, tables, indexes map[int64]int64   // the seq of each drop
}

func newDatabase() *database {
	return &database{streams: map[int64]*Stream{}, partitions: map[int64]int64{}, tables: map[int64]int64{}, indexes: map[int64]int64{}}
}

// New returns an empty log.
func New(settings Settings) *Log {
	return &Log{settings: settings, cache: map[int64]catalog.Props{}, databases: map[int64]*database{}}
}

// config reads settings through a cache, as Doris does. So with a warm cache the record
// that turns the binlog off is kept, and the one that turns it on is not; and with a cold
// one, a table that is already gone counts as off.
func (l *Log) config(db, table int64) catalog.Props {
	id := cmp.Or(max(table, 0), db)
	if l.cache[id] == nil {
		if props := l.settings(db, table); props != nil {
			l.cache[id] = props.Binlog()
		}
	}
	return l.cache[id]
}

func (l *Log) enabled(db, table int64) bool { return l.config(db, table).Bool(catalog.PropBinlog) }

// Append adds a record if its database or one of its tables has the binlog on.
func (l *Log) Append(r *Record) {
	on := l.enabled(r.DBID, WholeDatabase)
	if on || slices.ContainsFunc(r.TableIDs, func(id int64) bool { return l.enabled(r.DBID, id) }) {
		l.keep(r, on)
	}
	if r.RemoveEnableCache && len(r.TableIDs) == 0 {
		delete(l.cache, r.DBID)
	} else if r.RemoveEnableCache {
		delete(l.cache, r.TableIDs[0])
	}
}

func (l *Log) keep(r *Record, databaseOn bool) {
	db := l.databases[r.DBID]
	if db == nil {
		db = newDatabase()
		l.databases[r.DBID] = db
	}
	db.noteDrops(r)
	if !db.stream(WholeDatabase, r).add(r) || r.Type == wire.BinlogCreateTable || r.Type == wire.BinlogDropTable {
		return
	}
	for _, id := range r.TableIDs {
		if db.streams[id] != nil || databaseOn || l.enabled(r.DBID, id) {
			db.stream(id, r).add(r)
			r.TableRef++
		}
	}
}

func (db *database) stream(id int64, first *Record) *Stream {
	if db.streams[id] == nil {
		dummy := wire.Binlog{CommitSeq: -1, Timestamp: time.Now().UnixMilli(), Type: wire.BinlogDummy, DBID: first.DBID, Belong: id}
		db.streams[id] = &Stream{dummy: dummy, locks: map[string]int64{}}
	}
	return db.streams[id]
}

func (db *database) noteDrops(r *Record) {
	note := func(seqs map[int64]int64, dropped, recovered []int64) {
		for _, id := range dropped {
			seqs[id] = r.CommitSeq
		}
		for _, id := range recovered {
			delete(seqs, id)
		}
	}
	note(db.partitions, r.Drops.Partitions, r.Recovers.Partitions)
	note(db.tables, r.Drops.Tables, r.Recovers.Tables)
	note(db.indexes, r.Drops.Indexes, nil)
}

// Stream returns a database's or a table's stream, or the code that says which is missing.
func (l *Log) Stream(db, table int64) (*Stream, wire.Code) {
	switch d := l.databases[db]; {
	case d == nil:
		return nil, wire.BinlogNotFoundDB
	case d.streams[table] == nil:
		return nil, wire.BinlogNotFoundTable
	default:
		return d.streams[table], wire.OK
	}
}

// Each visits the streams that have limits of their own, in the order of their ids.
func (l *Log) Each(visit func(db, table int64, s *Stream, settings catalog.Props)) {
	for _, db := range slices.Sorted(maps.Keys(l.databases)) {
		streams := l.databases[db].streams
		for _, table := range slices.Sorted(maps.Keys(streams)) {
			if (table == WholeDatabase) == l.enabled(db, WholeDatabase) {
				visit(db, table, streams[table], l.config(db, table).Binlog())
			}
		}
	}
}

// Dropped returns the ids that a database's records say were dropped, with the seq of each drop.
func (l *Log) Dropped(db int64) (partitions, tables, indexes map[int64]int64) {
	if d := l.databases[db]; d != nil {
		return maps.Clone(d.partitions), maps.Clone(d.tables), maps.Clone(d.indexes)
	}
	return map[int64]int64{}, map[int64]int64{}, map[int64]int64{}
}

// Collect removes the records that are past their limits or below every lock, and returns them.
func (l *Log) Collect(now time.Time) (removed []*Record) {
	for id, db := range l.databases {
		whole, upTo := db.streams[WholeDatabase], int64(-1)
		if l.enabled(id, WholeDatabase) {
			upTo = whole.expired(l.config(id, WholeDatabase), now, slices.Collect(maps.Values(db.streams)))
			for _, s := range db.streams {
				removed = append(removed, s.removeThrough(upTo)...)
			}
		} else {
			for _, r := range l.collectTables(id, db, now) {
				removed, upTo = append(removed, r), max(upTo, r.CommitSeq)
			}
			whole.removeUnreferenced(upTo)
		}
		if upTo >= 0 {
			for _, seqs := range []map[int64]int64{db.partitions, db.tables, db.indexes} {
				maps.DeleteFunc(seqs, func(_, seq int64) bool { return seq < upTo })
			}
		}
	}
	return removed
}

// collectTables applies each table's own limits, and returns the records removed.
func (l *Log) collectTables(id int64, db *database, now time.Time) (removed []*Record) {
	for table, s := range db.streams {
		if table == WholeDatabase || l.config(id, table) == nil {
			continue
		}
		last := s.last().CommitSeq
		if l.enabled(id, table) {
			last = s.expired(l.config(id, table), now, []*Stream{s})
		}
		for _, r := range s.removeThrough(last) {
			r.TableRef--
			removed = append(removed, r)
		}
	}
	return removed
}

// Replay makes the log what a new master has, which built it from the journal: it has
// no locks, no barriers and a cold cache.
func (l *Log) Replay() {
	clear(l.cache)
	for _, db := range l.databases {
		for _, s := range db.streams {
			clear(s.locks)
			s.filter(func(r *Record) bool { return !r.Unjournaled })
		}
		for _, r := range db.streams[WholeDatabase].records {
			if r.Replayed != nil {
				r.Data, r.Replayed = r.Replayed(), nil
			}
		}
		for _, s := range db.streams {
			s.measure()
		}
	}
}

// LoadImage makes the log what a restarted frontend has. Its table streams gain the
// CREATE_TABLE and DROP_TABLE records, a replaced partition is no longer listed as
// dropped, and records of unknown types are gone.
func (l *Log) LoadImage() {
	l.Replay()
	for id, db := range l.databases {
		whole := db.streams[WholeDatabase]
		whole.filter(func(r *Record) bool { return r.Type <= wire.BinlogModifyDistributionType })
		old, on := db.streams, l.enabled(id, WholeDatabase)
		*db = *newDatabase()
		db.streams[WholeDatabase] = whole
		for table, s := range old {
			if table != WholeDatabase && (on || l.enabled(id, table)) {
				db.streams[table] = &Stream{dummy: s.dummy, locks: s.locks}
			}
		}
		for _, r := range whole.records {
			if r.TableRef = 0; r.Type != wire.BinlogReplacePartitions {
				db.noteDrops(r)
			}
			for _, table := range r.TableIDs {
				if (on || l.enabled(id, table)) && db.stream(table, r).add(r) {
					r.TableRef++
				}
			}
		}
	}
	clear(l.cache)
}
