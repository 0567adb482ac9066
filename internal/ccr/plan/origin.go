package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// An origin is where a source partition's tablets were last seen.
//
// Doris stops listing a partition when it is dropped, truncated or overwritten, but the BEs keep
// its tablets and their binlogs for as long as it is in the FE's recycle bin. So a job that
// holds back notes them while it can, and can still fetch the loads that came before a DROP.
type origin struct {
	Partition wire.PartitionMeta `json:"partition"`
	// Gone is a commit seq by which the source no longer listed it.
	Gone int64 `json:"gone,omitempty"`
}

const originItems = PartitionItems + "origin/"

func originItem(id int64) string { return fmt.Sprint(originItems, id) }

// NoteOrigins takes in a listing of the source, after which tip was its newest record.
func (s *State) NoteOrigins(catalog *doris.Catalog, tip int64) {
	listed := map[int64]bool{}
	for id, meta := range catalog.Tables {
		if t := s.Tables[id]; s.TargetName(meta.Name) == "" && (t == nil || !t.Wanted) {
			continue
		}
		for _, p := range meta.Partitions {
			listed[p.ID] = true
			if o := (&origin{Partition: withoutVersions(p)}); !reflect.DeepEqual(o, s.origins[p.ID]) {
				s.origins[p.ID], s.items[originItem(p.ID)] = o, *o
			}
		}
	}
	cursor := s.Cursor()
	for id, o := range s.origins {
		switch {
		case listed[id]:
		case o.Gone == 0:
			o.Gone = tip + 1 // Doris changes its catalog a moment before it logs that
			s.items[originItem(id)] = *o
		case cursor >= o.Gone:
			delete(s.origins, id)
			s.items[originItem(id)] = nil
		}
	}
}

// withoutVersions keeps what no load changes, so that an origin is rarely stored again.
func withoutVersions(p wire.PartitionMeta) wire.PartitionMeta {
	kept := wire.PartitionMeta{ID: p.ID, Name: p.Name}
	for _, index := range p.Indexes {
		tablets := make([]wire.TabletMeta, len(index.Tablets))
		for i, tablet := range index.Tablets {
			tablets[i].ID = tablet.ID
			for _, replica := range tablet.Replicas {
				tablets[i].Replicas = append(tablets[i].Replicas, wire.ReplicaMeta{BackendID: replica.BackendID})
			}
			slices.SortFunc(tablets[i].Replicas, func(a, b wire.ReplicaMeta) int { return cmp.Compare(a.BackendID, b.BackendID) })
		}
		kept.Indexes = append(kept.Indexes, wire.IndexMeta{ID: index.ID, Name: index.Name, Tablets: tablets})
	}
	return kept
}

// ForgetOrigins is for a job that no longer holds back, once it has worked off its backlog.
func (s *State) ForgetOrigins() {
	for id := range s.origins {
		s.items[originItem(id)] = nil
	}
	clear(s.origins)
}

// salvage plans a load of a partition that the source no longer lists. If its tablets are
// unknown or erased it returns nil, and notes that the target's partition falls short.
func (l *Loader) salvage(t *Table, seq int64, p binlog.UpsertPartition, target *Partition, written []int64) *Write {
	s, m := l.State, t.Target
	if target == nil || target.SourceID != 0 && target.SourceID != p.ID && !target.Temp || seq <= target.Barrier {
		return nil
	}
	missed := m.Missed[target.ID]
	if target.Hollow || missed != 0 && missed <= seq {
		return nil
	}
	o := s.origins[p.ID]
	if o != nil && cmp.Or(target.SourceID, p.ID) == p.ID && p.Version == cmp.Or(l.planned[target], target.Version)+1 && !l.Lost[LostVersion{p.ID, p.Version}] {
		if routes, err := s.route(t, l.Layouts[t.ID], &o.Partition, target, written); err == nil {
			for i := range routes {
				routes[i].Salvaged = true
			}
			l.planned[target] = p.Version
			return &Write{TargetID: target.ID, SourceID: p.ID, Version: p.Version, Routes: routes}
		}
	}
	if target.Hollow = target.Temp; target.Hollow {
		s.touchPartition(m, target)
	} else {
		s.miss(t, target, seq)
	}
	return nil
}

// miss notes that a partition lacks a load. Any job does, since it may yet be given a mark.
func (s *State) miss(t *Table, p *Partition, seq int64) {
	if first := t.Target.Missed[p.ID]; first != 0 && first <= seq {
		return
	}
	if s.spec.HoldsBack() {
		s.Note("loads_missed", t.Label(), "partition %s lacks the loads from commit seq %d on: the source has dropped it, and its tablets are erased or unknown", p.Name, seq)
	}
	if t.Target.Missed == nil {
		t.Target.Missed = map[int64]int64{}
	}
	t.Target.Missed[p.ID] = seq
	s.touch(t)
	s.disturb(t)
}

// firstMissed returns the first load that a partition lacks, or zero.
func (m *Mirror) firstMissed() (first int64) {
	for _, seq := range m.Missed {
		first = min(cmp.Or(first, seq), seq)
	}
	return first
}
