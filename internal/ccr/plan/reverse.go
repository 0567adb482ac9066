package plan

import (
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// Reversal is what it takes to turn a stopped job around.
type Reversal struct {
	// Job replicates from the promoted side to the old source.
	Job job.Job
	// Database is the promoted one's id. Position is the last record of its binlog before the
	// promotion, and Restore the newest RESTORE into it by then.
	Database, Position, Restore int64

	Sequel *Sequel
	Rifts  map[int64]*Rift
	// Discard says that the operator has given up what the rifts hold. Otherwise their tables halt.
	Discard bool
}

// Reverse returns the first state of the job for the way back, which needs no copy: each mirror
// becomes a source table as of the promotion, and each source table its mirror.
func (s *State) Reverse(r Reversal) *State {
	back := New(r.Job)
	back.SourceDB, back.Position, back.SourceRestore, back.Follows = r.Database, r.Position, r.Restore, back.spec.Source.Table
	back.SourceFrontends, back.TargetFrontends = s.TargetFrontends, s.SourceFrontends
	back.Misaligned, back.ViewsDue, back.StreamingAt = true, !s.spec.IsTableJob(), s.Now().UTC()
	back.Note("reversed", "", "replicating back to the source of the job %s, from commit seq %d", s.spec.Name, r.Position)

	for _, was := range s.Sorted() {
		if was.Target == nil {
			continue
		}
		t := &Table{ID: was.Target.ID, Name: was.Target.Name, Wanted: true, Seq: r.Position, Suspended: was.Suspended}
		if was.Scheduled() {
			t.Dynamic = "true" // its demotion has turned that off
		}
		if source := s.sourceOf(was, r.Sequel); source != nil {
			t.Target = was.Target.reflect(source, r.Sequel)
		}
		back.Tables[t.ID] = t
		back.resume(t)
		if rift := r.Rifts[was.ID]; rift != nil {
			back.bridge(t, rift, r.Discard)
		}
	}
	for id, rift := range r.Rifts {
		if rift.Remedy == job.SetAside && r.Discard {
			// As a table that the promoted side has dropped, under an id that none of its own has.
			t := &Table{ID: id, Target: new(Mirror).reflect(rift.Source, r.Sequel)}
			back.Tables[id] = t
			back.stop(t, job.TableGone, "", "made on the old source after the failover")
		}
	}
	for name, v := range s.Views {
		switch {
		case v.Created && v.Cause == "" && !r.Discard:
			back.SetView(name, View{Source: v.Target, Target: v.Source, Created: true})
		case v.Created: // so that it may overwrite what is there
			back.SetView(name, View{Created: true})
		}
	}
	return back
}

// reflect returns the mirror that m's source table is to the reverse job.
func (m *Mirror) reflect(source *wire.TableMeta, q *Sequel) *Mirror {
	back := &Mirror{Tolerated: m.Tolerated, Inherited: m.Inherited, Gapped: m.Gapped || q.Expired}
	back.observe(Observed{Meta: source, Definition: q.Definitions[source.ID]})
	for _, from := range source.Partitions {
		p := back.Partitions[from.ID]
		p.Version = from.VisibleVersion
		if twin := m.twin(from); twin != nil {
			p.SourceID, p.Temp = twin.ID, twin.Temp
		}
	}
	return back
}

// bridge has a table of the reverse job copied as far as it has diverged, or else halts it.
func (s *State) bridge(t *Table, r *Rift, discard bool) {
	switch {
	case !discard:
		if t.Target != nil {
			t.Target.Foreign = true
		}
		s.halt(t, HoldForeign, "after the switchover someone changed the table on the old source; order a recopy to overwrite it")
	case r.Remedy == job.RecopyTable:
		s.beginCopy(job.ForOrder, t, "failback: "+r.Cause)
		t.Repair.Ordered = true
	default:
		s.bridgePartitions(t, r)
	}
}

func (s *State) bridgePartitions(t *Table, r *Rift) {
	a := alteration{State: s, table: t, mirror: t.Target}
	for _, name := range r.Surplus {
		a.alter("DROP PARTITION %s", doris.Name(name)).Surplus = true
	}
	if s.Pending = append(s.Pending, a.steps...); r.Partitions == nil {
		return
	}
	s.stop(t, job.TableRepairing, "", "failback: the old source has written to partition "+strings.Join(r.Partitions, ", "))
	for _, p := range t.Target.Partitions {
		p.Stale = slices.Contains(r.Partitions, p.Name)
	}
	t.Repair.Partial, s.RepairAt = true, s.Now().UTC()
	s.Copies.Partition++
	s.Note("partition_recopy", t.Label(), "%s", t.Cause)
}
