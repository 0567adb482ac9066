package doris

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

func TestQuotedTextStaysOneToken(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("a`'\"\\;-/* \n表"))).Draw(t, "text")
		quoted := []string{Name(text), Escaped(text)}
		if literal, err := Verbatim(text); err == nil {
			quoted = append(quoted, literal)
		}
		for i, sql := range quoted {
			tokens, err := sqllex.Split(sql + " end")
			if err != nil || len(tokens) != 2 || i != 1 && tokens[0].Value() != text {
				t.Fatalf("%s splits into %v, %v", sql, tokens, err)
			}
		}
	})
}

func TestVerbatimPicksTheQuoteThatFits(t *testing.T) {
	for text, want := range map[string]string{`it's`: `"it's"`, `a"b`: `'a"b'`, `it\'s "q"`: `'it\'s "q"'`, `'"`: "", `a\`: ""} {
		if got, err := Verbatim(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestLoggedTextCannotAddAStatement(t *testing.T) {
	for sql, ok := range map[string]bool{
		"CREATE TABLE t (k INT) COMMENT 'a; b'":                   true,
		"CREATE TABLE t (k INT) COMMENT ''; DROP DATABASE d; --'": false,
		"CREATE TABLE t (k INT) COMMENT 'it's'":                   false,
		"SELECT 1 -- a;\n/* ; */, R'\\d'":                         true,
		"SELECT 1 -- \r; SELECT 2":                                false,
		"SELECT 1 -- \\\n'\n; SELECT 2 -- '":                      false,
		"SELECT 1 /* /* */ ' */; SELECT 2 -- '":                   false,
		"SELECT R'\\'; SELECT 2 -- '":                             false,
	} {
		if err := CheckStatement(sql); (err == nil) != ok {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestErrorsGetKindsAndLoseTokens(t *testing.T) {
	for message, kind := range map[string]error{
		"errCode = 2, detailMessage = Unknown table 'x'":                             ErrNoTable,
		"errCode = 2, detailMessage = transaction [7] not found":                     ErrNoTransaction,
		"The requested URL returned error: 404, url=http://h/x?token=SECRET&file=/a": ErrNoBinlog,
		"Table[t]'s state is not NORMAL":                                             ErrTemporary,
	} {
		err := statusError("target FE h:1", "call", wire.Status{Code: wire.AnalysisError, Messages: []string{message}})
		if text := err.Error(); !errors.Is(err, kind) || strings.Contains(text, "SECRET") || strings.Contains(text, "errCode") || !strings.HasPrefix(text, "target FE h:1: call: ") {
			t.Errorf("%s became %v", message, err)
		}
	}
	if err := refusal("hop", "op", "no viable alternative at input"); Passing(err) {
		t.Errorf("%v passes", err)
	}
}

func TestNormalRange(t *testing.T) {
	for text, want := range map[string]string{
		"[types: [DATETIMEV2]; keys: [0000-01-01 00:00:00.000]; ..": "[types: [DATETIMEV2]; keys: [0000-01-01 00:00:00]; ..",
		"[types: [DATETIMEV2]; keys: [2020-01-01 00:00:00.001]; ..": "[types: [DATETIMEV2]; keys: [2020-01-01 00:00:00.001]; ..",
		"[types: [VARCHAR]; keys: [10:00:00.0]; ]":                  "[types: [VARCHAR]; keys: [10:00:00.0]; ]",
	} {
		if got := NormalRange(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHostMap(t *testing.T) {
	m := HostMap{"a": "x", "a:2": "y:20", "b": "z:30", "[::1]:4": "::2"}
	for from, want := range map[Address]string{{Host: "a", Port: 1}: "x:1", {Host: "a", Port: 2}: "y:20", {Host: "b", Port: 3}: "z:30", {Host: "::1", Port: 4}: "[::2]:4", {Host: "c", Port: 5}: "c:5"} {
		if got := m.address(from.Host, from.Port).String(); got != want {
			t.Errorf("%s: got %s, want %s", from, got, want)
		}
	}
}

func TestDefinition(t *testing.T) {
	d := ParseDefinition(strings.Join([]string{
		"CREATE TABLE `t` (", "  `k` int NULL,", "  INDEX i (`k`) USING INVERTED", ") ENGINE=OLAP", "COMMENT 'it's'", "PARTITION BY RANGE(`k`)",
		`(PARTITION p1 VALUES [("0"), ("1")),`, `PARTITION p2 VALUES [("1"), ("2")))`, "DISTRIBUTED BY HASH(`k`) BUCKETS AUTO",
		"ROLLUP (", "r (k)", ")", "PROPERTIES (", `"binlog.enable" = "true",`, `"a" = "b, c"`, ");",
	}, "\n"))
	shape := []string{"  `k` int NULL,", "  INDEX i (`k`) USING INVERTED", ") ENGINE=OLAP", "COMMENT 'it's'", "PARTITION BY RANGE(`k`)", "DISTRIBUTED BY HASH(`k`) BUCKETS AUTO"}
	if diff := cmp.Diff(shape, d.Shape()); diff != "" {
		t.Error(diff)
	}
	if !d.BinlogEnabled() || !d.HasAutoBuckets() || !d.HasInvertedIndex() || d.Properties["a"] != "b, c" {
		t.Errorf("got %+v", d)
	}
}

func TestViewMovesOnlyItsOwnDatabase(t *testing.T) {
	v, err := ParseView("CREATE VIEW `v`\n(key comment 'a, b',a b)\n COMMENT 'it's' AS SELECT `internal`.`s`.`t`.`k`, '`internal`.`s`.' FROM `internal`.`s`.`t`, `internal`.`o`.`s`;")
	if err == nil {
		v, err = v.Moved("s", "d")
	}
	want := "CREATE OR REPLACE VIEW `d`.`v` (`key` COMMENT \"a, b\", `a b`) COMMENT \"it\\'s\" AS " +
		"SELECT `internal`.`d`.`t`.`k`, '`internal`.`s`.' FROM `internal`.`d`.`t`, `internal`.`o`.`s`"
	if got := v.CreateOrReplace("d", "v"); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
