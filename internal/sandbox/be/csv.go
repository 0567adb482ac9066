package be

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

var errEncoding = errors.New("Invalid file encoding: all CSV files must be UTF-8 encoded") //nolint:staticcheck // Doris's words

func (f *fileFormat) readCSV(body string, width int, b *batch) {
	var fields []string
	for rest, skip := strings.TrimPrefix(body, "\ufeff"), f.skipLines; rest != ""; skip-- {
		var line string
		switch line, fields, rest = f.cutRecord(rest, fields[:0]); {
		case skip > 0 || line == "":
		case !utf8.ValidString(line):
			b.reject(errEncoding)
		case len(fields) != width:
			b.reject(fmt.Errorf("Column count mismatch: expected %d, but found %d. Src line: %.200s", width, len(fields), line)) //nolint:staticcheck // Doris's words
		default:
			row := make(value.Row, width)
			for i, field := range fields {
				row[i] = f.cell(field)
			}
			b.rows = append(b.rows, row)
		}
	}
}

// cutRecord appends the fields of the first record, as they stand. Only between the quotes
// that open a field do separators and line ends not count.
func (f *fileFormat) cutRecord(s string, fields []string) (line string, _ []string, rest string) {
	for start, end := 0, -1; ; {
		from := start + f.enclosed(s[start:])
		if end < from {
			text, _, _ := strings.Cut(s[from:], f.lineEnd)
			end = from + len(text)
		}
		i := strings.Index(s[from:end], f.separator)
		if i < 0 {
			if line = s[:end]; f.lineEnd == "\n" && end > start {
				line = strings.TrimSuffix(line, "\r")
			}
			return line, append(fields, line[start:]), s[min(end+len(f.lineEnd), len(s)):]
		}
		fields, start = append(fields, s[start:from+i]), from+i+len(f.separator)
	}
}

// enclosed returns the length of the quoted text that s starts with, if it does.
func (f *fileFormat) enclosed(s string) int {
	if f.enclose == "" || !strings.HasPrefix(s, f.enclose) {
		return 0
	}
	for i := 1; i < len(s); i++ {
		switch c := s[i : i+1]; {
		case c == f.enclose && !strings.HasPrefix(s[i+1:], f.enclose):
			return i + 1
		case c == f.enclose || c == f.escape:
			i++
		}
	}
	return len(s)
}

// cell reads a field. As in Doris, quotes do not keep \N from being NULL, and without an
// escape character a doubled quote stays doubled.
func (f *fileFormat) cell(field string) value.Value {
	field, _ = unwrap(field, f.enclose)
	trimmed := false
	if f.trimQuotes {
		field, trimmed = unwrap(field, `"`)
	}
	switch {
	case field == `\N` && !trimmed:
		return value.Null
	case f.escape == "" || !strings.ContainsAny(field, f.escape+f.enclose):
		return value.Of(field)
	}
	text := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		if c := field[i : i+1]; c == f.escape || c == f.enclose && strings.HasPrefix(field[i+1:], c) {
			i++
		}
		text = append(text, field[i:min(i+1, len(field))]...)
	}
	return value.Of(string(text))
}

func unwrap(s, quote string) (string, bool) {
	if quote != "" && len(s) > 1 && s[:1] == quote && s[len(s)-1:] == quote {
		return s[1 : len(s)-1], true
	}
	return s, false
}

// count counts the lines of a body in constant memory. It takes a line feed for their end,
// and passes over those between quotes.
func (f *fileFormat) count(body io.Reader) (lines int64, err error) {
	var special [256]bool
	for _, c := range []byte("\n" + f.enclose + f.escape) {
		special[c] = true
	}
	var quoted, escaped, begun bool
	for buffer := make([]byte, 64<<10); err == nil; {
		var n int
		n, err = body.Read(buffer)
		for _, c := range buffer[:n] {
			switch {
			case escaped || !special[c]:
				escaped, begun = false, true
			case c != '\n':
				isQuote := f.enclose != "" && c == f.enclose[0]
				quoted, escaped, begun = quoted != isQuote, quoted && !isQuote, true
			case !quoted && begun:
				lines, begun = lines+1, false
			}
		}
	}
	if begun {
		lines++
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return lines, err
}
