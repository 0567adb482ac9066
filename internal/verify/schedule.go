package verify

import (
	"context"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

// repairRetry is the pause after a repair that could not look at what it was to mend.
const repairRetry = 5 * time.Minute

// An appointment is the next verify that a job starts by itself.
type appointment struct {
	at      time.Time
	origin  job.Origin
	request job.VerifyRequest
}

// next returns false if the job has no appointments.
func (r *Record) next(j job.Job) (appointment, bool) {
	policy := j.Spec.Verify.WithDefaults()
	after := func(origin job.Origin, interval time.Duration) time.Time {
		if last := r.Runs[origin]; last != nil {
			return last.Ended.Add(interval)
		}
		return j.Created.Add(interval)
	}
	var due []appointment
	if known := r.Verified.Differences; policy.Repair && r.Unmended && len(known) > 0 {
		request := job.VerifyRequest{Depth: job.DepthKeys, Tables: tablesOf(known), Repair: true}
		if slices.ContainsFunc(known, func(d job.Difference) bool { return d.Depth != job.DepthKeys }) {
			request.Depth = job.DepthChecksums
		}
		var at time.Time
		if last := r.Runs[job.ByRepair]; last != nil && !known[len(known)-1].Found.After(last.Ended) {
			at = last.Ended.Add(repairRetry)
		}
		due = append(due, appointment{at, job.ByRepair, request})
	}
	if !policy.NoAudit && j.Spec.Kind() == job.Doris {
		request := job.VerifyRequest{Depth: job.DepthKeys, Since: j.Created}
		if !r.Audited.IsZero() {
			request.Since = r.Audited
		}
		due = append(due, appointment{after(job.ByAudit, policy.AuditEvery), job.ByAudit, request})
	}
	if policy.Every > 0 {
		due = append(due, appointment{after(job.BySchedule, policy.Every), job.BySchedule, job.VerifyRequest{Depth: policy.Depth}})
	}
	if due == nil {
		return appointment{}, false
	}
	first := slices.MinFunc(due, func(a, b appointment) int { return a.at.Compare(b.at) })
	first.request.Load = policy.Load
	return first, true
}

// idle starts the next verify if it is due, and else waits for a while.
func (w *Verifier) idle(ctx context.Context) error {
	pause := time.Hour
	if next, ok := w.record.next(w.Job); ok {
		if pause = time.Until(next.at); pause <= 0 {
			return w.begin(ctx, next)
		}
	}
	known := w.record.Verified.Differences
	if len(known) == 0 {
		return clock.Sleep(ctx, pause)
	}
	// The job, or the operator, may copy again what differs for reasons of their own.
	c := w.Comparer()
	units, err := c.Units(ctx, job.VerifyRequest{Tables: tablesOf(known)}.WithDefaults())
	if c.Close(); err == nil && w.record.forgetRecopied(units) {
		return w.save(ctx)
	}
	return clock.Sleep(ctx, min(pause, w.Job.Spec.WithDefaults().ReconcileInterval))
}

// begin waits for the end of a full copy, before which there is little to compare.
func (w *Verifier) begin(ctx context.Context, next appointment) error {
	status, err := w.Status(ctx)
	if err != nil {
		return err
	} else if status.Health == job.HealthCopying {
		return clock.Sleep(ctx, w.Job.Spec.WithDefaults().ReconcileInterval)
	}
	w.record.Runs[next.origin] = newRun(w.record.NextNumber(), next.origin, next.request, time.Now().UTC())
	return w.save(ctx)
}
