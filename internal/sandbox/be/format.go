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
	if len(f.enclose) > 1 || len(f.escape) > 1 {
		return f, failure(invalidArgument, "enclose must be single-char, and so must escape")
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
	f.readCSV(string(body), len(names), b)
	return nil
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
