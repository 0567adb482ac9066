package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/value"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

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
