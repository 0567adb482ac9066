package ccr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	// A throttled job rests between two runs of loads: long enough for them to be worth a
	// transaction, and no longer than its audits and copies can wait.
	shortestRest, longestRest = 250 * time.Millisecond, time.Second
	// crowdedFor is how long a job keeps to one open transaction after the target has refused one.
	crowdedFor = time.Minute
)

// A pacer keeps a backlog from burying the target. All but its sign belongs to the session's goroutine.
type pacer struct {
	sign        job.Sign
	rows, loads job.Rate
	versions    headroom
	crowdedAt   time.Time // when the target last refused to open a transaction
}

// limit sets the job's rates. A switchover lifts them, since applications wait for its drain.
func (p *pacer) limit(j job.Job) {
	if j.Cutover == nil {
		p.rows.PerSecond, p.loads.PerSecond = j.Spec.MaxRowsPerSecond, j.Spec.MaxLoadsPerSecond
	}
}

// A gate lets the records of one plan through, until the first that has to wait.
type gate struct {
	*pacer
	now  time.Time
	shut job.ThrottleCause
	low  map[int64]*gauge // by target partition
	// unspent are the rates as they were before the plan.
	unspent [2]job.Rate
}

func (p *pacer) gate() *gate {
	return &gate{pacer: p, now: time.Now(), low: map[int64]*gauge{}, unspent: [2]job.Rate{p.rows, p.loads}}
}

// refund is for a plan that has failed, so that the next attempt does not wait for it.
func (g *gate) refund() { g.rows, g.loads = g.unspent[0], g.unspent[1] }

func (g *gate) allows(record *plan.Txn) bool {
	switch {
	case len(record.Loads) == 0:
	case g.rows.Owed(g.now) > 0 || g.loads.Owed(g.now) > 0:
		g.shut = job.ByRateLimit
	case !g.versions.admits(record, g.low):
		g.shut = job.ByVersions
	default:
		g.rows.Spend(g.now, record.Rows)
		g.loads.Spend(g.now, int64(len(record.Loads)))
	}
	return g.shut == ""
}

// throttle deals with what has shut a gate, once all that it let through is visible.
func (s *session) throttle(ctx context.Context, g *gate) error {
	switch now := time.Now(); g.shut {
	case job.ByVersions:
		return s.makeRoom(ctx, g.low)
	case job.ByRateLimit:
		option, rate := "max_rows_per_second", g.rows
		if g.loads.Owed(g.now) > g.rows.Owed(g.now) {
			option, rate = "max_loads_per_second", g.loads
		}
		rest := min(max(rate.Owed(now), shortestRest-now.Sub(g.now)), longestRest)
		s.easeOff(ctx, rest, job.ByRateLimit, fmt.Sprintf("%s is %d", option, rate.PerSecond))
	}
	return nil
}

func (s *session) easeOff(ctx context.Context, rest time.Duration, cause job.ThrottleCause, why string) {
	s.pacer.sign.Show(time.Now(), rest, cause, why)
	_ = clock.Sleep(ctx, rest) // the session sees for itself that it is to end
}

// txnsAtOnce returns how many of the waiting transactions may be open together.
func (s *session) txnsAtOnce(waiting int) int {
	if time.Since(s.pacer.crowdedAt) > crowdedFor {
		return cmp.Or(s.engine.Tuning.TxnsAhead, txnsAhead)
	}
	if waiting > 1 {
		s.pacer.sign.Show(time.Now(), 0, job.ByTransactions, "the target has refused to open more transactions, so the job opens one at a time")
	}
	return 1
}

// crowded learns from a refused transaction. That is no failure if others of the job may have taken its room.
func (s *session) crowded(err error, withOthers bool) error {
	if !errors.Is(err, doris.ErrTooManyTxns) {
		return err
	}
	if s.pacer.crowdedAt = time.Now(); !withOthers {
		return err
	}
	s.state.Note("throttled", "", "the job opens one transaction at a time for a while: %v", err)
	return errAgain
}
