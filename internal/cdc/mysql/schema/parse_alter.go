package schema

import "cmp"

// alterations reads what follows the name in ALTER TABLE.
func (p *parser) alterations() *plan {
	pl := &plan{}
	for n := 0; !p.atEnd(); n++ {
		switch {
		case n > 2*maxItems:
			p.fail("it has more than %d clauses", maxItems)
		case p.accept(","), p.partitionClause(pl):
		case p.accept("ADD"):
			p.addClause(pl)
		case p.accept("DROP"):
			p.dropClause(pl)
		case p.at("MODIFY", "CHANGE"):
			p.changeClause(pl)
		case p.accept("ALTER"):
			p.alterClause(pl)
		case p.accept("RENAME"):
			p.renameClause(pl)
		case !p.tableClause(pl):
			p.unexpected()
		}
	}
	p.end()
	return pl
}

// partitionClause reads a clause that takes the rest of the statement.
func (p *parser) partitionClause(pl *plan) bool {
	switch {
	case p.accept("DROP PARTITION", "TRUNCATE PARTITION"):
		pl.recopy = "a partition was dropped or truncated"
	case p.accept("REORGANIZE PARTITION", "REPAIR PARTITION"):
		pl.recopy = "partitions were reorganized or repaired, which can drop rows"
	case p.accept("IMPORT"):
		pl.recopy = "a tablespace was imported"
	case p.accept("EXCHANGE PARTITION"):
		p.name()
		p.expect("WITH TABLE")
		pl.recopy, pl.exchange = "a partition was exchanged with a table", new(p.tableName())
	case p.accept("PARTITION BY"):
		pl.filters = true
	case p.accept("ADD PARTITION", "COALESCE PARTITION", "ANALYZE PARTITION", "CHECK PARTITION", "OPTIMIZE PARTITION",
		"REBUILD PARTITION", "REMOVE PARTITIONING", "UPGRADE PARTITIONING", "DISCARD"):
	default:
		return false
	}
	p.skipTo()
	return true
}

func (p *parser) addClause(pl *plan) {
	if p.at("SYSTEM VERSIONING") {
		p.unexpected()
	}
	if p.constraint(pl) {
		return
	}
	p.accept("COLUMN")
	optional := p.accept("IF NOT EXISTS")
	if !p.at("(") {
		p.placedColumn(pl, columnClause{optional: optional})
		return
	}
	p.group(maxItems, func() {
		if len(pl.columns) > maxItems {
			p.fail("it has more than %d columns", maxItems)
		} else if !p.constraint(pl) {
			p.placedColumn(pl, columnClause{optional: optional})
		}
	})
}

func (p *parser) changeClause(pl *plan) {
	renames := p.advance().is("CHANGE")
	p.accept("COLUMN")
	c := columnClause{optional: p.accept("IF EXISTS"), old: p.token.text}
	if renames {
		c.old = p.name()
	}
	if p.mode&modePadChar != 0 {
		pl.recopy = "a column was changed under PAD_CHAR_TO_FULL_LENGTH"
	}
	p.placedColumn(pl, c)
}

func (p *parser) placedColumn(pl *plan, c columnClause) {
	c.columnDef = p.columnDef()
	if c.first = p.accept("FIRST"); p.accept("AFTER") {
		c.after = p.name()
	}
	pl.addColumn(c)
}

func (p *parser) target() target {
	optional := p.accept("IF EXISTS")
	return target{p.name(), optional}
}

func (p *parser) dropClause(pl *plan) {
	switch {
	case p.accept("PRIMARY KEY"):
		pl.dropIndexes = append(pl.dropIndexes, target{name: primary})
	case p.accept("INDEX", "KEY"):
		pl.dropIndexes = append(pl.dropIndexes, p.target())
	case p.accept("FOREIGN KEY"):
		pl.dropForeignKeys = append(pl.dropForeignKeys, p.target().name)
	case p.accept("CONSTRAINT"):
		pl.dropConstraints = append(pl.dropConstraints, p.target().name)
	case p.accept("CHECK"):
		p.target()
	case p.at("SYSTEM VERSIONING", "PERIOD FOR", "PERIOD IF"):
		p.unexpected()
	default:
		p.accept("COLUMN")
		pl.dropColumns = append(pl.dropColumns, p.target())
		p.accept("RESTRICT", "CASCADE")
	}
}

func (p *parser) alterClause(pl *plan) {
	if p.accept("INDEX", "KEY", "CHECK", "CONSTRAINT") {
		p.target()
		pl.filters = pl.filters || p.at("ENFORCED")
		p.expect("VISIBLE", "INVISIBLE", "IGNORED", "NOT IGNORED", "ENFORCED", "NOT ENFORCED")
		return
	}
	p.accept("COLUMN")
	t := tweak{target: p.target()}
	switch {
	case p.accept("SET DEFAULT"):
		value := p.value()
		t.apply = func(c *Column) { c.Default = value }
	case p.accept("DROP DEFAULT"):
		t.apply = func(c *Column) { c.Default = nil }
	default:
		invisible := p.at("SET INVISIBLE")
		p.expect("SET VISIBLE", "SET INVISIBLE")
		t.apply = func(c *Column) { c.Invisible = invisible }
	}
	pl.tweaks = append(pl.tweaks, t)
}

func (p *parser) renameClause(pl *plan) {
	switch {
	case p.accept("COLUMN"):
		old := p.target()
		p.expect("TO")
		name := p.name()
		pl.tweaks = append(pl.tweaks, tweak{old, func(c *Column) { c.Name = name }})
	case p.accept("INDEX", "KEY"):
		old := p.target()
		p.expect("TO")
		pl.renameIndexes = append(pl.renameIndexes, [2]string{old.name, p.name()})
	default:
		p.accept("TO", "AS", "=")
		pl.rename = new(p.tableName())
	}
}

func (p *parser) tableClause(pl *plan) bool {
	switch {
	case p.accept("CONVERT TO"):
		p.expect(charsetPhrases...)
		pl.convert = charsetNamed(p.setting())
		if p.accept("COLLATE") {
			pl.collation = p.setting()
			pl.convert = cmp.Or(charsetOf(pl.collation), pl.convert)
		}
	case p.accept("ALGORITHM", "LOCK"):
		p.setting()
	case p.accept("ORDER BY"):
		p.list(maxItems, func() {
			p.name()
			p.accept("ASC", "DESC")
		})
	case p.accept("FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION", "SECONDARY_LOAD", "SECONDARY_UNLOAD"):
	default:
		return p.tableOption(pl)
	}
	return true
}
