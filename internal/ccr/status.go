package ccr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Report returns the part of the job's status that is not in the store.
func (w *Worker) Report() job.Report {
	p, failure := w.monitor.read(w.spec.StallAfter)
	report := job.Report{Settled: p.settled, SourceMillis: p.millis, Attempted: p.attempted, Applied: w.monitor.applied.Load()}
	report.Throttle = w.pacer.sign.Read(time.Now())
	if failure != nil {
		report.Failure = *failure
	}
	return report
}

// Status tells how a job is doing, without asking a cluster. live is its worker's report.
func (e *Engine) Status(ctx context.Context, j job.Job, live job.Report) (job.Status, error) {
	_, status, err := e.status(ctx, j, live)
	return status, err
}

func (e *Engine) status(ctx context.Context, j job.Job, live job.Report) (*plan.State, job.Status, error) {
	items, err := e.store.Items(ctx, j, plan.PartitionItems)
	if err != nil {
		return nil, job.Status{}, err
	}
	state, err := plan.Restore(j, items)
	if err != nil {
		return nil, job.Status{}, err
	}
	if live.Settled > state.Settled {
		state.Settled, state.SourceMillis = live.Settled, live.SourceMillis
	}
	var failure *job.Failure
	if live.Failure.Message != "" {
		failure = &live.Failure
	}
	status := state.Status(failure)
	status.Progress.Attempted = max(status.Progress.Attempted, status.CommitSeq, live.Attempted)
	if live.Unattended {
		status.Health = job.HealthStalled
	} else if status.State == job.Running {
		status.Node, status.Throttled = j.Node, live.Throttle
	}
	return state, status, nil
}

// Lag asks the source what the job has yet to apply. It never returns zero records and no
// error for a job whose target is not, or will not stay, equal to its source.
func (e *Engine) Lag(ctx context.Context, j job.Job, live job.Report) (job.Lag, error) {
	state, status, err := e.status(ctx, j, live)
	if err != nil {
		return job.Lag{}, err
	}
	source, release := e.cluster("source", j.Spec.Source)
	defer release()
	lag, err := lagOf(ctx, source, j, state)
	if err != nil || lag.Records > 0 {
		return lag, err
	}
	blocked := slices.IndexFunc(status.Tables, func(t job.TableStatus) bool {
		return t.State == job.TableHalted || t.State == job.TableGone || t.State == job.TableAwaitingApproval
	})
	switch {
	case status.State == job.Stopped:
		return lag, errors.New("the job is desynced")
	case state.AtMark():
		return lag, errors.New("the job has stopped at its mark " + state.StoppedAt)
	case blocked >= 0:
		t := status.Tables[blocked]
		return lag, fmt.Errorf("table %s is %s: %s", t.Name, t.State, t.Cause)
	case status.Health == job.HealthStalled || status.Health == job.HealthDegraded:
		return lag, fmt.Errorf("the job is %s: %s", status.Health, status.Error.Message)
	case !state.InStep():
		lag.Records = 1 // a copy is to come, which no record stands for
	case status.Error != nil:
		return lag, errors.New("the job is failing: " + status.Error.Message)
	}
	return lag, nil
}

func lagOf(ctx context.Context, source *doris.Cluster, j job.Job, state *plan.State) (job.Lag, error) {
	source.Remember(state.SourceFrontends)
	stream := doris.Stream{Database: j.Spec.Source.Database}
	var names []string
	t := state.Followed()
	if t != nil {
		names = []string{t.Name}
	}
	catalog, err := source.TablesByName(ctx, stream.Database, names...)
	if err != nil {
		return job.Lag{}, err
	}
	// A stream stays quiet when its table or its database is dropped or replaced.
	replaced := state.SourceDB != 0 && catalog.DatabaseID != state.SourceDB || t != nil && catalog.Tables[t.ID] == nil
	if t != nil && !replaced {
		stream.TableID = t.ID
	}
	lag, err := source.Lag(ctx, stream, state.Applied())
	if replaced || state.Unsettled() {
		lag.Records = max(lag.Records, 1) // with or without a record of it
	}
	return job.Lag{Records: lag.Records, First: job.Mark(lag.First), Last: job.Mark(lag.Last), Next: job.Mark(lag.Next)}, err
}

// Describe is Status with the job's events, and with its lag if the source answers soon.
func (e *Engine) Describe(ctx context.Context, j job.Job, live job.Report) (job.Status, error) {
	const recentEvents, patience = 100, 2 * time.Second
	state, status, err := e.status(ctx, j, live)
	if err != nil {
		return status, err
	}
	if status.Events, err = e.store.Events(ctx, j, recentEvents); err != nil {
		return status, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	source, release := e.cluster("source", j.Spec.Source)
	defer release()
	if lag, err := lagOf(ctx, source, j, state); err == nil {
		waited := waited(lag, status).Seconds()
		if state.ViewsDue && !j.Spec.HoldsBack() { // views are sent after their records have been passed
			waited = max(waited, time.Millisecond.Seconds())
		}
		status.LagSeconds = &waited
		if ttl, ok := binlogTTL(ctx, source, j.Spec.Source.Database, state.Followed()); ok {
			status.BinlogExpiresIn = new(max(0, ttl-waited))
		}
	}
	return status, nil
}

// waited is the age of the oldest record not applied. Older FEs do not give its time, but
// it is no older than the last one applied.
func waited(lag job.Lag, status job.Status) time.Duration {
	for _, at := range []time.Time{lag.Next.Time, status.SourceTime, status.Progress.Created} {
		if lag.Records > 0 && !at.IsZero() {
			return max(time.Millisecond, time.Since(at)).Round(time.Millisecond) // never 0, which means caught up, whatever the clocks say
		}
	}
	return 0
}

// binlogTTL returns the seconds for which the source keeps a record. The database's
// setting governs, unless only the table has a binlog.
func binlogTTL(ctx context.Context, source *doris.Cluster, database string, table *plan.Table) (float64, bool) {
	properties, err := source.DatabaseProperties(ctx, database)
	if err == nil && table != nil && properties["binlog.enable"] != "true" {
		var definition doris.Definition
		definition, err = source.Definition(ctx, database, table.Name)
		properties = definition.Properties
	}
	if ttl, malformed := strconv.ParseFloat(properties["binlog.ttl_seconds"], 64); malformed == nil {
		return ttl, true
	}
	return defaultLifetime.Seconds(), err == nil
}
