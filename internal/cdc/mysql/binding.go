package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/value"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// binding joins a table map to the tracked definition, which alone has the signs, the
// character sets and the names.
type binding struct {
	event []byte
	// table is nil if its rows are skipped. If there is a refusal, they halt it.
	table   *schema.Table
	refusal string

	columns       []binlog.Column
	fields, key   []field
	before, after []binlog.Cell
}

func yields(t *schema.Table) bool { return t != nil && !t.Source.Shadow && t.Source.Problem == "" }

// mapTable takes the table map that comes before each statement's rows.
func (r *reader) mapTable(e binlog.Event) error {
	if b := r.bindings[e.TableID()]; b != nil && bytes.Equal(b.event, e.Body) {
		return nil
	}
	logged, err := e.Table()
	if err != nil {
		return err
	}
	b, name := &binding{event: slices.Clone(e.Body)}, string(logged.Name)
	r.bindings[logged.ID] = b
	switch table := r.tracker.Lookup(string(logged.Database), name); {
	case yields(table):
		b.table = table
		if err := b.bind(r.Server, logged); errors.Is(err, value.ErrOldFormat) {
			b.refusal = err.Error()
		} else if err != nil {
			r.lose(b, fmt.Errorf("the binlog does not match its known definition: %w", err))
		}
	case table == nil && r.owns(logged.Database) && r.Tracks(name) && !r.strangers[name]:
		r.strangers[name] = true
		r.alter(&source.Alteration{Unknown: true})
	}
	return nil
}

func (r *reader) lose(b *binding, why error) {
	lost := b.table
	r.strangers[lost.Source.Name], r.rows = true, binlog.Rows{}
	r.alter(r.tracker.Lose(lost, why.Error()))
	for _, other := range r.bindings {
		if other.table == lost {
			other.table = nil
		}
	}
}

func (b *binding) bind(server schema.Server, logged binlog.Table) (err error) {
	if b.columns, err = logged.Columns(); err != nil {
		return err
	}
	known := b.table.Columns
	if extra := len(b.columns) - len(known); extra < 0 || extra > b.table.Hidden() {
		return fmt.Errorf("it has %d columns, not %d", len(b.columns), len(known))
	}
	for i := range known {
		if err := b.bindColumn(server, i); err != nil {
			return fmt.Errorf("column %s: %w", known[i].Name, err)
		}
	}
	b.before, b.after = make([]binlog.Cell, len(b.columns)), make([]binlog.Cell, len(b.columns))
	return nil
}

func (b *binding) bindColumn(server schema.Server, i int) error {
	known, logged := &b.table.Columns[i], &b.columns[i]
	if logged.Name != "" && !strings.EqualFold(logged.Name, known.Name) {
		return fmt.Errorf("it is logged as %s", logged.Name)
	}
	if err := value.Agree(known, logged); err != nil || b.table.Source.Columns[i].Excluded {
		return err
	}
	encode, err := value.Logged(server, known, logged)
	if b.fields = append(b.fields, field{i, encode}); slices.Contains(b.table.Source.Key, i) {
		b.key = append(b.key, field{i, encode})
	}
	return err
}

// apply takes a table map, or begins on an event's rows.
func (r *reader) apply(e binlog.Event) error {
	if e.Type == binlog.TableMap {
		return r.mapTable(e)
	}
	b := r.bindings[e.TableID()]
	switch {
	case b == nil:
		return fmt.Errorf("%w: rows have no table map", binlog.ErrMalformed)
	case b.table == nil:
		return nil
	case b.refusal != "":
		r.halt(b.table, b.refusal)
		return nil
	}
	rows, err := e.Rows(b.columns, &r.inflater)
	switch {
	case err != nil:
		return err
	case !hasAll(rows.Before, b.key) || !hasAll(rows.After, b.fields):
		r.halt(b.table, "the binlog has only some columns of a row; set binlog_row_image=FULL in every session, and copy the table again")
	default:
		if r.rows, r.current = rows, b; !slices.Contains(r.txn.written, b.table) {
			r.txn.written = append(r.txn.written, b.table)
		}
		r.announce()
	}
	return nil
}

// hasAll reports whether an image has some fields, if there is that image.
func hasAll(image []byte, fields []field) bool {
	return image == nil || !slices.ContainsFunc(fields, func(f field) bool { return !wire.Bit(image, f.column) })
}

// writeRows goes on until the event is used up, or the page is full.
func (r *reader) writeRows() {
	b, now := r.current, r.now()
	for ok := true; ok; ok = r.rows.More() && !r.page.Full() {
		write := source.Event{Kind: source.Write, Table: b.table.Source.ID, Time: now}
		err := r.rows.Next(b.before, b.after)
		if err == nil && r.rows.Before != nil && (r.rows.After == nil || !b.keepsKey()) {
			write.Before, err = b.row(r.page, b.key, b.before)
		}
		if err == nil && r.rows.After != nil {
			write.After, err = b.row(r.page, b.fields, b.after)
		}
		if errors.Is(err, value.ErrMasked) {
			r.rows = binlog.Rows{}
			r.halt(b.table, err.Error())
			return
		} else if err != nil {
			r.lose(b, fmt.Errorf("a row in the binlog cannot be read: %w", err))
			return
		}
		r.emit(write)
	}
}

func (b *binding) keepsKey() bool {
	for _, f := range b.key {
		before, after := b.before[f.column].Bytes, b.after[f.column].Bytes
		if !bytes.Equal(before, after) || (before == nil) != (after == nil) {
			return false
		}
	}
	return true
}

func (b *binding) row(page *source.Page, fields []field, cells []binlog.Cell) (row source.Row, err error) {
	if row = page.NewRow(len(b.table.Columns)); len(fields) < len(row) {
		setNull(row)
	}
	for _, f := range fields {
		cell := cells[f.column]
		if cell.Edits {
			before := b.before[f.column].Bytes
			f.encode = func(dst, edits []byte) ([]byte, error) { return value.AppendEdited(dst, before, edits) }
		}
		if page.Text, err = f.write(row, page.Text, cell.Bytes); err != nil {
			return nil, fmt.Errorf("column %s: %w", b.table.Columns[f.column].Name, err)
		}
	}
	return row, nil
}
