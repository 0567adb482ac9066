// Package sqllex splits Doris SQL into tokens, so that a name can be told from a
// string that happens to contain it.
package sqllex

import (
	"fmt"
	"strings"
)

// Kind classifies a token.
type Kind int

// The kinds of token.
const (
	Word   Kind = iota // a keyword or a bare name
	Name               // a name in backquotes
	String             // a literal in single or double quotes
	Number             // unsigned
	Symbol             // an operator or punctuation
)

// Token is a piece of a statement. Text is as written, quotes included.
type Token struct {
	Kind Kind
	Text string
	Pos  int // byte offset in the statement
}

// End is the offset just past the token.
func (t Token) End() int { return t.Pos + len(t.Text) }

// Is reports whether the token is the given keyword, in any case, or the given symbol.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, text)
}

// Value is the token without its quotes. A string keeps its escapes, because Doris
// resolves them differently from one clause to the next.
func (t Token) Value() string {
	switch t.Kind {
	case Name:
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "``", "`")
	case String:
		return t.Text[1 : len(t.Text)-1]
	default:
		return t.Text
	}
}

var operators = []string{"<=>", "<=", ">=", "<>", "!=", "==", "||", "&&", "@@"}

// Split returns the tokens of sql, without white space and comments.
func Split(sql string) ([]Token, error) {
	var tokens []Token
	for pos := 0; pos < len(sql); {
		rest := sql[pos:]
		kind, n := Symbol, 1
		switch c := rest[0]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			pos++
			continue
		case strings.HasPrefix(rest, "--"):
			pos += lineLen(rest)
			continue
		case strings.HasPrefix(rest, "/*"):
			body, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return nil, fmt.Errorf("the comment at offset %d is not closed", pos)
			} else if strings.Contains(body+"*", "/*") { // where Doris ends it depends on all that follows
				return nil, fmt.Errorf("the comment at offset %d opens another", pos)
			}
			pos += len(body) + len("/**/")
			continue
		case c == '`':
			kind, n = Name, quotedLen(rest)
		case c == '\'' || c == '"':
			kind, n = String, quotedLen(rest)
		case isWordByte(c):
			kind, n = wordOrNumber(rest)
		default:
			for _, op := range operators {
				if strings.HasPrefix(rest, op) {
					n = len(op)
					break
				}
			}
		}
		if n == 0 {
			return nil, fmt.Errorf("the quote at offset %d is not closed", pos)
		}
		tokens = append(tokens, Token{Kind: kind, Text: rest[:n], Pos: pos})
		pos += n
	}
	return tokens, nil
}

// lineLen measures the first line of s. A backslash before a line feed continues it.
func lineLen(s string) int {
	for i := range len(s) {
		if s[i] == '\r' || s[i] == '\n' && !strings.HasSuffix(s[:i], `\`) {
			return i
		}
	}
	return len(s)
}

// quotedLen measures the quoted text that s starts with, or returns 0 if it never ends.
func quotedLen(s string) int {
	quote := s[0]
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && quote != '`':
			i++
		case s[i] != quote:
		case i+1 < len(s) && s[i+1] == quote:
			i++
		default:
			return i + 1
		}
	}
	return 0
}

// wordOrNumber measures the token that s starts with. A name may start with a digit.
func wordOrNumber(s string) (Kind, int) {
	n := span(s, 0, isDigit)
	if n > 0 && n < len(s) && s[n] == '.' {
		n = span(s, n+1, isDigit)
	}
	if n > 0 && n+1 < len(s) && (s[n] == 'e' || s[n] == 'E') {
		start := n + 1
		if s[start] == '+' || s[start] == '-' {
			start++
		}
		if end := span(s, start, isDigit); end > start {
			n = end
		}
	}
	if n > 0 && (n == len(s) || !isWordByte(s[n])) {
		return Number, n
	}
	return Word, span(s, 0, isWordByte)
}

func span(s string, from int, accept func(byte) bool) int {
	for from < len(s) && accept(s[from]) {
		from++
	}
	return from
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '$' || c >= 0x80
}
