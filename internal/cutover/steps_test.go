package cutover

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// A crash can come between a write of the record and one of the job. The job has the last word.
func TestTheJobDecidesWhereACutoverStands(t *testing.T) {
	now := time.Now()
	order := func(kind job.CutoverKind, number int64, abort bool) *job.CutoverOrder {
		return &job.CutoverOrder{CutoverRequest: job.CutoverRequest{Kind: kind}, Number: number, Abort: abort}
	}
	running, aborted := order(job.Switchover, 1, false), order(job.Switchover, 1, true)
	for name, c := range map[string]struct {
		job      job.Job
		step     job.CutoverStep
		ended    time.Time
		want     job.CutoverStep
		promoted bool
	}{
		"about to promote":        {job.Job{Cutover: running}, job.StepDraining, time.Time{}, job.StepDraining, false},
		"promoted":                {job.Job{Cutover: running, Promoted: true}, job.StepDraining, time.Time{}, job.StepPromoting, true},
		"an abort came first":     {job.Job{Cutover: aborted}, job.StepDraining, time.Time{}, job.StepAborting, false},
		"about to end":            {job.Job{Cutover: running, Promoted: true}, job.StepReversing, now, job.StepReversing, true},
		"done":                    {job.Job{Promoted: true}, job.StepReversing, now, job.StepDone, true},
		"aborted, then failover":  {job.Job{Promoted: true}, job.StepAborting, now, job.StepAborted, false},
		"displaced by a failover": {job.Job{Cutover: order(job.Failover, 2, false), Promoted: true}, job.StepDraining, time.Time{}, job.StepAborted, false},
		"ordered again":           {job.Job{Cutover: order(job.Switchover, 2, false)}, job.StepAborting, now, job.StepVerifying, false},
	} {
		stored := record{Cutover: job.Cutover{Kind: job.Switchover, Number: 1, Step: c.step, Promoted: now, Ended: c.ended}}
		if got := stored.under(c.job, job.Switchover).shown(c.job); got.Step != c.want || got.Promoted.IsZero() == c.promoted {
			t.Errorf("%s: the step is %s, promoted at %v; want %s, promoted %t", name, got.Step, got.Promoted, c.want, c.promoted)
		}
	}
}

func TestAnOutageDoesNotUseUpKeepClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Runner{started: time.Now()}
		r.order.KeepClosed, r.record.Promoted = time.Minute, r.started.Add(-time.Hour)
		if err := r.wait(t.Context()); err != nil || time.Since(r.started) != time.Minute {
			t.Errorf("the writers got %s to move: %v", time.Since(r.started), err)
		}
	})
}
