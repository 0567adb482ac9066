// Package plan decides what a CDC job does, with no network and no store.
//
// Its State is a model of the source's tables at the job's position, and of the Doris tables
// that hold them. Changes from the log update the first half. Next then gives the
// statements, one by one, that make the second half follow.
package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// The stored items.
const (
	progressItem = "progress"
	shadowsItem  = "shadows"
	// TableItems starts the name of each table's.
	TableItems = "table/"
)

// Progress is the part of the state that every batch writes.
type Progress struct {
	// Begun says that the job has its position and its tables, and Again that it had before.
	Begun bool `json:"begun"`
	Again bool `json:"again,omitempty"`
	// Position is the last transaction that is whole in Doris, and SourceTime its time.
	Position   source.Position `json:"position"`
	SourceTime time.Time       `json:"source_time,omitzero"`
	Partial    Partial         `json:"partial,omitzero"`
	// Reader names the reader that has come this far. No other may go on from here.
	Reader string `json:"reader,omitempty"`
	// Unsure is the position of the first survey, while the stream has not reached it.
	// Until then the model is ahead of the log.
	Unsure source.Position `json:"unsure,omitempty"`
	// Surveyed is the job's selection as of the last survey. It is empty if one is owed.
	Surveyed string `json:"surveyed,omitempty"`

	Obeyed   int64        `json:"obeyed,omitempty"` // the last order
	Numbered int64        `json:"numbered"`         // the last table
	OnePhase bool         `json:"one_phase,omitempty"`
	Rows     int64        `json:"rows"`
	Batches  int64        `json:"batches"`
	Readers  int64        `json:"readers"`
	Copies   job.Copies   `json:"copies"`
	Recopies job.Recopies `json:"recopies,omitzero"`
}

// Partial is how much of the transaction after a position is in Doris already.
type Partial struct {
	Txn    string           `json:"txn"`
	Events map[string]int64 `json:"events"` // by source table
}

// State is all that a job knows.
type State struct {
	Progress
	Tables map[int64]*Table
	// Unique returns a text that the job has never used, fit for a name.
	Unique func() string

	job     job.Job
	spec    job.Spec
	shadows []*source.Table
	journal Journal
}

// Journal is what has changed since it was last taken.
type Journal struct {
	Tables []int64
	Items  map[string]any
	Events []job.Event
	// Discarded are staging tables that the job no longer needs.
	Discarded []string
}

// Restore reads a job's stored items. It passes over those that are not its own.
func Restore(j job.Job, items map[string][]byte) (*State, error) {
	s := &State{job: j, spec: j.Spec.WithDefaults(), Tables: map[int64]*Table{}, journal: Journal{Items: map[string]any{}}}
	for item, body := range items {
		var err error
		switch {
		case item == progressItem:
			err = json.Unmarshal(body, &s.Progress)
		case item == shadowsItem:
			err = json.Unmarshal(body, &s.shadows)
		case strings.HasPrefix(item, TableItems):
			t := new(Table)
			err = json.Unmarshal(body, t)
			s.Tables[t.Number] = t
		}
		if err != nil {
			return nil, fmt.Errorf("the stored item %s is damaged: %w", item, err)
		}
	}
	return s, nil
}

// Changes returns the journal, and starts a new one.
func (s *State) Changes() Journal {
	journal := s.journal
	s.journal = Journal{Items: map[string]any{}}
	journal.Items[progressItem] = s.Progress
	for _, number := range journal.Tables {
		if journal.Items[tableItem(number)] = nil; s.Tables[number] != nil {
			journal.Items[tableItem(number)] = s.Tables[number]
		}
	}
	return journal
}

// Changed reports whether the journal holds anything.
func (s *State) Changed() bool {
	return len(s.journal.Tables)+len(s.journal.Items)+len(s.journal.Events) > 0
}

// Checkpoint is the state after a batch: the progress, and the tables whose counts it changes.
type Checkpoint struct {
	Progress Progress `json:"progress"`
	Tables   []*Table `json:"tables,omitempty"`
}

// Items returns the checkpoint as it is stored.
func (c Checkpoint) Items() map[string]any {
	items := map[string]any{progressItem: c.Progress}
	for _, t := range c.Tables {
		items[tableItem(t.Number)] = t
	}
	return items
}

// Reach takes in a checkpoint that has been stored.
func (s *State) Reach(c Checkpoint) {
	s.Progress = c.Progress
	for _, t := range c.Tables {
		*s.Tables[t.Number] = *t
	}
}

// Item is the name under which the table is stored.
func (t *Table) Item() string { return tableItem(t.Number) }

func tableItem(number int64) string { return TableItems + strconv.FormatInt(number, 10) }

// Note adds an event. t may be nil.
func (s *State) Note(kind string, t *Table, format string, args ...any) {
	event := job.Event{Time: time.Now().UTC(), Kind: kind, Message: fmt.Sprintf(format, args...)}
	if t != nil {
		event.Table = t.Source.Name
	}
	s.journal.Events = append(s.journal.Events, event)
}

func (s *State) touch(t *Table) { s.journal.Tables = append(s.journal.Tables, t.Number) }

// Sorted returns the tables, oldest first.
func (s *State) Sorted() []*Table {
	return slices.SortedFunc(maps.Values(s.Tables), func(a, b *Table) int { return cmp.Compare(a.Number, b.Number) })
}

// find returns the oldest table that matches, or nil.
func (s *State) find(match func(*Table) bool) (found *Table) {
	for _, t := range s.Tables {
		if match(t) && (found == nil || t.Number < found.Number) {
			found = t
		}
	}
	return found
}

// Known returns the definitions that a reader needs at the job's position.
func (s *State) Known() []*source.Table {
	known := slices.Clone(s.shadows)
	for _, t := range s.Sorted() {
		if t.Followed() && !t.Lost {
			known = append(known, t.Source)
		}
	}
	return known
}

// Streams reports whether the job reads the log at all.
func (s *State) Streams() bool { return s.spec.CDC.Start.Streams() }
