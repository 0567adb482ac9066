package cdc

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// After Doris has refused a load for its versions or its open transactions, the job makes fewer
// of both for easeFor: its batches are easeFactor times as far apart, and it copies one chunk at a time.
const (
	easeFor    = time.Minute
	easeFactor = 4
)

// A pacer keeps a job from burying its target.
type pacer struct {
	sign    job.Sign
	rows    job.Rate // the session's goroutine owns it
	refusal atomic.Pointer[job.Throttle]
}

// learn takes note of an error that says that the target is overloaded.
func (p *pacer) learn(err error) {
	switch {
	case errors.Is(err, doris.ErrTooManyVersions):
		p.refusal.Store(&job.Throttle{Cause: job.ByVersions, Message: "too many versions", Since: time.Now()})
	case errors.Is(err, doris.ErrTooManyTxns):
		p.refusal.Store(&job.Throttle{Cause: job.ByTransactions, Message: "too many open transactions", Since: time.Now()})
	}
}

// easing returns the refusal that still slows the job, or nil.
func (p *pacer) easing() *job.Throttle {
	if r := p.refusal.Load(); r != nil && time.Since(r.Since) < easeFor {
		return r
	}
	return nil
}

// owed is how long the rate limit keeps the job from reading more rows.
func (p *pacer) owed() time.Duration { return p.rows.Owed(time.Now()) }

// batchInterval is the least time between two batches that are not full.
func (w *Worker) batchInterval() time.Duration {
	if w.pacer.easing() != nil {
		return easeFactor * w.spec.CDC.BatchInterval
	}
	return w.spec.CDC.BatchInterval
}

// chunksAtOnce is how many chunks may be under way for another to begin.
func (w *Worker) chunksAtOnce() int {
	switch {
	case w.pacer.owed() > 0:
		return 0
	case w.pacer.easing() != nil:
		return 1
	}
	return w.spec.CDC.Parallelism
}

// chunkRows keeps a chunk to a second's worth of rows. It is read at full speed and paid for
// afterwards, since a slow one would hold a transaction open on both sides.
func (w *Worker) chunkRows(wanted int) int {
	if limit := w.pacer.rows.PerSecond; limit > 0 {
		return min(wanted, limit)
	}
	return wanted
}

// showPace tells the status what slows the job, if anything does.
func (w *Worker) showPace() {
	p := &w.pacer
	if r := p.easing(); r != nil {
		p.sign.Show(time.Now(), 0, r.Cause, fmt.Sprintf("Doris has refused a load for %s, so batches are %s apart and chunks go one at a time", r.Message, w.batchInterval()))
	} else if owed := p.owed(); owed > 0 {
		p.sign.Show(time.Now(), owed, job.ByRateLimit, fmt.Sprintf("max_rows_per_second is %d", p.rows.PerSecond))
	}
}
