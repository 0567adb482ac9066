// Package verify proves that a job's target equals its source, and has what differs copied again.
//
// It knows no database. A kind of job supplies a Comparer, and this package walks its units,
// stores the progress, keeps to the schedule and the load limit, and orders the repairs.
package verify

import (
	"context"

	"github.com/dorisync/dorisync/internal/job"
)

// A Comparer compares the two sides of one job. One goroutine uses it, for one verify.
type Comparer interface {
	// Units lists what the request selects, with each table's units next to each other. A table
	// that cannot be compared just now still has a unit, whose Compare says why.
	Units(context.Context, job.VerifyRequest) ([]Unit, error)
	// Compare compares one unit while writes go on. It reports a difference only if no write
	// that is on its way can explain it. After an error it is tried again a few times, and
	// then the unit counts as not verified.
	Compare(context.Context, Unit, job.Depth) (Outcome, error)
	// Remedy returns the order that mends one table's differences, or false if there is none.
	// Unless the operator has asked for it, the order must spare what someone else wrote.
	Remedy(found []job.Difference, byOperator bool) (job.Order, bool)
	Close()
}

// A Unit is as much as is compared at once: a definition, a partition, or a range of keys.
type Unit struct {
	// Table is the name on the source, and Part is empty for the table as a whole. After a restart
	// a verify goes on behind the last unit that it did, or with that unit's table if it is gone.
	Table, Part string
	// Copy changes when the unit's rows are copied again. A difference is forgotten once no unit
	// of its table has the Copy that it was found in.
	Copy string
	// Handle is the Comparer's own.
	Handle any
}

// Outcome is how a unit compared. With neither differences nor omissions it is equal.
// Their Table, Part, Depth and Copy are filled in from the unit, but for an omission that is
// Lasting, which is listed once for its table.
type Outcome struct {
	Rows        int64
	Differences []job.Difference
	Omissions   []job.Omission
	// OfTable says that the omissions are the same for all units of the table, and are listed once too.
	OfTable bool
}

// Omitted is the outcome of a unit that could not be compared this time.
func Omitted(reason string) Outcome { return Outcome{Omissions: []job.Omission{{Reason: reason}}} }

// Differs is the outcome of a unit with one difference.
func Differs(kind job.DifferenceKind, detail string, samples ...job.Sample) Outcome {
	return Outcome{Differences: []job.Difference{{Kind: kind, Detail: detail, Samples: samples}}}
}

// Unable is a Comparer that can compare nothing, for that reason.
func Unable(reason error) Comparer { return unable{reason} }

type unable struct{ reason error }

func (u unable) Units(context.Context, job.VerifyRequest) ([]Unit, error) { return nil, u.reason }
func (u unable) Compare(context.Context, Unit, job.Depth) (Outcome, error) {
	return Outcome{}, u.reason
}
func (unable) Remedy([]job.Difference, bool) (job.Order, bool) { return job.Order{}, false }
func (unable) Close()                                          {}
