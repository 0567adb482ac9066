package sqllex_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

// piece is a naive twin of Doris's lexer, which knows only what decides where a statement ends:
// comments, then quoted text and semicolons, then anything else.
var piece = regexp.MustCompile(`(?s)--(?:\\\n|[^\r\n])*|/\*.*?\*/|('(?:\\.|''|[^'\\])*'|"(?:\\.|""|[^"\\])*"|\x60(?:\x60\x60|[^\x60])*\x60|;)|.`)

func FuzzSplit(f *testing.F) {
	for _, sql := range []string{
		"ALTER TABLE `a``b`.t ADD c decimal(9, 2) DEFAULT 1.5e-3 COMMENT 'it''s \\' ;' /* ' */ -- \"\n;",
		"a -- \r; b",
		"a -- \\\n'\n; b -- '",
	} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		tokens, err := sqllex.Split(sql)
		if err != nil {
			return
		}
		var got, want []string
		end := 0
		for _, token := range tokens {
			if token.Pos < end || token.Text == "" || sql[token.Pos:token.End()] != token.Text {
				t.Fatalf("%q is not at %d, after %d", token.Text, token.Pos, end)
			}
			if skipped, err := sqllex.Split(sql[end:token.Pos]); err != nil || skipped != nil {
				t.Fatalf("%q was passed over", sql[end:token.Pos])
			}
			if end = token.End(); token.Kind == sqllex.Name || token.Kind == sqllex.String || token.Is(";") {
				got = append(got, token.Text)
			}
		}
		for _, m := range piece.FindAllStringSubmatch(sql, -1) {
			if m[1] != "" {
				want = append(want, m[1])
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
