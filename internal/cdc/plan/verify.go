package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
)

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
		if c.ID != 0 && !slices.ContainsFunc(info.Columns, func(theirs doris.ColumnInfo) bool { return strings.EqualFold(c.Name, theirs.Name) }) {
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
