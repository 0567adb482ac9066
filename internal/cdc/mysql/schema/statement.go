package schema

import (
	"errors"
)

var (
	errTemporary = errors.New("a temporary table has the same name")
	errExists    = errors.New("another table has taken its name")
)

// harmless are the statements that change neither a table's columns nor its rows.
var harmless = []string{
	"BEGIN", "START", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA", "SET", "GRANT", "REVOKE", "RENAME USER",
	"FLUSH", "ANALYZE", "OPTIMIZE", "INSTALL", "UNINSTALL",
}

func (e *edit) statement() {
	if e.accept("SET STATEMENT") {
		e.skipTo("FOR")
		e.accept("FOR")
	}
	if e.accept("ANALYZE FORMAT") { // MariaDB's ANALYZE runs a statement
		e.setting()
	} else if e.at("ANALYZE UPDATE", "ANALYZE DELETE", "ANALYZE INSERT", "ANALYZE REPLACE") {
		e.advance()
	}
	start := *e.parser
	switch {
	case e.atEnd(), e.at(harmless...), e.write():
	case e.accept("CREATE"):
		e.create()
	case e.accept("ALTER"):
		e.alter()
	case e.accept("DROP"):
		e.drop()
	case e.accept("RENAME TABLE", "RENAME TABLES"):
		e.renameTables()
	case e.accept("TRUNCATE TABLE", "TRUNCATE"):
		n := e.tableName()
		e.skipWait()
		if e.end(); e.err == nil {
			e.truncate(n)
		}
	case e.accept("REPAIR TABLE", "REPAIR TABLES"):
		e.names(func(n tableName) {
			if t := e.find(n); t != nil && t.Engine != "innodb" {
				e.rewrite(n, "it was repaired, which can drop rows")
			}
		})
	default:
		e.unexpected()
	}
	if e.err != nil {
		start.names(func(n tableName) { e.doubt(n, e.err) })
	}
}

// handled returns the parser's error, and leaves the answer to it to the caller.
func (e *edit) handled() error {
	err := e.err
	e.err = nil
	return err
}

func (e *edit) drop() {
	e.accept("ONLINE", "OFFLINE")
	switch {
	case e.accept("TEMPORARY"):
		e.names(func(n tableName) {
			if e.scope.owns(n.database) {
				delete(e.temporary, e.server.fold(n.table))
			}
		})
	case e.accept("TABLE", "TABLES"):
		e.accept("IF EXISTS")
		var names []tableName
		e.list(maxTables, func() { names = append(names, e.tableName()) })
		e.skipWait()
		e.accept("RESTRICT", "CASCADE")
		if e.end(); e.err != nil {
			return
		}
		for _, n := range names {
			e.dropTable(n)
		}
	case e.accept("TRIGGER"):
		e.dropTrigger()
	case e.accept("INDEX"):
		pl := &plan{dropIndexes: []target{e.target()}}
		e.expect("ON")
		if n := e.tableName(); e.err == nil {
			e.alterTable(n, pl)
		}
	case e.accept("DATABASE", "SCHEMA"):
		e.accept("IF EXISTS")
		e.dropDatabase()
	}
}

// maxTables bounds the names in one DROP TABLE.
const maxTables = 1 << 16

func (e *edit) dropTable(n tableName) {
	if t := e.find(n); t != nil {
		e.replace(t, nil)
	}
}

// dropDatabase reads a database's name. If that is the job's, none of its tables is left.
func (e *edit) dropDatabase() bool {
	if !e.scope.owns(e.name()) {
		return false
	}
	for _, t := range e.Tables() {
		e.replace(t, nil)
	}
	e.charset = ""
	return true
}

func (e *edit) databaseOptions() {
	var pl plan
	for !e.atEnd() {
		if !e.tableOption(&pl) {
			e.advance()
		}
	}
	if pl.charset != "" {
		e.charset = pl.charset
	}
}

func (e *edit) truncate(n tableName) {
	if t := e.existing(n); t != nil {
		e.distrustShadows(t)
		if t.Yields() {
			e.truncated = append(e.truncated, t.Source.ID)
		}
	}
}
