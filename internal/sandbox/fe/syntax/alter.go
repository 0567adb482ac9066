package syntax

import "github.com/dorisync/dorisync/internal/sandbox/fe/catalog"

func (p *parser) alterTable(s *Statement) {
	s.Name = p.tableName()
	switch verb := p.choose("ADD ROLLUP", "DROP ROLLUP"); verb {
	case "ADD ROLLUP":
		s.Clauses = []Clause{{Verb: verb, Rollups: list(p, p.rollup)}}
	case "DROP ROLLUP":
		s.Clauses = []Clause{{Verb: verb, Names: list(p, p.name), Force: true}}
	default:
		s.Clauses = list(p, p.clause)
	}
}

func (p *parser) clause() (c Clause) {
	for _, rule := range []func(*Clause){p.columnClause, p.partitionClause, p.tableClause} {
		if rule(&c); c.Verb != "" {
			return c
		}
	}
	p.fail()
	return c
}

func (p *parser) columnClause(c *Clause) {
	switch c.Verb = p.choose("ADD COLUMN", "DROP COLUMN", "MODIFY COLUMN", "ORDER BY", "RENAME COLUMN"); c.Verb {
	case "":
		return
	case "RENAME COLUMN":
		c.Name, c.Arg = p.name(), p.name()
	case "DROP COLUMN":
		c.Name = p.name()
	case "ORDER BY":
		c.Names = p.names()
	default:
		switch c.Listed = p.sees("("); {
		case c.Listed:
			c.Columns = parenthesized(p, p.column)
		case c.Verb == "MODIFY COLUMN" && p.ahead(1).Is("COMMENT"):
			c.Verb, c.Name = "MODIFY COLUMN COMMENT", p.name()
			p.at++
			c.Arg = p.raw()
		default:
			c.Columns = []catalog.ColumnDef{p.column()}
		}
	}
	if c.Position.First = p.accept("FIRST"); p.accept("AFTER") {
		c.Position.After = p.name()
	}
	if c.Verb == "ADD COLUMN" && p.choose("TO", "IN") != "" || c.Verb != "ADD COLUMN" && p.accept("FROM") {
		c.Rollup = p.name()
	}
	c.Props = p.properties()
}

func (p *parser) partitionClause(c *Clause) {
	c.Verb = p.choose("ADD PARTITION", "ADD TEMPORARY PARTITION", "ADD PARTITIONS", "DROP PARTITION",
		"DROP TEMPORARY PARTITION", "MODIFY PARTITION", "REPLACE PARTITION", "RENAME PARTITION")
	switch c.Verb {
	case "ADD PARTITION", "ADD TEMPORARY PARTITION":
		def := p.partition()
		def.Temp, def.Distribution = c.Verb != "ADD PARTITION", p.distribution()
		def.Props = p.properties() // Doris reads those right after the values, and then loses them
		c.Verb, c.Partitions = "ADD PARTITION", []catalog.PartitionDef{def}
	case "ADD PARTITIONS":
		c.Verb, c.Partitions = "ADD PARTITION", p.partitionSeries()
	case "DROP PARTITION", "DROP TEMPORARY PARTITION":
		c.Verb, c.Temp = "DROP PARTITION", c.Verb != "DROP PARTITION"
		c.IfExists, c.Name, c.Force = p.accept("IF EXISTS"), p.name(), p.accept("FORCE")
	case "MODIFY PARTITION":
		p.at--
		c.Names = p.partitions().Names
		p.expect("SET")
		c.Props = p.pairs()
	case "REPLACE PARTITION":
		c.Names = p.names()
		p.expect("WITH TEMPORARY PARTITION")
		c.Temps, c.Force, c.Props = p.names(), p.accept("FORCE"), p.properties()
	case "RENAME PARTITION":
		c.Name, c.Arg = p.name(), p.name()
	}
}

func (p *parser) tableClause(c *Clause) {
	c.Verb = p.choose("ADD INDEX", "DROP INDEX", "RENAME ROLLUP", "RENAME", "REPLACE WITH TABLE", "SET", "MODIFY COMMENT",
		"MODIFY DISTRIBUTION", "ENABLE FEATURE", "ADD CONSTRAINT", "DROP CONSTRAINT")
	switch c.Verb {
	case "ADD INDEX":
		c.IfExists, c.Index = p.accept("IF NOT EXISTS"), p.indexRest(p.name())
	case "DROP INDEX":
		c.IfExists, c.Name = p.accept("IF EXISTS"), p.name()
	case "RENAME ROLLUP":
		c.Name, c.Arg = p.name(), p.name()
	case "RENAME":
		c.Arg = p.name()
	case "REPLACE WITH TABLE":
		c.Name, c.Props, c.Force = p.name(), p.properties(), p.accept("FORCE")
	case "SET":
		c.Props = p.pairs()
	case "MODIFY COMMENT":
		c.Arg = p.raw()
	case "MODIFY DISTRIBUTION":
		if c.Distribution = p.distribution(); c.Distribution == nil {
			p.fail()
		}
	case "ENABLE FEATURE":
		c.Name = p.raw()
		p.accept("WITH")
		c.Props = p.properties()
		c.SequenceType = p.sequenceType(c.Props)
	case "ADD CONSTRAINT", "DROP CONSTRAINT":
		c.Name = p.name()
		p.skipRest()
	}
}

// indexStatement reads CREATE, DROP or BUILD INDEX as the ALTER TABLE that it amounts to.
func (p *parser) indexStatement(s *Statement) {
	c := Clause{Verb: s.Verb, Standalone: true, IfExists: p.choose("IF NOT EXISTS", "IF EXISTS") != "", Name: p.name()}
	p.expect("ON")
	switch s.Name = p.tableName(); c.Verb {
	case "CREATE INDEX":
		c.Verb, c.Index = "ADD INDEX", p.indexRest(c.Name)
	case "BUILD INDEX":
		c.Names = p.partitions().Names
	}
	s.Verb, s.Clauses = "ALTER TABLE", []Clause{c}
}

func (p *parser) view(s *Statement) {
	s.IfExists, s.Name = p.accept("IF NOT EXISTS"), p.tableName()
	s.Table = &catalog.TableDef{Name: s.Name.Table}
	if s.Verb == "ALTER VIEW" && p.accept("MODIFY COMMENT") {
		s.Table.Comment = p.unescaped()
		return
	}
	if p.sees("(") {
		s.Table.Columns = parenthesized(p, func() (d catalog.ColumnDef) {
			if d.Name = p.name(); p.accept("COMMENT") {
				d.Comment = p.unescaped()
			}
			return d
		})
	}
	if p.accept("COMMENT") {
		s.Table.Comment = p.unescaped()
	}
	p.expect("AS")
	s.Query = p.definition()
}

// materializedView reads both kinds. The asynchronous one, which any option marks, has a Table.
func (p *parser) materializedView(s *Statement) {
	s.IfExists, s.Name = p.accept("IF NOT EXISTS"), p.tableName()
	def, start := &catalog.TableDef{Name: s.Name.Table}, p.at
	s.Arg = p.choose("BUILD IMMEDIATE", "BUILD DEFERRED")
	p.choose("REFRESH COMPLETE", "REFRESH AUTO", "REFRESH")
	if p.choose("ON MANUAL", "ON COMMIT", "ON SCHEDULE EVERY") == "ON SCHEDULE EVERY" {
		p.integer()
		p.name()
	}
	if p.accept("PARTITION BY (") {
		p.expr()
		p.expect(")")
	}
	def.Distribution = p.distribution()
	if p.at > start {
		s.Table = def
	}
	def.Props = p.properties()
	p.accept("AS")
	s.Query = p.definition()
}

func (p *parser) alterMaterializedView(s *Statement) {
	s.Name = p.tableName()
	switch p.expect("RENAME", "REPLACE WITH MATERIALIZED VIEW", "SET", "REFRESH") {
	case "RENAME":
		s.Clauses = []Clause{{Verb: "RENAME", Arg: p.name()}}
	case "REPLACE WITH MATERIALIZED VIEW":
		s.Clauses = []Clause{{Verb: "REPLACE WITH TABLE", Name: p.name(), Props: p.properties()}}
	default:
		p.skipRest()
	}
}
