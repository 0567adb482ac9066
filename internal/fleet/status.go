package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// Status tells how a job is doing, without asking a cluster.
func (n *Node) Status(ctx context.Context, name string) (job.Status, error) {
	return inspect(ctx, n, name, n.qualified(engine.Status))
}

// Describe is Status with events, lag, and what the job has in the ledger.
func (n *Node) Describe(ctx context.Context, name string) (job.Status, error) {
	const listed = 100
	return inspect(ctx, n, name, func(e engine, ctx context.Context, j job.Job, report job.Report) (job.Status, error) {
		status, err := n.qualified(engine.Describe)(e, ctx, j, report)
		if j.Promoted { // what its old source logs now is the other direction's work
			status.LagSeconds, status.BinlogExpiresIn = nil, nil
		}
		if err == nil {
			status.Held, err = n.recycler.Held(ctx, j.ID)
			status.Held.Entries = status.Held.Entries[max(0, status.Held.Count-listed):]
		}
		return status, err
	})
}

type statusReader = func(engine, context.Context, job.Job, job.Report) (job.Status, error)

// qualified adds to an engine's status what the job's verifies have shown, and its cutover.
func (n *Node) qualified(read statusReader) statusReader {
	return func(e engine, ctx context.Context, j job.Job, report job.Report) (job.Status, error) {
		record, err := verify.Read(ctx, n.store, j)
		if err != nil {
			return job.Status{}, err
		}
		status, err := read(e, ctx, j, report)
		status.AppliedRecords = report.Applied
		record.Qualify(&status)
		if err == nil {
			err = n.noteCutover(ctx, j, &status)
		}
		return status, err
	}
}

// Lag asks the source what a job has yet to apply. It is never zero for a job that differs.
func (n *Node) Lag(ctx context.Context, name string) (job.Lag, error) {
	lag, err := inspect(ctx, n, name, engine.Lag)
	if err != nil || lag.Records > 0 {
		return lag, err
	}
	record, err := n.verifyRecord(ctx, name)
	if err != nil {
		return lag, err
	}
	return lag, record.Err()
}

// Pending lists the source's records that a job from Doris has yet to apply.
func (n *Node) Pending(ctx context.Context, name string, q job.PendingQuery) (job.Pending, error) {
	return inspect(ctx, n, name, func(_ engine, ctx context.Context, j job.Job, report job.Report) (job.Pending, error) {
		if j.Spec.CDC != nil {
			return job.Pending{}, &job.InvalidError{Problem: "only a job from Doris lists its pending records; the status of this one gives its position and lag"}
		}
		return n.engines.ccr.Pending(ctx, j, report, q)
	})
}

// inspect reads the report first, so that the state which is read after it is at least as new.
func inspect[T any](ctx context.Context, n *Node, name string, read func(engine, context.Context, job.Job, job.Report) (T, error)) (none T, _ error) {
	j, err := n.store.Get(ctx, name)
	if err != nil {
		return none, err
	}
	report, err := n.reportOf(ctx, j)
	if err != nil {
		return none, err
	}
	return read(n.engines.of(j.Spec), ctx, j, report)
}

// reportOf asks a job's worker if that is here, and else the store.
func (n *Node) reportOf(ctx context.Context, j job.Job) (job.Report, error) {
	if j.State() != job.Running {
		return job.Report{}, nil
	}
	if w := n.worker(j.Spec.Name); w != nil && w.tenure() == tenure(j) && n.term.Load().Err() == nil {
		return w.report(), nil
	}
	a, err := n.store.Attendance(ctx, j)
	switch {
	case err != nil:
		return job.Report{}, err
	case a.Expires.IsZero():
		return unattended("no node has taken it yet", a.Now), nil
	case !a.Expires.After(a.Now):
		return unattended(fmt.Sprintf("node %s is dead, and no other has taken it yet", j.Node), a.Expires), nil
	case a.Report != nil:
		return *a.Report, nil
	case a.Now.Sub(a.Since) >= j.Spec.WithDefaults().StallAfter+pollEvery+beatEvery:
		return job.Report{Failure: awaitingStart(j, a.Since), Unattended: true}, nil
	}
	return job.Report{}, nil
}

func unattended(why string, since time.Time) job.Report {
	return job.Report{Failure: job.Failure{Message: "the job does not run: " + why, Since: since}, Unattended: true}
}
