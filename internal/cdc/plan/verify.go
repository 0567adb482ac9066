package plan

import (
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
)

// Item is the name under which the table is stored.
func (t *Table) Item() string { return tableItem(t.Number) }

// Followed reports whether the table is one of the job's on the source.
func (t *Table) Followed() bool { return t.followed() }

// InLine reports whether Doris has done all that the log has said of a table's definition.
func (s *State) InLine(t *Table) bool { return !s.outOfLine(t) }

// Discrepancies returns how Doris's table is not what the job has made. info is nil if there
// is none. A column that someone has added or widened changes no value of the job's.
func (h Held) Discrepancies(info *doris.TableInfo) (found []string) {
	if info == nil {
		return []string{"the target has no table " + h.Name}
	} else if !info.Unique {
		return []string{"the target's table " + h.Name + " is no Unique Key table"}
	}
	for _, theirs := range info.Columns {
		i := columnNamed(h.Columns, theirs.Name)
		switch is := typeOf(theirs); {
		case theirs.Key != (i >= 0 && h.Columns[i].Key):
			found = append(found, "the target has another key, in the column "+theirs.Name)
		case i >= 0 && h.Columns[i].ID != 0 && !holds(is, h.Columns[i].Type):
			found = append(found, fmt.Sprintf("the target's column %s is %s and not %s", theirs.Name, spell(is), spell(h.Columns[i].Type)))
		}
	}
	for _, c := range h.Columns {
		if c.ID != 0 && !slices.ContainsFunc(info.Columns, func(theirs doris.ColumnInfo) bool { return columnNamed([]Column{c}, theirs.Name) == 0 }) {
			found = append(found, "the target lacks the column "+c.Name)
		}
	}
	return found
}

// As returns the table with the types that its columns have in Doris.
func (h Held) As(info *doris.TableInfo) Held {
	h.Columns = slices.Clone(h.Columns)
	for _, theirs := range info.Columns {
		if i := columnNamed(h.Columns, theirs.Name); i >= 0 {
			h.Columns[i].Type = typeOf(theirs)
		}
	}
	return h
}
