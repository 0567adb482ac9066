package schema

import (
	"slices"
)

// move is where a statement takes a table in the end.
type move struct {
	from, to tableName
	table    *Table // nil if it is not known
	done     bool
}

func (e *edit) renameTables() {
	var moves []move
	e.accept("IF EXISTS")
	e.list(maxItems, func() {
		from := e.tableName()
		e.skipWait()
		e.expect("TO")
		to := e.tableName()
		if i := slices.IndexFunc(moves, func(m move) bool { return e.same(m.to, from) }); i >= 0 {
			moves[i].to = to
		} else {
			moves = append(moves, move{from: from, to: to})
		}
	})
	if e.end(); e.err == nil {
		e.move(moves)
	}
}

func (e *edit) same(a, b tableName) bool {
	return e.server.fold(a.table) == e.server.fold(b.table) && e.server.fold(a.database) == e.server.fold(b.database)
}

func (e *edit) isReal(n tableName) bool { return e.scope.owns(n.database) && e.scope.isReal(n.table) }

// move renames tables, all at once.
func (e *edit) move(moves []move) {
	for i, m := range moves {
		if e.find(m.from) == nil {
			continue
		}
		if moves[i].table = e.existing(m.from); moves[i].table != nil {
			delete(e.tables, e.slot(moves[i].table))
		}
	}
	for i, m := range moves {
		if e.find(m.to) == nil {
			continue
		}
		e.doubt(m.to, errExists)
		if moves[i].done = true; m.table != nil {
			e.lose(m.table, "it was renamed to the name of another table")
		}
	}
	for i := range moves {
		e.cutOver(&moves[i], moves)
	}
	for _, m := range moves {
		if !m.done {
			e.land(m)
		}
	}
}

// cutOver takes a move that puts a shadow, or a table that is not known, in the place of a
// real one. That has left the job in this statement, or was set aside by an earlier one.
func (e *edit) cutOver(m *move, moves []move) {
	if m.done || !e.isReal(m.to) || m.table != nil && !m.table.Source.Shadow {
		return
	}
	old := e.setAside(m.to.table)
	var retired tableName
	if old != nil {
		retired = tableName{m.to.database, old.Aside}
	} else {
		i := slices.IndexFunc(moves, func(o move) bool { return e.same(o.from, m.to) && o.table != nil && !o.done && !e.isReal(o.to) })
		if i < 0 {
			return
		}
		old, retired, moves[i].done = moves[i].table, moves[i].to, true
	}
	if m.done = true; m.table == nil {
		e.lose(old, "a table that is not known has taken its place")
	} else {
		e.swap(old, m.table)
	}
	e.enter(old, retired)
}

func (e *edit) land(m move) {
	old := m.table
	switch {
	case old == nil:
		e.unknown = e.unknown || e.tracks(m.to)
	case e.tracks(m.to) && old.Source.Shadow == e.scope.isShadow(m.to.table):
		t := old.clone()
		t.Aside, t.Triggers = "", nil
		e.displace(m.to.table)
		e.replace(old, e.scope.publish(t, old.Source.ID, m.to.table))
	case !old.Source.Shadow && e.awaitsCutOver(old, m.to):
		t := old.clone()
		t.Aside = m.to.table
		e.update(old, t)
	default:
		e.replace(old, nil)
		e.enter(old, m.to)
	}
}

// enter starts a table with the definition and the rows of one that has ended, if the job
// tracks its name.
func (e *edit) enter(old *Table, n tableName) {
	if e.tracks(n) {
		t := old.clone()
		t.Aside, t.Origin, t.Triggers = "", "", nil
		e.add(t, n.table).recopy = "it was renamed from " + old.Source.Name + ", whose rows the job has not followed"
	}
}
