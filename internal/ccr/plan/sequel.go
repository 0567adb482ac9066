package plan

import (
	"cmp"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// listedWrites bounds how many of a table's records a Sequel keeps.
const listedWrites = 20

// Sequel is what has become of a job's source since the job stopped for good.
type Sequel struct {
	// Catalog is read before the binlog, so that no write is in it and in no record.
	Catalog *doris.Catalog
	// Definitions are by source id. They are needed only if records have Expired, or for a Reversal.
	Definitions map[int64]doris.Definition
	// Expired says that the source has removed some of the records since.
	Expired bool
	// Restore is the source's newest RESTORE.
	Restore int64

	tables map[int64]*episode
}

// An episode is the records about one table.
type episode struct {
	writes  []job.Write
	total   int
	loaded  map[int64]bool // partitions
	altered bool           // by more than its partitions tell
}

// Add takes the next record.
func (q *Sequel) Add(r binlog.Record) {
	if harmless(r) {
		return
	}
	if q.tables == nil {
		q.tables = map[int64]*episode{}
	}
	for _, id := range r.Tables {
		if q.tables[id] == nil {
			q.tables[id] = &episode{loaded: map[int64]bool{}}
		}
		q.tables[id].add(r, id)
	}
}

// harmless recognises the records that change no table, and those of a table's demotion.
func harmless(r binlog.Record) bool {
	if c, ok := r.Change.(*binlog.ModifyProperties); ok {
		return c.Properties["is_being_synced"] != "" || c.Properties[DynamicEnable] == "false"
	}
	return r.Change == nil
}

func (e *episode) add(r binlog.Record, table int64) {
	w := job.Write{Seq: r.Seq, Time: doris.Time(r.Millis).UTC(), Kind: r.Type.String()}
	switch c := r.Change.(type) {
	case *binlog.Upsert:
		w.Kind, w.Label = "load", c.Label
		for _, p := range c.Tables[table].Partitions {
			e.loaded[p.ID] = true
		}
		for _, rows := range c.Tables[table].Rows {
			w.Rows += rows
		}
	case *binlog.AddPartition, *binlog.DropPartition, *binlog.Truncate, *binlog.ReplacePartitions:
	default:
		e.altered = true
	}
	if e.total++; len(e.writes) < listedWrites {
		e.writes = append(e.writes, w)
	}
}

func (q *Sequel) episode(table int64) episode {
	if e := q.tables[table]; e != nil {
		return *e
	}
	return episode{}
}

// Doubt says why the target's table may not be the source's as of the job's position, or is
// empty. A table that the job leaves out raises none.
func (s *State) Doubt(t *Table) string {
	switch m := t.Target; {
	case m == nil && (!t.Wanted || t.State == job.TableNotReplicated):
		return ""
	case t.State != job.TableStreaming || m == nil:
		return cmp.Or(t.Cause, "it has yet to be created")
	case t.Behind:
		return "it is catching up after a copy"
	case m.Foreign:
		return "someone else changed it on the target"
	case t.Altering:
		return "it is being altered at the source"
	case m.Gapped && s.Unverified:
		return "it has not been compared with the source since a hole in the binlog"
	case m.Name != s.TargetName(t.Name) || slices.ContainsFunc(s.Pending, func(step Step) bool { return slices.Contains(step.Tables, t.ID) }):
		return "a statement of the source's has yet to run on it"
	}
	return ""
}

// Doubts lists the tables and views that raise one, and those that a delay has left with too little
// or too much. A failback needs no doubt about these, since their versions tell.
func (s *State) Doubts() (doubts []job.TableStatus) {
	for _, status := range s.tableStatuses() {
		if t := s.Tables[status.SourceID]; t != nil {
			caveat, _ := s.tableCaveat(t)
			status.Cause = cmp.Or(s.Doubt(t), caveat)
		} else if status.State != job.TableHalted && status.State != job.TableGone {
			continue
		}
		if status.Cause != "" {
			doubts = append(doubts, status)
		}
	}
	return doubts
}
