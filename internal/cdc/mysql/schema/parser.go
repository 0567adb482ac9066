package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxItems bounds every list in a statement, and so the work on it. No server has a table
// with more columns.
const maxItems = 4096

// parser reads with one token in hand. After its first error it stands at the end, so
// its callers need to look only once. A copy of it is a bookmark.
type parser struct {
	lexer
	token token
	err   error

	database           string
	explicitTimestamps bool
}

func newParser(server Server, s Statement) *parser {
	p := &parser{lexer: lexer{rest: s.Text, server: server, mode: s.SQLMode}, database: s.Database, explicitTimestamps: s.ExplicitTimestamps}
	p.advance()
	return p
}

func (p *parser) advance() token {
	t := p.token
	if p.err == nil {
		p.token = p.next()
	}
	return t
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.token = fmt.Errorf(format, args...), token{}
	}
}

// unexpected fails at the token in hand. It quotes no string, which might be a secret.
func (p *parser) unexpected() {
	switch p.token.kind {
	case tokenEnd, tokenBroken:
		p.fail("it ends too soon")
	case tokenString:
		p.fail("a string is out of place")
	default:
		p.fail("%.64q is not understood", p.token.text)
	}
}

func (p *parser) atEnd() bool { return p.token.kind == tokenEnd || p.token.is(";") }

func (p *parser) end() {
	if p.accept(";"); p.token.kind != tokenEnd {
		p.unexpected()
	}
}

// at reports whether one of the phrases comes next. A phrase is keywords or symbols, with
// a space between them.
func (p *parser) at(phrases ...string) bool {
	ahead := *p
	return ahead.accept(phrases...)
}

// accept passes the first of the phrases that comes next.
func (p *parser) accept(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		start := *p
		for word := range strings.SplitSeq(phrase, " ") {
			if !p.token.is(word) {
				*p = start
				return false
			}
			p.advance()
		}
		return true
	})
}

func (p *parser) expect(phrases ...string) {
	if !p.accept(phrases...) {
		p.unexpected()
	}
}

func (p *parser) name() string {
	if !p.token.isName() || p.token.text == "" || !utf8.ValidString(p.token.text) {
		p.unexpected()
	}
	return strings.Clone(p.advance().text) // or it would keep the statement in memory
}

// setting reads the value of an option, in lower case.
func (p *parser) setting() string {
	p.accept("=")
	if p.token.kind == tokenString || p.token.kind == tokenNumber {
		return strings.ToLower(p.advance().text)
	}
	return strings.ToLower(p.name())
}

// text reads a string, and those that follow it.
func (p *parser) text() string {
	if p.token.kind != tokenString {
		p.unexpected()
	}
	var text strings.Builder
	for p.token.kind == tokenString {
		text.WriteString(p.advance().text)
	}
	return text.String()
}

func (p *parser) comment() string {
	p.accept("=")
	return strings.ToValidUTF8(p.text(), "?")
}

func (p *parser) integer() int64 {
	n, err := strconv.ParseUint(p.token.text, 10, 32)
	if p.token.kind != tokenNumber || err != nil {
		p.unexpected()
	}
	p.advance()
	return int64(n)
}

// list reads items with commas between them.
func (p *parser) list(limit int, item func()) {
	for range limit {
		if item(); !p.accept(",") {
			return
		}
	}
	p.fail("a list has more than %d items", limit)
}

// group reads a list in parentheses.
func (p *parser) group(limit int, item func()) {
	p.expect("(")
	p.list(limit, item)
	p.expect(")")
}

// skip passes a token, or all that a parenthesis holds.
func (p *parser) skip() {
	for depth := 0; ; {
		switch {
		case p.token.kind == tokenEnd, p.token.kind == tokenBroken:
			p.unexpected()
			return
		case p.token.is("("):
			depth++
		case p.token.is(")"):
			depth--
		}
		if p.advance(); depth <= 0 {
			return
		}
	}
}

func (p *parser) skipGroup() {
	if !p.token.is("(") {
		p.unexpected()
	}
	p.skip()
}

// skipTo stops before one of the phrases, outside parentheses, or at the end.
func (p *parser) skipTo(phrases ...string) {
	for !p.atEnd() && !p.at(phrases...) {
		p.skip()
	}
}

// skipWait passes MariaDB's limit on the wait for a lock.
func (p *parser) skipWait() {
	if !p.accept("NOWAIT") && p.accept("WAIT") {
		p.skip()
	}
}

// tableName is a table's name, as its server stores it.
type tableName struct{ database, table string }

func (p *parser) tableName() tableName {
	p.accept(".")
	n := tableName{p.database, p.name()}
	if p.accept(".") {
		n = tableName{n.table, p.name()}
	}
	if p.server.LowersNames {
		n.table = strings.ToLower(n.table)
	}
	return n
}

// names calls visit for all that could be a table's name, up to the end or to one of the
// keywords outside parentheses.
func (p *parser) names(visit func(tableName), until ...string) {
	for depth := 0; p.token.kind != tokenEnd && (depth > 0 || !p.at(until...)); {
		if p.token.isName() {
			ahead := *p
			if n := ahead.tableName(); ahead.err == nil {
				visit(n)
				*p = ahead
				continue
			}
		}
		if t := p.advance(); t.is("(") {
			depth++
		} else if t.is(")") {
			depth--
		}
	}
}
