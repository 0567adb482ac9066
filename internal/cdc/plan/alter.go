package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
)

// sequenceProperty gives a table the hidden column that orders one-phase loads.
var sequenceProperty = map[string]string{"function_column.sequence_type": "LARGEINT"}

// alter is next for a table's columns. Those that leave go first, and so free their names.
func (s *State) alter(t *Table, wanted []Column) *Step {
	held := t.Written()
	if !sameKey(held.Columns, wanted) {
		s.cannotAlter(t, "its key has changed")
		return nil
	}
	for i, c := range held.Columns {
		if c.ID != 0 && columnFedBy(wanted, c.ID) < 0 {
			return s.dropColumn(t, i)
		}
	}
	for n, want := range wanted {
		i := columnFedBy(held.Columns, want.ID)
		switch holder := columnNamed(held.Columns, want.Name); {
		case holder >= 0 && holder != i:
			why := "moved"
			if held.Columns[holder].ID == 0 {
				why = "dropped"
			}
			return s.renameColumn(t, holder, s.asideName(want.Name, why))
		case i < 0:
			return s.addColumn(t, wanted, n)
		case holder < 0:
			return s.renameColumn(t, i, want.Name)
		case held.Columns[i].For != want.For:
			return s.retype(t, i, want)
		}
	}
	if s.OnePhase && !held.Sequenced {
		step := s.alterStep(t, `ENABLE FEATURE "SEQUENCE_LOAD" WITH PROPERTIES `+doris.Properties(sequenceProperty), held.Columns)
		step.After.Written().Sequenced = true
		return step
	}
	return nil
}

func sameKey(held, wanted []Column) bool {
	key := func(columns []Column) (ids []int) {
		for _, c := range columns {
			if c.Key {
				ids = append(ids, c.ID)
			}
		}
		slices.Sort(ids)
		return ids
	}
	return slices.Equal(key(held), key(wanted))
}

func (s *State) alterStep(t *Table, clause string, columns []Column) *Step {
	held := *t.Written()
	held.Columns = columns
	return &Step{
		SQL: "ALTER TABLE " + s.name(held.Name) + " " + clause, Number: t.Number, After: t.writing(&held), On: held.Name,
		Alters: true, Note: "table " + held.Name + ": " + clause,
	}
}

// with returns a table's columns, of which one is replaced.
func with(t *Table, i int, c Column) []Column {
	columns := slices.Clone(t.Written().Columns)
	columns[i] = c
	return columns
}

// amend changes what the job knows of a column, where Doris has nothing to do.
func (s *State) amend(t *Table, i int, c Column) {
	*t = *s.alterStep(t, "", with(t, i, c)).After
	s.touch(t)
}

func (s *State) dropColumn(t *Table, i int) *Step {
	columns := t.Written().Columns
	c := columns[i]
	if !s.keepsDropped() {
		return s.alterStep(t, "DROP COLUMN "+doris.Name(c.Name), slices.Delete(slices.Clone(columns), i, i+1))
	}
	c.ID = 0
	s.amend(t, i, c)
	s.Note("drop", t, "column %s is gone from the source, and is kept in table %s", c.Name, t.Live.Name)
	return nil
}

func (s *State) renameColumn(t *Table, i int, to string) *Step {
	c := t.Written().Columns[i]
	clause := "RENAME COLUMN " + doris.Name(c.Name) + " " + doris.Name(to)
	c.Name = to
	return s.alterStep(t, clause, with(t, i, c))
}

// Doris stores a default as it stands between the quotes, and takes some words for functions.
var (
	plainDefault = regexp.MustCompile(`^[^"'\\\pC]*$`)
	magicDefault = regexp.MustCompile(`(?i)^\s*(current_|now\b|null$|pi$|e$|bitmap_empty|hll_empty|[+-]?inf|nan$)`)
)

// addColumn has Doris give the existing rows their value, by way of a default. Loads name
// every column, so an explicit NULL stays NULL.
func (s *State) addColumn(t *Table, wanted []Column, n int) *Step {
	c, columns := wanted[n], t.Written().Columns
	if value, filled := t.Backfills[c.ID]; filled {
		f := s.field(c, 0)
		fits := f.fault(source.Value{Text: []byte(value)}) == ""
		if !fits || c.Type.Kind == source.Vector || !plainDefault.MatchString(value) || magicDefault.MatchString(value) {
			s.Recopy(t, fmt.Sprintf("the rows got a value in the new column %s that is no default in Doris", c.Name))
			return nil
		}
		if f, err := strconv.ParseFloat(value, 32); err == nil && c.Type.Kind == source.Float {
			value = strconv.FormatFloat(f, 'g', -1, 64) // Doris takes only one that is exact as a double
		}
		c.Default = &value
	}
	clause, at := "ADD COLUMN "+c.definition(true), len(columns)
	if before := columnFedBy(columns, wanted[n-1].ID); before+1 < at && !columns[before+1].Key {
		clause, at = clause+" AFTER "+doris.Name(columns[before].Name), before+1
	}
	return s.alterStep(t, clause, slices.Insert(slices.Clone(columns), at, c))
}

func (s *State) retype(t *Table, i int, want Column) *Step {
	c := t.Written().Columns[i]
	was := c.For
	c.For = want.For
	// As text, a value that is the same may yet be written in another way.
	alike := was.IsText() && want.For.IsText() || was.IsInteger() && want.For.IsInteger()
	respelled := c.Type.IsText() && !alike
	switch {
	case !respelled && holds(c.Type, want.Type):
		s.amend(t, i, c)
	case !respelled && holds(want.Type, c.Type):
		c.Type = want.Type
		return s.alterStep(t, "MODIFY COLUMN "+c.definition(true), with(t, i, c))
	default:
		s.cannotAlter(t, fmt.Sprintf("column %s has changed from %s to %s", c.Name, spell(was), spell(want.For)))
	}
	return nil
}
