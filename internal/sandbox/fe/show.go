package fe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// showHandlers list all that there is. narrow then applies the statement's own clauses.
var showHandlers = map[string]handler{
	"SHOW DATABASES":           {"", (*stmt).showDatabases},
	"SHOW CREATE DATABASE":     {"", (*stmt).showCreateDatabase},
	"SHOW CATALOG RECYCLE BIN": {privAdmin, (*stmt).showRecycleBin},

	"SHOW TABLES":               {"", (*stmt).showTables},
	"SHOW TABLE":                {privAdmin, (*stmt).showTableByID},
	"SHOW CREATE TABLE":         {privShow, (*stmt).showCreate},
	"SHOW CREATE VIEW":          {privShow, (*stmt).showCreate},
	"DESC":                      {privShow, (*stmt).describe},
	"SHOW COLUMNS":              {privShow, (*stmt).showColumns},
	"SHOW INDEX":                {privShow, (*stmt).showIndex},
	"SHOW PARTITIONS":           {privShow, (*stmt).showPartitions},
	"SHOW TEMPORARY PARTITIONS": {privShow, (*stmt).showPartitions},
	"SHOW DATA":                 {privShow, (*stmt).showData},
	"SHOW TABLETS":              {privAdmin, (*stmt).showTablets},

	"SHOW TRANSACTION":        {privLoad, (*stmt).showTransactions},
	"SHOW BACKUP":             {privLoad, (*stmt).showBackup},
	"SHOW RESTORE":            {privLoad, (*stmt).showRestore},
	"SHOW BRIEF RESTORE":      {privLoad, (*stmt).showRestore},
	"SHOW ALTER TABLE COLUMN": {"", (*stmt).showAlterColumn},
	"SHOW ALTER TABLE ROLLUP": {"", (*stmt).showAlterRollup},
	"SHOW BUILD INDEX":        {"", (*stmt).showBuildIndex},

	"SHOW FRONTENDS":       {"", func(s *stmt) (*result, error) { return s.listFrontends(), nil }},
	"SHOW BACKENDS":        {"", func(s *stmt) (*result, error) { return s.listBackends(), nil }},
	"SHOW FRONTEND CONFIG": {privAdmin, (*stmt).showConfig},
	"SHOW PROC":            {privAdmin, (*stmt).showProc},
	"SHOW PROCESSLIST":     {"", (*stmt).showProcesses},
	"SHOW VARIABLES":       {"", (*stmt).showVariables},
	"SHOW GRANTS":          {"", (*stmt).showGrants},
	"SHOW WARNINGS":        {"", func(*stmt) (*result, error) { return newResult("Level Code Message"), nil }},
}

// narrow applies a SHOW's LIKE, WHERE, ORDER BY and LIMIT to its answer.
func (s *stmt) narrow(r *result) error {
	if s.Pattern != nil {
		pattern := query.Like(*s.Pattern)
		r.rows = catalog.Filter(r.rows, func(row value.Row) bool { return pattern.MatchString(row[0].Text) })
	}
	for _, e := range s.Query.Selects[0].Where.Conjuncts() {
		if err := r.filter(e); err != nil {
			return err
		}
	}
	for _, order := range slices.Backward(s.Query.OrderBy) {
		i, err := r.position(order.Expr)
		if err != nil {
			return err
		}
		slices.SortStableFunc(r.rows, func(a, b value.Row) int {
			if strings.HasPrefix(order.How, " DESC") {
				a, b = b, a
			}
			return compareCells(a[i].Text, b[i].Text)
		})
	}
	offset, _ := strconv.Atoi(s.Query.Offset) // none is zero
	r.rows = r.rows[min(offset, len(r.rows)):]
	if limit, err := strconv.Atoi(s.Query.Limit); err == nil {
		r.rows = r.rows[:min(limit, len(r.rows))]
	}
	return nil
}

// orderings lists, for each operator, the results of compareCells that satisfy it.
var orderings = map[string][]int{"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

// filter keeps the rows that meet a condition. As in Doris, it must compare a column with a literal.
func (r *result) filter(e *syntax.Expr) error {
	if e.Kind != syntax.Operator || orderings[e.Text] == nil && e.Text != "LIKE" || !e.Args[1].IsLiteral() {
		return refuse("Where clause should looks like: column = 'value' or column LIKE 'pattern', joined by AND")
	}
	i, err := r.position(e.Args[0])
	if err != nil {
		return err
	}
	test := func(text string) bool { return slices.Contains(orderings[e.Text], compareCells(text, e.Args[1].Text)) }
	if e.Text == "LIKE" {
		test = query.Like(e.Args[1].Text).MatchString
	}
	r.rows = catalog.Filter(r.rows, func(row value.Row) bool { return row[i].Valid && test(row[i].Text) })
	return nil
}

func (r *result) position(column *syntax.Expr) (int, error) {
	name := strings.Join(column.Path, ".")
	if i := r.columns.Index(name); i >= 0 {
		return i, nil
	}
	return 0, refuse("Title name[%s] does not exist", name)
}

func compareCells(a, b string) int {
	x, notX := strconv.ParseInt(a, 10, 64)
	y, notY := strconv.ParseInt(b, 10, 64)
	if notX != nil || notY != nil {
		return strings.Compare(a, b)
	}
	return cmp.Compare(x, y)
}
