package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

var _ source.Querier = (*database)(nil)

// Query implements source.Querier.
func (d *database) Query(ctx context.Context, known *source.Table, q source.Query, seen source.Position) (rows [][]string, err error) {
	err = d.scan(ctx, known, seen, func(ctx context.Context, conn *pgx.Conn, _ table, from string) error {
		text := "SELECT " + strings.Join(q.Select, ", ") + " FROM " + from + q.Clauses()
		return new(query).each(ctx, conn, text, func(values [][]byte) error {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = string(value)
			}
			rows = append(rows, row)
			return nil
		})
	})
	return rows, err
}

// Terms implements source.Querier.
func (*database) Terms(known *source.Table) ([]source.Term, error) {
	t, err := revive(known)
	if err != nil {
		return nil, err
	}
	terms := make([]source.Term, len(t.def.Attributes))
	for i := range terms {
		terms[i] = t.def.Attributes[i].term()
	}
	return terms, nil
}

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (a *attribute) term() source.Term {
	name := quote(a.Name)
	t := source.Term{Name: name, Text: name + "::text"}
	switch a.Base {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
	case pgtype.OIDOID: // which cannot be compared with a negative number
		t.Name += "::int8"
	case pgtype.BoolOID:
		t.Text = name + "::int::text"
	case pgtype.Float4OID, pgtype.Float8OID:
		t.Double = name + "::float8"
	case pgtype.NumericOID:
		t.Unfit, t.Nearest = t.Text+" = 'NaN'", func(string) string { return "NULL" }
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		if a.Base == pgtype.TimestamptzOID {
			t.Text = "regexp_replace(" + t.Text + ", '[+]00$', '')"
		}
		t.Unfit = t.Text + ` !~ '^\d{4}-.*\d$'`
		t.Nearest = func(greatest string) string {
			return fmt.Sprintf("CASE WHEN %s < '0001-01-01' THEN '0000-01-01' ELSE '%s' END", name, greatest)
		}
	case pgtype.ByteaOID:
		t.Text = "replace(encode(" + name + ", 'base64'), chr(10), '')"
	case pgtype.UUIDOID:
		t.Finds = uuidPattern.MatchString
	case pgtype.TextOID, pgtype.VarcharOID:
		t.Text += ` COLLATE "C"`
		t.Doubt, t.Finds = invalidText(t.Text), func(string) bool { return true }
	default: // A cast would trim a char and give an inet its mask, and IS NULL looks into a composite.
		t.Text = fmt.Sprintf(`(CASE WHEN num_nulls(%[1]s) = 0 THEN format('%%s', %[1]s) END) COLLATE "C"`, name)
		t.Doubt = invalidText(t.Text)
	}
	return t
}

func invalidText(text string) string {
	return "current_setting('server_encoding') = 'SQL_ASCII' AND " + text + ` ~ '[^\x01-\x7f]'`
}
