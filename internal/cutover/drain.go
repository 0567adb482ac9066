package cutover

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	drainPoll = 10 * time.Millisecond
	// A job is near enough to its source's end once it gets there within nearEnough. One that
	// never does is drained all the same after catchUps tries, if each takes at most catchUpFor.
	nearEnough = time.Second
	catchUps   = 5
	catchUpFor = 10 * time.Minute
	// secondWind is the least time that a runner gives a drain which it takes over.
	secondWind = 10 * time.Second
	maxDrains  = 8
)

// catchUp keeps a backlog out of the pause.
func (r *Runner) catchUp(ctx context.Context) error {
	for range catchUps {
		began := time.Now()
		tip, err := r.source.Tip(ctx, r.job.Spec.Source.Database, -1)
		for err == nil && r.Report().Settled < tip {
			if time.Since(began) > catchUpFor {
				return vetof("the job has not caught up within %s; see its status", catchUpFor)
			}
			err = clock.Sleep(ctx, drainPoll)
		}
		if err != nil || time.Since(began) < nearEnough {
			return err
		}
	}
	return nil
}

// deadline is when a switchover that has closed the source gives up.
func (r *Runner) deadline() time.Time {
	deadline, least := r.record.Closed.Add(r.order.MaxPause), r.started.Add(min(r.order.MaxPause, secondWind))
	if deadline.Before(least) {
		return least
	}
	return deadline
}

// drain closes the source, lets the job apply all that it holds, and promotes the target if the
// two then stand at the same versions.
func (r *Runner) drain(ctx context.Context) error {
	state, err := r.state(ctx, plan.PartitionItems)
	if err != nil {
		return err
	}
	var definitions map[int64]doris.Definition
	if r.record.Drains == 0 {
		if _, definitions, err = r.readSource(ctx, state, true); err != nil {
			return err
		}
	}
	if r.record.Closed.IsZero() {
		r.record.Closed = time.Now().UTC()
		if err := r.save(ctx, r.event("closing the source to writes")); err != nil {
			return err
		}
	}
	paused, cancel := context.WithDeadline(ctx, r.deadline())
	defer cancel()
	if err := r.awaitQuiet(paused, state); err != nil {
		return err
	}
	r.stopWorker()
	at, state, err := r.CCR.Halt(paused, r.job, false, definitions)
	var lacking string
	if err == nil {
		lacking, err = r.lacking(paused, state)
	}
	if err != nil {
		lacking = err.Error()
	}
	if lacking != "" {
		return r.drainAgain(ctx, lacking)
	}
	if state.Position > r.record.Quiet {
		r.warn("the source was changed after it was closed, as DDL can; the target has those changes")
	}
	return r.commit(ctx, at, state)
}

// awaitQuiet returns when nothing runs on the source, and the job has applied all of its binlog.
func (r *Runner) awaitQuiet(ctx context.Context, state *plan.State) error {
	for awaited := "the source to be closed"; ; {
		now, err := r.awaited(ctx, state)
		if err == nil && now == "" {
			return nil
		} else if err == nil {
			awaited, err = now, clock.Sleep(ctx, drainPoll+time.Since(r.record.Closed)/50)
		}
		if time.Now().After(r.deadline()) {
			return vetof("writes were paused for %s, which is max_pause, waiting for %s", r.order.MaxPause, awaited)
		} else if err != nil {
			return err
		}
	}
}

func (r *Runner) awaited(ctx context.Context, state *plan.State) (string, error) {
	if others, err := r.latch.close(ctx, state); err != nil || len(others) > 0 {
		return "the source's open transactions to end: " + labels(others), err
	}
	tip, err := r.source.Tip(ctx, r.job.Spec.Source.Database, 0)
	if err != nil {
		return "", err
	}
	r.record.Quiet = cmp.Or(r.record.Quiet, tip)
	if r.worker.Load().Ended() {
		return "", nil // an earlier attempt has stopped it
	} else if report := r.Report(); report.Settled < tip {
		return strings.TrimSuffix(fmt.Sprintf("the job to apply commit seq %d: %s", tip, report.Failure.Message), ": "), nil
	}
	if state, err = r.state(ctx, plan.PartitionItems); err != nil {
		return "", err
	}
	for _, t := range state.Doubts() {
		if waitsForOperator(r.job.Spec, t) {
			return "", vetof("%s", describe(t))
		}
	}
	return unsettled(state), nil
}

func labels(txns []doris.ListedTxn) string {
	var names []string
	for _, txn := range txns {
		names = append(names, fmt.Sprintf("%s (%s)", txn.Label, txn.State))
	}
	return job.Some(names)
}

// lacking says what the target of a job that has stopped lacks, or is empty. It asks the source
// last for its binlog, so that no earlier write escapes.
func (r *Runner) lacking(ctx context.Context, state *plan.State) (string, error) {
	if what := unsettled(state); what != "" {
		return "it was still waiting for " + what, nil
	}
	if others, err := r.latch.close(ctx, state); err != nil || len(others) > 0 {
		return "transactions ran on the source: " + labels(others), err
	}
	_, rifts, err := r.survey(ctx, state, false)
	if list, _ := plan.Divergences(rifts); len(list) > 0 {
		return fmt.Sprintf("table %s differs: %s", list[0].Table, list[0].Cause), err
	}
	return "", err
}

// drainAgain has the job run some more. Its worker needs a new epoch for that.
func (r *Runner) drainAgain(ctx context.Context, lacking string) error {
	if r.record.Drains++; r.record.Drains == maxDrains || time.Since(r.record.Closed) > r.order.MaxPause {
		return vetof("the job could not be drained: %s", lacking)
	}
	if err := r.save(ctx, r.event("draining again, since %s", lacking)); err != nil {
		return err
	}
	return r.handOn(ctx, func(*job.Job) {})
}

// commit records both positions, and stops the job for good. That is the promotion.
func (r *Runner) commit(ctx context.Context, at ccr.Standstill, state *plan.State) error {
	notePosition(&r.record.Cutover, state)
	r.record.TargetSeq, r.record.Promoted, r.record.Error = at.Position, time.Now().UTC(), ""
	if err := r.store(ctx, map[string]any{recordItem(r.order.Kind): r.record, standstillItem: at}); err != nil {
		return err
	}
	return r.handOn(ctx, func(j *job.Job) { j.Desynced, j.Promoted = true, true })
}
