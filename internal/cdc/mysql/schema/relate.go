package schema

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// Relate returns how a survey differs from what the log has said up to its position.
// Tables and columns are matched by name, and keep the IDs that they are known by.
func Relate(known, surveyed []*source.Table) (changes []source.Change) {
	found, taken := map[string]*source.Table{}, map[string]bool{}
	for _, t := range surveyed {
		found[t.Name] = t
	}
	for _, old := range known {
		taken[old.ID] = true
		now := found[old.Name]
		delete(found, old.Name)
		if native, err := Native(old); err == nil && now == nil && found[native.Aside] != nil { // amid a cut-over
			delete(found, native.Aside)
		} else if now == nil {
			changes = append(changes, source.Change{Old: old})
		} else if change, differs := relate(old, now); differs {
			changes = append(changes, change)
		}
	}
	for _, t := range surveyed {
		if found[t.Name] == nil {
			continue
		}
		change := source.Change{New: new(*t)}
		for taken[change.New.ID] {
			change.New.ID = digest(change.New.ID)
		}
		if taken[change.New.ID] = true; !t.Shadow {
			change.Recopy = "a survey has found it"
		}
		changes = append(changes, change)
	}
	return changes
}

func relate(known, surveyed *source.Table) (change source.Change, differs bool) {
	change = source.Change{Old: known, New: new(*surveyed)}
	change.New.ID = known.ID
	old, oldErr := Native(known)
	t, err := Native(surveyed)
	if err = cmp.Or(oldErr, err); err != nil {
		change.Recopy = err.Error()
		return change, true
	}
	what := difference(old, t)
	if what == "" {
		if old.Charset == t.Charset && slices.EqualFunc(old.uniques(), t.uniques(), sameIndex) {
			return change, false
		}
		// No row depends on these, but the meaning of later statements does.
		old.Charset, old.Indexes, change.New = t.Charset, t.Indexes, new(*known)
		change.New.Native = old.encode()
		return change, true
	}
	t.inherit(old)
	change.New.Columns, change.New.Native = slices.Clone(surveyed.Columns), t.encode()
	for i, c := range t.Columns {
		change.New.Columns[i].ID = c.ID
	}
	if !surveyed.Shadow {
		change.Recopy = "a survey has found " + what + " changed, and the log has not said so"
	}
	return change, true
}

func sameIndex(x, y Index) bool { return x.Name == y.Name && slices.Equal(x.Parts, y.Parts) }

// difference names what differs between two tables, of all that their rows depend on.
func difference(old, t *Table) string {
	a, b := old.Source, t.Source
	switch {
	case old.Aside != "", a.Shadow != b.Shadow:
		return "its name"
	case len(old.Columns) != len(t.Columns):
		return "the number of its columns"
	}
	for i, c := range t.Columns {
		if !sameColumn(old.Columns[i], c) || a.Columns[i].Type != b.Columns[i].Type || a.Columns[i].Excluded != b.Columns[i].Excluded {
			return fmt.Sprintf("column %s", c.Name)
		}
	}
	stillServes := old.Picked && t.Picked && slices.ContainsFunc(t.candidates(), func(key []int) bool { return slices.Equal(key, a.Key) })
	switch {
	case !slices.Equal(a.Key, b.Key) && !stillServes:
		return "its key"
	case a.Problem != b.Problem:
		return "its definition"
	}
	return ""
}

func sameColumn(known, surveyed Column) bool {
	if known.Masked && !surveyed.Masked {
		return false
	}
	if surveyed.Masked && printsAs(known.Labels, surveyed.Labels) {
		known.Labels = surveyed.Labels
	}
	return known.Name == surveyed.Name && known.sameType(surveyed) && known.Nullable == surveyed.Nullable &&
		known.Generated == surveyed.Generated && known.Compressed == surveyed.Compressed
}
