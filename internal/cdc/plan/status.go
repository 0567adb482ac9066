package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// Status describes the state. failure is what keeps the job's worker from getting on, if anything.
func (s *State) Status(failure *job.Failure) job.Status {
	status := job.Status{
		Name: s.spec.Name, Kind: s.spec.Kind(), State: s.job.State(), SourceTime: s.SourceTime, Error: failure,
		Tables: []job.TableStatus{}, Copies: s.Copies, Recopies: s.Recopies,
		Stream:   &job.Stream{Position: string(s.Position), Rows: s.Rows, Batches: s.Batches, Readers: s.Readers, OnePhase: s.OnePhase},
		Progress: job.Progress{Starting: !s.Begun, Obeyed: s.Obeyed, Created: s.job.Created},
	}
	for _, t := range s.Sorted() {
		table := job.TableStatus{
			Name: t.Source.Name, TargetName: s.targetName(t), State: t.State, Cause: t.Cause,
			UnfitValues: t.Unfit, Retryable: t.State == job.TableHalted,
		}
		if t.Copy.Stage != "" {
			table.CopiedRows, table.EstimatedRows = t.Copy.Rows, max(t.Copy.Rows, t.Source.Rows)
		}
		if t.Live != nil {
			table.TargetName = t.Live.Name
		} else if t.State == job.TableStreaming {
			table.State = job.TableCopying
		}
		status.Tables = append(status.Tables, table)
	}
	slices.SortStableFunc(status.Tables, func(a, b job.TableStatus) int { return cmp.Compare(a.Name, b.Name) })
	status.Progress.InFullCopy = !s.Begun || s.ordered(job.CopyAll) || status.Has(job.TableCopying)
	status.Health = s.health(status)
	return status
}

// ordered reports whether the job has yet to act on an order of that kind.
func (s *State) ordered(kind job.OrderKind) bool {
	return slices.ContainsFunc(s.job.Orders, func(o job.Order) bool { return o.Kind == kind && o.Number > s.Obeyed })
}

func (s *State) health(status job.Status) job.Health {
	switch {
	case status.State == job.Stopped:
		return job.HealthStopped
	case status.State == job.Paused:
		return job.HealthPaused
	case status.Error != nil && time.Since(status.Error.Since) >= s.spec.StallAfter:
		return job.HealthStalled
	case status.Progress.InFullCopy:
		return job.HealthCopying
	case s.ordered(job.CopyTable) || s.ordered(job.RetryCopy) || s.OwesSurvey() || status.Has(job.TableRepairing) || s.find(s.OutOfLine) != nil:
		return job.HealthRepairing
	case status.Has(job.TableHalted):
		return job.HealthDegraded
	case !s.Streams():
		return job.HealthFinished
	}
	return job.HealthStreaming
}

// OutOfLine reports whether a statement is owed for a table, or the spec has changed under it.
func (s *State) OutOfLine(t *Table) bool {
	switch {
	case !t.Followed():
		return t.State == job.TableGone && !s.keepsDropped()
	case t.Options != s.options(t.Source.Name):
		return true
	case !t.Flowing():
		return false
	}
	wanted, err := s.wanted(t)
	if err != nil || t.Truncate || t.Live == nil || t.Live.Name != s.targetName(t) {
		return true
	}
	fed := slices.DeleteFunc(slices.Clone(t.Live.Columns), func(c Column) bool { return c.ID == 0 })
	return len(fed) != len(wanted) || slices.ContainsFunc(wanted, func(c Column) bool {
		i := columnNamed(fed, c.Name)
		return i < 0 || fed[i].ID != c.ID || fed[i].For != c.For || fed[i].Key != c.Key
	})
}
