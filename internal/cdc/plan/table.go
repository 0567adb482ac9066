package plan

import (
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// Table is a source table and what the job has made of it. Whatever it points to is
// replaced and never changed, so a copy of it stands on its own.
type Table struct {
	Number int64          `json:"number"`
	Source *source.Table  `json:"source"`
	State  job.TableState `json:"state"`
	Cause  string         `json:"cause,omitempty"`
	// Lost says that Source is out of date until the next survey.
	Lost bool `json:"lost,omitempty"`
	// Options stands for those of the job's options that have shaped Source and the rows.
	Options string `json:"options,omitempty"`

	// Live is the table that readers see. Staging is a copy that is to take its place.
	Live    *Held `json:"live,omitempty"`
	Staging *Held `json:"staging,omitempty"`
	Copy    Copy  `json:"copy,omitzero"`

	// Truncate and Backfills, by column id, are what the log has said and Doris has yet to do.
	Truncate  bool           `json:"truncate,omitempty"`
	Backfills map[int]string `json:"backfills,omitempty"`

	// Outlived says that Live has the rows of a table which the source has dropped.
	Outlived bool `json:"outlived,omitempty"`

	Unfit int64 `json:"unfit,omitempty"`
}

// Copy is how far a table's copy has come.
type Copy struct {
	Stage Stage `json:"stage"`
	// Beside says that it goes to a staging table.
	Beside bool `json:"beside,omitempty"`
	// Through is the last key that is in Doris, with all before it.
	Through source.Bound `json:"through,omitempty"`
	Rows    int64        `json:"rows,omitempty"`
	// Partition is one of the staging table's, by which it is known under any name.
	Partition int64 `json:"partition,omitempty"`
}

// Stage is a part of a copy.
type Stage string

// The stages of a copy. The zero value is none.
const (
	Reading    Stage = "reading"
	CatchingUp Stage = "catching_up" // its chunks hold rows that are newer than the stream's
	Whole      Stage = "whole"
	Swapping   Stage = "swapping" // the staging table has the name that the old one is to get
)

// Held is a table in Doris.
type Held struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	// Foreign says that the user made it, so that its copies have to be like it.
	Foreign     bool `json:"foreign,omitempty"`
	MergeOnRead bool `json:"merge_on_read,omitempty"`
	Sequenced   bool `json:"sequenced,omitempty"`
}

func (h Held) named(name string) *Held {
	h.Name = name
	return &h
}

// keeps reports whether the table has columns that the source does not feed.
func (h Held) keeps() bool {
	return slices.ContainsFunc(h.Columns, func(c Column) bool { return c.ID == 0 })
}

// Followed reports whether the job still tracks the table's definition.
func (t *Table) Followed() bool {
	return t.State != job.TableGone && t.State != job.TableNotReplicated
}

// Flowing reports whether the table takes rows.
func (t *Table) Flowing() bool { return t.Followed() && !t.Lost && t.State != job.TableHalted }

// Written returns the Doris table that rows go to.
func (t *Table) Written() *Held {
	if t.Copy.Beside {
		return t.Staging
	}
	return t.Live
}

func (t Table) writing(h *Held) *Table {
	if t.Copy.Beside {
		t.Staging = h
	} else {
		t.Live = h
	}
	return &t
}

// stop ends what is under way for a table, and gives it a new state.
func (s *State) stop(t *Table, state job.TableState, cause string) {
	if t.Staging != nil && t.Copy.Stage != Swapping { // by then a late swap may have given its name to the old table
		s.journal.Discarded = append(s.journal.Discarded, t.Staging.Name)
	}
	t.State, t.Cause = state, cause
	t.Staging, t.Copy, t.Truncate, t.Backfills = nil, Copy{}, false, nil
	s.touch(t)
}

// Halt stops a table until the operator has it copied again.
func (s *State) Halt(t *Table, format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	if t.State != job.TableHalted || t.Cause != cause {
		s.stop(t, job.TableHalted, cause)
		s.Note("warning", t, "table %s is halted: %s", t.Source.Name, cause)
	}
}

// Recopy has a table copied from its first row: beside the one that Doris has, if any.
func (s *State) Recopy(t *Table, cause string) { s.RecopyFor(job.ForChange, t, cause) }

// RecopyFor is Recopy for any reason.
func (s *State) RecopyFor(reason job.Reason, t *Table, cause string) {
	switch {
	case t.Lost:
		s.Lose(t, cause)
	case t.Source.Problem != "":
		s.Halt(t, "%s", t.Source.Problem)
	case t.Live == nil:
		s.stop(t, job.TableCopying, cause)
		t.Copy = Copy{Stage: Reading}
		if reason != job.ForChange { // which is how a table comes to its first copy
			s.Recopies.Count(reason)
		}
	default:
		s.stop(t, job.TableRepairing, cause)
		t.Copy = Copy{Stage: Reading, Beside: true}
		s.Copies.Table++
		s.Recopies.Count(reason)
		s.Note("recopy", t, "table %s is copied again: %s", t.Source.Name, cause)
	}
}

// Lose has a table described anew, and then copied.
func (s *State) Lose(t *Table, cause string) {
	s.stop(t, job.TableRepairing, cause)
	t.Lost, s.Surveyed = true, ""
}

// Vanish is for a table whose Doris table someone has dropped or renamed.
func (s *State) Vanish(t *Table, name string) {
	if t.Live != nil && t.Live.Name == name {
		t.Live = nil
		s.Note("warning", t, "table %s is gone from the target", name)
	}
	if s.touch(t); t.Flowing() {
		s.RecopyFor(job.ForDrift, t, name+" is gone from the target")
	}
}

// Truncated notes that the source has emptied a table.
func (s *State) Truncated(t *Table) {
	t.Truncate = true
	s.touch(t)
}

// CaughtUp notes that the stream has passed the moment of a copy's last chunk.
func (s *State) CaughtUp(t *Table) {
	t.Copy.Stage = Whole
	s.touch(t)
}

func (s *State) forget(t *Table) {
	delete(s.Tables, t.Number)
	s.touch(t)
}
