package fe

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// result is a statement's answer. One without columns is a plain OK.
type result struct {
	columns  catalog.Columns
	rows     []value.Row
	affected int64
}

// newResult starts an answer with the given columns, which spaces separate. A + in a name is a space.
func newResult(names string) *result {
	return &result{columns: catalog.Map(strings.Fields(names), func(name string) catalog.Column {
		return catalog.Column{Name: strings.ReplaceAll(name, "+", " "), Type: catalog.Type{Kind: catalog.String, Len: catalog.MaxString}, Nullable: true}
	})}
}

func (r *result) add(cells ...any) { r.rows = append(r.rows, catalog.Map(cells, cell)) }

// keep removes all but the named columns.
func (r *result) keep(names ...string) {
	positions := catalog.Map(names, r.columns.Index)
	for i, row := range r.rows {
		r.rows[i] = catalog.Map(positions, func(at int) value.Value { return row[at] })
	}
	r.columns = r.columns.Pick(names)
}

// withNumbers gives the named columns the type BIGINT.
func (r *result) withNumbers(names ...string) *result {
	for _, name := range names {
		r.columns.Find(name).Type = catalog.Type{Kind: catalog.BigInt}
	}
	return r
}

// relation lets a query read the result.
func (r *result) relation(db string) *query.Relation {
	return &query.Relation{DB: db, Columns: r.columns, Rows: func(context.Context) ([]value.Row, error) { return r.rows, nil }}
}

func cell(v any) value.Value {
	switch v := v.(type) {
	case nil:
		return value.Null
	case *string:
		return value.Value{Text: orZero(v), Valid: v != nil}
	case time.Time:
		if v.IsZero() {
			return value.Null
		}
		return value.Of(v.UTC().Format(time.DateTime))
	default:
		return value.Of(fmt.Sprint(v))
	}
}

func yesNo(b bool) string {
	if b {
		return "Yes"
	}
	return "No"
}

// size writes a number of bytes as Doris does.
func size(bytes int64) string {
	n, units := float64(bytes), []string{"B", "KB", "MB", "GB", "TB"}
	for n > 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	if bytes == 0 {
		return "0.000 "
	}
	return fmt.Sprintf("%.3f %s", n, units[0])
}
