package plan

import (
	"cmp"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

// Backlog works out how the source stood at a Heritage's position. The catalog is ahead of
// that, so for each name and version it goes by the first record after the position, which
// tells what came before, and by the catalog only where there is no such record.
//
// So the catalog has to be read first, and the binlog at least up to that moment.
type Backlog struct {
	Catalog *doris.Catalog
	// From is the record that reading began after. It is later than the position if the
	// records between are gone, or concern none of the job's tables.
	From int64
	// Lost has the tables that some of the records which are gone did concern.
	Lost map[int64]bool

	heritage *Heritage
	barriers map[int64]int64           // by source partition
	namings  map[int64][]naming        // by table
	changes  map[int64][]binlog.Record // by table; neither loads nor namings
	versions map[int64]int64           // by source partition, before its first load
	doubted  *binlog.Upsert            // the Heritage's Doubt, if that is a load
}

// A naming is a record that changed a table's name. Before its creation and after its drop,
// a table has the name "".
type naming struct {
	seq     int64
	was     string
	unsaid  bool // older versions do not log the old name
	created *binlog.CreateTable
}

// NewBacklog returns a backlog with no records.
func NewBacklog(h *Heritage, catalog *doris.Catalog) *Backlog {
	b := &Backlog{
		Catalog: catalog, From: h.Position, Lost: map[int64]bool{}, heritage: h,
		barriers: map[int64]int64{}, namings: map[int64][]naming{}, changes: map[int64][]binlog.Record{}, versions: map[int64]int64{},
	}
	for id, t := range catalog.Tables {
		heir := b.heir(id)
		for _, p := range t.Partitions {
			if b.barriers[p.ID] = h.PartitionSeqs[p.ID]; slices.Contains(heir.Partitions, p.Name) {
				b.barriers[p.ID] = max(b.barriers[p.ID], heir.PartitionsSeq)
			}
		}
	}
	return b
}

func (b *Backlog) heir(id int64) *Heir { return cmp.Or(b.heritage.Tables[id], &Heir{}) }

// Held is the last record that the target's copy of a table holds.
func (b *Backlog) Held(id int64) int64 { return max(b.From, b.heir(id).Seq) }

// Add takes the next record.
func (b *Backlog) Add(r binlog.Record) {
	name := func(id int64, n naming) {
		n.seq = r.Seq
		b.namings[id] = append(b.namings[id], n)
	}
	switch c := r.Change.(type) {
	case nil:
	case *binlog.Upsert:
		b.addLoad(r.Seq, c)
	case *binlog.CreateTable:
		name(c.TableID, naming{created: c})
	case *binlog.DropTable:
		name(c.TableID, naming{was: c.Name, unsaid: c.Name == ""})
	case *binlog.RenameTable:
		name(c.TableID, naming{was: c.Old, unsaid: c.Old == ""})
	case *binlog.ReplaceTable:
		name(c.OldID, naming{was: c.OldName})
		name(c.NewID, naming{was: c.NewName})
	default:
		if ChangesNames(r) { // a RECOVER
			name(first(r.Tables), naming{})
		}
		for _, id := range r.Tables {
			if r.Seq > b.Held(id) {
				b.changes[id] = append(b.changes[id], r)
			}
		}
	}
}

func (b *Backlog) addLoad(seq int64, upsert *binlog.Upsert) {
	if seq == b.heritage.Doubt {
		b.doubted = upsert
	}
	for id, share := range upsert.Tables {
		for _, p := range share.Partitions {
			if before, seen := b.versions[p.ID]; seq > max(b.Held(id), b.barriers[p.ID]) && (!seen || p.Version <= before) {
				b.versions[p.ID] = p.Version - 1
			}
		}
	}
}

// nameAt is a table's name after the record at seq. otherwise stands in for one that is in no record.
func (b *Backlog) nameAt(id, seq int64, otherwise string) string {
	for _, n := range b.namings[id] {
		if n.seq > seq && n.unsaid {
			return otherwise
		} else if n.seq > seq {
			return n.was
		}
	}
	if meta := b.Catalog.Tables[id]; meta != nil {
		return meta.Name
	}
	return ""
}

// namesFrom is the first position at which no name on the target is from the future, as
// those of a copy can be, and that of a statement in doubt.
func (b *Backlog) namesFrom() int64 {
	position := b.From
	for id, namings := range b.namings {
		for _, n := range namings {
			if n.seq <= b.Held(id) || n.seq == b.heritage.Doubt {
				position = max(position, n.seq)
			}
		}
	}
	return position
}

// creation returns the record that made a table, if the backlog has it.
func (b *Backlog) creation(id int64) (seq int64, c *binlog.CreateTable) {
	n := first(b.namings[id])
	return n.seq, n.created
}

// rewritten reports whether a record lies ahead that costs the table a copy anyway. ccr-syncer
// passes over the loads before it, so until then the table's versions mean nothing.
func (b *Backlog) rewritten(id int64) bool {
	return slices.ContainsFunc(b.changes[id], func(r binlog.Record) bool {
		switch c := r.Change.(type) {
		case *binlog.AlterJob:
			return c.State == "FINISHED"
		case *binlog.Recover, *binlog.Unknown:
			return true
		}
		return false
	})
}

// survivors follows a table's partitions through the backlog. It returns those that are
// neither dropped, truncated nor overwritten, by the names that they end up with.
func (b *Backlog) survivors(t *Table) map[string]*Partition {
	alive := map[string]*Partition{}
	for _, p := range t.Target.Partitions {
		alive[p.Name] = p
	}
	end := func(names ...string) {
		for _, name := range names {
			delete(alive, name)
		}
		if !t.Target.partitioned() {
			clear(alive)
		}
	}
	for _, r := range b.changes[t.ID] {
		if r.Seq <= t.Seq {
			continue
		}
		switch c := r.Change.(type) {
		case *binlog.RenamePartition:
			if p := alive[c.Old]; p != nil {
				delete(alive, c.Old)
				alive[c.New] = p
			}
		case *binlog.DropPartition:
			if !c.Temp {
				end(c.Name)
			}
		case *binlog.ReplacePartitions:
			end(c.Old...)
		case *binlog.Truncate:
			if end(c.Partitions()...); c.Whole {
				clear(alive)
			}
		}
	}
	return alive
}
