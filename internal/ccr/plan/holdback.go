package plan

import (
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// A job with a delay or a mark keeps its target in the source's past. Three things could bring
// the present in. Records wait in Release. A look at the catalog, be it an audit or a Sighting
// of the views, waits like a record of its moment. A copy waits for the operator.

// ripe reports whether what happened at that commit seq and time may reach the target now.
func (s *State) ripe(seq int64, at time.Time) bool {
	return !s.spec.StopAt.Bars(seq, at) && (s.spec.Delay == 0 || !s.Now().Before(at.Add(s.spec.Delay)))
}

// Release returns the records at the head of a queue that may be applied now. If that is none,
// wake is when the clock will change something, or zero. atTip says that nothing follows the queue.
// seen keeps, from call to call, when each record with no time was first here.
func (s *State) Release(queue []binlog.Record, atTip bool, seen map[int64]time.Time) (released []binlog.Record, wake time.Time) {
	mark := s.spec.StopAt
	if !s.spec.HoldsBack() {
		s.noteMark(false)
		return queue, wake
	}
	times, n := s.latestTimes(queue, seen), 0
	for n < len(queue) && (queue[n].Seq <= s.Position || s.ripe(queue[n].Seq, times[n])) {
		n++
	}
	switch {
	case n > 0:
		s.noteMark(false)
	case len(queue) > 0 && mark.Bars(queue[0].Seq, times[0]):
		s.noteMark(true)
	case len(queue) > 0:
		s.noteMark(false)
		wake = times[0].Add(s.spec.Delay)
	case atTip:
		if s.noteMark(mark.Bars(s.Position+1, s.Now())); !s.AtMark() {
			wake = mark.Time
		}
	}
	return queue[:n], wake
}

// latestTimes dates each record. Older FEs give most DDL no time, and such a record is taken
// to be as young as it can be: as the next one, or as when it was first seen.
func (s *State) latestTimes(queue []binlog.Record, seen map[int64]time.Time) []time.Time {
	for seq := range seen {
		if seq <= s.Position {
			delete(seen, seq)
		}
	}
	times, bound := make([]time.Time, len(queue)), s.Now()
	for i := len(queue) - 1; i >= 0; i-- {
		r := queue[i]
		switch first, known := seen[r.Seq]; {
		case r.Millis > 0:
			bound = doris.Time(r.Millis)
		case known && first.Before(bound):
			bound = first
		default:
			seen[r.Seq] = bound
		}
		times[i] = bound
	}
	return times
}

// AtMark reports whether the job has applied all that lies before its mark.
func (s *State) AtMark() bool { return s.StoppedAt != "" && s.StoppedAt == s.spec.StopAt.String() }

func (s *State) noteMark(reached bool) {
	if !reached {
		s.StoppedAt = ""
	} else if !s.AtMark() {
		s.StoppedAt = s.spec.StopAt.String()
		s.Note("at_mark", "", "the job has stopped at its mark %s, after commit seq %d", s.StoppedAt, s.Position)
	}
}

// MayCross returns an error for a hole in the binlog that may hold the job's mark. Beyond it,
// an audit would do to the target what the mark is there to prevent.
func (s *State) MayCross(through int64) error {
	if through <= s.Position || !s.spec.StopAt.Bars(through, s.Now()) {
		return nil
	}
	return fmt.Errorf("the source removed its binlog up to commit seq %d before the job reached its mark; the target stays as it is until stop_at is cleared", through)
}

// needsApproval reports whether a copy of t has to wait for the operator.
func (s *State) needsApproval(t *Table) bool {
	if t.Target == nil {
		return s.spec.HoldsBack() && !s.InFullCopy
	}
	return s.spec.RequireApproval || s.spec.HoldsBack()
}

// WithholdCopies calls off the recopies that began before the job was told to hold back.
// One in place has already overwritten its partitions, and goes on.
func (s *State) WithholdCopies() {
	for _, t := range s.Sorted() {
		r := t.Repair
		if s.spec.HoldsBack() && t.State == job.TableRepairing && !r.Ordered && !r.Approved && !r.Partial && s.needsApproval(t) {
			s.recopy(t, t.Cause)
		}
	}
}

func (s *State) holdback() *job.Holdback {
	if !s.spec.HoldsBack() {
		return nil
	}
	return &job.Holdback{DelaySeconds: s.spec.Delay.Seconds(), StopAt: s.spec.StopAt.String(), Reached: s.AtMark()}
}

// caveat says how the target is not the source as of the job's position and mark, if it is not.
func (s *State) caveat() *job.Failure {
	if !s.spec.HoldsBack() {
		return nil
	}
	reached := doris.Time(s.SourceMillis).UTC()
	if s.FullCopyAt.After(reached) {
		reached = s.FullCopyAt
	}
	if mark := s.spec.StopAt; mark.Bars(s.Position, reached) {
		return &job.Failure{Since: reached, Message: fmt.Sprintf("the target was past the mark %s already, and stays at commit seq %d", mark, s.Position)}
	}
	for _, t := range s.Sorted() {
		if note, grave := s.tableCaveat(t); grave {
			return &job.Failure{Since: reached, Message: "table " + t.Label() + ": " + note}
		}
	}
	return nil
}

// tableCaveat is caveat for one table. A copy that is ahead matters once the job will not catch up with it.
func (s *State) tableCaveat(t *Table) (note string, grave bool) {
	if !s.spec.HoldsBack() || t.State != job.TableStreaming || t.Target == nil {
		return "", false
	}
	if first := t.Target.firstMissed(); first != 0 {
		return fmt.Sprintf("it lacks loads from commit seq %d on, since the source has erased their partition", first), true
	} else if t.Seq > s.Position {
		return fmt.Sprintf("its copy is ahead of the job, at commit seq %d", t.Seq), s.AtMark()
	}
	return "", false
}
