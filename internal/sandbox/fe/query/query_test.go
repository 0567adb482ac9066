package query

import (
	"context"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// shop has the table t, the view v and the alias function twice.
type shop struct{}

func (shop) ShowHidden() bool { return false }

func (shop) Constant(name string) (value.Value, catalog.Type, error) {
	return value.Null, varchar, catalog.Refuse("Unsupported system variable: %s", name)
}

func (shop) Function(name string) ([]string, *syntax.Expr) {
	if name != "twice" {
		return nil, nil
	}
	body, _ := syntax.ParseExpr("n * 2")
	return []string{"n"}, body
}

func (shop) Relation(source *syntax.Source, _ string) (*Relation, error) {
	if source.Table == "v" {
		view, err := syntax.ParseQuery("SELECT k + 1 FROM t WHERE city IS NOT NULL")
		return &Relation{DB: "d", Columns: catalog.Columns{{Name: "next", Type: bigInt}}, View: view}, err
	}
	columns := catalog.Columns{
		{Name: "k", Type: integer}, {Name: "city", Type: varchar}, {Name: "price", Type: catalog.Decimal(30, 2)},
		{Name: "day", Type: date}, {Name: catalog.DeleteSignColumn, Type: integer, Hidden: true},
	}
	return &Relation{DB: "d", Columns: columns, Rows: func(context.Context) ([]value.Row, error) {
		return catalog.Map([]string{"1,Oslo,1.50,2024-01-31,0", "2,Oslo,2.25,2024-02-01,0", "10,,1234567890123456789012.34,2024-03-01,0"},
			func(line string) value.Row {
				return catalog.Map(strings.Split(line, ","), func(text string) value.Value { return value.Value{Text: text, Valid: text != ""} })
			}), nil
	}}, nil
}

func bind(t *testing.T, sql string) (*Plan, error) {
	t.Helper()
	q, err := syntax.ParseQuery(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return Bind(q, shop{})
}

func TestRun(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT * FROM t ORDER BY k DESC LIMIT 1`:                                  "10,NULL,1234567890123456789012.34,2024-03-01",
		`SELECT city, sum(price) AS s FROM t GROUP BY 1 HAVING s < 9`:              "Oslo,3.75",
		`SELECT upper(t.city), count(*) FROM t WHERE k < "3" GROUP BY upper(city)`: "OSLO,2",
		`SELECT k FROM t WHERE day >= "2024-02-01 00:00:00" ORDER BY k`:            "2 10",
		`SELECT k FROM t WHERE city LIKE "o%"`:                                     "",
		`SELECT k FROM t WHERE k IN (SELECT next FROM v)`:                          "2",
		`SELECT a.k, b.k FROM t a LEFT JOIN t b ON b.k = a.k + 1 ORDER BY 1`:       "1,2 2,NULL 10,NULL",
		`WITH c AS (SELECT max(k) AS m FROM t) SELECT twice(m) FROM c`:             "20",
		`SELECT 2 AS n UNION ALL SELECT 1 ORDER BY n`:                              "1 2",
		`SELECT rank() OVER (PARTITION BY city ORDER BY k) FROM t ORDER BY k`:      "1 2 1",
		`SELECT day + INTERVAL 1 MONTH FROM t WHERE k = 1`:                         "2024-02-29",
		`SELECT 7 / 2, 7 DIV 2, 1 / 0, 1.10 * 2, CAST("x" AS INT), "it's"`:         "3.5,3,NULL,2.20,NULL,it's",
	} {
		plan, err := bind(t, sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		rows, err := plan.Run(t.Context())
		if got := catalog.Join(rows, " ", func(row value.Row) string { return catalog.Join(row, ",", value.Value.String) }); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", sql, got, err, want)
		}
	}
}

func TestBindRefuses(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT nope FROM t`:                "Unknown column 'nope' in 'table list' in PROJECT clause(line 1, pos 7)",
		`SELECT k FROM t a, t b`:            "k is ambiguous",
		`SELECT k, count(*) FROM t`:         "'k' must appear in the GROUP BY clause",
		`SELECT k + 1 FROM t GROUP BY city`: "'k' must appear in the GROUP BY clause",
		`SELECT 1 UNION SELECT 1, 2`:        "unequal number of columns",
		`SELECT nope(1)`:                    "Can not found function 'nope'",
		`SELECT if(1, 2)`:                   "which has 2 arity",
	} {
		if _, err := bind(t, sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
}

func TestViewText(t *testing.T) {
	plan, err := bind(t, "SELECT K, k + 1 FROM t WHERE city = 't'")
	if err != nil {
		t.Fatal(err)
	}
	const table = "`internal`.`d`.`t`"
	want := strings.ReplaceAll("SELECT $.`k` AS `a`, $.`k` + 1 AS `b` FROM $ WHERE $.`city` = 't'", "$", table)
	if got := plan.ViewText([]string{"a", "b"}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
