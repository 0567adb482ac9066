package cdc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/metrics"
	"github.com/dorisync/dorisync/internal/store"
)

// windDownTimeout bounds how long a stop waits to settle the step that it interrupted.
const windDownTimeout = 5 * time.Second

// errAgain ends a session that has found its plans out of date. It is no failure.
var errAgain = errors.New("start over")

// Worker runs one job under one epoch.
//
// It has one way to recover. After any error it throws its session away, with the rows that
// this had read, loads the stored state and settles the open intent, just as the next process
// would after kill -9.
type Worker struct {
	engine  *Engine
	job     job.Job
	spec    job.Spec
	log     *slog.Logger
	target  *doris.Cluster
	monitor monitor
	pacer   pacer
	serial  atomic.Int64

	stop context.CancelFunc
	done chan struct{}

	// What outlives a session. Losing it costs time and nothing else.
	nextSurvey, owedSurvey time.Time
	intended               *batch // the last that the store may have taken
}

// Start runs a job in the background. j's epoch must be new.
func (e *Engine) Start(term context.Context, j job.Job) *Worker {
	w := e.newWorker(j)
	ctx, stop := context.WithCancel(w.monitor.calls.Over(term))
	w.stop = stop
	go func() {
		defer close(w.done)
		defer w.target.Close()
		var renewing sync.WaitGroup
		renewing.Go(func() { w.renew(ctx) })
		fenced := w.run(ctx)
		stop()
		if renewing.Wait(); fenced || term.Err() != nil {
			w.Release()
		}
		if fenced {
			w.withdraw(ctx)
		} else {
			w.windDown(ctx)
		}
	}()
	return w
}

func (e *Engine) newWorker(j job.Job) *Worker {
	w := &Worker{
		engine: e, job: j, spec: j.Spec.WithDefaults(), log: e.log.With("job", j.Spec.Name),
		target: e.target(j.Spec.Target), done: make(chan struct{}),
	}
	w.pacer.rows.PerSecond = j.Spec.MaxRowsPerSecond
	return w
}

// Stop interrupts the worker, and returns once it has settled the step that it was in.
// Its reader waits for the job's next worker, or for Release.
func (w *Worker) Stop() {
	w.stop()
	<-w.done
}

// Release closes the reader of a job that does not go on here.
func (w *Worker) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), windDownTimeout)
	defer cancel()
	w.engine.readers.release(ctx, w.tenure())
}

// Ended reports whether the worker has stopped, on request or because it lost its job.
func (w *Worker) Ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *Worker) tenure() store.Tenure { return store.Tenure{JobID: w.job.ID, Epoch: w.job.Epoch} }

func (w *Worker) run(ctx context.Context) (fenced bool) {
	for {
		err := w.inSession(ctx, func(s *session) error { return s.run(ctx) })
		switch {
		case errors.Is(err, store.ErrFenced):
			w.log.Info("the job is no longer this worker's")
			return true
		case ctx.Err() != nil:
			return false
		case errors.Is(err, errAgain):
			continue
		}
		if clock.Sleep(ctx, w.fail(ctx, wholeJob, err)) != nil {
			return false
		}
	}
}

func (w *Worker) inSession(ctx context.Context, do func(*session) error) error {
	return job.Contain(func() error {
		s, err := w.newSession(ctx)
		if err != nil {
			return err
		}
		return do(s)
	})
}

// fail shows an error, and returns how long to wait before the next attempt.
func (w *Worker) fail(ctx context.Context, what int64, err error) time.Duration {
	metrics.Job(w.job.Spec.Name).Failed(err)
	w.pacer.learn(err)
	failure, news := w.monitor.fail(what, err)
	if news && ctx.Err() == nil {
		event := job.Event{Time: time.Now().UTC(), Kind: "error", Message: failure.Message}
		if err := w.save(ctx, store.Change{Events: []job.Event{event}}); errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
			w.log.Error("cannot record an event", "event", event.Message, "error", err)
		}
	}
	return job.RetryDelay(failure.Since)
}

func (w *Worker) save(ctx context.Context, change store.Change) error {
	change.Ledger.Lease = w.engine.lease
	if err := w.engine.store.Save(ctx, w.job, change); err != nil {
		return err
	}
	for _, event := range change.Events {
		event.Log(ctx, w.log)
	}
	return nil
}

// renew keeps the recycler off the job's entries for as long as this worker lives.
func (w *Worker) renew(ctx context.Context) {
	for clock.Sleep(ctx, w.engine.lease/4) == nil {
		if errors.Is(w.engine.store.Renew(ctx, w.job, w.engine.lease, false), store.ErrFenced) {
			return
		}
	}
}

// idle runs do once the job's last step is settled, and starts nothing.
func (w *Worker) idle(ctx context.Context, do func(*session) error) error {
	return w.inSession(ctx, func(s *session) error {
		if err := s.settle(ctx); err != nil {
			return err
		}
		return do(s)
	})
}

// windDown leaves no load open and no step in doubt, if the target answers in time.
func (w *Worker) windDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	if err := w.idle(ctx, func(*session) error { return nil }); errors.Is(err, store.ErrFenced) {
		w.withdraw(ctx)
	} else if err != nil {
		w.log.Warn("the last step is left for the job's next start to settle", "error", err)
	}
}

// withdraw aborts the loads of a displaced worker that no successor will ever commit.
func (w *Worker) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	// If this fails, a successor or the recycler does it.
	_ = abortLoads(ctx, w.target, w.spec.Target.Database, labelPrefix(w.job.ID), func(label string) bool {
		return epochOf(label) != w.job.Epoch || w.intended.has(label)
	})
}

// labelPrefix starts every label of a job. The epoch follows it.
func labelPrefix(jobID string) string { return "dorisync_" + jobID + "_" }

func (w *Worker) label() string { return labelPrefix(w.job.ID) + w.unique() }

func epochOf(label string) int64 {
	parts := strings.Split(label, "_")
	epoch, _ := strconv.ParseInt(parts[min(2, len(parts)-1)], 36, 64) // zero is older than any
	return epoch
}

// unique returns a text that the job has never used before.
func (w *Worker) unique() string {
	return strconv.FormatInt(w.job.Epoch, 36) + "_" + strconv.FormatInt(w.serial.Add(1), 36)
}

// sequence returns a number above those of all earlier loads, also of earlier workers.
func (w *Worker) sequence() string { return fmt.Sprintf("%d%012d", w.job.Epoch, w.serial.Add(1)) }
