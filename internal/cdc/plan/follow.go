package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// Begin takes the job's starting position, and the survey that was made just after at surveyed.
func (s *State) Begin(start, surveyed source.Position, tables []*source.Table) {
	s.Begun, s.Position, s.Unsure, s.Partial = true, start, surveyed, Partial{}
	copying := s.Again || s.spec.CDC.Start == job.StartInitial || !s.Streams()
	cause := ""
	if copying {
		cause = "the full copy"
		s.Copies.Full++
	}
	changes := make([]source.Change, len(tables))
	for i, t := range tables {
		changes[i] = source.Change{New: t, Recopy: cause}
	}
	if s.Again {
		s.Recopies.Count(job.ForOrder)
	}
	copies, recopies := s.Copies.Table, s.Recopies
	s.Survey(changes)
	s.Copies.Table, s.Recopies = copies, recopies
	s.Note("start", nil, "the job begins with %d tables, at %s", len(s.Tables), cmp.Or(string(start), "no position"))
}

// Survey takes in how the source's tables differ from those that are Known.
func (s *State) Survey(changes []source.Change) {
	for _, c := range leavingFirst(changes) {
		s.apply(c)
	}
	for _, t := range s.Sorted() {
		if t.Lost && !slices.ContainsFunc(changes, func(c source.Change) bool { return c.Old != nil && c.Old.ID == t.Source.ID }) {
			s.drop(t)
		}
	}
	if s.find(func(t *Table) bool { return t.Lost }) == nil {
		s.Surveyed = s.selection()
	}
}

// Alter takes in what the log says has become of some tables. If unsure, the model may have
// had that already.
func (s *State) Alter(a source.Alteration, unsure bool) {
	for _, c := range leavingFirst(a.Changes) {
		if unsure && c.Old != nil && c.Lost == "" {
			c.Lost = "it changed between the job's start and its first look at the tables"
		}
		s.apply(c)
	}
	if a.Unknown {
		s.Surveyed = ""
	}
	if a.Warning != "" {
		s.Note("warning", nil, "%s", a.Warning)
	}
}

// leavingFirst puts new tables last, so that they find their names given up.
func leavingFirst(changes []source.Change) []source.Change {
	isNew := func(c source.Change) bool { return c.Old == nil }
	return slices.Concat(slices.DeleteFunc(slices.Clone(changes), isNew),
		slices.DeleteFunc(slices.Clone(changes), func(c source.Change) bool { return !isNew(c) }))
}

func (s *State) apply(c source.Change) {
	if c = s.applyShadows(c); c.Old == nil {
		if c.New != nil {
			s.add(c.New, c.Recopy)
		}
		return
	}
	t := s.find(func(t *Table) bool { return t.Followed() && t.Source.ID == c.Old.ID })
	switch {
	case t == nil:
		s.Surveyed = ""
	case c.Halt != "":
		t.Source, t.Lost = cmp.Or(c.New, t.Source), false
		s.touch(t)
		s.Halt(t, "%s", c.Halt)
	case c.Lost != "":
		s.Lose(t, c.Lost)
	case c.New == nil:
		s.drop(t)
	default:
		s.reshape(t, c.New, c.Recopy)
	}
}

// applyShadows returns what is left of a change without its shadow tables.
func (s *State) applyShadows(c source.Change) source.Change {
	if c.Old != nil && c.Old.Shadow {
		s.shadows = slices.DeleteFunc(slices.Clone(s.shadows), func(t *source.Table) bool { return t.ID == c.Old.ID && t.Name == c.Old.Name })
		s.journal.Items[shadowsItem] = s.shadows
		c.Old, c.Recopy = nil, cmp.Or(c.Recopy, "it was a work table until now")
	}
	if c.New != nil && c.New.Shadow {
		s.shadows = append(slices.Clip(s.shadows), c.New)
		s.journal.Items[shadowsItem] = s.shadows
		c.New = nil
	}
	return c
}

// add takes a table that is new to the reader. The job may have had it before.
func (s *State) add(def *source.Table, recopy string) {
	t := cmp.Or(
		s.find(func(t *Table) bool { return t.Lost && t.Source.ID == def.ID }),
		s.find(func(t *Table) bool {
			return (t.Lost || t.State == job.TableNotReplicated) && t.Source.Name == def.Name
		}))
	switch {
	case t == nil:
		s.Numbered++
		t = &Table{Number: s.Numbered}
		s.Tables[t.Number] = t
	case t.Lost:
		// The log has created it anew, or it has another OID.
		t.Outlived = t.Outlived || recopy == "" || s.spec.Kind() == job.Postgres && t.Source.ID != def.ID
		recopy = t.Cause
	default:
		recopy = "the job has selected it again"
	}
	old := cmp.Or(t.Source, def)
	t.Source, t.Lost, t.Options = def, false, s.options(def.Name)
	s.stop(t, job.TableStreaming, "")
	if exposed := s.exposedColumn(old, def); exposed != "" {
		s.haltExposed(t, exposed)
	} else if recopy != "" || def.Problem != "" {
		s.Recopy(t, recopy)
	}
}

func (s *State) drop(t *Table) {
	t.Lost = false
	s.stop(t, job.TableGone, "dropped at the source, or renamed out of the job")
	s.Note("drop", t, "table %s is gone from the source", t.Source.Name)
}

func (s *State) reshape(t *Table, def *source.Table, recopy string) {
	if t.Lost {
		return // and the survey is compared with what it was
	}
	old := t.Source
	t.Source = def
	s.touch(t)
	switch exposed := s.exposedColumn(old, def); {
	case exposed != "":
		s.haltExposed(t, exposed)
	case def.Problem != "":
		s.Halt(t, "%s", def.Problem)
	case t.Options != s.options(def.Name):
		s.Lose(t, "it has other options under its new name")
	case old.Problem != "":
		s.Recopy(t, "it can be replicated now")
	case t.State == job.TableHalted:
	case recopy != "":
		s.Recopy(t, recopy)
	case t.Copy.Stage != "" && old.Name != def.Name:
		s.Recopy(t, "it was renamed during its copy") // whose chunks may have come from another table
	default:
		t.Backfills = maps.Clone(t.Backfills)
		for _, c := range def.Columns {
			if _, existed := columnOf(old, c.ID); !existed && c.Backfill != nil {
				if t.Backfills == nil {
					t.Backfills = map[int]string{}
				}
				t.Backfills[c.ID] = *c.Backfill
			}
		}
	}
}

// exposedColumn returns the name of a column that a rename may have taken out of the exclusions.
// It goes by names, since a survey may not know which column is which.
func (s *State) exposedColumn(old, def *source.Table) string {
	lacks := func(t *source.Table, c source.Column) bool {
		return !slices.ContainsFunc(t.Columns, func(other source.Column) bool { return strings.EqualFold(other.Name, c.Name) })
	}
	options := s.spec.CDC.Of(old.Name)
	vanished := slices.ContainsFunc(old.Columns, func(c source.Column) bool { return options.Excludes(c.Name) && lacks(def, c) })
	for _, c := range def.Columns {
		was, _ := columnOf(old, c.ID)
		moved := options.Excludes(was.Name) && old.ID == def.ID || options.Excludes(c.Name) // its table may have another name now
		if !c.Excluded && (moved || vanished && lacks(old, c)) {
			return c.Name
		}
	}
	return ""
}

func (s *State) haltExposed(t *Table, column string) {
	t.Options = s.options(t.Source.Name)
	s.Halt(t, "an excluded column may now be the column %s of %s; exclude that, or resume the job to copy it", column, t.Source.Name)
}

func columnOf(t *source.Table, id int) (source.Column, bool) {
	if i := slices.IndexFunc(t.Columns, func(c source.Column) bool { return c.ID == id }); i >= 0 {
		return t.Columns[i], true
	}
	return source.Column{}, false
}

// Obey acts on the operator's orders, and on what has changed in the job's spec.
func (s *State) Obey() {
	for _, t := range s.Sorted() {
		switch {
		case !t.Followed():
		case !s.spec.Selects(t.Source.Name):
			t.Lost = false
			s.stop(t, job.TableNotReplicated, "the job no longer selects it")
		case t.Options != s.options(t.Source.Name) && !t.Lost:
			s.Lose(t, "its options have changed")
		}
	}
	for _, order := range s.job.Orders {
		if order.Number > s.Obeyed {
			s.Obeyed = order.Number
			s.obey(order)
		}
	}
}

func (s *State) obey(order job.Order) {
	const cause = "the operator ordered it"
	for _, t := range s.Sorted() {
		switch {
		case !t.Followed():
		case order.Kind == job.CopyAll:
			s.Lose(t, cause)
		case order.Kind == job.RetryCopy && t.State == job.TableHalted,
			order.Kind == job.CopyTable && (order.Table == t.Source.Name || order.Table == s.targetName(t)):
			s.RecopyFor(cmp.Or(order.Reason, job.ForOrder), t, cause)
		}
	}
	if order.Kind == job.CopyAll {
		s.Begun, s.Again, s.Reader, s.shadows = false, true, "", nil
		s.journal.Items[shadowsItem] = nil
	}
}

func (s *State) options(table string) string {
	o := s.spec.CDC.Of(table)
	if len(o.Key)+len(o.ExcludeColumns)+len(o.TextColumns) == 0 {
		return ""
	}
	return fmt.Sprintf("%q %q %q", o.Key, o.ExcludeColumns, o.TextColumns)
}

func (s *State) selection() string { return fmt.Sprintf("%q %q", s.spec.Include, s.spec.Exclude) }

// OwesSurvey reports whether the job may lack a table, or a table's definition.
func (s *State) OwesSurvey() bool { return s.Surveyed != s.selection() }

// LoadInOnePhase is for a Doris that refuses two-phase loads.
func (s *State) LoadInOnePhase() {
	if !s.OnePhase {
		s.OnePhase = true
		s.Note("warning", nil, "the target refuses two-phase loads, so the job orders its loads by a sequence column; that is weaker: "+
			"a late load of a replaced node, after a compaction, a truncate or a recopy, can bring a deleted row back, and an update clears a kept column")
	}
}
