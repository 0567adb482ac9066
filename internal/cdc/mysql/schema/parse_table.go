package schema

import (
	"cmp"
	"slices"
)

// plan is what a statement asks of one table. CREATE TABLE asks it of an empty one.
type plan struct {
	columns     []columnClause // ADD, MODIFY and CHANGE, in their order
	tweaks      []tweak
	dropColumns []target
	indexes     []indexClause
	dropIndexes []target
	// dropConstraints are foreign keys, checks or unique keys.
	dropConstraints []string
	dropForeignKeys []string
	renameIndexes   [][2]string
	foreignKeys     []ForeignKey
	period          []Part

	charset   string // the new default
	convert   string // the new one of all columns
	collation string // of either
	engine    string
	comment   *string
	versioned bool
	rename    *tableName

	recopy   string     // why rows change
	exchange *tableName // another table whose rows do
	// filters says that the table now refuses rows which it took before.
	filters bool
}

// target is something that a clause names.
type target struct {
	name     string
	optional bool // IF EXISTS
}

type columnClause struct {
	columnDef
	old      string // empty for ADD
	optional bool   // IF EXISTS, or IF NOT EXISTS
	first    bool
	after    string
}

// tweak changes a column without declaring it anew.
type tweak struct {
	target
	apply func(*Column)
}

type indexClause struct {
	Index
	optional bool // IF NOT EXISTS
}

// tableBody reads what follows the name in CREATE TABLE.
func (p *parser) tableBody() *plan {
	pl := &plan{}
	p.group(maxItems, func() {
		if !p.constraint(pl) {
			pl.addColumn(columnClause{columnDef: p.columnDef()})
		}
	})
	for !p.atEnd() {
		switch {
		case p.accept("PARTITION BY"):
			p.partitioning()
		case p.accept(",", "START TRANSACTION"): // MySQL logs CREATE TABLE ... SELECT so
		case !p.tableOption(pl):
			p.unexpected()
		}
	}
	p.end()
	return pl
}

// partitioning passes the rest of the statement, unless that is a query.
func (p *parser) partitioning() {
	query := []string{"SELECT", "( SELECT", "( (", "( WITH", "( TABLE", "( VALUES", "AS", "WITH", "TABLE", "VALUES"}
	p.skipTo("(")
	if !p.atEnd() {
		p.skip() // the expression, which may start as a query does
	}
	if p.skipTo(query...); !p.atEnd() {
		p.unexpected()
	}
}

func (pl *plan) addColumn(c columnClause) {
	pl.columns, pl.filters = append(pl.columns, c), pl.filters || c.checked
	parts := []Part{{Column: c.Name}}
	if c.primary {
		pl.indexes = append(pl.indexes, indexClause{Index: Index{Name: primary, Unique: true, Parts: parts}})
	}
	if c.unique {
		pl.indexes = append(pl.indexes, indexClause{Index: Index{Unique: true, Parts: slices.Clone(parts)}})
	}
}

// constraint reads an element of a table, unless that is a column.
func (p *parser) constraint(pl *plan) bool {
	var symbol string
	named := p.accept("CONSTRAINT")
	optional := named && p.accept("IF NOT EXISTS")
	if named && !p.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
		symbol = p.name()
	}
	var x indexClause
	switch {
	case p.accept("PRIMARY KEY"):
		x = p.index()
		x.Name, x.Unique = primary, true
	case p.accept("UNIQUE KEY", "UNIQUE INDEX", "UNIQUE"):
		x = p.index()
		x.Name, x.Unique = cmp.Or(x.Name, symbol), true
	case p.accept("KEY", "INDEX", "FULLTEXT KEY", "FULLTEXT INDEX", "FULLTEXT", "SPATIAL KEY", "SPATIAL INDEX", "SPATIAL", "VECTOR KEY", "VECTOR INDEX"):
		x = p.index()
	case p.accept("FOREIGN KEY"):
		x = p.index()
		x.Name, x.Implicit = cmp.Or(symbol, x.Name), true
		p.expect("REFERENCES")
		key := p.reference()
		key.Name = x.Name
		pl.foreignKeys, pl.filters = append(pl.foreignKeys, key), true
	case p.accept("PERIOD FOR"):
		p.name()
		pl.period, pl.filters = append(pl.period, p.parts()...), true
		return true
	case p.accept("CHECK"):
		pl.filters = true
		p.skipTo(",", ")")
		return true
	default:
		if named {
			p.unexpected()
		}
		return named
	}
	x.optional = x.optional || optional
	pl.indexes = append(pl.indexes, x)
	return true
}

func (p *parser) index() (x indexClause) {
	x.optional = p.accept("IF NOT EXISTS")
	if !p.at("(", "USING") {
		x.Name = p.name()
	}
	p.indexOptions()
	x.Parts = p.parts()
	p.indexOptions()
	return x
}

func (p *parser) parts() (parts []Part) {
	p.group(64, func() {
		var part Part
		if p.at("(") {
			p.skip()
		} else if part.Column = p.name(); p.accept("(") {
			part.Prefix = int(p.integer())
			p.expect(")")
		}
		if p.accept("WITHOUT OVERLAPS") { // of a period, which is no column
			part = Part{}
		}
		p.accept("ASC", "DESC")
		parts = append(parts, part)
	})
	return parts
}

func (p *parser) indexOptions() {
	for {
		switch {
		case p.accept("VISIBLE", "INVISIBLE", "IGNORED", "NOT IGNORED"):
		case p.accept("USING", "TYPE", "COMMENT", "KEY_BLOCK_SIZE", "WITH PARSER", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
			p.setting()
		case !p.assignment():
			return
		}
	}
}

// assignment passes an option of the form NAME = VALUE, as each engine may define them.
func (p *parser) assignment() bool {
	ahead := *p
	if !ahead.advance().isName() || !ahead.accept("=") {
		return false
	}
	*p = ahead
	p.skip()
	return true
}

func (p *parser) reference() ForeignKey {
	key := ForeignKey{Parent: p.tableName().table}
	if p.at("(") {
		p.skip()
	}
	if p.accept("MATCH") {
		p.name()
	}
	for p.accept("ON DELETE", "ON UPDATE") {
		if !p.accept("RESTRICT", "NO ACTION") {
			p.expect("CASCADE", "SET NULL", "SET DEFAULT")
			key.Cascades = true
		}
	}
	return key
}

// plainOptions may go without an equals sign, and bear on no row.
var plainOptions = []string{
	"AUTO_INCREMENT", "AUTOEXTEND_SIZE", "AVG_ROW_LENGTH", "CHECKSUM", "COMPRESSION", "CONNECTION", "DATA DIRECTORY",
	"DELAY_KEY_WRITE", "ENCRYPTION", "INDEX DIRECTORY", "INSERT_METHOD", "KEY_BLOCK_SIZE", "MAX_ROWS", "MIN_ROWS",
	"PACK_KEYS", "PAGE_CHECKSUM", "ROW_FORMAT", "STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES",
	"STORAGE", "TABLESPACE", "TRANSACTIONAL",
}

func (p *parser) tableOption(pl *plan) bool {
	p.accept("DEFAULT")
	switch {
	case p.accept(charsetPhrases...):
		pl.charset = charsetNamed(p.setting())
	case p.accept("COLLATE"):
		pl.collation = p.setting()
		pl.charset = cmp.Or(charsetOf(pl.collation), pl.charset)
	case p.accept("ENGINE"):
		pl.engine = p.setting()
	case p.accept("COMMENT"):
		pl.comment = new(p.comment())
	case p.accept("WITH SYSTEM VERSIONING"):
		pl.versioned = true
	case p.accept("UNION"):
		p.accept("=")
		p.skipGroup()
		pl.recopy = "the tables that it merges have changed"
	case p.accept(plainOptions...):
		p.setting()
	default:
		return p.assignment()
	}
	return true
}
