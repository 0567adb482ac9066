package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// Rift is how one table of the old source differs from what the target held when it was promoted.
//
// The job's state has stood still since then, so it has the versions that both sides shared. Those
// are what the old source is held to. The promoted side's versions of today prove nothing: one load
// on each side leaves them equal, and the rows different.
type Rift struct {
	job.Divergence
	// Source is nil if the old source no longer has the table.
	Source *wire.TableMeta
}

// Rifts compares the source with the job's last state of the target, by source table id.
// promoted is the target as it is now.
func (s *State) Rifts(q *Sequel, promoted *doris.Catalog) map[int64]*Rift {
	rifts := map[int64]*Rift{}
	for _, t := range s.Tables {
		if t.Target != nil {
			rifts[t.ID] = s.rift(t, q, promoted.Tables[t.Target.ID])
		}
	}
	for id, meta := range q.Catalog.Tables {
		if s.isNew(q, meta) {
			// Another database's ids may be those of ours.
			rifts[-id] = q.newRift(meta.Name, meta, job.SetAside, "the target never had this table")
		}
	}
	maps.DeleteFunc(rifts, func(_ int64, r *Rift) bool { return r == nil })
	return rifts
}

// isNew reports whether the job would have taken a table, had it heard of it. One that it knew and
// could not copy is not new, and the source keeps its only copy.
func (s *State) isNew(q *Sequel, meta *wire.TableMeta) bool {
	known := s.Tables[meta.ID] != nil && q.Catalog.DatabaseID == s.SourceDB
	return !known && s.TargetName(meta.Name) != "" && !meta.IsAsyncView()
}

// sourceOf returns a table as the source has it now, or nil.
func (s *State) sourceOf(t *Table, q *Sequel) *wire.TableMeta {
	if q.Catalog.DatabaseID != s.SourceDB {
		return nil
	}
	return q.Catalog.Tables[t.ID]
}

func (q *Sequel) newRift(name string, source *wire.TableMeta, remedy job.Remedy, cause string) *Rift {
	r := &Rift{Divergence: job.Divergence{Table: name, Remedy: remedy, Cause: cause}, Source: source}
	if source != nil {
		e := q.episode(source.ID)
		r.Writes, r.Total = e.writes, e.total
	}
	return r
}

func (s *State) rift(t *Table, q *Sequel, promoted *wire.TableMeta) *Rift {
	source, m := s.sourceOf(t, q), t.Target
	whole := func(cause string) *Rift { return q.newRift(t.Label(), source, job.RecopyTable, cause) }
	switch doubt := s.Doubt(t); {
	case source == nil:
		return whole("the source has dropped or replaced it")
	case doubt != "":
		return whole("when the target was promoted: " + doubt)
	case q.Restore > s.SourceRestore && q.Expired:
		return whole("there was a RESTORE into the source, and its binlog has expired, so equal versions prove nothing")
	case source.Name != t.Name || q.episode(t.ID).altered || len(source.Partitions) > 0 && !slices.Equal(rollups(source), m.Rollups):
		return whole("the source has altered it")
	case q.Expired && (len(m.Tolerated) > 0 || m.Fingerprint != fingerprint(q.Definitions[t.ID])):
		return whole("the source's binlog has expired, and the two definitions are not the same")
	}

	r := q.newRift(t.Name, source, job.RecopyPartitions, "the source has changed partitions")
	paired := map[int64]bool{}
	for _, from := range source.Partitions {
		p := m.twin(from)
		switch {
		case p == nil && from.Range != "" && !m.hasRange(from.Range):
			r.Surplus = append(r.Surplus, from.Name)
			continue
		case p == nil:
			return whole("the source has renamed partitions, or has temporary ones")
		case p.SourceID != 0 && p.SourceID != from.ID, p.Version != from.VisibleVersion, q.episode(t.ID).loaded[from.ID]:
			r.Partitions = append(r.Partitions, from.Name)
		}
		paired[p.ID] = true
	}
	// A partition that both sides have dropped since, as their calendars do, is no loss.
	for id := range partitionsByID(promoted) {
		if p := m.Partitions[id]; p != nil && !paired[id] {
			return whole("the source has dropped partitions that the target has")
		}
	}
	slices.Sort(r.Partitions)
	slices.Sort(r.Surplus)
	switch {
	case r.Partitions == nil && r.Surplus == nil:
		return nil
	case r.Partitions != nil && (len(r.Partitions) == len(paired) || source.Name != m.Name || m.hasTemp()):
		return whole("the source has written to it") // see healPartitions
	}
	return r
}

// twin finds the target's partition that has the name and the range of the source's.
func (m *Mirror) twin(from wire.PartitionMeta) *Partition {
	for _, temp := range []bool{true, false} {
		if p := m.partition(from.Name, temp); p != nil && p.Range == from.Range {
			return p
		}
	}
	return nil
}

// Divergences lists rifts by table, with a digest that any further write to those tables changes.
func Divergences(rifts map[int64]*Rift) (list []job.Divergence, sum string) {
	if len(rifts) == 0 {
		return nil, ""
	}
	var facts []string
	for id, r := range rifts {
		list, facts = append(list, r.Divergence), append(facts, fmt.Sprint(id, r.Table, r.Remedy, r.Partitions, r.Surplus))
		for _, p := range partitionsByID(r.Source) {
			facts = append(facts, fmt.Sprint(id, p.ID, p.VisibleVersion))
		}
	}
	slices.SortFunc(list, func(a, b job.Divergence) int {
		return strings.Compare(a.Table+string(a.Remedy), b.Table+string(b.Remedy))
	})
	slices.Sort(facts)
	return list, digest(facts)
}

// SalvageName names the table in which a failback keeps the rows of partitions that it overwrites.
func (r *Rift) SalvageName(failback int64) string {
	return keptName(fmt.Sprint(r.Source.ID, "_", r.Table), failback)
}

// Doomed names the partitions whose rows a copy of partitions overwrites or drops.
func (r *Rift) Doomed() (names []string) {
	for _, p := range r.Source.Partitions {
		if p.VisibleVersion > 1 && (slices.Contains(r.Partitions, p.Name) || slices.Contains(r.Surplus, p.Name)) {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	return names
}
