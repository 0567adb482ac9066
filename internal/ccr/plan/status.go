package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Status describes the state. failure is what keeps the job's worker from getting on, if anything.
func (s *State) Status(failure *job.Failure) job.Status {
	status := job.Status{
		Name: s.spec.Name, Kind: job.Doris, State: s.job.State(), CommitSeq: s.Settled, SourceTime: doris.Time(s.SourceMillis).UTC(),
		Error: failure, Tables: s.tableStatuses(), Copies: s.Copies, Recopies: s.Recopies, Holdback: s.holdback(),
		Progress: job.Progress{
			TableJob: s.spec.IsTableJob(), Attempted: s.Position, Obeyed: s.LastOrder, Created: s.job.Created,
			FullCopy: s.FullCopyAt, Repair: s.RepairAt, Streaming: s.StreamingAt, LastLoad: s.LoadAt,
			InFullCopy: s.InFullCopy || s.SourceDB == 0 || s.ordered(job.CopyAll), FullCopyCause: s.FullCopyCause,
			SourceDB: s.SourceDB, TargetDB: s.TargetDB,
			SourceFrontends: frontends(s.SourceFrontends, s.SourceMaster), TargetFrontends: frontends(s.TargetFrontends, s.TargetMaster),
		},
	}
	for _, t := range s.Sorted() {
		status.Error = cmp.Or(status.Error, t.Repair.Failure)
	}
	status.Health = s.health(status)
	if status.Error == nil && s.Warning != "" {
		status.Error = &job.Failure{Message: s.Warning, Since: s.WarningAt}
	}
	status.Error = cmp.Or(status.Error, s.caveat())
	return status
}

func frontends(listed []doris.Frontend, master doris.Frontend) (all []job.Frontend) {
	for _, fe := range listed {
		all = append(all, job.Frontend{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort, Master: fe == master})
	}
	return all
}

// ordered reports whether the job has yet to act on an order of that kind.
func (s *State) ordered(kind job.OrderKind) bool {
	return slices.ContainsFunc(s.job.Orders, func(o job.Order) bool { return o.Kind == kind && o.Number > s.LastOrder })
}

// Warn sets a condition that degrades the whole job, or clears it if message is empty.
func (s *State) Warn(message string) {
	if message != s.Warning {
		s.Warning, s.WarningAt = message, s.Now().UTC()
		s.Note("warning", "", "%s", cmp.Or(message, "the last warning no longer holds"))
	}
}

func (s *State) health(status job.Status) job.Health {
	switch {
	case status.State == job.Stopped:
		return job.HealthStopped
	case status.State == job.Paused:
		return job.HealthPaused
	case status.Error != nil && s.Now().Sub(status.Error.Since) >= s.spec.StallAfter:
		return job.HealthStalled
	case s.ordered(job.CopyAll):
		return job.HealthCopying
	case s.ordered(job.CopyTable) || s.ordered(job.RetryCopy) || s.reselecting():
		return job.HealthRepairing
	case status.Has(job.TableHalted, job.TableGone, job.TableAwaitingApproval) || s.Warning != "" || s.caveat() != nil:
		return job.HealthDegraded
	case status.Progress.InFullCopy || status.Has(job.TableCopying):
		return job.HealthCopying
	case status.Has(job.TableRepairing) || s.Unverified:
		return job.HealthRepairing
	case s.AtMark():
		return job.HealthAtMark
	case s.spec.Delay > 0:
		return job.HealthDelayed
	}
	return job.HealthStreaming
}

func (s *State) tableStatuses() []job.TableStatus {
	statuses := append([]job.TableStatus{}, s.heirStatuses()...)
	for _, t := range s.Tables {
		status := job.TableStatus{Name: t.Label(), TargetName: s.TargetName(t.Name), State: t.State, Cause: t.Cause, SourceID: t.ID, Retryable: t.Hold == HoldCopyFailed}
		if t.Target != nil {
			status.TargetName, status.TargetID = t.Target.Name, t.Target.ID
		}
		if s.spec.IsTableJob() {
			status.Name = s.Follows
		}
		if note, _ := s.tableCaveat(t); note != "" {
			status.Cause = note
		}
		if t.Behind {
			status.State, status.Cause = job.TableRepairing, fmt.Sprintf("catching up from commit seq %d", t.Seq)
		} else if t.Seq > s.Position {
			status.Seq = t.Seq
		}
		statuses = append(statuses, status)
	}
	if s.spec.IsTableJob() && s.SourceDB != 0 && len(statuses) == 0 {
		statuses = append(statuses, job.TableStatus{
			Name: s.Follows, TargetName: s.spec.Target.Table, State: job.TableGone, Cause: "dropped at the source",
		})
	}
	for name, v := range s.Views {
		status := job.TableStatus{Name: name, TargetName: name, State: job.TableStreaming, Cause: v.Cause}
		if v.Halted {
			status.State = job.TableHalted
		} else if v.Cause != "" {
			status.State = job.TableNotReplicated
		}
		statuses = append(statuses, status)
	}
	slices.SortFunc(statuses, func(a, b job.TableStatus) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

// InStep reports whether the binlog after Applied is all that the target lacks.
func (s *State) InStep() bool {
	pending := s.find(func(t *Table) bool {
		return t.Behind || t.State == job.TableCopying || t.State == job.TableRepairing || s.misselected(t)
	})
	return pending == nil && s.SourceDB != 0 && !s.InFullCopy && !s.Unverified && !s.ordered(job.CopyAll) && !s.ordered(job.CopyTable)
}

// Unsettled reports whether the job has its place in the binlog, but has owed statements ever since,
// as the job for the way back does at first. What comes before that place is no lag.
func (s *State) Unsettled() bool { return s.Settled < 0 && s.Position >= 0 }

// Applied is the last record that all tables which stream, or soon will again, have applied.
func (s *State) Applied() int64 {
	applied := s.Settled
	if s.Unsettled() {
		applied = s.Position
	}
	for _, t := range s.Tables {
		if t.Behind || t.State == job.TableRepairing && t.Target != nil && t.Seq > 0 {
			applied = min(applied, t.Seq)
		}
	}
	return applied
}

// Followed returns a table job's table, or nil.
func (s *State) Followed() *Table {
	if !s.spec.IsTableJob() {
		return nil
	}
	return s.find(func(t *Table) bool { return t.Wanted })
}
