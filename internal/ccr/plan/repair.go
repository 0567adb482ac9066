package plan

import (
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// The repair ladder. Retries, fresh metadata and other replicas come first, and are the
// executor's. Then: a partition, a table. Only the operator orders the whole job copied.

// stop takes a table out of the stream, and calls off whatever was under way for it.
func (s *State) stop(t *Table, state job.TableState, hold Hold, cause string) {
	if t.State == job.TableStreaming && !t.Behind {
		t.Seq = max(t.Seq, s.Position)
	}
	t.State, t.Hold, t.Cause = state, hold, cause
	t.Behind, t.Staged, t.Create, t.Repair = false, nil, "", Repair{}
	s.Misaligned = true // a staging table may be left over
	s.touch(t)
	s.disturb(t)
}

// halt stops a table until its cause is removed, and says so in the job's events.
func (s *State) halt(t *Table, hold Hold, cause string) {
	s.stop(t, job.TableHalted, hold, cause)
	s.Note("halted", t.Label(), "%s", cause)
}

// recopy schedules a copy of a table that the source has changed in a way that cannot be replayed.
func (s *State) recopy(t *Table, cause string) { s.recopyFor(job.ForChange, t, cause) }

func (s *State) recopyFor(reason job.Reason, t *Table, cause string) {
	switch {
	case t.Target != nil && t.Target.Foreign:
		s.stop(t, job.TableHalted, HoldForeign, "someone else changed the table on the target; order a recopy to overwrite it")
	case s.needsApproval(t):
		s.stop(t, job.TableAwaitingApproval, "", cause)
		s.Note("approval_needed", t.Label(), "%s; order a recopy to go on", cause)
	default:
		s.beginCopy(reason, t, cause)
	}
}

func (s *State) beginCopy(reason job.Reason, t *Table, cause string) {
	s.stop(t, job.TableRepairing, "", cause)
	s.Copies.Table++
	s.Recopies.Count(reason)
	s.RepairAt = s.Now().UTC()
	s.Note("table_recopy", t.Label(), "%s", cause)
}

// heal is recopy for a fault. Faults that keep coming wait longer each time.
func (s *State) heal(t *Table, format string, args ...any) {
	s.healFor(s.fault(), t, fmt.Sprintf(format, args...))
}

func (s *State) healFor(reason job.Reason, t *Table, cause string) {
	s.recopyFor(reason, t, cause)
	s.backOff(t)
}

// fault is the reason for a fault that is found now.
func (s *State) fault() job.Reason {
	if s.Unverified {
		return job.ForLostBinlog
	}
	return job.ForDrift
}

func (s *State) backOff(t *Table) {
	const quiet, free = 15 * time.Minute, 3
	if s.Now().Sub(t.HealedAt) > quiet {
		t.Heals = 0
	}
	t.Heals, t.HealedAt = t.Heals+1, s.Now().UTC()
	if t.Heals > free {
		t.Repair.NotBefore = t.HealedAt.Add(backoff(t.Heals-free, time.Second))
	}
}

// backoff doubles with each attempt after the first, up to five minutes.
func backoff(attempt int, first time.Duration) time.Duration {
	return min(first<<min(attempt-1, 16), 5*time.Minute)
}

// healPartitions schedules a copy of some partitions. They are restored in place, which
// needs the table to have one name on both sides, and blocks their readers. So a table
// with no other partitions is copied whole, as is one with temporary partitions.
func (s *State) healPartitions(t *Table, cause string, partitions ...*Partition) {
	s.healPartitionsFor(s.fault(), t, cause, partitions)
}

func (s *State) healPartitionsFor(reason job.Reason, t *Table, cause string, partitions []*Partition) {
	inPlace := len(partitions) < len(t.Target.Partitions) && t.Name == t.Target.Name && !t.Target.hasTemp() && !s.needsApproval(t)
	if !inPlace {
		s.healFor(reason, t, cause)
		return
	}
	s.stop(t, job.TableRepairing, "", cause)
	t.Repair.Partial = true
	for _, p := range partitions {
		p.Stale = true
	}
	s.backOff(t)
	s.Copies.Partition++
	s.Recopies.Count(reason)
	s.RepairAt = s.Now().UTC()
	s.Note("partition_recopy", t.Label(), "%s", cause)
}

// widen turns a copy of partitions into one of their table.
func (s *State) widen(t *Table, why string) {
	s.recopyFor("", t, fmt.Sprintf("%s; the partition cannot be copied alone: %s", t.Cause, why))
}

// Foreign handles a table that someone else has changed on the target. It is halted, unless
// the operator has already ordered it overwritten.
func (s *State) Foreign(t *Table, change ForeignChange) {
	if t.Target.Foreign = true; change.Missing {
		t.Target = nil
	}
	s.touch(t)
	s.Misaligned = true
	s.Note("foreign_change", t.Label(), "on the target, %s", change.What)
	if t.Wanted && !t.Repair.Ordered {
		s.stop(t, job.TableHalted, HoldForeign, "on the target, "+change.What+"; order a recopy to overwrite it")
	}
	s.review(t, "")
}

// LostStaged handles a finished copy that can no longer be put in place.
func (s *State) LostStaged(t *Table, why string) {
	t.Staged = nil
	s.touch(t)
	s.Note("copy_failed", t.Label(), "%s", why)
}

// Obey carries out an order, other than CopyAll.
func (s *State) Obey(o job.Order) {
	switch o.Kind {
	case job.CopyTable:
		if t := s.find(func(t *Table) bool { return t.Wanted && (t.Name == o.Table || s.TargetName(t.Name) == o.Table) }); t != nil {
			cause := "ordered by the operator"
			if t.Cause != "" {
				cause += "; before that: " + t.Cause
			}
			s.beginCopy(job.ForOrder, t, cause)
			t.Repair.Ordered = true
		} else if s.Views[o.Table] != nil {
			s.SetView(o.Table, View{Created: true}) // so that it may overwrite what is there
			s.ViewsDue = true
		}
	case job.Mend:
		s.mend(o)
	case job.RetryCopy:
		s.ViewsDue = !s.spec.IsTableJob()
		for _, t := range s.Sorted() {
			if t.Hold == HoldCopyFailed {
				s.beginCopy(job.ForOrder, t, "resumed by the operator")
			}
		}
	case job.SkipBinlog:
		s.Skip = append(s.Skip, o.Seq)
		s.Note("skip", "", "the operator ordered commit seq %d skipped", o.Seq)
		if t := s.find(func(t *Table) bool { return t.Create != "" && t.Seq == o.Seq }); t != nil {
			s.skipCreation(t)
		}
	}
}

func (s *State) skipCreation(t *Table) {
	s.stop(t, job.TableNotReplicated, HoldUnsupported, "the operator skipped its creation; order a recopy to get it")
}
