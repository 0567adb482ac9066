// Package fleet decides which jobs run in this process, and carries out the operator's
// commands on them.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// Node runs all the jobs of one store.
type Node struct {
	store     *store.Store
	engine    *ccr.Engine
	recycler  *recycler.Recycler
	recycling sync.WaitGroup
	log       *slog.Logger
	// life ends the workers, whatever became of the requests that started them.
	life context.Context
	end  context.CancelFunc

	mu    sync.Mutex
	seats map[string]*seat // by job name
}

// A seat is where the job of one name runs.
type seat struct {
	turn   chan struct{} // held by the one command at a time
	worker atomic.Pointer[ccr.Worker]
	users  int // commands that hold the turn or wait for it; guarded by Node.mu
}

// Start takes over the store's jobs, and runs those that are not paused until Close.
func Start(ctx context.Context, st *store.Store, policy recycler.Policy, log *slog.Logger) (*Node, error) {
	n := &Node{store: st, engine: ccr.NewEngine(st, policy.Lease, log), log: log, seats: map[string]*seat{}}
	n.life, n.end = context.WithCancel(context.WithoutCancel(ctx))
	n.recycler = &recycler.Recycler{Store: st, Things: n.engine, Policy: policy, Log: log}
	n.recycling.Go(func() { n.recycler.Run(n.life) })
	jobs, err := st.List(ctx)
	for _, j := range jobs {
		if err == nil {
			err = n.change(ctx, j.Spec.Name, func(*job.Job) error { return nil }, nil)
		}
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Close stops all jobs, and returns when each has settled the step that it was in.
func (n *Node) Close() {
	n.end()
	n.recycling.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.seats {
		s.stop()
	}
}

func (s *seat) stop() {
	if w := s.worker.Load(); w != nil {
		w.Stop()
		s.worker.Store(nil)
	}
}

// command runs do while no other command runs for a job of that name.
func (n *Node) command(ctx context.Context, name string, do func(*seat) error) error {
	n.mu.Lock()
	s := n.seats[name]
	if s == nil {
		s = &seat{turn: make(chan struct{}, 1)}
		n.seats[name] = s
	}
	s.users++
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if s.users--; s.users == 0 && s.worker.Load() == nil {
			delete(n.seats, name)
		}
	}()

	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return do(s)
	case <-ctx.Done():
		return fmt.Errorf("another command on job %s is still running: %w", name, context.Cause(ctx))
	}
}

// change is the shape of nearly every command: edit the job, stop its worker, store it
// under a new epoch, do what else there is to do, and start a worker if it is to run.
// An edit that returns errUnchanged ends the command with success.
func (n *Node) change(ctx context.Context, name string, edit func(*job.Job) error, then func(job.Job) error) error {
	return n.command(ctx, name, func(s *seat) error {
		stored, err := n.store.Get(ctx, name)
		if err != nil {
			return err
		}
		j := stored
		if err := edit(&j); err == errUnchanged { //nolint:errorlint // it is never wrapped
			return nil
		} else if err != nil {
			return err
		}
		s.stop()
		if j, err = n.store.Claim(context.WithoutCancel(ctx), j); err != nil {
			j = stored // nothing has changed, so it goes on as it was
		} else if then != nil {
			err = then(j)
		}
		n.run(s, j)
		return err
	})
}

func (n *Node) run(s *seat, j job.Job) {
	if j.State() == job.Running && n.life.Err() == nil {
		s.worker.Store(n.engine.Start(n.life, j))
	}
}

// find returns a job, and its worker if it has one.
func (n *Node) find(ctx context.Context, name string) (job.Job, *ccr.Worker, error) {
	j, err := n.store.Get(ctx, name)
	n.mu.Lock()
	defer n.mu.Unlock()
	if s := n.seats[name]; s != nil {
		return j, s.worker.Load(), err
	}
	return j, nil, err
}

// Names lists the jobs.
func (n *Node) Names(ctx context.Context) ([]string, error) {
	jobs, err := n.store.List(ctx)
	var names []string
	for _, j := range jobs {
		names = append(names, j.Spec.Name)
	}
	return names, err
}

// Status tells how a job is doing, without asking a cluster.
func (n *Node) Status(ctx context.Context, name string) (job.Status, error) {
	return inspect(ctx, n, name, n.engine.Status)
}

// Describe is Status with events, lag, and what the job has in the ledger.
func (n *Node) Describe(ctx context.Context, name string) (job.Status, error) {
	const listed = 100
	return inspect(ctx, n, name, func(ctx context.Context, j job.Job, w *ccr.Worker) (job.Status, error) {
		status, err := n.engine.Describe(ctx, j, w)
		if err == nil {
			status.Held, err = n.recycler.Held(ctx, j.ID)
			status.Held.Entries = status.Held.Entries[max(0, status.Held.Count-listed):]
		}
		return status, err
	})
}

// Recycler returns the store's recycler, which every node runs.
func (n *Node) Recycler() *recycler.Recycler { return n.recycler }

// Lag asks the source what a job has yet to apply.
func (n *Node) Lag(ctx context.Context, name string) (job.Lag, error) {
	return inspect(ctx, n, name, n.engine.Lag)
}

func inspect[T any](ctx context.Context, n *Node, name string, read func(context.Context, job.Job, *ccr.Worker) (T, error)) (none T, _ error) {
	j, w, err := n.find(ctx, name)
	if err != nil {
		return none, err
	}
	return read(ctx, j, w)
}
