package be

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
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
