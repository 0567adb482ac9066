package binlog

import "github.com/dorisync/dorisync/internal/cdc/mysql/wire"

// rowsFormat is how a type of event holds its rows.
type rowsFormat struct{ before, after, v2, deflated bool }

var rowsFormats = [256]rowsFormat{
	writeRowsV1:       {after: true},
	updateRowsV1:      {before: true, after: true},
	deleteRowsV1:      {before: true},
	writeRows:         {after: true, v2: true},
	updateRows:        {before: true, after: true, v2: true},
	deleteRows:        {before: true, v2: true},
	partialUpdateRows: {before: true, after: true, v2: true},
	deflatedWriteV1:   {after: true, deflated: true},
	deflatedUpdateV1:  {before: true, after: true, deflated: true},
	deflatedDeleteV1:  {before: true, deflated: true},
	deflatedWrite:     {after: true, v2: true, deflated: true},
	deflatedUpdate:    {before: true, after: true, v2: true, deflated: true},
	deflatedDelete:    {before: true, v2: true, deflated: true},
}

// HasRows reports whether the event inserts, updates or deletes rows.
func (e Event) HasRows() bool { return rowsFormats[e.Type] != rowsFormat{} }

// TableID returns the ID in a TableMap, or in an event that has rows.
func (e Event) TableID() uint64 { return wire.LittleEndian(e.Body[:min(6, len(e.Body))]) }

// Rows is the changes of one event.
type Rows struct {
	// Before and After have a bit for each column in that image. An insert has no Before,
	// and a delete no After.
	Before, After []byte

	columns                     []Column
	beforeColumns, afterColumns int
	partial                     bool
	in                          wire.Cursor
}

// Cell is a column's part of an image.
type Cell struct {
	// Bytes are nil for NULL, and for a column that the image leaves out.
	Bytes []byte
	// Edits says that they are changes to the JSON value of the image before.
	Edits bool
}

// Rows opens an event that has rows.
func (e Event) Rows(columns []Column, inflater *Inflater) (r Rows, err error) {
	format, in := rowsFormats[e.Type], wire.Cursor{Rest: e.Body}
	in.Bytes(6 + 2) // the table, flags
	if format.v2 {
		in.Bytes(in.Int(2) - 2)
	}
	width := in.Packed()
	if format.before {
		r.Before = in.Bytes((width + 7) / 8)
	}
	if format.after {
		r.After = in.Bytes((width + 7) / 8)
	}
	if in.Short || width != len(columns) {
		return Rows{}, malformed("rows")
	}
	if format.deflated {
		in.Rest, err = inflater.event(in.Rest)
	}
	r.columns, r.partial, r.in = columns, e.Type == partialUpdateRows, in
	r.beforeColumns, r.afterColumns = count(r.Before, width), count(r.After, width)
	return r, err
}

func count(bitmap []byte, width int) (n int) {
	for i := range width {
		if wire.Bit(bitmap, i) {
			n++
		}
	}
	return n
}

// More reports whether a change is left.
func (r *Rows) More() bool { return len(r.in.Rest) > 0 }

// Next splits a change's images into cells, of which there is one for each column.
func (r *Rows) Next(before, after []Cell) error {
	size := len(r.in.Rest)
	if r.Before != nil {
		r.split(before, r.Before, r.beforeColumns)
	}
	if r.partial {
		r.markEdits(after)
	}
	if r.After != nil {
		r.split(after, r.After, r.afterColumns)
	}
	if !r.partial {
		for i := range after {
			after[i].Edits = false
		}
	}
	r.in.Short = r.in.Short || len(r.in.Rest) == size
	return check(&r.in, "row")
}

// markEdits reads the bit that each JSON column has, whether or not it is in the image.
func (r *Rows) markEdits(cells []Cell) {
	var edited []byte
	if options := r.in.Packed(); options&1 != 0 {
		documents := 0
		for i := range r.columns {
			if r.columns[i].Storage == JSON {
				documents++
			}
		}
		edited = r.in.Bytes((documents + 7) / 8)
	}
	document := 0
	for i := range r.columns {
		if r.columns[i].Storage == JSON {
			cells[i].Edits = wire.Bit(edited, document)
			document++
		}
	}
}

func (r *Rows) split(cells []Cell, present []byte, n int) {
	nulls, seen := r.in.Bytes((n+7)/8), 0
	for i := range r.columns {
		cells[i].Bytes = nil
		if wire.Bit(present, i) {
			if !wire.Bit(nulls, seen) {
				cells[i].Bytes = r.columns[i].Cell(&r.in)
			}
			seen++
		}
	}
}
