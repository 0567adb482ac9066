package plan

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
)

// A field is a column of a load. It finds the values that Doris would refuse or change.
type field struct {
	name  string
	index int // in a source.Row
	key   bool
	form  form
	of    source.Type
	limit int // of a text, in bytes
}

type form uint8

const (
	number form = iota
	decimal
	date
	text
)

func (s *State) field(c Column, index int) field {
	f := field{name: c.Name, index: index, key: c.Key, of: c.Type}
	switch c.Type.Kind {
	case source.Decimal:
		f.form = decimal
	case source.Date, source.DateTime:
		f.form = date
	case source.Varchar:
		f.form, f.limit = text, c.Type.Size
	case source.String, source.Vector:
		f.form, f.limit = text, s.spec.CDC.MaxStringBytes
	}
	return f
}

func (f *field) append(line []byte, v source.Value) []byte {
	switch {
	case v.Null:
		return doris.AppendNull(line)
	case f.form == text:
		return doris.AppendText(line, v.Text)
	}
	return doris.AppendPlain(line, v.Text)
}

// fault is empty for a value that fits, and else completes a sentence about its column.
func (f *field) fault(v source.Value) string {
	switch {
	case v.Null && f.key:
		return "is NULL, which tells no rows apart"
	case v.Null:
	case v.Invalid:
		return "holds " + show(v) + ", which is no text in its character set"
	case f.form == text && len(v.Text) > f.limit:
		return fmt.Sprintf("holds %d bytes, and %s in Doris takes %d", len(v.Text), spell(f.of), f.limit)
	case f.form == date && !validDate(v.Text), f.form == decimal && !endsInDigit(v.Text):
		return fmt.Sprintf("holds %s, which is no %s in Doris", show(v), f.of.Kind)
	}
	return ""
}

// clamp returns the nearest value that fits, or NULL.
func (f *field) clamp(v source.Value) source.Value {
	var near string
	switch was := string(v.Text); {
	case v.Invalid || f.of.Kind == source.Vector || was == "NaN":
		return source.Value{Null: true}
	case f.form == text:
		near = cutText(was, f.limit)
	case f.form == decimal:
		near = "0" + strings.Repeat("9", f.of.Size-f.of.Scale) + strings.TrimSuffix("."+strings.Repeat("9", f.of.Scale), ".")
		if strings.HasPrefix(was, "-") {
			near = "-" + near
		}
	default:
		near = nearestDate(was, f.of)
	}
	return source.Value{Text: []byte(near)}
}

func endsInDigit(text []byte) bool { return len(text) > 0 && text[len(text)-1]-'0' < 10 }

// dateOf reads the first ten bytes of a date in the years 0 to 9999.
func dateOf(text []byte) (year, month, day int, ok bool) {
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' || !endsInDigit(text) {
		return 0, 0, 0, false
	}
	pair := func(i int) int { return int(text[i]-'0')*10 + int(text[i+1]-'0') }
	return pair(0)*100 + pair(2), pair(5), pair(8), true
}

func validDate(text []byte) bool {
	year, month, day, ok := dateOf(text)
	return ok && 1 <= month && month <= 12 && 1 <= day && (day <= 28 || day <= daysIn(year, month))
}

func daysIn(year, month int) int {
	return time.Date(max(year, 1), time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day() // Doris's year 0 is no leap year
}

func nearestDate(was string, of source.Type) string {
	year, month, day, ok := dateOf([]byte(was))
	switch {
	case ok:
		month = min(max(month, 1), 12)
		return fmt.Sprintf("%04d-%02d-%02d%s", year, month, min(max(day, 1), daysIn(year, month)), was[len(time.DateOnly):])
	case strings.HasPrefix(was, "-") || strings.HasSuffix(was, "BC"):
		return "0000-01-01"
	}
	return of.Latest()
}

// cutText returns at most that many bytes of a text, in whole characters.
func cutText(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

// show is enough of a value to find it by.
func show(v source.Value) string {
	const longest = 80
	switch {
	case v.Null:
		return "NULL"
	case len(v.Text) > longest:
		return strconv.Quote(cutText(string(v.Text[:longest+1]), longest)) + "..."
	case len(v.Text) > 0 && len(bytes.Trim(v.Text, "-0123456789.")) == 0:
		return string(v.Text)
	}
	return strconv.Quote(string(v.Text))
}
