package ccr

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// monitor is the part of a job's status that changes too often to be stored.
type monitor struct {
	calls   doris.Watch
	applied atomic.Int64 // records

	mu       sync.Mutex
	position position
	failure  *job.Failure
	copies   map[int64]*job.Failure // by copy number
	waiting  *job.Failure           // what the worker is waiting for, and since when
}

type position struct {
	settled, attempted int64
	millis             int64
}

// note extends a run of failures, which may be nil.
func (m *monitor) note(run *job.Failure, err error) (*job.Failure, bool) {
	next, news := cmp.Or(run, &job.Failure{}).Then(err, m.calls.Began(err))
	return &next, news
}

func (m *monitor) fail(err error) (since time.Time, news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure, news = m.note(m.failure, err)
	m.waiting = nil
	return m.failure.Since, news
}

// failCopy is fail for one of the job's copies. A nil error ends the run.
func (m *monitor) failCopy(number int64, err error) (since time.Time, news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		delete(m.copies, number)
		return time.Time{}, false
	}
	if m.copies == nil {
		m.copies = map[int64]*job.Failure{}
	}
	m.copies[number], news = m.note(m.copies[number], err)
	return m.copies[number].Since, news
}

// succeed ends the run of failures, and any wait.
func (m *monitor) succeed() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure, m.waiting = nil, nil
}

// wait starts the clock on a call that may hang, or starts it anew on a sign of life.
func (m *monitor) wait(what string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting = &job.Failure{Message: "waiting for " + what, Since: time.Now().UTC()}
}

func (m *monitor) move(p position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.position = p
}

func (m *monitor) attempt(seq int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.position.attempted = seq
}

// read returns the position, and the failure that matters most. A wait counts as one
// once it has lasted for patience.
func (m *monitor) read(patience time.Duration) (position, *job.Failure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	failure := m.failure
	if failure == nil && m.waiting != nil && time.Since(m.waiting.Since) >= patience {
		failure = m.waiting
	}
	if call := m.calls.Longest(); failure == nil && call != nil && time.Since(call.Since) >= patience {
		failure = &job.Failure{Message: "waiting for the " + call.Role + " FE to answer", Since: call.Since}
	}
	if failure == nil && len(m.copies) > 0 {
		failure = m.copies[slices.Min(slices.Collect(maps.Keys(m.copies)))]
	}
	return m.position, failure
}
