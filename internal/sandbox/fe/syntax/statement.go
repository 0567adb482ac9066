package syntax

import (
	"cmp"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

// A rule reads the rest of a statement that opens with one of its phrases. The first
// phrase becomes the Verb.
type rule struct {
	phrases []string
	rest    func(*parser, *Statement)
}

func on(phrases string, rest func(*parser, *Statement)) rule {
	return rule{strings.Split(phrases, "|"), rest}
}

// rules are tried in order, so a phrase comes before any that is a prefix of it.
var rules = []rule{
	on("INSERT INTO", (*parser).insert),
	on("INSERT OVERWRITE TABLE", (*parser).insert),
	on("DELETE FROM", (*parser).change),
	on("UPDATE", (*parser).change),
	on("BEGIN|START TRANSACTION", func(p *parser, s *Statement) { s.Arg = p.label() }),
	on("COMMIT", nothing),
	on("ROLLBACK", nothing),
	on("SYNC", nothing),
	on("SHOW|ADMIN SHOW", (*parser).show),
	on("DESC|DESCRIBE", func(p *parser, s *Statement) { s.Name, s.All = p.tableName(), p.accept("ALL") }),
	on("USE", database),
	on("KILL", func(p *parser, s *Statement) {
		s.OnlyQuery, s.Arg = p.choose("QUERY", "CONNECTION") == "QUERY", p.take(sqllex.Number).Text
	}),
	on("SET PASSWORD FOR", func(p *parser, s *Statement) {
		s.User = p.user()
		p.expect("= PASSWORD (")
		s.User.Password = p.stringValue()
		p.expect(")")
	}),
	on("SET", (*parser).set),
	on("ADMIN SET FRONTEND CONFIG|ADMIN SET ALL FRONTENDS CONFIG", func(p *parser, s *Statement) { s.Props = p.pairs() }),
	on("ADMIN SET TABLE", func(p *parser, s *Statement) {
		s.Name = p.tableName()
		s.Verb += " " + p.expect("PARTITION VERSION", "BINLOG")
		s.Props = p.properties()
	}),
	on("ALTER SYSTEM ADD BACKEND", func(p *parser, s *Statement) { s.Names, s.Props = list(p, p.raw), p.properties() }),
	on("ALTER SYSTEM MODIFY BACKEND", func(p *parser, s *Statement) {
		s.Names = list(p, p.raw)
		p.expect("SET")
		s.Props = p.pairs()
	}),
	on("CREATE DATABASE|CREATE SCHEMA", func(p *parser, s *Statement) {
		s.IfExists, s.DB, s.Props = p.accept("IF NOT EXISTS"), p.databaseName(), p.properties()
	}),
	on("DROP DATABASE|DROP SCHEMA", func(p *parser, s *Statement) {
		s.IfExists, s.DB, s.Force = p.accept("IF EXISTS"), p.databaseName(), p.accept("FORCE")
	}),
	on("ALTER DATABASE", (*parser).alterDatabase),
	on("CREATE TABLE", func(p *parser, s *Statement) { p.createTable(s, false) }),
	on("CREATE TEMPORARY TABLE", func(p *parser, s *Statement) { p.createTable(s, true) }),
	on("DROP TABLE", (*parser).drop),
	on("DROP VIEW", (*parser).drop),
	on("DROP MATERIALIZED VIEW", (*parser).drop),
	on("TRUNCATE TABLE", func(p *parser, s *Statement) {
		s.Name, s.Partitions, s.Force = p.tableName(), p.partitions(), p.accept("FORCE")
	}),
	on("ALTER TABLE", (*parser).alterTable),
	on("CREATE INDEX", (*parser).indexStatement),
	on("DROP INDEX", (*parser).indexStatement),
	on("BUILD INDEX", (*parser).indexStatement),
	on("CREATE VIEW", (*parser).view),
	on("CREATE OR REPLACE VIEW", (*parser).view),
	on("ALTER VIEW", (*parser).view),
	on("CREATE MATERIALIZED VIEW", (*parser).materializedView),
	on("ALTER MATERIALIZED VIEW", (*parser).alterMaterializedView),
	on("REFRESH MATERIALIZED VIEW", func(p *parser, s *Statement) {
		s.Name = p.tableName()
		p.skipRest()
	}),
	on("PAUSE MATERIALIZED VIEW JOB ON|RESUME MATERIALIZED VIEW JOB ON", table),
	on("RECOVER DATABASE", (*parser).recoverObject),
	on("RECOVER TABLE", (*parser).recoverObject),
	on("RECOVER PARTITION", (*parser).recoverObject),
	on("CANCEL ALTER TABLE COLUMN FROM", table),
	on("CANCEL ALTER TABLE ROLLUP FROM|CANCEL ALTER TABLE MATERIALIZED VIEW FROM", func(p *parser, s *Statement) {
		if table(p, s); p.sees("(") {
			s.Names = parenthesized(p, func() string { return p.take(sqllex.Number).Text })
		}
	}),
	on("BACKUP SNAPSHOT", (*parser).backup),
	on("RESTORE SNAPSHOT", (*parser).backup),
	on("CANCEL BACKUP", fromDatabase),
	on("CANCEL RESTORE", fromDatabase),
	on("CLEAN LABEL", func(p *parser, s *Statement) {
		if p.seesName() {
			s.Arg = p.name()
		}
		fromDatabase(p, s)
	}),
	on("CREATE USER", (*parser).account),
	on("ALTER USER", (*parser).account),
	on("DROP USER", (*parser).account),
	on("GRANT", (*parser).grant),
	on("REVOKE", (*parser).grant),
	on("CREATE FUNCTION|CREATE ALIAS FUNCTION|CREATE GLOBAL ALIAS FUNCTION", (*parser).function),
	on("DROP FUNCTION|DROP GLOBAL FUNCTION", (*parser).function),
	on("CREATE RESOURCE", (*parser).namedProps),
	on("CREATE STORAGE POLICY", (*parser).namedProps),
}

func nothing(*parser, *Statement) {}

func table(p *parser, s *Statement) { s.Name = p.tableName() }

func database(p *parser, s *Statement) { s.DB = p.databaseName() }

func fromDatabase(p *parser, s *Statement) {
	if p.choose("FROM", "IN") != "" {
		database(p, s)
	}
}

func (p *parser) statement() *Statement {
	if p.sees("SELECT") || p.sees("WITH") || p.sees("(") {
		return &Statement{Verb: "SELECT", Query: p.query()}
	}
	return p.dispatch(rules, &Statement{}, "")
}

func (p *parser) dispatch(rules []rule, s *Statement, prefix string) *Statement {
	for _, r := range rules {
		if p.choose(r.phrases...) != "" {
			s.Verb = prefix + r.phrases[0]
			r.rest(p, s)
			return s
		}
	}
	p.refuse("%sThe sandbox's FE runs only part of Doris's SQL.", p.mismatch())
	return nil
}

func (p *parser) label() string {
	if p.accept("WITH LABEL") {
		return p.name()
	}
	return ""
}

func (p *parser) insert(s *Statement) {
	s.Name, s.Partitions, s.Arg = p.tableName(), p.partitions(), p.label()
	if p.sees("(") && !p.seesSubquery() {
		s.Names = p.names()
	}
	if p.accept("VALUES") {
		s.Rows, s.Query = list(p, func() []*Expr { return parenthesized(p, p.expr) }), &Query{Text: p.text}
	} else {
		s.Query = p.query()
	}
}

// change reads DELETE or UPDATE, whose Query selects the rows concerned.
func (p *parser) change(s *Statement) {
	target := p.source()
	selection := &Select{From: []*Source{target}}
	s.Name, s.Partitions, s.Query = target.Name, target.Partitions, &Query{Text: p.text, Selects: []*Select{selection}}
	if s.Verb == "UPDATE" {
		p.expect("SET")
		s.Set = list(p, func() Item {
			name := p.tableName().Table
			p.expect("=")
			return Item{Alias: name, Expr: p.expr()}
		})
	}
	if p.choose("USING", "FROM") != "" {
		others := p.joins()
		others[0].Join = ","
		selection.From = append(selection.From, others...)
	}
	selection.Where = p.optional("WHERE")
}

func (p *parser) set(s *Statement) {
	s.All = p.choose("GLOBAL", "SESSION", "LOCAL") == "GLOBAL"
	if p.choose("NAMES", "CHARSET", "CHARACTER SET", "TRANSACTION") != "" {
		p.skipRest()
		return
	}
	s.Query = &Query{Text: p.text}
	s.Set = list(p, func() Item {
		target := p.primary()
		p.expect("=")
		item := Item{Alias: strings.ToLower(cmp.Or(target.Text, strings.Join(target.Path, ".")))}
		if p.accept("ON") {
			item.Expr = &Expr{Kind: Bool, Text: "1"}
		} else {
			item.Expr = p.expr()
		}
		return item
	})
}

func (p *parser) alterDatabase(s *Statement) {
	s.DB = p.databaseName()
	switch what := p.expect("SET PROPERTIES", "RENAME", "SET TRANSACTION QUOTA", "SET DATA QUOTA", "SET REPLICA QUOTA"); what {
	case "SET PROPERTIES":
		s.Props = p.pairs()
	case "RENAME":
		s.Verb, s.Arg = "RENAME DATABASE", p.name()
	default:
		s.Verb, s.TxnQuota, s.Arg = "SET QUOTA", what == "SET TRANSACTION QUOTA", p.take(p.peek().Kind).Text
	}
}

func (p *parser) drop(s *Statement) {
	s.IfExists, s.Name, s.Force = p.accept("IF EXISTS"), p.tableName(), p.accept("FORCE")
	if s.Verb == "DROP MATERIALIZED VIEW" && p.accept("ON") {
		s.Verb, s.Clauses = "ALTER TABLE", []Clause{{Verb: "DROP ROLLUP", Names: []string{s.Name.Table}, IfExists: s.IfExists}}
		s.Name = p.tableName()
	}
}

// recoverObject puts the dropped object's name, and its id if one is given, in Names.
func (p *parser) recoverObject(s *Statement) {
	s.Name = p.tableName()
	if s.Names = []string{s.Name.Table}; p.peek().Kind == sqllex.Number {
		s.Names = append(s.Names, p.take(sqllex.Number).Text)
	}
	if p.accept("AS") {
		s.Arg = p.name()
	}
	if s.Verb == "RECOVER PARTITION" {
		p.expect("FROM")
		s.Name = p.tableName()
	}
}

// backup puts the label in Name.Table and the repository in Arg.
func (p *parser) backup(s *Statement) {
	s.Name = p.tableName()
	p.expect("TO", "FROM")
	s.Arg = p.name()
	if word := p.choose("ON", "EXCLUDE"); word != "" {
		s.Exclude, s.Sources = word == "EXCLUDE", parenthesized(p, p.source)
	}
	s.Props = p.properties()
}

func (p *parser) user() User {
	u := User{Name: p.nameOrText(), Host: "%"}
	if p.accept("@") {
		u.Host = p.nameOrText()
	}
	return u
}

func (p *parser) account(s *Statement) {
	s.IfExists, s.User = p.choose("IF NOT EXISTS", "IF EXISTS") != "", p.user()
	if p.accept("IDENTIFIED BY") {
		s.User.Password = p.stringValue()
	}
}

func (p *parser) grant(s *Statement) {
	s.Names = list(p, func() string { return strings.ToUpper(p.take(sqllex.Word).Text) })
	p.expect("ON")
	for first := true; first || p.accept("."); first = false {
		s.DB, s.Name.Table = s.Name.Table, ""
		if !p.accept("*") {
			s.Name.Table = p.name()
		}
	}
	p.expect("TO", "FROM")
	s.User = p.user()
}

// function keeps an alias function's parameters in Names, and its body in Set.
func (p *parser) function(s *Statement) {
	s.IfExists, s.Name = p.choose("IF NOT EXISTS", "IF EXISTS") != "", p.tableName()
	if parenthesized(p, p.dataType); p.accept("WITH PARAMETER") {
		s.Names = p.names()
		p.expect("AS")
		s.Set = []Item{{Expr: p.expr()}}
	} else if s.Verb == "CREATE FUNCTION" {
		p.fail()
	}
}

func (p *parser) namedProps(s *Statement) {
	s.IfExists, s.Arg, s.Props = p.accept("IF NOT EXISTS"), p.nameOrText(), p.properties()
}

var showRules = []rule{
	on("DATABASES|SCHEMAS", nothing),
	on("TABLES", fromDatabase),
	on("CREATE TABLE", table),
	on("CREATE VIEW", table),
	on("CREATE DATABASE|CREATE SCHEMA", database),
	on("DATA", fromTable),
	on("PARTITIONS", fromTable),
	on("TEMPORARY PARTITIONS", fromTable),
	on("TABLETS", func(p *parser, s *Statement) {
		fromTable(p, s)
		s.Partitions = p.partitions()
	}),
	on("INDEX|INDEXES|KEYS|KEY", fromTable),
	on("COLUMNS|FIELDS", fromTable),
	on("FRONTENDS", nothing),
	on("BACKENDS", nothing),
	on("FRONTEND CONFIG", nothing),
	on("PROCESSLIST", nothing),
	on("TRANSACTION", fromDatabase),
	on("BACKUP", fromDatabase),
	on("RESTORE", fromDatabase),
	on("BRIEF RESTORE", fromDatabase),
	on("ALTER TABLE COLUMN", fromDatabase),
	on("ALTER TABLE ROLLUP|ALTER TABLE MATERIALIZED VIEW", fromDatabase),
	on("BUILD INDEX", fromDatabase),
	on("CATALOG RECYCLE BIN", nothing),
	on("PROC", func(p *parser, s *Statement) { s.Arg = p.raw() }),
	on("TABLE", func(p *parser, s *Statement) { s.Arg = p.take(sqllex.Number).Text }),
	on("VARIABLES|SESSION VARIABLES", nothing),
	on("GLOBAL VARIABLES", func(_ *parser, s *Statement) { s.Verb, s.All = "SHOW VARIABLES", true }),
	on("WARNINGS", nothing),
	on("GRANTS", func(p *parser, s *Statement) {
		if p.accept("FOR") {
			s.User = p.user()
		}
	}),
}

func fromTable(p *parser, s *Statement) {
	p.expect("FROM", "IN")
	table(p, s)
	fromDatabase(p, s)
}

func (p *parser) show(s *Statement) {
	s.All = p.accept("FULL")
	if p.dispatch(showRules, s, "SHOW "); p.accept("LIKE") {
		s.Pattern = new(p.stringValue())
	}
	s.Query = &Query{Text: p.text, Selects: []*Select{{Where: p.optional("WHERE")}}}
	p.orderAndLimit(s.Query)
}
