package syntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// tree writes an expression in prefix order.
func tree(e *Expr) string {
	text := e.Text + strings.Join(e.Path, ".")
	if e.Args == nil {
		return text
	}
	return text + "[" + catalog.Join(e.Args, " ", tree) + "]"
}

func TestExpressions(t *testing.T) {
	for text, want := range map[string]string{
		`1 + 2 * -3 - t.k`:               "-[+[1 *[2 -3]] t.k]",
		`a || b && NOT c <> 1`:           "OR[a AND[b NOT[!=[c 1]]]]",
		`k NOT BETWEEN 1 AND 2 AND v`:    "AND[NOT[AND[>=[k 1] <=[k 2]]] v]",
		`k IN (1, 2) OR v IS NOT NULL`:   "OR[IN[k 1 2] IS NOT NULL[v]]",
		`CASE k WHEN 1 THEN 2 END`:       "[=[k 1] 2]",
		"LOWER(`select`)[1]":             "element_at[lower[select] 1]",
		`concat('it''s', "a\tb", '5\%')`: "concat[it's a\tb 5\\%]",
	} {
		if e, err := ParseExpr(text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := tree(e); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestStatements(t *testing.T) {
	for text, want := range map[string]string{
		"insert into d.t temporary partition (p) with label l (k) values (1)": "INSERT INTO {d t} {[p] true false} l [k]",
		"INSERT OVERWRITE TABLE t PARTITION (*) (SELECT 1)":                   "INSERT OVERWRITE TABLE { t} {[] false true}  []",
		"DELETE FROM internal.d.`a b` PARTITION p WHERE k = 1":                "DELETE FROM {d a b} {[p] false false}  []",
		"/* first */ START TRANSACTION WITH LABEL l;":                         "BEGIN { } {[] false false} l []",
		"SHOW KEYS FROM t IN d":                                               "SHOW INDEX {d t} {[] false false}  []",
		"RECOVER PARTITION p 7 AS q FROM d.t":                                 "RECOVER PARTITION {d t} {[] false false} q [p 7]",
		"GRANT select_priv, LOAD_PRIV ON d.* TO 'u'@'%'":                      "GRANT {d } {[] false false}  [SELECT_PRIV LOAD_PRIV]",
	} {
		statements, err := Parse(text)
		if err != nil || len(statements) != 1 {
			t.Fatalf("%s: %d statements, %v", text, len(statements), err)
		}
		s := statements[0]
		if got := fmt.Sprintf("%s %v %v %s %v", s.Verb, s.Name, s.Partitions, s.Arg, s.Names); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT 1;\nDROP TABLE order":        "at input 'order'(line 2, pos 11)",
		"SELECT 1 FROM":                      "at input '<EOF>'",
		"SELECT 'open":                       "token recognition error",
		"EXPLAIN SELECT 1":                   "runs only part of Doris's SQL",
		"SELECT " + strings.Repeat("(", 1e5): "maximum depth",
		"SELECT " + strings.Repeat("[", 1e5): "maximum depth",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

// FuzzParse wants an answer or an error for any text, since a panic would end the sandbox.
func FuzzParse(f *testing.F) {
	f.Add(`CREATE TABLE t (k INT, v ARRAY<INT> DEFAULT "[]") PARTITION BY RANGE(k) (PARTITION p VALUES [("1"), ("2"))) DISTRIBUTED BY HASH(k)`)
	f.Add(`ALTER TABLE t ADD COLUMN c VARCHAR(3) COMMENT 'a\'b' AFTER k, DROP INDEX i`)
	f.Add(`WITH c AS (SELECT {1: 2}) SELECT sum(k) OVER (ORDER BY v) FROM c JOIN t ON 1 UNION SELECT @@a LIMIT 1, 2; SET a = ON`)
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := Parse(text)
		for _, s := range statements {
			if s.Verb == "" || !strings.Contains(text, s.Text) {
				t.Errorf("%q gave %+v", text, s)
			}
		}
	})
}
