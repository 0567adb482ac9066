package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

var _ source.Querier = (*database)(nil)

func (d *database) Query(ctx context.Context, t *source.Table, q source.Query, seen source.Position) (rows [][]string, err error) {
	err = d.with(ctx, func(s *session) error {
		from := " FROM " + s.qualified(t.Name)
		return s.pinnedAfter(ctx, t, seen, "SELECT 1"+from+" WHERE "+q.Where, func() (err error) {
			rows, err = s.Query("SELECT " + strings.Join(q.Select, ", ") + from + q.Clauses())
			return err
		})
	})
	return rows, err
}

func (*database) Terms(t *source.Table) ([]source.Term, error) {
	native, err := readable(t)
	if err != nil {
		return nil, err
	}
	terms := make([]source.Term, len(native.Columns))
	for i := range terms {
		terms[i] = termOf(&native.Columns[i])
	}
	return terms, nil
}

func termOf(c *schema.Column) source.Term {
	name := quoted(c)
	t := source.Term{Name: name, Text: "CAST(" + name + " AS CHAR)"}
	switch c.Type {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt, schema.Decimal, schema.Year:
		t.Text = "CAST(" + name + " + 0 AS CHAR)" // without the zeros of ZEROFILL
	case schema.Bit:
		t.Text = "CAST(CAST(" + name + " AS UNSIGNED) AS CHAR)"
	case schema.Float, schema.Double:
		t.Double = "(" + name + " + 0e0)"
	case schema.Date, schema.DateTime, schema.Timestamp:
		nearest := nearestDate(t.Text)
		t.Unfit, t.Nearest = t.Text+" <> "+nearest, func(string) string { return nearest }
	case schema.Char, schema.Varchar, schema.Text:
		t.Doubt, t.Finds = invalidText(c, t.Text), func(string) bool { return true }
	case schema.Binary, schema.Varbinary, schema.Blob, schema.Geometry:
		t.Text = "REPLACE(TO_BASE64(" + name + `), '\n', '')`
	case schema.JSON: // in which the server breaks the lines of a blob's base64
		t.Text = "REPLACE(" + t.Text + `, '\n', '\\n')`
	case schema.Vector: // of which the server prints six digits
		t.Text = ""
	}
	return t
}

// nearestDate mends the month and the day in the text of a date. Doris's year 0 is no leap year.
func nearestDate(text string) string {
	month := "GREATEST(SUBSTRING(" + text + ", 6, 2), '01')"
	last := fmt.Sprintf("RIGHT(CAST(LAST_DAY(CONCAT(GREATEST(LEFT(%s, 4), '0001'), '-', %s, '-01')) AS CHAR), 2)", text, month)
	return fmt.Sprintf("CONCAT(LEFT(%[1]s, 5), %[2]s, '-', LEAST(GREATEST(SUBSTRING(%[1]s, 9, 2), '01'), %[3]s), SUBSTRING(%[1]s, 11))", text, month, last)
}

// invalidText holds for bytes that do not come back from UTF-8, and for the halves of surrogate
// pairs, which do. Two character sets have characters that only the server knows.
func invalidText(c *schema.Column, text string) string {
	if c.Charset == "eucjpms" || c.Charset == "gb18030" {
		return fmt.Sprintf("LENGTH(%[1]s) <> CHAR_LENGTH(%[1]s)", quoted(c))
	}
	return fmt.Sprintf("HEX(CONVERT(%[1]s USING %[2]s)) <> HEX(%[3]s) OR HEX(%[1]s) LIKE '%%EDA%%' OR HEX(%[1]s) LIKE '%%EDB%%'", text, c.Charset, quoted(c))
}
