package syntax

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// reserved are the words that Doris does not take as a name without backquotes.
var reserved = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`ACCOUNT_LOCK ACCOUNT_UNLOCK ADD ADMIN ALL ALTER ANALYZE ANALYZER AND ANTI
		APPEND AS ASC AUTO BACKEND BETWEEN BIGINT BINARY BINLOG BOTH BY CANCEL CASE CAST CHAR_FILTER CLEAN COLLATE
		COLUMN CONSTRAINT CREATE CROSS CUBE CURRENT DATABASE DATABASES DAY_HOUR DAY_SECOND DECOMMISSION DELETE DESC
		DESCRIBE DISK DISTINCT DISTRIBUTED DISTRIBUTION DIV DOUBLE DROP DROPP DUMP DUPLICATE ELSE ENTER EXCEPT EXECUTE
		EXISTS EXPLAIN EXPORT EXTENDED EXTRACT FALSE FLOAT FOLLOWER FOLLOWING FOR FORCE FOREIGN FROM FRONTEND FULL
		FUNCTIONS GRANT GRANTS GROUP HAVING HLL IF IN INDEX INFILE INNER INSTALL INT INTEGER INTERMEDIATE INTERSECT
		INTERVAL INTO IS JOIN KEY KEYS KILL LARGEINT LATERAL LAYOUT LEADING LEFT LIKE LIMIT LIST LOAD LOW_PRIORITY
		MATCH MAXVALUE MINUS MINUTE_SECOND NATURAL NOT NO_USE_MV NULL OBSERVER ON OR ORDER OUTER OUTFILE OVER OVERWRITE
		PARTITION PLAY PRECEDING PREPARE PRIMARY PROCEDURE RANGE READ REAL REBALANCE REFERENCES REGEXP RELEASE RENAME
		REPAIR REPLICA REVOKE RIGHT ROLE ROLES ROW ROWS SCHEMAS SECOND_MICROSECOND SELECT SEMI SET SETS SHOW SIGNED
		SMALLINT SQL_BLOCK_RULE SUPERUSER SWITCH SYNC SYSTEM TABLE TABLESAMPLE TABLET TABLETS TERMINATED THEN TINYINT
		TO TOKENIZER TOKEN_FILTER TRAILING TRASH TRIM TRUE TRY_CAST TYPE_CAST UNBOUNDED UNINSTALL UNION UNIQUE UNSIGNED
		UPDATE USE USE_MV USING VALUES WHEN WHERE WHITELIST WITH WORKLOAD WRITE XOR`) {
		set[word] = true
	}
	return set
}()

// parser descends recursively. It panics with a bailout at the first error, which run recovers.
type parser struct {
	text   string
	tokens []sqllex.Token
	at     int
	depth  int
}

type bailout struct{ err error }

// Parse reads statements that semicolons separate.
func Parse(text string) ([]*Statement, error) {
	return run(text, func(p *parser) (statements []*Statement) {
		for !p.done() {
			if p.accept(";") {
				continue
			}
			start := p.peek().Pos
			s := p.statement()
			s.Text = text[start:p.end()]
			if statements = append(statements, s); !p.done() {
				p.expect(";")
			}
		}
		return statements
	})
}

// ParseQuery reads a view's definition.
func ParseQuery(text string) (*Query, error) { return run(text, (*parser).query) }

// ParseExpr reads the expression of a computed column.
func ParseExpr(text string) (*Expr, error) { return run(text, (*parser).expr) }

func run[T any](text string, rule func(*parser) T) (result T, err error) {
	tokens, err := sqllex.Split(text)
	if err != nil {
		return result, catalog.Refuse("\ntoken recognition error: %v\n", err)
	}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case bailout:
			err = caught.err
		default:
			panic(caught)
		}
	}()
	p := &parser{text: text, tokens: tokens}
	if result = rule(p); !p.done() {
		p.fail()
	}
	return result, nil
}

// Place is an offset in text as Doris's errors give it.
func Place(text string, offset int) string {
	before := text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("(line %d, pos %d)", 1+strings.Count(before, "\n"), column)
}

func (p *parser) mismatch() string {
	t := p.peek()
	return fmt.Sprintf("\nno viable alternative at input '%s'%s\n", t.Text, Place(p.text, t.Pos))
}

func (p *parser) fail() { p.refuse("%s", p.mismatch()) }

func (p *parser) refuse(format string, args ...any) { panic(bailout{catalog.Refuse(format, args...)}) }

func (p *parser) done() bool { return p.at >= len(p.tokens) }

func (p *parser) peek() sqllex.Token { return p.ahead(0) }

func (p *parser) ahead(n int) sqllex.Token {
	if p.at+n >= len(p.tokens) {
		return sqllex.Token{Kind: sqllex.Symbol, Text: "<EOF>", Pos: len(p.text)}
	}
	return p.tokens[p.at+n]
}

// end is the offset just past the last token taken.
func (p *parser) end() int { return p.tokens[p.at-1].End() }

func (p *parser) take(kind sqllex.Kind) sqllex.Token {
	if p.done() || p.peek().Kind != kind {
		p.fail()
	}
	p.at++
	return p.tokens[p.at-1]
}

// sees reports whether a phrase of keywords and symbols comes next.
func (p *parser) sees(phrase string) bool {
	at := p.at
	defer func() { p.at = at }()
	return p.accept(phrase)
}

// accept takes a phrase if it comes next.
func (p *parser) accept(phrase string) bool {
	n := 0
	for word := range strings.SplitSeq(phrase, " ") {
		if !p.ahead(n).Is(word) {
			return false
		}
		n++
	}
	p.at += n
	return true
}

// choose takes the first of the phrases that comes next, and returns it or nothing.
func (p *parser) choose(phrases ...string) string {
	for _, phrase := range phrases {
		if p.accept(phrase) {
			return phrase
		}
	}
	return ""
}

func (p *parser) expect(phrases ...string) string {
	phrase := p.choose(phrases...)
	if phrase == "" {
		p.fail()
	}
	return phrase
}

func (p *parser) skipRest() {
	for !p.done() && !p.sees(";") {
		p.at++
	}
}

func (p *parser) seesName() bool {
	t := p.peek()
	return t.Kind == sqllex.Name || t.Kind == sqllex.Word && !reserved[strings.ToUpper(t.Text)]
}

func (p *parser) name() string {
	if !p.seesName() {
		p.fail()
	}
	return p.take(p.peek().Kind).Value()
}

func (p *parser) nameOrText() string {
	if p.peek().Kind == sqllex.String {
		return p.raw()
	}
	return p.name()
}

func (p *parser) names() []string { return parenthesized(p, p.name) }

// tableName reads a name that may have a database and a catalog before it.
func (p *parser) tableName() Name {
	n := Name{Table: p.name()}
	for i := 0; i < 2 && p.accept("."); i++ {
		n = Name{DB: n.Table, Table: p.name()}
	}
	return n
}

func (p *parser) databaseName() string { return p.tableName().Table }

func (p *parser) integer() int {
	n, err := strconv.Atoi(p.peek().Text)
	if err != nil {
		p.fail()
	}
	p.at++
	return n
}

func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	p.expect(")")
	return items
}

// Doris reads a string literal in a way that depends on the clause. These are the three
// ways of DDL, and that of expressions.

func (p *parser) raw() string { return p.take(sqllex.String).Value() }

var quoteEscapes = strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`)

func (p *parser) unescaped() string { return quoteEscapes.Replace(p.raw()) }

func (p *parser) stripped() string { return strings.ReplaceAll(p.raw(), `\`, "") }

func (p *parser) stringValue() string {
	quote, text := p.peek().Text[0], p.raw()
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch c {
		case quote:
			i++
		case '\\':
			i++
			c = text[i]
			if at := strings.IndexByte("ntrb0Z", c); at >= 0 {
				c = "\n\t\r\b\x00\x1a"[at]
			} else if c == '%' || c == '_' {
				out.WriteByte('\\')
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}

// pairs reads ("key" = "value", ...).
func (p *parser) pairs() catalog.Props {
	props := catalog.Props{}
	parenthesized(p, func() bool {
		key := strings.TrimSpace(p.nameOrText())
		p.expect("=")
		if p.peek().Kind == sqllex.Number || p.sees("TRUE") || p.sees("FALSE") {
			props[key] = p.take(p.peek().Kind).Text
		} else {
			props[key] = p.nameOrText()
		}
		return true
	})
	return props
}

func (p *parser) properties() catalog.Props {
	if p.accept("PROPERTIES") {
		return p.pairs()
	}
	return nil
}

func (p *parser) partitions() (ps Partitions) {
	ps.Temp = (p.sees("TEMPORARY PARTITION") || p.sees("TEMPORARY PARTITIONS")) && p.accept("TEMPORARY")
	switch {
	case p.choose("PARTITIONS", "PARTITION") == "":
	case p.accept("( * )"):
		ps.All = true
	case p.sees("("):
		ps.Names = p.names()
	default:
		ps.Names = []string{p.name()}
	}
	return ps
}
