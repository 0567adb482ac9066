package schema

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// edit is one statement at work on a Tracker. It keeps the net effect on each table.
type edit struct {
	*Tracker
	*parser
	seed            string
	databaseCharset string

	effects   []*effect
	byID      map[string]*effect
	truncated []string
	unknown   bool
	warning   string
}

type effect struct {
	old, now           *Table
	recopy, lost, halt string
}

func (e *edit) find(n tableName) *Table { return e.Lookup(n.database, n.table) }

func (e *edit) tracks(n tableName) bool { return e.scope.owns(n.database) && e.scope.Tracks(n.table) }

// replace puts one version of a table in the place of another. Either may be nil.
func (e *edit) replace(old, now *Table) *effect {
	id := cmp.Or(old, now).Source.ID
	f := e.byID[id]
	if f == nil {
		if f = (&effect{old: old}); e.byID == nil {
			e.byID = map[string]*effect{}
		}
		e.byID[id], e.effects = f, append(e.effects, f)
	}
	if old != nil && e.tables[e.slot(old)] == old {
		delete(e.tables, e.slot(old))
	}
	if f.now = now; now != nil {
		e.tables[e.slot(now)] = now
	}
	return f
}

// update publishes the next version of a table, under the same name.
func (e *edit) update(old, now *Table) *effect {
	return e.replace(old, e.scope.publish(now, old.Source.ID, old.Source.Name))
}

// add starts a table.
func (e *edit) add(t *Table, name string) *effect {
	e.displace(name)
	return e.replace(nil, e.scope.publish(t, e.newID(name), name))
}

func (e *edit) newID(name string) string { return digest("log", e.seed, name) }

func (e *edit) lose(t *Table, why string) {
	e.replace(t, nil).lost = why
	e.distrustShadows(t)
}

// doubt gives up on whatever has a name.
func (e *edit) doubt(n tableName, cause error) {
	if t := e.find(n); t != nil {
		e.lose(t, fmt.Sprintf("a statement on it could not be followed: %v", cause))
	} else if e.tracks(n) {
		e.unknown = true
	}
}

// existing returns the table that a statement works on, if that can be followed.
func (e *edit) existing(n tableName) *Table {
	t := e.find(n)
	if t == nil || e.temporary[e.slot(t)] {
		e.doubt(n, errTemporary)
		return nil
	}
	return t
}

// rewrite notes that a table's rows have changed with no events.
func (e *edit) rewrite(n tableName, why string) {
	if t := e.existing(n); t != nil {
		e.distrustShadows(t)
		t = e.find(n)
		e.replace(t, t).recopy = why
	}
}

func (e *edit) finish() Outcome {
	a := source.Alteration{Unknown: e.unknown, Warning: e.warning}
	for _, f := range e.effects {
		if change, ok := e.change(f); ok {
			a.Changes = append(a.Changes, change)
		}
	}
	if len(a.Changes) == 0 && !a.Unknown && a.Warning == "" {
		return Outcome{Truncated: e.truncated}
	}
	return Outcome{&a, e.truncated}
}

func (e *edit) change(f *effect) (c source.Change, ok bool) {
	c = source.Change{Lost: f.lost, Halt: f.halt}
	if f.old != nil {
		c.Old = f.old.Source
	}
	if f.now == nil {
		return c, f.old != nil
	}
	if c.New = f.now.Source; !c.New.Shadow {
		c.Recopy = f.recopy
	}
	if f.old == nil {
		return c, true
	}
	if f.now != f.old && !c.New.Shadow {
		c.Recopy = cmp.Or(c.Recopy, compare(f.old, f.now, e.scope.Spec.CDC.Of(c.New.Name)))
	}
	if c.Recopy == "" && c.Halt == "" && c.Old.Name == c.New.Name && bytes.Equal(f.old.encode(), f.now.encode()) {
		e.tables[e.slot(f.old)] = f.old
		return c, false
	}
	return c, true
}
