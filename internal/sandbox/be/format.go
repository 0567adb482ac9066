package be

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

type evalFunc = func(value.Row) value.Value

// A fileFormat reads the body of a Stream Load.
type fileFormat struct {
	json bool

	separator, lineEnd string
	enclose, escape    string
	skipLines          int
	trimQuotes         bool

	root       string
	paths      []string
	outerArray bool
}

func formatOf(h http.Header) (fileFormat, error) {
	f := fileFormat{
		separator: delimiter(cmp.Or(h.Get("column_separator"), "\t")), lineEnd: delimiter(cmp.Or(h.Get("line_delimiter"), "\n")),
		enclose: h.Get("enclose"), escape: h.Get("escape"), trimQuotes: isTrue(h, "trim_double_quotes"),
		root: h.Get("json_root"), outerArray: isTrue(h, "strip_outer_array"),
	}
	var err error
	if f.skipLines, err = strconv.Atoi(cmp.Or(h.Get("skip_lines"), "0")); err != nil || f.skipLines < 0 {
		return f, failure(invalidArgument, "Invalid skip_lines: give a number of lines")
	}
	if paths := h.Get("jsonpaths"); paths != "" && json.Unmarshal([]byte(paths), &f.paths) != nil {
		return f, failure(invalidArgument, "Invalid json path: %s", paths)
	}
	if h.Get("compress_type") != "" {
		return f, failure(invalidArgument, "the sandbox backend reads no compressed data: leave out compress_type")
	}
	switch name := strings.ToLower(h.Get("format")); name {
	case "", "csv":
	case "csv_with_names":
		f.skipLines = 1
	case "csv_with_names_and_types":
		f.skipLines = 2
	case "json":
		f.json = true
	default:
		return f, failure(invalidArgument, "unknown data format, format=%s: the sandbox backend reads csv and json", name)
	}
	return f, nil
}

// delimiter decodes \x01 and \t, which a header cannot hold as they are.
func delimiter(s string) string {
	if digits, ok := strings.CutPrefix(strings.ToLower(s), `\x`); ok {
		if decoded, err := hex.DecodeString(strings.ReplaceAll(digits, `\x`, "")); err == nil && len(decoded) > 0 {
			return string(decoded)
		}
	}
	return strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r").Replace(s)
}

// read gives b a row of those fields for each record. A JSON record may lack a field, which
// then has its default.
func (f *fileFormat) read(body []byte, names []string, defaults []evalFunc, b *batch) error {
	if f.json {
		return f.readJSON(body, names, defaults, b)
	}
	for rest, skip := string(body), f.skipLines; rest != ""; skip-- {
		var row value.Row
		line := rest
		row, rest = f.nextRecord(rest)
		switch line = strings.TrimSuffix(line[:len(line)-len(rest)], f.lineEnd); {
		case skip > 0 || line == "":
		case !utf8.ValidString(line):
			b.reject(errors.New("only support csv data in utf8 codec"))
		case len(row) != len(names):
			b.reject(fmt.Errorf("column count mismatch: expected %d, found %d, in line %.200q", len(names), len(row), line))
		default:
			b.rows = append(b.rows, row)
		}
	}
	return nil
}

func (f *fileFormat) nextRecord(s string) (row value.Row, rest string) {
	for more := true; more; {
		var enclosed string
		var wasEnclosed bool
		if f.enclose != "" && strings.HasPrefix(s, f.enclose) {
			enclosed, s = f.cutEnclosed(s[len(f.enclose):])
			wasEnclosed = true
		}
		line, after, _ := strings.Cut(s, f.lineEnd)
		var text string
		if text, _, more = strings.Cut(line, f.separator); more {
			s = s[len(text)+len(f.separator):]
		} else {
			s = after
		}
		if f.trimQuotes && len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
			text = text[1 : len(text)-1]
		}
		if text == `\N` && !wasEnclosed {
			row = append(row, value.Null)
		} else {
			row = append(row, value.Of(enclosed+text))
		}
	}
	return row, s
}

// cutEnclosed reads up to the closing quote. A quote that is doubled or escaped stands for itself.
func (f *fileFormat) cutEnclosed(s string) (text, rest string) {
	var out strings.Builder
	for s != "" {
		if after, ok := strings.CutPrefix(s, f.enclose); ok {
			if s = after; !strings.HasPrefix(s, f.enclose) {
				break
			}
		} else if after, ok := strings.CutPrefix(s, f.escape); ok && after != "" {
			s = after
		}
		out.WriteByte(s[0])
		s = s[1:]
	}
	return out.String(), s
}

func (f *fileFormat) readJSON(body []byte, names []string, defaults []evalFunc, b *batch) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	for {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return failure(dataQualityError, "Parse json data for JsonDoc failed: %v", err)
		}
		records := []json.RawMessage{follow(document, f.root)}
		if bytes.HasPrefix(records[0], []byte("[")) != f.outerArray {
			return failure(dataQualityError, "`strip_outer_array` must be TRUE if the JSON data is an array, and FALSE if it is not")
		}
		if f.outerArray {
			if err := json.Unmarshal(bytes.Clone(records[0]), &records); err != nil {
				return err
			}
		}
		for _, record := range records {
			if row := f.jsonRow(record, names, defaults); row != nil {
				b.rows = append(b.rows, row)
			} else {
				b.reject(fmt.Errorf("there is no column matching in the json record %.200s", record))
			}
		}
	}
}

// jsonRow returns nil if the record has none of the fields.
func (f *fileFormat) jsonRow(record json.RawMessage, names []string, defaults []evalFunc) value.Row {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(record, &members) // what is not an object has no members
	row, found := make(value.Row, len(names)), false
	for i, name := range names {
		member := members[name]
		if f.paths != nil {
			if member = nil; i < len(f.paths) {
				member = follow(record, f.paths[i])
			}
		}
		if member != nil {
			row[i], found = jsonText(member), true
		} else if defaults[i] != nil {
			row[i] = defaults[i](nil)
		}
	}
	if !found {
		return nil
	}
	return row
}

// follow returns the part of a document at a path such as $.a.b[0], or nil.
func follow(document json.RawMessage, path string) json.RawMessage {
	steps := strings.FieldsFunc(strings.TrimPrefix(path, "$"), func(r rune) bool { return r == '.' || r == '[' })
	for _, step := range steps {
		var members map[string]json.RawMessage
		var items []json.RawMessage
		if i, err := strconv.Atoi(strings.TrimSuffix(step, "]")); err == nil && json.Unmarshal(document, &items) == nil && i >= 0 && i < len(items) {
			document = items[i]
		} else if json.Unmarshal(document, &members) == nil {
			document = members[step]
		} else {
			return nil
		}
	}
	return document
}

func jsonText(member json.RawMessage) value.Value {
	var v value.Value
	switch text := string(member); {
	case text == "true" || text == "false":
		return value.Bool(text == "true")
	case json.Unmarshal(member, &v) == nil:
		return v
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, member) // the decoder has checked it
	return value.Of(compact.String())
}
