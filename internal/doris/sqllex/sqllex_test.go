package sqllex_test

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

func TestSplit(t *testing.T) {
	marks := map[sqllex.Kind]string{sqllex.Word: "w", sqllex.Name: "n", sqllex.String: "s", sqllex.Number: "#", sqllex.Symbol: "."}
	for sql, want := range map[string]string{
		"a.`b``c`":                "w:a .:. n:b`c",
		`'it''s' "a\"b" '\\' x`:   `s:it''s s:a\"b s:\\ w:x`,
		"`a\\` b":                 `n:a\ w:b`,
		"1 1.5 2e-3 1abc 表":       "#:1 #:1.5 #:2e-3 w:1abc w:表",
		"a<=>b<=c;":               "w:a .:<=> w:b .:<= w:c .:;",
		"a -- ';\n/* ` */ b --":   "w:a w:b",
		"'-- no comment /* */' x": "s:-- no comment /* */ w:x",
	} {
		tokens, err := sqllex.Split(sql)
		var got []string
		for _, token := range tokens {
			got = append(got, marks[token.Kind]+":"+token.Value())
			if sql[token.Pos:token.End()] != token.Text {
				t.Errorf("%s: %q is not at %d", sql, token.Text, token.Pos)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v; want %s", sql, got, err, want)
		}
	}
}

func TestUnclosedTextIsAnError(t *testing.T) {
	for _, sql := range []string{"'a", `"a\"`, "`a``", "/* a", `'a\`} {
		if tokens, err := sqllex.Split(sql); err == nil {
			t.Errorf("%s: got %v", sql, tokens)
		}
	}
}
