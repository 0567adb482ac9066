package cdc

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// What can fail, beside the copy of the table with that number.
const (
	wholeJob = -iota
	surveys
)

// monitor is the part of a job's status that changes too often to be stored.
type monitor struct {
	calls doris.Watch

	mu       sync.Mutex
	position source.Position
	time     time.Time
	failures map[int64]job.Failure // by what has failed
	waits    map[*job.Failure]bool
}

// fail extends a run of failures, and reports whether err is worth an event.
func (m *monitor) fail(what int64, err error) (_ job.Failure, news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failures == nil {
		m.failures = map[int64]job.Failure{}
	}
	m.failures[what], news = m.failures[what].Then(err, m.calls.Began(err))
	return m.failures[what], news
}

func (m *monitor) succeed(what int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.failures, what)
}

// wait starts the clock on something that holds the job up.
func (m *monitor) wait(what string) (end func()) {
	wait := &job.Failure{Message: "waiting for " + what, Since: time.Now().UTC()}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waits == nil {
		m.waits = map[*job.Failure]bool{}
	}
	m.waits[wait] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.waits, wait)
	}
}

// move notes that Doris shows all of the log up to a position.
func (m *monitor) move(position source.Position, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.position, m.time = position, at
}

// Report returns the part of the job's status that is not in the store. A wait counts as a
// failure once it has lasted for the job's patience.
func (w *Worker) Report() job.Report {
	m := &w.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	report := job.Report{Position: string(m.position), Throttle: w.pacer.sign.Read(time.Now())}
	if !m.time.IsZero() {
		report.SourceMillis = m.time.UnixMilli()
	}
	troubles := slices.Collect(maps.Values(m.failures))
	for wait := range m.waits {
		if time.Since(wait.Since) >= w.spec.StallAfter {
			troubles = append(troubles, *wait)
		}
	}
	if failure, ok := m.failures[wholeJob]; ok {
		report.Failure = failure
	} else if len(troubles) > 0 {
		report.Failure = slices.MinFunc(troubles, func(a, b job.Failure) int { return a.Since.Compare(b.Since) })
	}
	return report
}
