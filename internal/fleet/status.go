package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// Names lists the jobs.
func (n *Node) Names(ctx context.Context) ([]string, error) {
	jobs, err := n.store.List(ctx)
	var names []string
	for _, j := range jobs {
		names = append(names, j.Spec.Name)
	}
	return names, err
}

// Nodes lists the store's nodes, each with its jobs.
func (n *Node) Nodes(ctx context.Context) ([]job.Node, error) {
	survey, err := n.store.Survey(ctx)
	if err != nil {
		return nil, err
	}
	placements, err := n.store.Placements(ctx)
	jobs := map[string][]string{}
	for _, p := range placements {
		jobs[p.Node] = append(jobs[p.Node], p.Name)
	}
	nodes := []job.Node{}
	for _, node := range survey.Nodes {
		if node.Jobs = append([]string{}, jobs[node.Name]...); !n.store.Shared() {
			node.Expires = time.Time{}
		}
		nodes = append(nodes, node)
	}
	return nodes, err
}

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
