package ccr

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// windDownTimeout bounds how long a stop waits to settle the step that it interrupted.
const windDownTimeout = 5 * time.Second

// errAgain ends a session that has found its plans out of date. It is no failure.
var errAgain = errors.New("start over")

// Worker runs one job under one epoch.
//
// It has one way to recover. After any error it throws its session away, loads the stored
// state and settles the open intent, just as the next process would after kill -9.
type Worker struct {
	engine *Engine
	job    job.Job
	spec   job.Spec
	log    *slog.Logger
	clusters
	monitor monitor
	labels  atomic.Int64
	holds   *holds
	rounds  *rounds // nil unless it is a table job

	stop   context.CancelFunc
	done   chan struct{}
	beside sync.WaitGroup // the goroutines beside the session's

	// What outlives a session. Losing it costs time and nothing else.
	copiers   map[int64]*copier
	revived   bool
	copyEnded chan struct{}
	lost      map[plan.LostVersion]bool
	maxLoads  int
	noSubTxns bool
	skippedAt time.Time // when a replica left out of a commit was last reported
	auditor   auditor
	pacer     pacer
	undated   map[int64]time.Time // when each waiting record that has no time was first seen
}

// Start runs a job in the background. j's epoch must be new.
func (e *Engine) Start(ctx context.Context, j job.Job) *Worker {
	w := e.newWorker(j)
	ctx, w.stop = context.WithCancel(w.monitor.calls.Over(ctx))
	var releaseHolds func()
	w.holds, releaseHolds = e.holdsOf(j.ID)
	w.holds.workers.Add(1)
	go func() {
		defer close(w.done)
		defer releaseHolds()
		defer w.holds.workers.Add(-1)
		defer w.release()
		if w.spec.IsTableJob() {
			var leave func()
			w.rounds, leave = e.enrol(w.spec, w.clusters)
			defer leave()
		}
		w.beside.Go(func() { w.renew(ctx) })
		w.run(ctx)
		w.stop()
		w.beside.Wait()
		w.clearOrphans(ctx)
	}()
	return w
}

func (e *Engine) newWorker(j job.Job) *Worker {
	j = e.tuned(j)
	w := &Worker{
		engine: e, job: j, spec: j.Spec.WithDefaults(), log: e.log.With("job", j.Spec.Name),
		clusters: e.connect(j.Spec), done: make(chan struct{}),
		copiers: map[int64]*copier{}, copyEnded: make(chan struct{}, 1),
		undated: map[int64]time.Time{},
		lost:    map[plan.LostVersion]bool{}, maxLoads: maxLoads, noSubTxns: j.Spec.NoSubTransactions,
	}
	w.pacer.limit(j)
	return w
}

// Stop interrupts the worker, and returns once it has settled the step that it was in.
// Backups and restores run on, for the next worker to pick up.
func (w *Worker) Stop() {
	w.stop()
	<-w.done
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

func (w *Worker) run(ctx context.Context) {
	for {
		err := w.inSession(ctx, func(s *session) error { return s.run(ctx) })
		switch {
		case errors.Is(err, store.ErrFenced):
			w.log.Info("the job is no longer this worker's")
			return
		case ctx.Err() != nil:
			if err != nil {
				w.windDown(ctx)
			}
			return
		case errors.Is(err, errAgain):
			continue
		}
		if clock.Sleep(ctx, w.fail(ctx, err)) != nil {
			w.windDown(ctx)
			return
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
func (w *Worker) fail(ctx context.Context, err error) time.Duration {
	w.countFailure(err)
	since, news := w.monitor.fail(err)
	if news {
		w.report(ctx, "error", err)
	}
	return job.RetryDelay(since)
}

// report logs a failure and adds it to the job's events, if the store still takes them.
func (w *Worker) report(ctx context.Context, kind string, failure error) {
	event := job.Event{Time: time.Now().UTC(), Kind: kind, Message: failure.Error()}
	if err := w.save(ctx, store.Change{Events: []job.Event{event}}); err != nil && ctx.Err() == nil {
		w.log.Error("cannot record an event", "event", failure, "error", err)
	}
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

// windDown leaves no transaction open and no step in doubt, if the target answers in time.
func (w *Worker) windDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	err := w.inSession(ctx, func(s *session) error { return s.settle(ctx) })
	if err != nil && !errors.Is(err, store.ErrFenced) {
		w.log.Warn("the last step is left for the job's next start to settle", "error", err)
	}
}

// clearOrphans is for a worker that finds its job deleted. If it was frozen meanwhile, it may
// have started a backup or a restore since, and no successor will look for that.
func (w *Worker) clearOrphans(ctx context.Context) {
	if len(w.copiers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	if now, err := w.engine.store.Get(ctx, w.spec.Name); now.ID == w.job.ID || unless(job.ErrNotFound, err) != nil {
		return
	}
	for _, c := range w.copiers {
		if err := c.clear(ctx); err != nil {
			w.log.Warn("a copy of the deleted job could not be cleared away", "error", err)
		}
	}
}

// labelPrefix starts every label of a job. Names stay out of labels, so that no name can
// make one too long or illegal.
func labelPrefix(j job.Job) string { return labelStart + j.ID + "_" }

const labelStart = "dorisync_"

// unique returns a text that the job has never used before.
func (w *Worker) unique() string {
	return strconv.FormatInt(w.job.Epoch, 36) + "_" + strconv.FormatInt(w.labels.Add(1), 36)
}
