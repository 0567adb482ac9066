package schema

import (
	"regexp"
	"strconv"
	"strings"
)

// The bits of sql_mode that bear on a statement's meaning.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMaxDB              = 1 << 12
	modeNoBackslashEscapes = 1 << 20
	modePadChar            = 1 << 31
	modeEmptyIsNull        = 1 << 32 // in MariaDB
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword, or a bare name
	tokenName             // a name that is quoted, or stands behind a dot
	tokenString           // without its quotes and escapes
	tokenNumber
	tokenSymbol
	tokenBroken // a quote or a comment with no end
)

type token struct {
	kind tokenKind
	text string
}

// is reports whether the token is that keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenName }

// lexer cuts tokens off a text. A copy of it is a bookmark.
type lexer struct {
	rest      string
	server    Server
	mode      uint64
	versioned bool // within a comment that the server runs
	previous  token
}

var (
	numberPattern  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)
	versionPattern = regexp.MustCompile(`^/\*(M?)!(\d{5,6})?`)
)

func (l *lexer) next() token {
	l.previous = l.scan()
	return l.previous
}

func (l *lexer) scan() token {
	before := len(l.rest)
	if !l.skipBlanks() {
		return token{tokenBroken, l.take(len(l.rest))}
	}
	if l.rest == "" {
		return token{}
	}
	switch c := l.rest[0]; {
	case c == '`' || c == '"' && l.mode&modeANSIQuotes != 0:
		return l.quoted(tokenName, false)
	case c == '\'' || c == '"':
		return l.quoted(tokenString, l.mode&modeNoBackslashEscapes == 0)
	case c == '.' && l.previous.isName() && len(l.rest) == before:
		return token{tokenSymbol, l.take(1)}
	}
	word := 0
	for word < len(l.rest) && isWordByte(l.rest[word]) {
		word++
	}
	if word > 0 && l.previous.is(".") {
		return token{tokenName, l.take(word)}
	}
	if n := len(numberPattern.FindString(l.rest)); n > 0 && n >= word { // a name may start with digits
		return token{tokenNumber, l.take(n)}
	}
	if word > 0 {
		return token{tokenWord, l.take(word)}
	}
	return token{tokenSymbol, l.take(1)}
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (l *lexer) take(n int) (text string) {
	text, l.rest = l.rest[:n], l.rest[n:]
	return text
}

// skipBlanks passes white space and comments, and reports whether these were whole.
func (l *lexer) skipBlanks() bool {
	for {
		l.rest = strings.TrimLeft(l.rest, " \t\r\n\f\v")
		switch s := l.rest; {
		case strings.HasPrefix(s, "#"), strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
			_, l.rest, _ = strings.Cut(s, "\n")
		case l.versioned && strings.HasPrefix(s, "*/"):
			l.rest, l.versioned = s[2:], false
		case !strings.HasPrefix(s, "/*"):
			return true
		case !l.enterVersioned():
			var closed bool
			if _, l.rest, closed = strings.Cut(s[2:], "*/"); !closed {
				return false
			}
		}
	}
}

// enterVersioned steps into a comment if the server runs it.
func (l *lexer) enterVersioned() bool {
	m := versionPattern.FindStringSubmatch(l.rest)
	if m == nil || m[1] != "" && !l.server.MariaDB {
		return false
	}
	version, _ := strconv.Atoi(m[2]) // none is zero
	mysqlOnly := m[1] == "" && 50700 <= version && version <= 99999
	if version > l.server.Version || l.server.MariaDB && mysqlOnly {
		return false
	}
	l.rest, l.versioned = l.rest[len(m[0]):], true
	return true
}

var escapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

func (l *lexer) quoted(kind tokenKind, backslashes bool) token {
	var text strings.Builder
	s := l.rest
	for i := 1; i < len(s); i++ {
		switch more := i+1 < len(s); {
		case s[i] == '\\' && backslashes && more:
			i++
			if escape, ok := escapes[s[i]]; ok {
				text.WriteString(escape)
				continue
			}
		case s[i] == s[0] && more && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			l.take(i + 1)
			return token{kind, text.String()}
		}
		text.WriteByte(s[i])
	}
	return token{tokenBroken, l.take(len(s))}
}
