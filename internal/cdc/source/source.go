// Package source is what the CDC engine needs of a database: its tables, their rows, and
// the log of their changes. Packages mysql and postgres provide it.
package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

var (
	// ErrGap says that the log no longer goes on from a position: it was purged, the slot
	// was lost, or this is another server. Only a new copy of all tables helps.
	ErrGap = errors.New("the source's log no longer continues from the job's position")
	// ErrReshaped says that a table is no longer as its caller knows it. The log will say why.
	ErrReshaped = errors.New("the table has changed on the source")
)

// Gap returns an ErrGap with its cause.
func Gap(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrGap, fmt.Sprintf(format, args...))
}

// Position is a place in the log, between two transactions. It is stored, and shown to
// operators. Only its Source can compare two.
type Position string

// Bound is a key, in the server's own order. The empty one is the open end of a range.
// It is stored, so it is valid UTF-8.
type Bound string

// Config is the job that a Source serves.
type Config struct {
	Spec job.Spec // with its defaults
	// JobID names what the job makes on the source. It is empty before the job exists.
	JobID string
	// Epoch tells a reader from its successors, which it must never disturb.
	Epoch int64
}

// Source is one database. It connects on demand, and is safe for concurrent use.
// Every call is bounded in time, and no error holds a password.
type Source interface {
	// Check changes nothing. It returns all that keeps the job from running, joined, each
	// with its remedy; and warnings of what the job cannot see.
	Check(ctx context.Context) (warnings []string, err error)
	// Establish makes what a stream needs, and returns where it starts: at given, which is
	// in the operator's words, or else now. It can be repeated, and mends an ErrGap.
	Establish(ctx context.Context, given string) (Position, error)
	// Dismantle removes what Establish has made, and never what is the user's.
	Dismantle(ctx context.Context) error

	// Survey describes the tables that the job selects, as they are at the position.
	// It changes nothing, and needs no log if the job only takes a snapshot.
	Survey(ctx context.Context) ([]*Table, Position, error)
	// Relate returns how a survey differs from what the log has said up to its position.
	Relate(known, surveyed []*Table) []Change

	// Stream reads the log after a position, at which the tables were as known.
	// ctx bounds only its start.
	Stream(ctx context.Context, after Position, known []*Table) (Reader, error)
	// Head returns a position that is past every transaction which has been visible so far.
	// A Reader gets there without any further write to the source.
	Head(ctx context.Context) (Position, error)
	// Reached reports whether at is goal, or past it.
	Reached(at, goal Position) bool
	// Retention tells what the source keeps for a job that stands at a position.
	Retention(ctx context.Context, at Position) (Retention, error)

	// Watch comes before a copy. From its return on, each change to the table is either
	// visible to Copy or in the stream.
	Watch(ctx context.Context, t *Table) error
	// Split returns the key that lies about that many rows after another, or the empty
	// bound if the table ends before.
	Split(ctx context.Context, t *Table, after Bound, rows int) (Bound, error)
	// Copy reads a chunk without locking the table. emit must not keep its row.
	Copy(ctx context.Context, t *Table, chunk Chunk, emit func(Row) error) error

	// Close ends the connections, though not a Reader's.
	Close()
}

// Chunk is the rows whose keys are greater than After, and at most Through.
type Chunk struct {
	After, Through Bound
	// Seen is a position whose transactions the read has to see, unless it is empty.
	// Both servers log a commit before they show it.
	Seen Position
}

// Retention is how the log's life bears on a job.
type Retention struct {
	// Bytes is the log that the source holds for the job alone, if it does so at all.
	Bytes *int64
	// Lifetime is how long the source keeps its log. Zero means no limit in time.
	Lifetime time.Duration
}

// Reader is one connection to the log. It outlives the Source that made it, and after an
// error it is good only for Close.
type Reader interface {
	// Read adds events to an empty page. It waits for the first, and returns when the page
	// is Full or no more are at hand. An idle source yields a Commit at least once a second.
	Read(ctx context.Context, page *Page) error
	// Confirm lets the source forget the log up to a position. It does not wait, and may be
	// called during a Read. The connection stays alive however long nobody reads.
	Confirm(Position)
	// Close is called once, and not during a Read.
	Close() error
}
