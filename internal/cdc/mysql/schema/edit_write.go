package schema

import (
	"fmt"
	"slices"
)

const (
	haltText = "a statement that may write to it was logged as text, not as rows; " +
		"set binlog_format=ROW on the server and in every session, then copy the table again"
	warningText  = "a write to %s, which may be a view of the job's tables, was logged as text; set binlog_format=ROW in every session"
	indirectText = "a write to %s.%s was logged as text, so the job has missed whatever a trigger, a view or a routine wrote to its tables for that; " +
		"set binlog_format=ROW in every session, and verify the job"
)

// write answers a statement that changes rows, and reports whether this is one.
// The tables that it only reads do not count, as far as they can be told apart.
func (e *edit) write() bool {
	start := *e.parser
	if e.accept("WITH") {
		e.skipTo("UPDATE", "DELETE")
	}
	switch {
	case e.emptiesMemoryTable():
	case e.accept("INSERT", "REPLACE"):
		for e.accept("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO") {
		}
		e.writeTo(e.tableName())
	case e.accept("LOAD"):
		e.skipTo("INTO")
		e.expect("INTO TABLE", "INTO")
		e.writeTo(e.tableName())
	case e.accept("UPDATE"):
		e.writeToSome("SET")
	case e.accept("DELETE"):
		e.writeToSome("WHERE", "ORDER BY", "RETURNING")
	case e.accept("SELECT", "DO", "CALL"): // a routine that has written, to who knows which tables
		if n := e.tableName(); e.scope.owns(n.database) {
			for _, t := range e.Tables() {
				e.halt(t)
			}
		} else {
			e.warnOfText(n)
		}
	case !start.at("WITH"):
		return false
	}
	if e.handled() != nil {
		start.names(func(n tableName) { e.halt(e.find(n)) })
	}
	return true
}

// emptiesMemoryTable takes the DELETE that a server logs for such a table after a restart.
func (e *edit) emptiesMemoryTable() bool {
	ahead := *e.parser
	ahead.expect("DELETE FROM")
	n := ahead.tableName()
	ahead.end()
	if t := e.find(n); ahead.err != nil || t == nil || !slices.Contains([]string{"memory", "heap"}, t.Engine) {
		return false
	}
	e.truncate(n)
	return true
}

// warnOfText warns once for each database, since tools such as pt-heartbeat write all the time.
// It passes over the server's own, where RDS does so.
func (e *edit) warnOfText(n tableName) {
	if e.err == nil && n.database != "mysql" && !e.warned[n.database] {
		e.warned[n.database], e.warning = true, fmt.Sprintf(indirectText, n.database, n.table)
	}
}

func (e *edit) writeTo(n tableName) {
	e.warnOfText(n)
	if t := e.find(n); t != nil {
		e.halt(t)
	} else if e.err == nil && e.isReal(n) {
		e.unknown, e.warning = true, fmt.Sprintf(warningText, n.table)
	}
}

// writeToSome takes a list of tables, in which the names after the first may also be
// aliases, columns or keywords.
func (e *edit) writeToSome(until ...string) {
	for e.accept("LOW_PRIORITY", "QUICK", "IGNORE", "HISTORY FROM", "FROM") {
	}
	first := *e.parser
	for first.accept("(") {
	}
	if n := first.tableName(); first.err == nil && (first.at(until...) || first.atEnd()) {
		e.writeTo(n)
	} else {
		e.warnOfText(n)
	}
	e.names(func(n tableName) { e.halt(e.find(n)) }, until...)
}

func (e *edit) halt(t *Table) {
	if t.Yields() {
		e.replace(t, t).halt = haltText
	}
}
