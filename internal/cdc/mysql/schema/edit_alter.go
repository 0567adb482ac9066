package schema

import (
	"cmp"
	"fmt"
)

func (e *edit) alter() {
	ignore := false
	for e.at("ONLINE", "OFFLINE", "IGNORE") {
		ignore = e.advance().is("IGNORE") || ignore
	}
	if e.accept("DATABASE", "SCHEMA") {
		name := e.database
		if !e.at("DEFAULT", "COLLATE") && !e.at(charsetPhrases...) {
			name = e.name()
		}
		if e.scope.owns(name) {
			e.databaseOptions()
		}
		return
	}
	if !e.accept("TABLE") {
		return
	}
	e.accept("IF EXISTS")
	n := e.tableName()
	if e.skipWait(); e.err != nil {
		return
	}
	clauses := *e.parser
	pl := e.alterations()
	if err := e.handled(); err != nil {
		e.doubt(n, err)
		e.doubtPartners(&clauses, err)
		return
	}
	if ignore {
		pl.recopy = "ALTER IGNORE can drop rows"
	}
	e.alterTable(n, pl)
	if pl.exchange != nil {
		e.rewrite(*pl.exchange, pl.recopy)
	}
	if pl.rename != nil {
		e.move([]move{{from: n, to: *pl.rename}})
	}
}

// doubtPartners gives up on the other tables that the clauses of an ALTER TABLE may name.
func (e *edit) doubtPartners(p *parser, cause error) {
	for p.token.kind != tokenEnd {
		if p.accept("RENAME COLUMN", "RENAME INDEX", "RENAME KEY") {
			continue
		}
		if p.accept("TABLE", "RENAME TO", "RENAME AS", "RENAME =", "RENAME") {
			e.doubt(p.tableName(), cause)
		} else {
			p.advance()
		}
	}
}

func (e *edit) alterTable(n tableName, pl *plan) {
	old := e.existing(n)
	if old == nil {
		return
	}
	t, err := pl.follow(old, e.databaseCharset)
	if err != nil {
		e.doubt(n, err)
		return
	}
	recopy, options := pl.recopy, e.scope.Spec.CDC.Of(old.Source.Name)
	for _, c := range pl.columns {
		if c.Generated && c.old != "" && !options.Excludes(c.Name) {
			recopy = cmp.Or(recopy, fmt.Sprintf("generated column %s may have another expression", c.Name))
		}
	}
	if recopy != "" || old.Source.Shadow && (pl.filters || renumbered(old, t)) {
		t.Origin = ""
	}
	e.update(old, t).recopy = recopy
	if recopy != "" {
		e.distrustShadows(t)
	}
	e.warnOfCascades(n, pl.foreignKeys)
}
