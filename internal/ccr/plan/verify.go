package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// SourceVersion is a version of a source partition.
type SourceVersion struct{ Partition, Version int64 }

// mend carries out an order to copy again what a verify has found to differ.
func (s *State) mend(o job.Order) {
	t := s.find(func(t *Table) bool { return t.Wanted && t.Name == o.Table })
	if t == nil || t.State != job.TableStreaming {
		return // it is being copied, or waits for the operator
	}
	var partitions []*Partition
	for _, name := range o.Partitions {
		if p := t.Target.partition(name, false); p != nil && p.SourceID != 0 {
			partitions = append(partitions, p)
		}
	}
	const cause = "a verify found that the target differs"
	if len(partitions) == 0 || len(partitions) < len(o.Partitions) {
		s.healFor(job.ForVerify, t, cause)
	} else {
		s.healPartitionsFor(job.ForVerify, t, fmt.Sprintf("%s in %d of its partitions", cause, len(partitions)), partitions)
	}
	if o.Approved && t.State == job.TableAwaitingApproval {
		s.beginCopy(job.ForVerify, t, cause)
		t.Repair.Approved = true
	}
}

// Paired returns a state for two databases that no job joins. Their tables pair by name, and
// their partitions by range. A table that the target lacks is halted.
func Paired(j job.Job, source, target *doris.Catalog) *State {
	s := New(j)
	s.SourceDB, s.Follows = source.DatabaseID, j.Spec.Source.Table
	for id, from := range source.Tables {
		name := s.TargetName(from.Name)
		if name == "" || from.IsAsyncView() {
			continue
		}
		t := &Table{ID: id, Name: from.Name, Wanted: true, State: job.TableHalted, Hold: HoldForeign, Cause: "the target has no such table"}
		if to := target.Named(name); to != nil {
			t.State, t.Hold, t.Cause, t.Target = job.TableStreaming, "", "", &Mirror{}
			t.Target.observe(Observed{Meta: to})
			t.Target.Fingerprint = ""
		}
		s.Tables[id] = t
	}
	return s
}

// Permanent lists the partitions that are not temporary, by name.
func (m *Mirror) Permanent() []*Partition {
	all := slices.DeleteFunc(slices.Collect(maps.Values(m.Partitions)), func(p *Partition) bool { return p.Temp })
	slices.SortFunc(all, func(a, b *Partition) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Counterpart finds a partition in the source's table, or returns nil.
func (p *Partition) Counterpart(source *wire.TableMeta) *wire.PartitionMeta {
	for i, from := range source.Partitions {
		if from.ID == p.SourceID || p.SourceID == 0 && from.Range == p.Range && (p.Range == "" || from.Name == p.Name) {
			return &source.Partitions[i]
		}
	}
	return nil
}

// Tampering says what someone else has changed in a target table, versions aside.
func (m *Mirror) Tampering(target Observed) *ForeignChange {
	seen := *target.Meta
	seen.Partitions = slices.Clone(seen.Partitions)
	for i, p := range seen.Partitions {
		if ours := m.Partitions[p.ID]; ours != nil {
			seen.Partitions[i].VisibleVersion = ours.Version
		}
	}
	return cmp.Or(m.Check(&seen), m.CheckDefinition(target.Definition))
}

// TraitMismatch names a difference in two tables' definitions, or returns the empty string.
func (t *Table) TraitMismatch(source, target Observed) string {
	from, to := source.Traits(), target.Traits()
	if t.Altering || len(source.Meta.Partitions) == 0 || len(target.Meta.Partitions) == 0 {
		from, to = traits(source.Definition, nil), traits(target.Definition, nil)
	}
	for _, trait := range differences(from, to) {
		if slices.Contains(t.Target.Tolerated, trait) {
			continue
		} else if slices.Contains(from, trait) {
			return "only the source's definition has " + trait
		}
		return "only the target's definition has " + trait
	}
	return ""
}

// PartitionMismatch names a partition that only one side has, or returns the empty string. temp
// has the ids of the source's temporary partitions.
func (m *Mirror) PartitionMismatch(source *wire.TableMeta, temp map[int64]bool) string {
	paired := map[int64]bool{}
	for _, p := range m.Permanent() {
		from := p.Counterpart(source)
		if from == nil || p.Range != "" && from.Name != p.Name {
			return "the source does not have the target's partition " + p.Name
		}
		paired[from.ID] = true
	}
	for _, from := range source.Partitions {
		if !paired[from.ID] && !temp[from.ID] {
			return "the target lacks partition " + from.Name
		}
	}
	return ""
}
