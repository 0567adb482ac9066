// Package plan decides what a job does next, and does none of it. It has no network and
// no store: records and catalogs go in, steps come out.
//
// A job reads its database's binlog once, in order. Names and data are kept apart:
//
//   - Each record that creates, drops or renames a table changes Table.Name, whatever
//     state that table is in, and NextMove makes the target's names follow.
//   - Every other record applies only to a table that is streaming and whose copy does
//     not hold it yet.
//
// So a table can be recopied by id while the others flow and its name changes. The copy
// is put under the name that the table has by then, and the job reads the binlog again
// from the copy's barrier, for that table alone, until it has caught up.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// State is all that a job knows. It is not safe for concurrent use.
type State struct {
	Progress
	Tables map[int64]*Table // by source id
	Views  map[string]*View // by name

	Placer
	// Now is the clock.
	Now func() time.Time

	job   job.Job
	spec  job.Spec
	audit *Audit // the one that waits for the job to catch up with it

	origins   map[int64]*origin // by source partition id
	sightings []Sighting        // oldest first
	journal
}

// Progress is the part of the state that is about the whole job.
type Progress struct {
	SourceDB int64 `json:"source_db"` // zero until the job has first run
	// Position is the last record that has been read through. Tables that are not Behind
	// have applied everything up to it.
	Position int64 `json:"position"`
	// Settled is Position as of the last time that no statement was owed to the target.
	Settled      int64 `json:"settled"`
	SourceMillis int64 `json:"source_millis,omitempty"`
	// Follows is the name, at the source, of a table job's table.
	Follows string `json:"follows,omitempty"`

	// Pending are the statements that have yet to run for the record at PendingSeq.
	Pending    []Step `json:"pending,omitempty"`
	PendingSeq int64  `json:"pending_seq,omitempty"`
	Misaligned bool   `json:"misaligned,omitempty"` // NextMove may have work
	// Displaced gives the names to keep tables under that a swap left with staging names.
	Displaced map[string]string `json:"displaced,omitempty"`
	ViewsDue  bool              `json:"views_due,omitempty"`
	// Leftovers are the target's own views as of the last full copy, until the source takes their names.
	Leftovers []string `json:"leftovers,omitempty"`
	// SourceRestore is the source's newest RESTORE as of the last full copy or hole.
	SourceRestore int64 `json:"source_restore,omitempty"`
	// Unverified holds from a hole in the binlog until an audit has found what it hid.
	Unverified bool      `json:"unverified,omitempty"`
	Warning    string    `json:"warning,omitempty"`
	WarningAt  time.Time `json:"warning_at,omitzero"`

	// StoppedAt is the mark that the job has reached.
	StoppedAt string `json:"stopped_at,omitempty"`

	// Heritage is set from a takeover until the job has checked it against the clusters.
	Heritage *Heritage `json:"heritage,omitempty"`

	LastOrder int64   `json:"last_order,omitempty"`
	Skip      []int64 `json:"skip,omitempty"`
	LastCopy  int64   `json:"last_copy,omitempty"` // the number of the newest Copy

	InFullCopy    bool         `json:"in_full_copy,omitempty"`
	FullCopyCause string       `json:"full_copy_cause,omitempty"`
	Copies        job.Copies   `json:"copies"`
	Recopies      job.Recopies `json:"recopies,omitzero"`
	FullCopyAt    time.Time    `json:"full_copy_at,omitzero"`
	RepairAt      time.Time    `json:"repair_at,omitzero"`
	StreamingAt   time.Time    `json:"streaming_at,omitzero"`
	LoadAt        time.Time    `json:"load_at,omitzero"`

	SourceFrontends []doris.Frontend `json:"source_frontends,omitempty"`
	TargetFrontends []doris.Frontend `json:"target_frontends,omitempty"`
	// These are only for show, and as of the last audit.
	SourceMaster doris.Frontend `json:"source_master,omitzero"`
	TargetMaster doris.Frontend `json:"target_master,omitzero"`
	TargetDB     int64          `json:"target_db,omitempty"`
}

// New returns the state of a job that has not run yet.
func New(j job.Job) *State {
	return &State{
		Progress: Progress{Position: -1, Settled: -1},
		Tables:   map[int64]*Table{},
		Views:    map[string]*View{},
		Placer:   NewPlacer(j.Spec, nil),
		Now:      time.Now,
		job:      j,
		spec:     j.Spec.WithDefaults(),
		origins:  map[int64]*origin{},
		journal:  newJournal(),
	}
}

// Sorted returns the tables by id, so that decisions do not depend on a map's order.
func (s *State) Sorted() []*Table {
	return slices.SortedFunc(maps.Values(s.Tables), func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
}

func (s *State) find(match func(*Table) bool) (found *Table) {
	for _, t := range s.Tables {
		if match(t) && (found == nil || t.ID < found.ID) {
			found = t
		}
	}
	return found
}

// Owing reports whether statements may have to run before the target matches Position.
func (s *State) Owing() bool { return s.Misaligned || len(s.Pending) > 0 }

// Cursor is where reading has to go on from: Position, or earlier for a table that is behind.
func (s *State) Cursor() int64 {
	cursor := s.Position
	for _, t := range s.Tables {
		if t.Behind {
			cursor = min(cursor, t.Seq)
		}
	}
	return cursor
}

// Advance notes that the records up to seq are done with.
func (s *State) Advance(seq, millis int64) {
	if seq > s.Position {
		s.Position = seq
		s.SourceMillis = max(s.SourceMillis, millis)
	}
	for _, t := range s.Tables {
		if t.Behind && seq > t.Seq {
			t.Seq = seq
			s.resume(t)
		}
	}
}

// resume has t apply the records after t.Seq.
func (s *State) resume(t *Table) {
	t.State, t.Cause, t.Behind = job.TableStreaming, "", t.Seq < s.Position
	s.touch(t)
}

// due reports whether the record with that seq has yet to be applied to t, which may be nil.
func (s *State) due(t *Table, seq int64) bool {
	return t != nil && t.Wanted && t.State == job.TableStreaming && seq > t.Seq && (t.Behind || seq > s.Position) &&
		!slices.Contains(s.Skip, seq)
}

// Note records an event.
func (s *State) Note(kind, table, format string, args ...any) {
	s.events = append(s.events, job.Event{Time: s.Now().UTC(), Kind: kind, Table: table, Message: fmt.Sprintf(format, args...)})
}

// Gap moves past records that the source has removed. Loads that they held show as
// missing versions, and other changes in an audit. But after a RESTORE has rewound a partition,
// such loads can bring it to the very version that we have. restore is the source's newest.
func (s *State) Gap(through, restore int64) {
	s.Note("binlog_expired", "", "the source removed its binlog up to commit seq %d before it was read; checking what fell behind", through)
	if through > s.Position {
		s.forgetAlterJobs()
	}
	for _, t := range s.Sorted() {
		if t.Target != nil && s.due(t, through) {
			// A rollup that was still being built at the copy may have been finished in the hole.
			t.Target.Gapped, t.Target.Tolerated = true, withoutRollups(t.Target.Tolerated)
			s.touch(t)
			if restore > s.SourceRestore {
				s.healFor(job.ForLostBinlog, t, "the binlog expired after a RESTORE into the source, so equal versions prove nothing")
			} else if len(t.Target.Partitions) == 0 { // an audit sees rollups only in partitions
				s.healFor(job.ForLostBinlog, t, "the binlog expired, and a table with no partitions cannot be compared")
			}
		}
	}
	s.SourceRestore = max(s.SourceRestore, restore)
	s.Unverified, s.ViewsDue, s.audit = true, !s.spec.IsTableJob(), nil
	s.Advance(through, 0)
}
