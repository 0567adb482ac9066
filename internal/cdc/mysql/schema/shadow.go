package schema

import (
	"fmt"
	"slices"
	"strings"
)

// An online schema change makes a shadow of a table, alters it while it is empty, fills it
// by INSERT IGNORE, and renames it to the table's name. To the job that is one ALTER TABLE,
// as long as a tool is at work, and the shadow's Origin says that it has got every value.

// fingerprint changes with a table's columns.
func (t *Table) fingerprint() string {
	return digest(t.Source.ID, string((&Table{Columns: t.Columns, LastID: t.LastID}).encode()))
}

// linkShadow ties a new table to the one that its name makes it a shadow of, if any.
func (e *edit) linkShadow(t *Table, name string) {
	for _, realName := range e.scope.realNames(name) {
		if origin := e.tables[e.server.fold(realName)]; origin != nil && !origin.Source.Shadow {
			t.inherit(origin)
			t.Origin = origin.fingerprint()
			return
		}
	}
}

// inherit gives a table's columns the IDs of their namesakes in another.
func (t *Table) inherit(from *Table) {
	t.Source, t.LastID = from.Source, from.LastID
	for i, c := range t.Columns {
		if n := from.column(c.Name); n >= 0 {
			t.Columns[i].ID = from.Columns[n].ID
		} else {
			t.LastID++
			t.Columns[i].ID = t.LastID
		}
	}
}

// renumbered reports whether a column has been renamed, or dropped and added again.
// Whether it then gets its values in a shadow depends on the tool and its options.
func renumbered(old, t *Table) bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return old.column(c.Name) != old.columnByID(c.ID) })
}

// distrustShadows notes that a table's rows have changed in a way that no tool passes on.
// The table may itself be a shadow.
func (e *edit) distrustShadows(t *Table) {
	origin := t.fingerprint()
	for _, shadow := range e.Tables() {
		if shadow.Origin == origin || shadow == t && t.Origin != "" {
			next := shadow.clone()
			next.Origin = ""
			e.update(shadow, next)
		}
	}
}

// swap makes a shadow the next version of a real table.
func (e *edit) swap(old, shadow *Table) {
	t, recopy := shadow.clone(), ""
	t.Source, t.Origin, t.Triggers = old.Source, "", nil
	if shadow.Origin != old.fingerprint() || !e.toolFills(shadow) {
		t.inherit(old)
		recopy = fmt.Sprintf("it was replaced by %s, which may not have the same rows", shadow.Source.Name)
	} else if name := newConstraint(old, t); name != "" {
		recopy = fmt.Sprintf("an online schema change has added or changed unique key %s, which can drop rows", name)
	}
	e.replace(shadow, nil)
	e.update(old, t).recopy = recopy
}

// newConstraint returns the name of a unique key that the old table's rows might break.
func newConstraint(old, t *Table) string {
	for _, x := range t.uniques() {
		covers := func(was Part) bool {
			before, now := old.column(was.Column), t.column(was.Column)
			return before >= 0 && now >= 0 && t.Columns[now].sortsAs(old.Columns[before]) && slices.ContainsFunc(x.Parts, func(p Part) bool {
				return strings.EqualFold(p.Column, was.Column) && (p.Prefix == 0 || was.Prefix > 0 && p.Prefix >= was.Prefix)
			})
		}
		implies := func(was Index) bool { return !slices.ContainsFunc(was.Parts, func(p Part) bool { return !covers(p) }) }
		if !slices.ContainsFunc(old.uniques(), implies) {
			return x.Name
		}
	}
	return ""
}

// awaitsCutOver reports whether a real table that takes a name is making room for a shadow,
// as in the first of gh-ost's two steps.
func (e *edit) awaitsCutOver(t *Table, to tableName) bool {
	shadows := func(name string) bool {
		return slices.ContainsFunc(e.scope.realNames(name), func(n string) bool { return n == e.server.fold(t.Source.Name) })
	}
	return e.scope.owns(to.database) && shadows(to.table) &&
		slices.ContainsFunc(e.Tables(), func(o *Table) bool { return o.Source.Shadow && shadows(o.Source.Name) })
}

// setAside returns the table of that name which waits for the second step, or nil.
func (e *edit) setAside(name string) *Table {
	for _, t := range e.tables {
		if t.Aside != "" && e.server.fold(t.Source.Name) == e.server.fold(name) {
			return t
		}
	}
	return nil
}

// displace ends the wait of such a table, as another real one takes its name.
func (e *edit) displace(name string) {
	if t := e.setAside(name); t != nil {
		e.replace(t, nil)
		e.enter(t, tableName{e.scope.Spec.Source.Database, t.Aside})
	}
}
