package doris

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

func split(t *testing.T, sql string) []sqllex.Token {
	t.Helper()
	tokens, err := sqllex.Split(sql)
	if err != nil {
		t.Fatalf("%q: %v", sql, err)
	}
	return tokens
}

var escape = regexp.MustCompile(`(?s)\\(.)`)

// FuzzQuoting checks that quoted text is one token, which says that text.
func FuzzQuoting(f *testing.F) {
	f.Add("a`'\"\\;-- /* \n表")
	f.Add(`it''s`)
	f.Fuzz(func(t *testing.T, text string) {
		value := func(literal string) string {
			tokens := split(t, literal+" end")
			if len(tokens) != 2 || CheckStatement(literal) != nil {
				t.Fatalf("%s splits into %v", literal, tokens)
			}
			return tokens[0].Value()
		}
		said := []string{value(Name(text)), escape.ReplaceAllString(value(Escaped(text)), "$1")}
		if literal, err := Verbatim(text); err == nil {
			said = append(said, value(literal))
		}
		if slices.ContainsFunc(said, func(s string) bool { return s != text }) {
			t.Fatalf("%q became %q", text, said)
		}
	})
}

// FuzzView checks that a view's way to another database changes nothing but that name, and that
// its columns and comments cannot reach into its query.
func FuzzView(f *testing.F) {
	f.Add("CREATE VIEW `v`\n(key comment 'a, b',a b)\n COMMENT 'it's' AS SELECT '`internal`.`s`.' FROM `internal`.`s`.`t`, `internal`.`o`.`s`;", "s", "d`")
	f.Fuzz(func(t *testing.T, text, from, to string) {
		v, err := ParseView(text)
		if err != nil {
			return
		}
		moved, err := v.Moved(from, to)
		if err != nil {
			return
		}
		before, after := split(t, v.Query), split(t, moved.Query)
		if !slices.EqualFunc(before, after, func(a, b sqllex.Token) bool { return a.Text == b.Text || a.Text == Name(from) && b.Text == Name(to) }) {
			t.Fatalf("%q became %q", v.Query, moved.Query)
		}
		all := split(t, moved.CreateOrReplace(to, from))
		as := slices.IndexFunc(all, func(t sqllex.Token) bool { return t.Is("AS") })
		if !slices.EqualFunc(all[as+1:], after, func(a, b sqllex.Token) bool { return a.Text == b.Text }) {
			t.Fatalf("the query %q is not that of %v", moved.Query, all)
		}
	})
}

// FuzzDefinition checks that a table is created under the name that it is given, with the source's lines.
func FuzzDefinition(f *testing.F) {
	f.Add("CREATE TABLE `t` (\n  `k` int NULL COMMENT 'a'\n) ENGINE=OLAP\nROLLUP (\nr (k)\n)\nPROPERTIES (\n\"a\" = \"b\\\",\n\"c\" = \"\"\"\n);", "u`")
	f.Fuzz(func(t *testing.T, text, name string) {
		d := ParseDefinition(text)
		if len(d.Shape()) > len(d.Lines) {
			t.Fatalf("%q has the shape %q", d.Lines, d.Shape())
		}
		head, tail := "CREATE TABLE "+Name("db", name)+" (\n", "\nPROPERTIES "+Properties(d.Properties)
		lines, _ := strings.CutPrefix(d.Create("db", name), head)
		if lines, _ = strings.CutSuffix(lines, tail); !strings.Contains(text, lines) {
			t.Fatalf("%q is no part of %q", lines, text)
		}
		said := map[string]string{}
		for pair := range slices.Chunk(split(t, Properties(d.Properties))[1:], 4) { // key = value, or the last bracket alone
			if len(pair) == 4 {
				said[escape.ReplaceAllString(pair[0].Value(), "$1")] = escape.ReplaceAllString(pair[2].Value(), "$1")
			}
		}
		if !maps.Equal(said, d.Properties) {
			t.Fatalf("the properties %q became %q", d.Properties, said)
		}
	})
}
