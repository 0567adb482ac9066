package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// Split implements source.Source.
func (d *database) Split(ctx context.Context, known *source.Table, after source.Bound, rows int) (bound source.Bound, err error) {
	err = d.scan(ctx, known, "", func(ctx context.Context, conn *pgx.Conn, t table, from string) error {
		q, key := new(query), t.keyList()
		if err := q.bound(t, ">", after); err != nil {
			return err
		}
		text := fmt.Sprintf("SELECT %s FROM %s%s ORDER BY %[1]s OFFSET %[4]d LIMIT 1", key, from, q.where(), max(rows, 1)-1)
		return q.each(ctx, conn, text, func(values [][]byte) error {
			bound = encodeBound(values)
			return nil
		})
	})
	return bound, err
}

// Copy implements source.Source.
func (d *database) Copy(ctx context.Context, known *source.Table, chunk source.Chunk, emit func(source.Row) error) error {
	return d.scan(ctx, known, chunk.Seen, func(ctx context.Context, conn *pgx.Conn, t table, from string) error {
		q := new(query)
		if err := errors.Join(q.bound(t, ">", chunk.After), q.bound(t, "<=", chunk.Through)); err != nil {
			return err
		}
		list := make([]string, len(t.Columns))
		for i, c := range t.Columns {
			if list[i] = quote(c.Name); c.Excluded {
				list[i] = "NULL"
			}
		}
		row, buf := make(source.Row, len(t.Columns)), []byte{}
		return q.each(ctx, conn, "SELECT "+strings.Join(list, ", ")+" FROM "+from+q.where(), func(values [][]byte) error {
			buf = buf[:0]
			for i, text := range values {
				if row[i] = (source.Value{Null: true}); text != nil {
					buf, row[i] = encode(buf, t.def.Attributes[i].Base, text)
				}
			}
			return emit(row)
		})
	})
}

// scan lets read see a table as its caller knows it, with all transactions up to a position.
func (d *database) scan(ctx context.Context, known *source.Table, seen source.Position, read func(context.Context, *pgx.Conn, table, string) error) error {
	t, err := revive(known)
	if err != nil {
		return err
	}
	if t.Problem != "" {
		return fmt.Errorf("table %s: %s", t.Name, t.Problem)
	}
	var p position
	if seen != "" {
		if p, err = parsePosition(seen); err != nil {
			return err
		}
	}
	return d.with(ctx, scanTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		if p.early {
			if err := d.outwaitWriters(ctx, conn, t.def); err != nil {
				return err
			}
		}
		return d.hold(ctx, conn, t, func(def *definition) error {
			if def == nil {
				return fmt.Errorf("%w: %s is gone", source.ErrReshaped, t.Name)
			}
			now := d.describeAs(t, def)
			if !slices.Equal(t.def.fields(), def.fields()) || untold(t, now) != "" {
				return fmt.Errorf("%w: %s", source.ErrReshaped, t.Name)
			}
			return read(ctx, conn, t, def.target())
		})
	})
}

// hold gives use the present definition of a table, or nil if that is gone, and keeps DDL
// away meanwhile as any SELECT does. Statements take their snapshots after that lock, since a
// rewritten table looks empty to an older one.
func (d *database) hold(ctx context.Context, conn *pgx.Conn, t table, use func(*definition) error) error {
	named := t.def
	for range 5 {
		var found *definition
		held := false
		err := transact(ctx, conn, func() (err error) {
			if _, err := conn.Exec(ctx, t.searchPath()+"SELECT FROM "+named.target()+" LIMIT 0"); err != nil {
				return err
			}
			if found, err = d.definition(ctx, conn, t.def.OID); err != nil || found == nil || found.target() != named.target() {
				return err
			}
			held = true
			return use(found)
		})
		if held {
			return err
		}
		if hasCode(err, lockTimedOut) {
			return blocked(ctx, conn, named, err)
		}
		// The name may be another table's by now, or nobody's.
		found, lookErr := d.definition(ctx, conn, t.def.OID)
		switch {
		case lookErr != nil:
			return errors.Join(err, lookErr)
		case found == nil:
			return use(nil)
		case err != nil && !hasCode(err, undefinedTable) && found.target() == named.target():
			return fmt.Errorf("reading table %s: %w", t.Name, err)
		}
		named = found
	}
	return fmt.Errorf("%w: %s is renamed again and again", source.ErrReshaped, t.Name)
}

// searchPath lets the key be compared by its own operators. A citext would be as text,
// which is neither the order of ORDER BY nor that of the index.
func (t table) searchPath() string {
	var path string
	for _, i := range t.Key {
		if schema := t.def.Attributes[i].Operators; schema != "" {
			path += ", " + quote(schema)
		}
	}
	if path == "" {
		return ""
	}
	return "SET LOCAL search_path = pg_catalog" + path + "; "
}

func (t table) keyList() string {
	list := make([]string, len(t.Key))
	for k, i := range t.Key {
		list[k] = t.def.Attributes[i].operand()
	}
	return strings.Join(list, ", ")
}

func (a *attribute) operand() string {
	if a.Cast != "" {
		return quote(a.Name) + "::" + a.Cast
	}
	return quote(a.Name)
}

// query gathers conditions and their parameters, which are in text as the server prints it.
type query struct {
	conditions []string
	values     [][]byte
	types      []uint32
}

func (q *query) bound(t table, operator string, bound source.Bound) error {
	if bound == "" {
		return nil
	}
	values, ok := decodeBound(bound)
	if !ok || len(values) != len(t.Key) {
		return fmt.Errorf("%s is no key of table %s; copy the table again", bound, t.Name)
	}
	marks := make([]string, len(values))
	for k, i := range t.Key {
		q.values, q.types = append(q.values, values[k]), append(q.types, t.def.Attributes[i].Base)
		marks[k] = fmt.Sprint("$", len(q.values))
	}
	q.conditions = append(q.conditions, fmt.Sprintf("(%s) %s (%s)", t.keyList(), operator, strings.Join(marks, ", ")))
	return nil
}

func (q *query) where() string {
	if len(q.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(q.conditions, " AND ")
}

// each streams the result of a statement. visit must not keep the values.
func (q *query) each(ctx context.Context, conn *pgx.Conn, text string, visit func([][]byte) error) error {
	result := conn.PgConn().ExecParams(ctx, text, q.values, q.types, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			_ = conn.PgConn().Conn().Close() // or else the rest of the chunk would be read
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return err
}

// encodeBound quotes as Go does, which unlike JSON keeps bytes that are no UTF-8.
func encodeBound(values [][]byte) source.Bound {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(string(value))
	}
	return source.Bound(strings.Join(quoted, ","))
}

func decodeBound(bound source.Bound) (values [][]byte, ok bool) {
	for rest := string(bound); rest != ""; {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return nil, false
		}
		value, _ := strconv.Unquote(quoted) // it has just been parsed
		values, rest = append(values, []byte(value)), strings.TrimPrefix(rest[len(quoted):], ",")
	}
	return values, true
}
