package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// errHandedOn ends a runner that has given its job a new epoch. The next one goes on from there.
var errHandedOn = errors.New("the job has a new epoch")

// A veto is a reason not to go on, which waiting does not cure.
type veto struct{ error }

func vetof(format string, args ...any) error { return veto{fmt.Errorf(format, args...)} }

// Runner carries out a job's cutover under one epoch. Until a switchover has drained the job, it
// runs the job's worker too.
type Runner struct {
	*sides
	order   job.CutoverOrder
	record  record
	latch   *latch
	started time.Time
	sent    map[string]bool // statements that need not be repeated with their step

	worker  atomic.Pointer[ccr.Worker]
	failure atomic.Pointer[job.Failure]
	stop    context.CancelFunc
	done    chan struct{}
}

// Start runs the cutover that a job is ordered to make. j's epoch must be new.
func (e *Engine) Start(ctx context.Context, j job.Job) *Runner {
	r := &Runner{sides: e.open(j), order: *j.Cutover, started: time.Now(), sent: map[string]bool{}, done: make(chan struct{})}
	r.latch = r.newLatch()
	ctx, r.stop = context.WithCancel(ctx)
	if r.order.Kind == job.Switchover && j.State() == job.Running {
		r.worker.Store(e.CCR.Start(ctx, j))
	}
	go func() {
		defer close(r.done)
		defer r.release()
		defer r.stopWorker()
		defer r.latch.unguard()
		r.run(ctx)
	}()
	return r
}

// Stop interrupts the runner, and waits for that. A source that it has closed stays closed.
func (r *Runner) Stop() {
	r.stop()
	<-r.done
}

// Ended reports whether the runner has stopped.
func (r *Runner) Ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Report is that of the job's worker, unless the cutover itself is failing.
func (r *Runner) Report() (report job.Report) {
	if w := r.worker.Load(); w != nil {
		report = w.Report()
	}
	if failure := r.failure.Load(); failure != nil {
		report.Failure = *failure
	}
	return report
}

func (r *Runner) stopWorker() {
	if w := r.worker.Load(); w != nil {
		w.Stop()
	}
}

// run has one way to recover, which is also that from kill -9: read the record, and take its step again.
func (r *Runner) run(ctx context.Context) {
	for {
		stored, err := r.Engine.record(ctx, r.job, r.order.Kind)
		if err == nil {
			r.record = stored
			if err = r.advance(ctx); err == nil {
				r.failure.Store(nil)
				continue
			}
		}
		if errors.Is(err, errHandedOn) || errors.Is(err, store.ErrFenced) || ctx.Err() != nil {
			return
		}
		if clock.Sleep(ctx, r.fail(ctx, err)) != nil {
			return
		}
	}
}

// advance takes one step, and stores the next.
func (r *Runner) advance(ctx context.Context) error {
	if r.record.Ended.IsZero() {
		if err := r.take(ctx); err != nil {
			return err
		}
		if r.record.Step != job.StepAborting {
			r.record.Error = ""
		}
		if next, more := r.record.next(); more {
			r.record.Step = next
			return r.save(ctx)
		}
		r.record.Ended = time.Now().UTC()
		if err := r.save(ctx, r.event("%s", cmp.Or(r.record.Error, "done"))); err != nil {
			return err
		}
	}
	return r.handOn(ctx, func(j *job.Job) {
		if j.Cutover = nil; r.record.Step == job.StepReversing {
			j.ReversedBy = r.record.Reverse
		}
	})
}

func (r *Runner) take(ctx context.Context) error {
	if r.order.Kind == job.Switchover && r.job.Promoted && r.record.before(job.StepReopening) {
		r.latch.guard(ctx)
	}
	return map[job.CutoverStep]func(context.Context) error{
		job.StepVerifying: r.verify,
		job.StepPreparing: r.prepare,
		job.StepDraining:  r.drain,
		job.StepSettling:  r.settle,
		job.StepPromoting: r.promote,
		job.StepDemoting:  r.demote,
		job.StepWaiting:   r.wait,
		job.StepReopening: r.latch.open,
		job.StepReversing: r.reverse,
		job.StepAborting:  r.abort,
	}[r.record.Step](ctx)
}

func (r *Runner) abort(ctx context.Context) error {
	if r.order.Kind != job.Failback {
		return r.latch.open(ctx)
	}
	made, err := r.Store.Adopted(ctx, r.order.ReverseID)
	if made { // the order came too late
		r.record.Step = job.StepReversing
	}
	return err
}

// fail shows an error or aborts for it, and returns how long to wait before the next attempt.
func (r *Runner) fail(ctx context.Context, err error) time.Duration {
	failure, news := cmp.Or(r.failure.Load(), &job.Failure{}).Then(fmt.Errorf("%s, %s: %w", r.order.Kind, r.record.Step, err), time.Now().UTC())
	r.failure.Store(&failure)
	switch {
	case errors.Is(err, store.ErrUnavailable): // the record may not be the stored one
		return job.RetryDelay(failure.Since)
	case r.givesUp(err, failure.Since):
		r.record.Step, r.record.Error = job.StepAborting, "aborted: "+err.Error()
	case !news:
		return job.RetryDelay(failure.Since)
	case r.record.Step != job.StepAborting:
		r.record.Error = err.Error()
	}
	// If this fails, the step is taken again and fails again.
	_ = r.save(ctx, job.Event{Time: time.Now().UTC(), Kind: "error", Message: failure.Message})
	return min(job.RetryDelay(failure.Since), time.Second)
}

// givesUp decides whether an error ends the cutover. After the promotion none does.
func (r *Runner) givesUp(err error, since time.Time) bool {
	switch {
	case r.record.Step == job.StepAborting || !r.record.Ended.IsZero() || r.job.Promoted && r.order.Kind != job.Failback:
		return false
	case errors.As(err, new(veto)):
		return true
	case r.order.Kind != job.Switchover:
		return false
	case r.record.Closed.IsZero():
		return time.Since(since) > r.order.MaxPause
	}
	return time.Now().After(r.deadline())
}

func (r *Runner) save(ctx context.Context, events ...job.Event) error {
	return r.store(ctx, map[string]any{recordItem(r.order.Kind): r.record}, events...)
}

func (r *Runner) event(format string, args ...any) job.Event {
	return job.Event{Time: time.Now().UTC(), Kind: string(r.order.Kind), Message: fmt.Sprintf(format, args...)}
}

func (r *Runner) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.record.Warnings, warning) {
		r.record.Warnings = append(r.record.Warnings, warning)
	}
}

// handOn stores a change to the job itself. That ends this runner's epoch.
func (r *Runner) handOn(ctx context.Context, edit func(*job.Job)) error {
	r.stopWorker()
	j := r.job
	edit(&j)
	_, err := r.Store.Claim(ctx, j)
	return cmp.Or(err, errHandedOn)
}
