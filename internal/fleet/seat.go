package fleet

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// A seat is where the job of one name runs.
type seat struct {
	turn   chan struct{} // held by the one command or move at a time
	worker atomic.Pointer[worker]
	users  int // those that hold the turn or wait for it; guarded by Node.mu
}

// A worker stays in its seat after it has stopped, until the job has a new epoch: if the
// store refuses that, the status must show it.
type worker struct {
	runner
	release      func()
	stopVerifier func()
	job          job.Job
	stopped      atomic.Pointer[time.Time]
}

func tenure(j job.Job) store.Tenure { return store.Tenure{JobID: j.ID, Epoch: j.Epoch} }

func (w *worker) tenure() store.Tenure { return tenure(w.job) }

// serves reports whether w, which may be nil, is at work under that tenure.
func (w *worker) serves(t store.Tenure) bool { return w != nil && w.tenure() == t && !w.Ended() }

// stop does nothing if w is nil.
func (w *worker) stop() {
	if w != nil {
		w.stopped.CompareAndSwap(nil, new(time.Now().UTC()))
		w.stopVerifier()
		w.Stop()
	}
}

func (w *worker) report() job.Report {
	report := w.Report()
	if w.Ended() { // with the node's term, perhaps
		w.stopped.CompareAndSwap(nil, new(time.Now().UTC()))
	}
	if since := w.stopped.Load(); since != nil && time.Since(*since) >= w.job.Spec.WithDefaults().StallAfter {
		report.Failure = awaitingStart(w.job, *since)
	}
	return report
}

func awaitingStart(j job.Job, since time.Time) job.Failure {
	return job.Failure{Message: fmt.Sprintf("waiting for node %s to start the job; its log says why it has not", j.Node), Since: since}
}

// vacate is for a job that does not go on here.
func (s *seat) vacate() {
	if w := s.worker.Load(); w != nil {
		w.stop()
		w.release()
	}
	s.worker.Store(nil)
}

// run starts a worker for a job that has just got a new epoch, if it is this node's to run.
func (n *Node) run(s *seat, j job.Job) {
	t, last := n.term.Load(), s.worker.Load()
	runs := j.Attended() && j.Node == n.self.Name && t.Err() == nil
	if last.stop(); !runs || j.State() != job.Running || last != nil && last.job.ID != j.ID {
		s.vacate()
	}
	if runs {
		w := &worker{job: j}
		w.runner, w.release = n.engines.start(t, j)
		w.stopVerifier = n.startVerifier(t, j)
		s.worker.Store(w)
	}
}

// workers returns the node's workers by job name.
func (n *Node) workers() map[string]*worker {
	n.mu.Lock()
	defer n.mu.Unlock()
	workers := make(map[string]*worker, len(n.seats))
	for name, s := range n.seats {
		if w := s.worker.Load(); w != nil {
			workers[name] = w
		}
	}
	return workers
}

// worker returns the worker in the seat of that name, or nil.
func (n *Node) worker(name string) *worker {
	s, release := n.seat(name)
	defer release()
	return s.worker.Load()
}

// seat returns the seat of that name, which exists at least until release.
func (n *Node) seat(name string) (s *seat, release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if s = n.seats[name]; s == nil {
		s = &seat{turn: make(chan struct{}, 1)}
		n.seats[name] = s
	}
	s.users++
	return s, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if s.users--; s.users == 0 && s.worker.Load() == nil {
			delete(n.seats, name)
		}
	}
}

// trySeat takes a seat's turn, or returns nil if somebody has it.
func (n *Node) trySeat(name string) (_ *seat, leave func()) {
	s, release := n.seat(name)
	select {
	case s.turn <- struct{}{}:
		return s, func() { <-s.turn; release() }
	default:
		release()
		return nil, nil
	}
}

// command runs do while nothing else on this node acts on a job of that name.
func (n *Node) command(ctx context.Context, name string, do func(*seat) error) error {
	s, release := n.seat(name)
	defer release()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return do(s)
	case <-ctx.Done():
		return fmt.Errorf("another command on job %s is still running: %w", name, context.Cause(ctx))
	}
}
