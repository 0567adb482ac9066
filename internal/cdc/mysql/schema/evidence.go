package schema

import (
	"slices"
	"strings"
)

// A name alone does not make a shadow: anybody can fill _t_new with other rows and swap it in.
// So a swap counts as an ALTER TABLE only while the traces of a tool are there.

// triggersOfATool is one each for INSERT, UPDATE and DELETE.
const triggersOfATool = 3

// toolFills reports whether pt-online-schema-change's triggers write to a shadow, or
// gh-ost's changelog stands beside it.
func (e *edit) toolFills(shadow *Table) bool {
	stem, ghost := strings.CutSuffix(e.slot(shadow), "_gho")
	return len(shadow.Triggers) >= triggersOfATool || ghost && e.tables[stem+"_ghc"] != nil
}

// createTrigger notes one of pt-online-schema-change's on the shadow that its body names.
// It reads a copy of the parser, as no other routine is worth an error.
func (e *edit) createTrigger(p parser) {
	p.skipTo("TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "VIEW")
	p.expect("TRIGGER")
	p.accept("IF NOT EXISTS")
	name := p.tableName().table
	p.expect("AFTER INSERT ON", "AFTER UPDATE ON", "AFTER DELETE ON")
	origin := e.find(p.tableName())
	if p.err != nil || origin == nil || !strings.HasPrefix(name, "pt_osc_") {
		return
	}
	p.names(func(n tableName) {
		if old := e.find(n); old != nil && old.Origin == origin.fingerprint() && !slices.Contains(old.Triggers, name) {
			t := old.clone()
			t.Triggers = append(slices.Clip(t.Triggers), name)
			e.update(old, t)
		}
	})
}

// dropTrigger gives up on a shadow that no longer gets its table's changes.
func (e *edit) dropTrigger() {
	e.accept("IF EXISTS")
	n := e.tableName()
	for _, old := range e.Tables() {
		if e.scope.owns(n.database) && slices.Contains(old.Triggers, n.table) {
			t := old.clone()
			t.Origin, t.Triggers = "", nil
			e.update(old, t)
		}
	}
}
