// Package document reads job files and request bodies as people save them: in any editor's
// encoding, with comments, and with a number or a word written one way or another.
// Its errors give a line, and quote no value, since that may be a password.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEncoding refuses a text in which a decoder would silently spoil names and passwords.
var ErrEncoding = errors.New("not UTF-8; save it in that encoding")

// Read returns a text as UTF-8, following its byte order mark if it has one.
func Read(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err == nil && (!utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0) {
		return nil, ErrEncoding
	}
	return text, err
}

// An Error is a fault at a line.
type Error struct {
	Line    int
	Problem string
}

func (e Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

func faultAt(line int, format string, args ...any) error {
	return Error{line, fmt.Sprintf(format, args...)}
}

// Nearest returns the choice of which word may be a misspelling, or else "".
func Nearest(word string, choices []string) (nearest string) {
	const longest = 100
	word = strings.ToLower(word[:min(len(word), longest)])
	least := max(2, len(word)/3) + 1
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		if distance := levenshtein.ComputeDistance(word, choice); distance < least && distance <= len(choice)/2 {
			nearest, least = choice, distance
		}
	}
	return nearest
}
