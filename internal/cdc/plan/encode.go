package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Encoder writes a table's rows as the lines of a load, from a copy and from the log alike.
// It is safe for concurrent use.
type Encoder struct {
	// Load has all but a label and a body.
	Load   doris.Load
	fields []field
	key    []field
	policy job.UnfitPolicy
}

// Lines is the body of a load.
type Lines struct {
	Text []byte
	Rows int64
	// Unfit counts the values that a policy has changed or left out. Fault tells of the first.
	Unfit int64
	Fault *UnfitError
}

// UnfitError is a value that Doris cannot hold.
type UnfitError struct {
	Column, Key, Fault string
	InKey              bool
}

func (e *UnfitError) Error() string {
	return fmt.Sprintf("column %s of the row with %s %s", e.Column, e.Key, e.Fault)
}

// Remedy says what lets the table go on.
func (e *UnfitError) Remedy() string {
	policies := "null, clamp or skip"
	if e.InKey {
		policies = "skip"
	}
	return "change the row and resume the job, or store the column as text (text_columns), or set on_unfit to " + policies
}

// Encoder returns the encoder of a table that is in line.
func (s *State) Encoder(t *Table) *Encoder {
	held := t.Written()
	e := &Encoder{
		Load:   doris.Load{Database: s.spec.Target.Database, Table: held.Name, OnePhase: s.OnePhase},
		policy: s.spec.CDC.Of(t.Source.Name).OnUnfit,
	}
	e.Load.Partial = held.keeps() && !held.MergeOnRead && !s.OnePhase
	for _, c := range held.Columns {
		index := slices.IndexFunc(t.Source.Columns, func(from source.Column) bool { return from.ID == c.ID })
		if index < 0 {
			continue
		}
		f := s.field(c, index)
		if e.fields, e.Load.Columns = append(e.fields, f), append(e.Load.Columns, c.Name); c.Key {
			e.key = append(e.key, f)
		}
	}
	return e
}

// Write adds the lines for one change, either half of which may be nil. Its error is an
// *UnfitError, after which the lines are still whole.
func (e *Encoder) Write(lines *Lines, before, after source.Row) error {
	moved := before != nil && (after == nil || slices.ContainsFunc(e.key, func(f field) bool {
		return !bytes.Equal(before[f.index].Text, after[f.index].Text)
	}))
	if moved {
		e.delete(lines, before)
	}
	if after == nil {
		return nil
	}
	line := lines.Text
	for i := range e.fields {
		f := &e.fields[i]
		value := after[f.index]
		if fault := f.fault(value); fault != "" {
			if err := e.tolerate(lines, f, after, fault); err != nil {
				return err
			}
			switch e.policy {
			case job.UnfitSkip:
				e.delete(lines, after) // an earlier version of the row must not stay
				return nil
			case job.UnfitClamp:
				value = f.clamp(value)
			default:
				value.Null = true
			}
		}
		line = f.append(line, value)
	}
	lines.Text = doris.EndRow(line, false)
	lines.Rows++
	return nil
}

// tolerate counts an unfit value, unless the policy is to stop at it.
func (e *Encoder) tolerate(lines *Lines, f *field, row source.Row, fault string) error {
	stop := e.policy == job.UnfitStop || f.key && e.policy != job.UnfitSkip
	if stop || lines.Fault == nil {
		var key []string
		for _, k := range e.key {
			key = append(key, k.name+"="+show(row[k.index]))
		}
		unfit := &UnfitError{Column: f.name, Key: strings.Join(key, ", "), Fault: fault, InKey: f.key}
		if stop {
			return unfit
		}
		lines.Fault = unfit
	}
	lines.Unfit++
	return nil
}

// delete passes over a key that Doris cannot hold, and so does not have.
func (e *Encoder) delete(lines *Lines, row source.Row) {
	line := lines.Text
	for i := range e.fields {
		switch f := &e.fields[i]; {
		case !f.key:
			line = doris.AppendNull(line)
		case f.fault(row[f.index]) != "":
			return
		default:
			line = f.append(line, row[f.index])
		}
	}
	lines.Text = doris.EndRow(line, true)
	lines.Rows++
}
