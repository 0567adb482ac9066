package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEveryScenarioParses(t *testing.T) {
	names := map[string]bool{}
	for _, c := range allCases(t) {
		if names[c.Name] {
			t.Errorf("two cases are called %s", c.Name)
		}
		names[c.Name] = true
	}
	all := strings.Join(slices.Collect(maps.Keys(names)), " ")
	for n := 1; n <= 118; n++ {
		if !strings.Contains(all, fmt.Sprintf("/%03d-", n)) {
			t.Errorf("scenario %d is missing", n)
		}
	}
	t.Log(len(names), "cases")
}

func TestScriptUnfoldsIntoCases(t *testing.T) {
	script := must(Parse("s", `
# a comment
jobs local table
each n 1 'a b'
start
repeat 2
[database] [!a b] SELECT $i,
    $n, $source
end
[old] SELECT 3
`))(t)
	var got []string
	for _, c := range must(must(Parse("s", script.String()))(t).Cases())(t) {
		got = append(got, c.Name)
		for _, s := range must(c.plan(nil, map[string]string{"source": "db"}))(t).steps[1:] {
			got = append(got, s.Text)
		}
	}
	want := []string{"s/local/1", "SELECT 1, 1, db", "SELECT 2, 1, db", "s/local/a-b", "s/table/1", "s/table/a-b"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestParseNamesTheMistake(t *testing.T) {
	for line, want := range map[string]string{
		"select 1":                   "unknown command",
		"load":                       "want a table",
		"pause now":                  `unexpected "now"`,
		"jobs cluster":               "want one of database",
		"[tabel] pause":              "neither a kind of job",
		"[old] expect rows x many":   `want a number, not "many"`,
		"expect error '(":            "quote is not closed",
		"expect error (":             "missing closing )",
		"expect riws x 1":            `not "riws"`,
		"fault target commitTxn eat": `not "eat"`,
		"break target ingst":         `not "ingst"`,
		"copies tables=1":            "want a number",
		"repeat 2":                   `a later line "end"`,
		"fails 'x' needs doris 4.0":  "cannot fail",
	} {
		_, err := Parse("s", "start\n"+line)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "s: line 2: ") {
			t.Errorf("%s: got %v, want the line and %q", line, err, want)
		}
	}
	if _, err := Parse("s", "table x"); err == nil {
		t.Error("a scenario without a job was accepted")
	}
}

func TestOneReplicaByDefault(t *testing.T) {
	for text, want := range map[string]string{
		`CREATE TABLE t (k INT)`:                                    `CREATE TABLE t (k INT) PROPERTIES ("replication_num" = "1")`,
		`CREATE TABLE t (INDEX i (k) PROPERTIES ()) PROPERTIES (p)`: `CREATE TABLE t (INDEX i (k) PROPERTIES ()) PROPERTIES ("replication_num" = "1", p)`,
		`CREATE TABLE t (k INT) PROPERTIES ("replication_num"="3")`: "",
		`CREATE TABLE t (VALUES [(1), (2))) PROPERTIES (p)`:         `CREATE TABLE t (VALUES [(1), (2))) PROPERTIES ("replication_num" = "1", p)`,
		`CREATE TABLE t LIKE u`:                                     "",
		`CREATE VIEW v AS SELECT 1`:                                 "",
	} {
		if got := withOneReplica(text); got != want && (want != "" || got != text) {
			t.Errorf("%s became %s", text, got)
		}
	}
}
