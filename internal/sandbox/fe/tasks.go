package fe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

type taskKey struct {
	backend   int64
	kind      agent.TaskType
	signature int64
}

type task struct {
	agent.Task
	backend *backend
	// finish takes the result, and reports whether the task is over. If not, it is sent
	// again. It is nil for a task that nobody waits for.
	finish func(*agent.FinishTaskRequest) bool
	// fragile marks a task that fails, rather than waits, if its backend cannot be reached.
	fragile bool
	sent    time.Time
	due     bool // to be sent again in the next round
}

func (t *task) key() taskKey { return taskKey{t.backend.id, t.Type, t.Signature} }

func (c *Cluster) submit(t *task) {
	if t.finish != nil {
		c.tasks[t.key()] = t
	}
	t.sent, t.due = time.Now(), false
	t.backend.outbox = append(t.backend.outbox, t)
	signal(t.backend.send)
}

// tell sends a task whose result does not matter.
func (c *Cluster) tell(backend int64, t agent.Task) {
	t.Signature = -1
	if b := c.backend(backend); b.alive {
		c.submit(&task{Task: t, backend: b})
	}
}

// deliver sends a backend its tasks, as many at once as have gathered.
func (c *Cluster) deliver(b *backend) {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-b.send:
			c.locked(func() { c.flush(b) })
		}
	}
}

func (c *Cluster) flush(b *backend) {
	batch, address := b.outbox, wire.Address{Host: b.heartbeat.Host, Port: b.info.BePort}
	if b.outbox = nil; len(batch) == 0 {
		return
	}
	requests := catalog.Map(batch, func(t *task) agent.Task { return t.Task })
	var err error
	c.outside(func() { _, err = callBackend[agent.AgentResult](c, address, "submit_tasks", &requests) })
	if err == nil {
		return
	}
	signal(b.beat)
	for _, t := range batch {
		if t.due = true; t.fragile {
			c.settle(t.key(), &agent.FinishTaskRequest{Status: wire.Status{Code: wire.InternalError, Messages: []string{err.Error()}}})
		}
	}
}

func (c *Cluster) settle(key taskKey, result *agent.FinishTaskRequest) bool {
	t := c.tasks[key]
	if t == nil {
		return false
	}
	if t.due = !t.finish(result); !t.due && c.tasks[key] == t {
		delete(c.tasks, key)
	}
	return true
}

func (f *frontend) finishTask(_ context.Context, req *agent.FinishTaskRequest) (*agent.Result, error) {
	if b := f.cluster.reporter(req.Backend); b == nil || !f.cluster.settle(taskKey{b.id, req.Type, req.Signature}, req) {
		return nil, failure{wire.Cancelled, "cannot find task"}
	}
	return &agent.Result{}, nil
}

func (c *Cluster) resendTasks() {
	for _, t := range c.tasks {
		if t.due && t.backend.alive {
			c.submit(t)
		}
	}
}

// noteRunning marks for sending again the tasks that a backend should be running and is not.
func (c *Cluster) noteRunning(b *backend, running map[agent.TaskType]wire.Set[int64]) {
	const transit = time.Second
	for _, signatures := range running {
		slices.Sort(signatures)
	}
	for _, t := range c.tasks {
		if t.backend != b || time.Since(t.sent) <= transit {
			continue
		}
		if _, runs := slices.BinarySearch(running[t.Type], t.Signature); !runs {
			t.due = true
		}
	}
}

// A batch is tasks that one statement or one step of a job waits for.
type batch struct {
	cluster  *Cluster
	pending  map[int64]*task  // by signature
	messages map[int64]string // the last error of each task
	done     chan struct{}
	err      error
}

// errRetry is what a batch's handler returns to have its task sent again.
var errRetry = errors.New("retry")

func (c *Cluster) newBatch() *batch {
	return &batch{cluster: c, pending: map[int64]*task{}, messages: map[int64]string{}, done: make(chan struct{})}
}

// require adds a task whose failure fails the batch.
func (b *batch) require(backend int64, t agent.Task) {
	b.add(backend, t, func(r *agent.FinishTaskRequest) error {
		if r.Status.Code != wire.OK {
			return refuse("%d: [%s]", backend, r.Status.Text())
		}
		return nil
	}).fragile = true
}

// insist adds a task that is sent again until it succeeds.
func (b *batch) insist(backend int64, t agent.Task, succeeded func(*agent.FinishTaskRequest)) {
	b.add(backend, t, func(r *agent.FinishTaskRequest) error {
		if r.Status.Code != wire.OK {
			return errRetry
		}
		succeeded(r)
		return nil
	})
}

func ignoreResult(*agent.FinishTaskRequest) {}

func (b *batch) add(backend int64, request agent.Task, handle func(*agent.FinishTaskRequest) error) *task {
	request.Signature = b.cluster.nextID()
	t := &task{Task: request, backend: b.cluster.backend(backend)}
	t.finish = func(r *agent.FinishTaskRequest) bool {
		if delete(b.messages, t.Signature); r.Status.Code != wire.OK {
			b.messages[t.Signature] = r.Status.Text()
		}
		err := handle(r)
		if errors.Is(err, errRetry) {
			return false
		}
		if delete(b.pending, t.Signature); err != nil || len(b.pending) == 0 {
			b.end(err)
		}
		return true
	}
	b.pending[t.Signature] = t
	b.cluster.submit(t)
	return t
}

func (b *batch) end(err error) {
	for _, t := range b.pending {
		delete(b.cluster.tasks, t.key())
	}
	select {
	case <-b.done:
	default:
		b.err = err
		clear(b.pending)
		close(b.done)
	}
}

// wait lets go of the lock until all tasks have succeeded, one has failed, or ctx ends.
func (b *batch) wait(ctx context.Context) error {
	if len(b.pending) > 0 {
		b.end(b.cluster.await(ctx, b.done))
	}
	return b.err
}

// progress is the UnfinishedTasks and TaskErrMsg of SHOW BACKUP and SHOW RESTORE.
func (b *batch) progress() (unfinished, failures string) {
	if b == nil {
		return "", ""
	}
	unfinished = catalog.Join(slices.Sorted(maps.Keys(b.pending)), ", ", func(id int64) string { return fmt.Sprintf("[%d=%d]", id, b.pending[id].backend.id) })
	return unfinished, catalog.Join(slices.Sorted(maps.Keys(b.messages)), ", ", func(id int64) string { return fmt.Sprintf("[%d: %s]", id, b.messages[id]) })
}
