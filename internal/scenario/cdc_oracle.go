package scenario

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// The oracle has each server print its own rows, and knows nothing of how a job encodes them.

// A rendering is how a type's values are compared.
type rendering struct {
	// selects is the source's expression for a column %s, if that is not just the column.
	selects string
	// normal takes a value of either side to the one spelling of it.
	normal func(string) string
}

var (
	asExact   = rendering{normal: normalExact}
	asMoment  = rendering{normal: normalMoment}
	asMySQL64 = rendering{selects: `REPLACE(TO_BASE64(%s), '\n', '')`}

	mysqlRenderings = map[string]rendering{
		"decimal": asExact, "year": asExact, "bit": {"CAST(%s AS UNSIGNED)", normalExact}, "datetime": asMoment, "timestamp": asMoment,
		"float": {"CAST(%s AS DOUBLE)", normalFloat(32)}, "double": {normal: normalFloat(64)},
		"binary": asMySQL64, "varbinary": asMySQL64, "tinyblob": asMySQL64, "blob": asMySQL64, "mediumblob": asMySQL64, "longblob": asMySQL64,
	}
	postgresRenderings = map[string]rendering{
		"numeric": asExact, "boolean": {selects: "%s::int"}, "real": {normal: normalFloat(32)}, "double precision": {normal: normalFloat(64)},
		"timestamp without time zone": asMoment, "timestamp with time zone": {"%s AT TIME ZONE 'UTC'", normalMoment},
		"bytea": {selects: `translate(encode(%s, 'base64'), E'\n', '')`},
	}
)

func normalExact(text string) string {
	if n, ok := new(big.Rat).SetString(text); ok {
		return n.RatString()
	}
	return text
}

// normalFloat keeps the digits that Doris prints.
func normalFloat(bits int) func(string) string {
	digits := map[int]int{32: 7, 64: 16}[bits]
	return func(text string) string {
		if f, err := strconv.ParseFloat(text, bits); err == nil {
			return strconv.FormatFloat(f, 'g', digits, bits)
		}
		return text
	}
}

func normalMoment(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

type sourceColumn struct {
	name string
	rendering
}

// catalog lists the columns of each table. A partition is a part of its parent.
func (o *origin) catalog(ctx context.Context) (map[string][]sourceColumn, error) {
	statement, renderings := `SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = database()
		AND table_name NOT IN (SELECT table_name FROM information_schema.views WHERE table_schema = database())`, mysqlRenderings
	if o.isPostgres() {
		statement, renderings = `SELECT relname, attname, atttypid::regtype FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
			WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition AND attnum > 0 AND NOT attisdropped`, postgresRenderings
	}
	records, err := compare.Query(ctx, o.pool, statement)
	tables := map[string][]sourceColumn{}
	for _, record := range records {
		table, column, kind := record.Values[0].String, record.Values[1].String, record.Values[2].String
		tables[table] = append(tables[table], sourceColumn{column, renderings[kind]})
	}
	return tables, err
}

func (o *origin) quote(name string) string {
	if o.isPostgres() {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return compare.Quote(name)
}

func (o *origin) rows(ctx context.Context, table string, columns []sourceColumn) ([]compare.Record, error) {
	var list []string
	for _, c := range columns {
		expression := fmt.Sprintf(cmp.Or(c.selects, "%s"), o.quote(c.name))
		if o.isPostgres() { // a cast to text would print some types in another way, and the driver others
			expression = fmt.Sprintf("CASE WHEN num_nulls(%[1]s) = 0 THEN format('%%s', %[1]s) END", expression)
		}
		list = append(list, expression+" AS "+o.quote(c.name))
	}
	return compare.Query(ctx, o.pool, "SELECT "+strings.Join(list, ", ")+" FROM "+o.quote(table))
}

// selectAll reads a table of the target as its users do.
func (r *run) selectAll(ctx context.Context, table string) (columns []string, rows []compare.Record, err error) {
	s := r.sides[target]
	pool, err := s.master().SQL(s.database, nil)
	if err != nil {
		return nil, nil, err
	}
	defer pool.Close()
	fields, err := compare.Query(ctx, pool, "SHOW COLUMNS FROM "+compare.Quote(table))
	if err != nil {
		return nil, nil, errors.Join(errAbsent, err)
	}
	for _, field := range fields {
		columns = append(columns, field.Get("Field"))
	}
	rows, err = compare.Query(ctx, pool, "SELECT * FROM "+compare.Quote(table))
	return columns, rows, err
}

// ownPrefix starts the names of the tables that a job copies into, and keeps for the recycler.
const ownPrefix = "__dorisync_"

func (r *run) visibleTables(ctx context.Context) ([]string, error) {
	names, err := r.targetNames(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ownPrefix) }), err
}

// excepted takes a table's name, or TABLE.COLUMN.
func (c *cdcRun) excepted(name string) bool {
	return slices.ContainsFunc(c.except, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // a bad pattern leaves nothing out
		return ok && strings.Contains(pattern, ".") == strings.Contains(name, ".")
	})
}

// compareCDC wants the target to have the source's tables and no others, with their columns and rows.
func (r *run) compareCDC(ctx context.Context) error {
	catalog, err := r.cdc.catalog(ctx)
	if err != nil {
		return err
	}
	surplus, err := r.visibleTables(ctx)
	for _, table := range slices.Sorted(maps.Keys(catalog)) {
		if !r.cdc.excepted(table) {
			name := cmp.Or(r.cdc.targets[table], table)
			surplus = slices.DeleteFunc(surplus, func(other string) bool { return other == name })
			if failure := r.compareTable(ctx, table, name, catalog[table]); failure != nil {
				err = errors.Join(err, fmt.Errorf("table %s: %w", table, failure))
			}
		}
	}
	if surplus = slices.DeleteFunc(surplus, r.cdc.excepted); len(surplus) > 0 {
		return errors.Join(err, fmt.Errorf("only the target has the tables %q", surplus))
	}
	return err
}

func (r *run) compareTable(ctx context.Context, table, name string, columns []sourceColumn) error {
	excepted := func(column string) bool { return r.cdc.excepted(table + "." + column) }
	columns = slices.DeleteFunc(columns, func(c sourceColumn) bool { return excepted(c.name) })
	want, err := r.cdc.rows(ctx, table, columns)
	if err != nil {
		return err
	}
	gotColumns, got, err := r.selectAll(ctx, name)
	if err != nil {
		return err
	}
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	if saw, same := sameSet(slices.DeleteFunc(gotColumns, excepted), names); !same {
		return fmt.Errorf("the source has the columns %q, and the target %q", names, saw)
	}
	return diffRows(printRows(want, columns), printRows(got, columns))
}

func printRows(records []compare.Record, columns []sourceColumn) []string {
	rows := make([]string, len(records))
	for i, record := range records {
		var cells []string
		for _, c := range columns {
			cells = append(cells, c.name+"="+c.print(record.Values[slices.Index(record.Columns, c.name)]))
		}
		rows[i] = strings.Join(cells, " ")
	}
	return rows
}

func (how rendering) print(v sql.NullString) string {
	switch {
	case !v.Valid:
		return "NULL"
	case how.normal != nil:
		return strconv.Quote(how.normal(v.String))
	}
	return strconv.Quote(v.String)
}

// diffRows names the first few rows that one side has more often than the other.
func diffRows(want, got []string) error {
	const shown = 8
	balance := map[string]int{}
	for _, row := range want {
		balance[row]++
	}
	for _, row := range got {
		balance[row]--
	}
	var lines []string
	for _, row := range slices.Sorted(maps.Keys(balance)) {
		if n := balance[row]; n != 0 {
			lines = append(lines, fmt.Sprintf("%s %.1500s", map[bool]string{true: "missing", false: "surplus"}[n > 0], row))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("%d rows differ, of the source's %d:\n  %s", len(lines), len(want), strings.Join(lines[:min(shown, len(lines))], "\n  "))
}
