package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

func (e *edit) create() {
	replace := e.accept("OR REPLACE")
	e.accept("ONLINE", "OFFLINE")
	switch {
	case e.accept("TEMPORARY TABLE"):
		e.accept("IF NOT EXISTS")
		if t := e.find(e.tableName()); t != nil {
			e.temporary[e.slot(t)] = true
		}
	case e.accept("TABLE"):
		e.createTable(replace)
	case e.at("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR"):
		e.createIndex(replace)
	case e.accept("DATABASE", "SCHEMA"):
		if !e.accept("IF NOT EXISTS") && e.dropDatabase() {
			e.databaseOptions()
		}
	case e.at("TRIGGER", "DEFINER"):
		e.createTrigger(*e.parser)
	case replace && e.accept("SEQUENCE"):
		e.dropTable(e.tableName())
	}
}

func (e *edit) createTable(replace bool) {
	optional := e.accept("IF NOT EXISTS")
	n := e.tableName()
	old := e.find(n)
	if e.err != nil || old == nil && !e.tracks(n) || old != nil && (optional || old.Source.ID == e.newID(n.table)) {
		return
	}
	if old != nil && !replace {
		e.doubt(n, errExists)
		return
	}
	t, err := e.definition()
	if err != nil {
		e.doubt(n, err)
		return
	}
	if old != nil {
		e.replace(old, nil)
	}
	e.linkShadow(t, n.table)
	if f := e.add(t, n.table); optional && !e.server.MariaDB { // MySQL logs it even then
		f.recopy = "it may have existed before CREATE TABLE IF NOT EXISTS"
	}
	e.warnOfCascades(n, t.ForeignKeys)
}

func (e *edit) definition() (*Table, error) {
	if !e.accept("LIKE", "( LIKE") {
		pl := e.tableBody()
		if err := e.handled(); err != nil {
			return nil, err
		}
		t, err := pl.follow(&Table{}, e.databaseCharset)
		if err == nil && slices.ContainsFunc(t.Columns, Column.hasDoubtfulLabel) { // a server prints CREATE TABLE ... SELECT anew
			return nil, errors.New("a question mark in a label may stand for another character")
		}
		return t, err
	}
	model := e.find(e.tableName())
	e.accept(")")
	e.end()
	if err := e.handled(); err != nil || model == nil || e.temporary[e.slot(model)] {
		return nil, cmp.Or(err, errors.New("it is like a table that is not known"))
	}
	t := model.clone()
	t.ForeignKeys, t.Aside, t.Origin, t.Triggers = nil, "", "", nil
	return t, nil
}

func (e *edit) warnOfCascades(n tableName, keys []ForeignKey) {
	if parents := (&Table{ForeignKeys: keys}).Cascades(); len(parents) > 0 && e.scope.isReal(n.table) {
		e.warning = fmt.Sprintf("table %s has a foreign key that cascades from %s, and the log may not show what that does to its rows",
			n.table, strings.Join(parents, ", "))
	}
}

func (e *edit) createIndex(replace bool) {
	var x indexClause
	x.Unique = e.accept("UNIQUE")
	e.accept("FULLTEXT", "SPATIAL", "VECTOR")
	if !e.accept("INDEX") { // a spatial reference system
		return
	}
	x.optional = e.accept("IF NOT EXISTS")
	x.Name = e.name()
	e.indexOptions()
	e.expect("ON")
	n := e.tableName()
	x.Parts = e.parts()
	pl := &plan{indexes: []indexClause{x}}
	if replace {
		pl.dropIndexes = []target{{x.Name, true}}
	}
	if e.err == nil {
		e.alterTable(n, pl)
	}
}
