package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// applyIndexes gives a table, whose columns are final, its indexes and foreign keys.
func (pl *plan) applyIndexes(old, t *Table) error {
	if err := pl.dropKeys(t); err != nil {
		return err
	}
	for i := range t.Indexes {
		x := &t.Indexes[i]
		if n := slices.IndexFunc(pl.renameIndexes, func(r [2]string) bool { return strings.EqualFold(r[0], x.Name) }); n >= 0 {
			x.Name, x.Implicit = pl.renameIndexes[n][1], false
		}
		x.Parts = carryParts(old, t, x.Parts)
	}
	t.Indexes = slices.DeleteFunc(t.Indexes, func(x Index) bool { return len(x.Parts) == 0 })
	if err := pl.addIndexes(t); err != nil {
		return err
	}
	t.ForeignKeys = append(t.ForeignKeys, pl.foreignKeys...)
	neverNull := pl.period
	if i := t.index(primary); i >= 0 {
		neverNull = slices.Concat(neverNull, t.Indexes[i].Parts)
	}
	for _, part := range neverNull {
		if c := t.column(part.Column); c >= 0 {
			t.Columns[c].Nullable = false
		}
	}
	return nil
}

func (pl *plan) dropKeys(t *Table) error {
	dropForeignKey := func(name string) bool {
		n := len(t.ForeignKeys)
		t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(k ForeignKey) bool { return strings.EqualFold(k.Name, name) })
		return len(t.ForeignKeys) < n
	}
	for _, name := range pl.dropForeignKeys {
		dropForeignKey(name)
	}
	for _, name := range pl.dropConstraints {
		if i := t.index(name); !dropForeignKey(name) && i >= 0 && t.Indexes[i].Unique {
			t.Indexes = slices.Delete(t.Indexes, i, i+1)
		}
	}
	for _, drop := range pl.dropIndexes {
		// The names that a server makes up are not always foreseen. That matters only if
		// the index might be the table's key.
		if i := t.index(drop.name); i >= 0 {
			t.Indexes = slices.Delete(t.Indexes, i, i+1)
		} else if !drop.optional && (t.Picked || drop.name == primary) {
			return fmt.Errorf("index %s is not known", drop.name)
		}
	}
	return nil
}

// carryParts returns what is left of an index's parts. One on a dropped column passes to
// a new column of the same name.
func carryParts(old, t *Table, parts []Part) (kept []Part) {
	for _, part := range parts {
		if part.Column != "" {
			i := locate(old, t, part.Column)
			if n := t.column(part.Column); i < 0 && n >= 0 && t.Columns[n].ID > old.LastID {
				i = n
			}
			if i < 0 {
				continue
			}
			part = t.Columns[i].part(part.Prefix)
		}
		kept = append(kept, part)
	}
	return kept
}

// part returns a column as an index has it. A prefix that is all of it is none.
func (c Column) part(prefix int) Part {
	if !c.Type.character() && !c.Type.binary() || c.Type != Text && c.Type != Blob && int64(prefix) >= c.Length {
		prefix = 0
	}
	return Part{c.Name, prefix}
}

func (pl *plan) addIndexes(t *Table) error {
	if len(t.Indexes)+len(pl.indexes) > 512 {
		return fmt.Errorf("no table has %d indexes", len(t.Indexes)+len(pl.indexes))
	}
	for _, clause := range pl.indexes {
		if clause.optional && t.index(cmp.Or(clause.Name, clause.Parts[0].Column)) >= 0 {
			continue
		}
		if err := t.addIndex(clause.Index); err != nil {
			return err
		}
	}
	for i := len(t.Indexes) - 1; i >= 0; i-- { // a foreign key makes do with any index that starts with its columns
		x := t.Indexes[i]
		others := slices.Delete(slices.Clone(t.Indexes), i, i+1)
		if x.Implicit && slices.ContainsFunc(others, func(y Index) bool { return slices.Equal(x.Parts, y.Parts[:min(len(x.Parts), len(y.Parts))]) }) {
			t.Indexes = others
		}
	}
	for i, x := range t.Indexes {
		if x.Name == "" {
			t.Indexes[i].Name = t.freeIndexName(cmp.Or(x.Parts[0].Column, "functional_index"))
		} else if t.index(x.Name) != i {
			return fmt.Errorf("index %s exists already", x.Name)
		}
	}
	return nil
}

func (t *Table) addIndex(x Index) error {
	x.Parts = slices.Clone(x.Parts)
	for n, part := range x.Parts {
		if i := t.column(part.Column); i >= 0 {
			x.Parts[n] = t.Columns[i].part(part.Prefix)
		} else if part.Column != "" {
			return missing(part.Column)
		}
	}
	t.Indexes = append(t.Indexes, x)
	return nil
}

func (t *Table) freeIndexName(base string) string {
	name := base
	for n := 2; t.index(name) >= 0 || strings.EqualFold(name, primary); n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	return name
}

// uniques returns the unique indexes, by name.
func (t *Table) uniques() []Index {
	indexes := slices.DeleteFunc(slices.Clone(t.Indexes), func(x Index) bool { return !x.Unique })
	slices.SortFunc(indexes, func(x, y Index) int { return strings.Compare(x.Name, y.Name) })
	return indexes
}

// positions returns where an index's columns stand, or nil if it has an expression.
func (t *Table) positions(x Index) (key []int) {
	for _, part := range x.Parts {
		i := t.column(part.Column)
		if i < 0 {
			return nil
		}
		key = append(key, i)
	}
	return key
}

// candidates returns the unique keys that are never NULL. Those that give the rows an
// order, as they have no prefix, come first.
func (t *Table) candidates() [][]int {
	var whole, prefixed [][]int
	for _, x := range t.Indexes {
		key := t.positions(x)
		switch {
		case !x.Unique || key == nil || slices.ContainsFunc(key, func(i int) bool { return t.Columns[i].Nullable }):
		case slices.ContainsFunc(x.Parts, func(p Part) bool { return p.Prefix > 0 }):
			prefixed = append(prefixed, key)
		default:
			whole = append(whole, key)
		}
	}
	return append(whole, prefixed...)
}
