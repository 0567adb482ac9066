package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

// Status tells how a job is doing, without asking either side. live is its worker's report.
func (e *Engine) Status(ctx context.Context, j job.Job, live job.Report) (job.Status, error) {
	state, err := e.stored(ctx, j, intentItem)
	if err != nil {
		return job.Status{}, err
	}
	// A report from another node can be older than the checkpoint.
	if state.Begun && live.Position != "" && live.SourceMillis >= max(1, state.SourceTime.UnixMilli()) {
		state.Position, state.SourceTime = source.Position(live.Position), time.UnixMilli(live.SourceMillis).UTC()
	}
	var failure *job.Failure
	if live.Failure.Message != "" {
		failure = &live.Failure
	}
	status := state.Status(failure)
	if live.Unattended {
		status.Health = job.HealthStalled
	} else if status.State == job.Running {
		status.Node, status.Throttled = j.Node, live.Throttle
	}
	return status, nil
}

// Describe is Status with the job's events, and with its lag if the source answers soon.
func (e *Engine) Describe(ctx context.Context, j job.Job, live job.Report) (job.Status, error) {
	const recentEvents, patience = 100, 2 * time.Second
	status, err := e.Status(ctx, j, live)
	if err == nil && status.Stream.Position != "" {
		asking, cancel := context.WithTimeout(ctx, patience+catchUpPatience)
		defer cancel()
		_ = e.ask(j, func(src source.Source) error { return e.measure(asking, src, j, live, &status) }) // what it does not tell stays nil
	}
	if err == nil {
		status.Events, err = e.store.Events(ctx, j, recentEvents)
	}
	return status, err
}

func (e *Engine) measure(ctx context.Context, src source.Source, j job.Job, live job.Report, status *job.Status) error {
	behind, err := e.isBehind(ctx, src, j, live, status)
	if err != nil {
		return err
	}
	var waited time.Duration
	if behind { // by no more than the age of the last change that it has
		waited = max(time.Millisecond, time.Since(cmp.Or(status.SourceTime, j.Created)).Round(time.Millisecond))
	}
	status.LagSeconds = new(waited.Seconds())
	retention, err := src.Retention(ctx, source.Position(status.Stream.Position))
	if status.Stream.RetainedBytes = retention.Bytes; retention.Lifetime > 0 {
		status.BinlogExpiresIn = new(max(0, retention.Lifetime-waited).Seconds())
	}
	return err
}

// Lag counts one record for a job that is behind, since these logs do not number theirs. It never
// returns none and no error for a job whose target is not, or will not stay, equal to its source.
func (e *Engine) Lag(ctx context.Context, j job.Job, live job.Report) (job.Lag, error) {
	status, err := e.Status(ctx, j, live)
	behind := false
	if err == nil && status.Stream.Position != "" {
		err = e.ask(j, func(src source.Source) (err error) {
			behind, err = e.isBehind(ctx, src, j, live, &status)
			return err
		})
	}
	switch halted := slices.IndexFunc(status.Tables, func(t job.TableStatus) bool { return t.State == job.TableHalted }); {
	case err != nil:
	case behind || status.Progress.InFullCopy || status.Health == job.HealthRepairing || status.Has(job.TableRepairing):
		return job.Lag{Records: 1}, nil
	case status.State == job.Stopped:
		err = errors.New("the job is desynced")
	case halted >= 0:
		err = fmt.Errorf("table %s is halted: %s", status.Tables[halted].Name, status.Tables[halted].Cause)
	case status.Error != nil:
		err = errors.New("the job is failing: " + status.Error.Message)
	}
	return job.Lag{}, err
}

func (e *Engine) ask(j job.Job, question func(source.Source) error) error {
	src, err := e.source(j)
	if err != nil {
		return err
	}
	defer src.Close()
	return question(src)
}

// catchUpPatience is enough for a job with no rows to pass a position and to store that.
const catchUpPatience = 2*idleCheckpoint + idleCheckpoint/2

// isBehind reports whether the source's log holds something for the job beyond its status, which
// it may bring up to date. Other databases keep the head moving, so it watches the job get there:
// one that needs no batch for that was not behind.
func (e *Engine) isBehind(ctx context.Context, src source.Source, j job.Job, live job.Report, status *job.Status) (bool, error) {
	head, err := src.Head(ctx)
	if err != nil || src.Reached(source.Position(status.Stream.Position), head) {
		return false, err
	}
	if status.Throttled.Cause == job.ByRateLimit { // it may not even be reading
		return true, nil
	}
	for deadline := time.Now().Add(catchUpPatience); status.State == job.Running && status.Error == nil && time.Now().Before(deadline); {
		if err := clock.Sleep(ctx, idleCheckpoint/20); err != nil {
			return true, err
		}
		items, err := e.store.Items(ctx, j, plan.TableItems)
		if err != nil {
			return true, err
		}
		state, err := plan.Restore(j, items)
		if err != nil || state.Batches != status.Stream.Batches || items[intentItem] != nil {
			return true, err
		} else if src.Reached(state.Position, head) {
			now, err := e.Status(ctx, j, live) // it may have passed a schema change
			if err == nil {
				*status = now
			}
			return false, err
		}
	}
	return true, nil
}
