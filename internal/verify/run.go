package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	// attempts is how often a Comparer is asked before its error is the answer.
	attempts   = 3
	firstRetry = 250 * time.Millisecond
	// sampled is how many of a verify's differences keep their sample keys.
	sampled = 50
)

// A run is a verify with what it takes to go on after a restart.
type run struct {
	job.Verification
	// After is the table and the part of the last unit that is done.
	After *[2]string `json:"after,omitempty"`
	// Earlier counts the tables that came before that one.
	Earlier int `json:"earlier,omitempty"`
	// Orders are the repairs that the job has yet to be given.
	Orders []job.Order `json:"orders,omitempty"`
	// Agreed are the differences of the verify that the request names as shown.
	Agreed []job.Difference `json:"agreed,omitempty"`
}

func newRun(number int64, origin job.Origin, request job.VerifyRequest, now time.Time) *run {
	return &run{Verification: job.Verification{
		Number: number, Origin: origin, Request: request.WithDefaults(), Phase: job.PhaseComparing, Started: now,
		Differences: []job.Difference{}, NotVerified: []job.Omission{},
	}}
}

// Once compares without storing anything or repairing, and closes c. progress may be nil.
func Once(ctx context.Context, c Comparer, request job.VerifyRequest, progress func(job.Verification)) job.Verification {
	defer c.Close()
	v := newRun(0, job.ByOperator, request, time.Now().UTC())
	err := v.walk(ctx, c, v.list(ctx, c), func(Unit, Outcome) error {
		if progress != nil {
			progress(v.Verification)
		}
		return nil
	})
	if err != nil {
		v.end(job.PhaseCancelled)
	} else {
		v.end(job.PhaseDone)
	}
	return v.Verification
}

// list returns the units that are left. If they cannot be listed, that is the verify's Error.
func (v *run) list(ctx context.Context, c Comparer) []Unit {
	request := v.Request
	if v.Phase == job.PhaseRechecking {
		request.Tables = tablesOf(v.Repaired)
	}
	units, err := insist(ctx, func() ([]Unit, error) { return c.Units(ctx, request) })
	if err != nil {
		if ctx.Err() == nil {
			v.Error = err.Error()
		}
		return nil
	}
	v.Total, v.Done, v.Error = len(units), v.resume(units), ""
	if v.Origin == job.ByOperator {
		v.noteUnmatched(request.Tables, units)
	}
	return units[v.Done:]
}

// noteUnmatched keeps a table from passing for equal because there was nothing of it to compare.
func (v *run) noteUnmatched(patterns []string, units []Unit) {
	for _, pattern := range patterns {
		one := job.VerifyRequest{Tables: []string{pattern}}
		if !slices.ContainsFunc(units, func(u Unit) bool { return one.Selects(u.Table) }) {
			v.omit(job.Omission{Table: pattern, Reason: "the job replicates nothing of that name to compare at this depth; see its status"})
		}
	}
}

func (v *run) omit(o job.Omission) {
	if !slices.Contains(v.NotVerified, o) {
		v.NotVerified = append(v.NotVerified, o)
	}
}

// walk compares units, and calls did after each. It fails only with ctx or did.
func (v *run) walk(ctx context.Context, c Comparer, units []Unit, did func(Unit, Outcome) error) error {
	var rest time.Duration
	for _, u := range units {
		if err := clock.Sleep(ctx, rest); err != nil {
			return err
		}
		began := time.Now()
		outcome, err := insist(ctx, func() (Outcome, error) { return c.Compare(ctx, u, v.Request.Depth) })
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			outcome = Omitted(err.Error())
		}
		rest = restAfter(time.Since(began), v.Request.Load)
		v.enter(u, outcome)
		if err := did(u, outcome); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// restAfter is the pause that makes some work the given percent of the time.
func restAfter(work time.Duration, load int) time.Duration {
	return work * time.Duration(100-load) / time.Duration(load)
}

// resume returns how many of the units are done. It starts over if its place is lost, or if a table
// has come to lie before that, as a renamed one can.
func (v *run) resume(units []Unit) int {
	if v.After == nil {
		v.Earlier = 0
		return 0
	}
	table := v.After[0]
	first := slices.IndexFunc(units, func(u Unit) bool { return u.Table == table })
	earlier := len(slices.CompactFunc(slices.Clone(units[:max(first, 0)]), func(a, b Unit) bool { return a.Table == b.Table }))
	if first < 0 || earlier > v.Earlier {
		if v.After, v.Earlier = nil, 0; v.Phase == job.PhaseComparing {
			v.Rows = 0
		}
		v.retract(func(name string) bool {
			return slices.ContainsFunc(units, func(u Unit) bool { return u.Table == name })
		})
		return 0
	}
	v.Earlier = earlier
	if at := slices.IndexFunc(units, func(u Unit) bool { return *v.After == [2]string{u.Table, u.Part} }); at >= 0 {
		return at + 1
	}
	v.retract(func(name string) bool { return name == table })
	return first
}

// retract drops what was found in tables that are compared again.
func (v *run) retract(again func(table string) bool) {
	v.Differences = slices.DeleteFunc(v.Differences, func(d job.Difference) bool { return again(d.Table) })
	v.NotVerified = slices.DeleteFunc(v.NotVerified, func(o job.Omission) bool { return again(o.Table) })
}

// enter completes an outcome's differences in place, and adds it.
func (v *run) enter(u Unit, o Outcome) {
	for i := range o.Differences {
		d := &o.Differences[i]
		d.Table, d.Part, d.Copy, d.Depth, d.Found = u.Table, u.Part, cmp.Or(d.Copy, u.Copy), v.Request.Depth, time.Now().UTC()
		if d.Kind == job.DuplicateKeys {
			d.Depth = job.DepthKeys
		}
		if len(v.Differences) >= sampled {
			d.Samples = nil
		}
		v.Differences = append(v.Differences, *d)
	}
	for _, omission := range o.Omissions {
		if omission.Table = u.Table; !omission.Lasting && !o.OfTable {
			omission.Part = u.Part
		}
		v.omit(omission)
	}
	if v.After != nil && v.After[0] != u.Table {
		v.Earlier++
	}
	if v.Phase == job.PhaseComparing {
		v.Rows += o.Rows
	}
	v.Done, v.After = v.Done+1, &[2]string{u.Table, u.Part}
}

func (v *run) end(phase job.Phase) {
	v.Phase, v.Ended, v.After, v.Orders, v.Agreed = phase, time.Now().UTC(), nil, nil, nil
	switch {
	case len(v.Differences) > 0:
		v.Verdict = job.Different
	case phase == job.PhaseCancelled || v.Error != "" || len(v.NotVerified) > 0:
		v.Verdict = job.Unknown
	default:
		v.Verdict = job.Equal
	}
}

// insist outlasts a passing failure, such as a change of master.
func insist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for attempt, pause := 1, firstRetry; ; attempt, pause = attempt+1, 4*pause {
		result, err := try()
		if err == nil || attempt == attempts || clock.Sleep(ctx, pause) != nil {
			return result, err
		}
	}
}
