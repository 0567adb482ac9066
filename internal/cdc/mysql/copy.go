package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/value"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

func readable(t *source.Table) (*schema.Table, error) {
	if t.Problem != "" || len(t.Key) == 0 {
		return nil, fmt.Errorf("table %s cannot be copied: %s", t.Name, t.Problem)
	}
	return schema.Native(t)
}

// pinned runs a read while the table is sure to be as it is known. A transaction keeps the
// lock on the definition of each table that it has named.
func (s *session) pinned(t *source.Table, read func() error) error {
	err := s.Exec("START TRANSACTION", "SELECT 1 FROM "+s.qualified(t.Name)+" LIMIT 0")
	var definition string
	if err == nil {
		definition, err = s.definition(t.Name)
	}
	switch {
	case wire.Is(err, unknownTable, unknownDatabase):
		return fmt.Errorf("%w: %s is gone", source.ErrReshaped, t.Name)
	case wire.Is(err, tableDenied, columnDenied):
		return s.lacks("SELECT", s.qualified(t.Name))
	case err != nil:
		return err
	case differ(t, s.Describe(t.Name, definition, "")):
		return fmt.Errorf("%w: %s has another definition", source.ErrReshaped, t.Name)
	}
	s.Patience = scanPatience
	if err := read(); err != nil {
		return err
	}
	return s.Exec("COMMIT")
}

// pinnedAfter is pinned for a read that has to see all transactions up to a position.
// rows is a SELECT of the rows that it reads, and ends with its WHERE.
func (s *session) pinnedAfter(ctx context.Context, t *source.Table, seen source.Position, rows string, read func() error) error {
	shown, err := s.await(ctx, seen)
	if err != nil {
		return err
	}
	return s.pinned(t, func() error {
		if !shown {
			// This waits for whoever is writing one of the rows. As none matches, each lock is
			// given back at once.
			if err := s.Exec(rows + " AND RAND() < 0 LOCK IN SHARE MODE"); err != nil {
				return err
			}
		}
		return read()
	})
}

// differ overlooks what no row depends on.
func differ(known, now *source.Table) bool {
	changes := schema.Relate([]*source.Table{known}, []*source.Table{now})
	return slices.ContainsFunc(changes, func(c source.Change) bool { return c.Recopy != "" })
}

func (d *database) Split(ctx context.Context, t *source.Table, after source.Bound, rows int) (bound source.Bound, err error) {
	native, err := readable(t)
	if err != nil {
		return "", err
	}
	key := keyOf(native)
	where, order, err := key.between(after, "")
	if err != nil {
		return "", err
	}
	err = d.with(ctx, func(s *session) error {
		query := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT 1 OFFSET %d", key.list(selector), s.qualified(t.Name), where, order, max(rows, 1)-1)
		return s.pinned(t, func() error {
			return s.Select(query, func(cells [][]byte) (err error) {
				bound, err = key.bound(cells)
				return err
			})
		})
	})
	return bound, err
}

func (d *database) Copy(ctx context.Context, t *source.Table, chunk source.Chunk, emit func(source.Row) error) error {
	native, err := readable(t)
	if err != nil {
		return err
	}
	where, _, err := keyOf(native).between(chunk.After, chunk.Through)
	if err != nil {
		return err
	}
	c, err := newCopier(native, emit)
	if err != nil {
		return err
	}
	return d.with(ctx, func(s *session) error {
		query := fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(c.names, ", "), s.qualified(t.Name), where)
		return s.pinnedAfter(ctx, t, chunk.Seen, query, func() error { return s.Select(query, c.copy) })
	})
}

// field is a column that the job wants, and how it is written.
type field struct {
	column int
	encode value.Encoder
}

// write fills in the field's value, whose text it adds to a buffer.
func (f field) write(row source.Row, text, cell []byte) ([]byte, error) {
	if cell == nil {
		row[f.column] = source.Value{Null: true}
		return text, nil
	}
	start := len(text)
	text, err := f.encode(text, cell)
	invalid := err != nil && errors.Is(err, value.ErrInvalid)
	if row[f.column] = (source.Value{Text: text[start:len(text):len(text)], Invalid: invalid}); invalid {
		err = nil
	}
	return text, err
}

// copier turns the rows of a result into the engine's.
type copier struct {
	names  []string
	fields []field
	emit   func(source.Row) error
	row    source.Row
	text   []byte
}

func newCopier(t *schema.Table, emit func(source.Row) error) (*copier, error) {
	c := &copier{emit: emit, row: make(source.Row, len(t.Columns))}
	for i := range t.Columns {
		if t.Source.Columns[i].Excluded {
			continue
		}
		encode, err := value.Selected(&t.Columns[i])
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", t.Columns[i].Name, err)
		}
		c.names, c.fields = append(c.names, quoted(&t.Columns[i])), append(c.fields, field{i, encode})
	}
	return c, nil
}

func (c *copier) copy(cells [][]byte) (err error) {
	if c.text = c.text[:0]; len(c.fields) < len(c.row) {
		setNull(c.row)
	}
	for i, f := range c.fields {
		if c.text, err = f.write(c.row, c.text, cells[i]); err != nil {
			return fmt.Errorf("column %s: %w", c.names[i], err)
		}
	}
	return c.emit(c.row)
}

func setNull(row source.Row) {
	for i := range row {
		row[i] = source.Value{Null: true}
	}
}
