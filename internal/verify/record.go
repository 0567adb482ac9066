package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const recordItem = "verify"

// origins are in the order of precedence. A verify waits while one of an earlier origin runs.
var origins = []job.Origin{job.ByOperator, job.ByRepair, job.ByAudit, job.BySchedule}

// Record is all that a job stores about its verifies.
type Record struct {
	// Runs has the last verify of each origin.
	Runs     map[job.Origin]*run `json:"runs"`
	Verified job.Verified        `json:"shown"`
	// Audited is the time before which all that the job wrote has been audited.
	Audited time.Time `json:"audited,omitzero"`
	// Unmended says that a verify has found differences that the job has yet to try to repair.
	Unmended bool `json:"unmended,omitempty"`
}

// Read returns a job's record as its verifier has it, or will once it has read the job.
func Read(ctx context.Context, st *store.Store, j job.Job) (*Record, error) {
	r := &Record{Runs: map[job.Origin]*run{}}
	if err := st.Item(ctx, j, recordItem, r); err != nil {
		return nil, err
	}
	if o, last := j.Verify, r.Runs[job.ByOperator]; o != nil && (last == nil || last.Number < o.Number) {
		r.Runs[job.ByOperator] = newRun(o.Number, job.ByOperator, o.Request, o.Time)
		if last != nil && last.Number == o.Request.Shown {
			r.Runs[job.ByOperator].Agreed = last.Differences
		}
	}
	for _, v := range r.Runs {
		if v.Number == j.Mended {
			v.Orders = nil
		}
	}
	return r, nil
}

// Save stores the record under the job's epoch.
func (r *Record) Save(ctx context.Context, st *store.Store, j job.Job, events ...job.Event) error {
	return st.Save(ctx, j, store.Change{Items: map[string]any{recordItem: r}, Events: events})
}

// NextNumber is for a new verify. It follows the clock, so that one which is ordered is not
// likely to share it with one that the job starts in that moment.
func (r *Record) NextNumber() int64 {
	number := time.Now().UnixMilli()
	for _, v := range r.Runs {
		number = max(number, v.Number+1)
	}
	return number
}

// Find returns the verify of that number. Zero stands for the one under way, or else the last
// to have ended, and for an audit only if there has been nothing else.
func (r *Record) Find(number int64) (job.Verification, error) {
	var found *run
	for _, origin := range origins {
		switch v := r.Runs[origin]; {
		case v == nil:
		case v.Number == number, number == 0 && !v.Over() && origin != job.ByAudit:
			return v.Verification, nil
		case number == 0 && (found == nil || found.Origin == job.ByAudit || origin != job.ByAudit && v.Ended.After(found.Ended)):
			found = v
		}
	}
	if found == nil && number != 0 {
		return job.Verification{}, fmt.Errorf("%w: a later one has taken the place of number %d", job.ErrNoVerify, number)
	} else if found == nil {
		return job.Verification{}, fmt.Errorf("%w: the job has had none yet", job.ErrNoVerify)
	}
	return found.Verification, nil
}

// Busy returns the verify whose turn it is, if any is under way.
func (r *Record) Busy() (job.Verification, bool) {
	if v := r.current(); v != nil {
		return v.Verification, true
	}
	return job.Verification{}, false
}

func (r *Record) current() *run {
	for _, origin := range origins {
		if v := r.Runs[origin]; v != nil && !v.Over() {
			return v
		}
	}
	return nil
}

// Cancel ends the verifies that are under way. Their findings stand, and their recopies go on.
func (r *Record) Cancel() {
	for v := r.current(); v != nil; v = r.current() {
		v.end(job.PhaseCancelled)
	}
}

// Qualify adds to a status what the verifies have shown. A job that differs is not healthy.
func (r *Record) Qualify(status *job.Status) {
	if len(r.Runs) == 0 {
		return
	}
	shown := r.Verified
	shown.Differences = append([]job.Difference{}, shown.Differences...)
	if v := r.current(); v != nil {
		shown.Phase, shown.Done, shown.Total = v.Phase, v.Done, v.Total
	}
	status.Verified = &shown
	if err := r.Err(); err != nil && status.Health.Sound() {
		status.Health = job.HealthDegraded
		status.Error = cmp.Or(status.Error, &job.Failure{Message: err.Error(), Since: shown.Differences[0].Found})
		if shown.Phase == job.PhaseRepairing || shown.Phase == job.PhaseRechecking {
			status.Health = job.HealthRepairing
		}
	}
}

// Err is nil unless the target is known to differ.
func (r *Record) Err() error {
	if known := r.Verified.Differences; len(known) > 0 {
		return fmt.Errorf("the target differs in %s; dorisync repair copies that again (%s)", count(len(known), "place"), known[0])
	}
	return nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// learn enters how a unit compared.
func (r *Record) learn(u Unit, depth job.Depth, o Outcome) {
	whole := !slices.ContainsFunc(o.Omissions, passing)
	r.forget(func(known job.Difference) bool {
		again := slices.ContainsFunc(o.Differences, func(d job.Difference) bool { return d.Kind == known.Kind })
		return known.Table == u.Table && known.Part == u.Part && (again || whole && depth.Covers(known.Depth))
	})
	r.Verified.Differences = append(r.Verified.Differences, o.Differences...)
}

func passing(o job.Omission) bool { return !o.Lasting }

func (r *Record) forget(settled func(job.Difference) bool) (changed bool) {
	before := len(r.Verified.Differences)
	r.Verified.Differences = slices.DeleteFunc(r.Verified.Differences, settled)
	return len(r.Verified.Differences) < before
}

// forgetRecopied drops the differences in copies that the target no longer holds. units are all
// those of the tables that differ.
func (r *Record) forgetRecopied(units []Unit) (changed bool) {
	held := map[[2]string]bool{}
	for _, u := range units {
		held[[2]string{u.Table, u.Copy}] = true
	}
	return r.forget(func(d job.Difference) bool { return !held[[2]string{d.Table, d.Copy}] })
}

// auditOverlap allows for a load that was stamped before an audit began, and stored after.
const auditOverlap = 2 * time.Second

// conclude enters a verify that has run to its end.
func (r *Record) conclude(v *run) {
	if v.Origin == job.ByRepair { // what a copy has failed to mend is left to the operator
		r.Unmended = v.Repaired == nil && (v.Error != "" || slices.ContainsFunc(v.NotVerified, passing))
	} else if !v.Request.Repair && len(v.Differences) > 0 {
		r.Unmended = true
	}
	if v.Origin == job.ByAudit {
		if r.Verified.AuditedAt = v.Ended; v.Error == "" && !slices.ContainsFunc(v.NotVerified, passing) {
			r.Audited = v.Started.Add(-auditOverlap)
		}
		return
	}
	r.Verified.Verdict, r.Verified.Depth, r.Verified.At, r.Verified.NotVerified = v.Verdict, v.Request.Depth, v.Ended, len(v.NotVerified)
	if v.Error != "" || !v.Request.Since.IsZero() {
		return
	}
	if v.Sound() && v.Request.Depth == job.DepthChecksums && len(v.Request.Tables) == 0 {
		r.Verified.EqualAt = v.Started
	}
	// Ranges of keys are cut anew each time, so only a whole table settles an old one.
	r.forget(func(d job.Difference) bool {
		return v.Request.Selects(d.Table) && v.Request.Depth.Covers(d.Depth) && d.Found.Before(v.Started) &&
			!slices.ContainsFunc(v.NotVerified, func(o job.Omission) bool { return passing(o) && (o.Table == d.Table || o.Table == "") })
	})
}

func tablesOf(differences []job.Difference) (tables []string) {
	for _, d := range differences {
		tables = append(tables, d.Table)
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}
