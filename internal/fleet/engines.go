package fleet

import (
	"context"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/cdc"
	"github.com/dorisync/dorisync/internal/cutover"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/verify"
)

// An engine runs one kind of job.
type engine interface {
	recycler.Things
	Preflight(context.Context, job.Spec) ([]job.Event, error)

	Check(ctx context.Context, j job.Job, fix bool) (job.Findings, error)
	Comparer(job.Job) verify.Comparer
	Status(context.Context, job.Job, job.Report) (job.Status, error)
	Describe(context.Context, job.Job, job.Report) (job.Status, error)
	Lag(context.Context, job.Job, job.Report) (job.Lag, error)

	// These are for a job that has no worker.
	WindDown(ctx context.Context, j job.Job, ran bool)
	MarkSynced(ctx context.Context, j job.Job, synced bool) error
	Dismantle(context.Context, job.Job) error
}

// A runner is an engine's worker.
type runner interface {
	Stop()
	Ended() bool
	Report() job.Report
}

// engines are a node's. Together they are the recycler's hands.
type engines struct {
	ccr *ccr.Engine
	cdc *cdc.Engine
	// cutover takes the place of ccr for a job that changes sides.
	cutover *cutover.Engine
}

func (e engines) pick(isCDC bool) engine {
	if isCDC {
		return e.cdc
	}
	return e.ccr
}

func (e engines) of(spec job.Spec) engine { return e.pick(spec.CDC != nil) }

// start also returns what lets go of all that the worker keeps for the job's next one.
func (e engines) start(ctx context.Context, j job.Job) (_ runner, release func()) {
	switch {
	case j.Cutover != nil:
		return e.cutover.Start(ctx, j), func() {}
	case j.State() != job.Running:
		return newStandIn(ctx), func() {}
	case j.Spec.CDC == nil:
		return e.ccr.Start(ctx, j), func() {}
	}
	w := e.cdc.Start(ctx, j)
	return w, w.Release
}

func (e engines) Settle(ctx context.Context, entry job.Entry) (bool, error) {
	return e.pick(entry.CDC).Settle(ctx, entry)
}

func (e engines) Remove(ctx context.Context, entry job.Entry) error {
	return e.pick(entry.CDC).Remove(ctx, entry)
}

func (e engines) Reinstate(ctx context.Context, entry job.Entry, name string) error {
	return e.pick(entry.CDC).Reinstate(ctx, entry, name)
}
