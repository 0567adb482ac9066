package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/testalloc"
)

// offline returns a reader with no server, which knows table 1 with a key, a text and a bytea.
// It takes every Relation message for an old one, and so never asks the catalog.
func offline() *reader {
	t := table{&source.Table{ID: "1", Key: []int{0}}, &definition{OID: 1, Since: math.MaxUint64}}
	for i, base := range []uint32{pgtype.Int4OID, pgtype.TextOID, pgtype.ByteaOID} {
		t.Columns = append(t.Columns, source.Column{ID: i + 1})
		t.def.Attributes = append(t.def.Attributes, attribute{field: field{Num: i + 1, Name: "c", Type: base}, Base: base})
	}
	return &reader{relations: map[uint32]*relation{1: newRelation(t, t.def.fields())}}
}

// xlogData frames a message about table 1.
func xlogData(kind byte, parts ...[]byte) []byte {
	return slices.Concat([]byte("w"), make([]byte, 24), []byte{kind, 0, 0, 0, 1}, slices.Concat(parts...))
}

func tupleOf(marker byte, values ...[]byte) []byte {
	tuple := []byte{marker, 0, byte(len(values))}
	for _, v := range values {
		tuple = append(binary.BigEndian.AppendUint32(append(tuple, cellText), uint32(len(v))), v...)
	}
	return tuple
}

// FuzzMessages checks that a message is refused, or else yields whole rows that hold their keys.
func FuzzMessages(f *testing.F) {
	row := [][]byte{[]byte("7"), []byte("a"), []byte(`\x00ff`)}
	for _, message := range [][]byte{
		xlogData('U', tupleOf('O', row...), []byte("N\x00\x03t\x00\x00\x00\x018un")),
		xlogData('D', tupleOf('K', row...)),
		xlogData('T', []byte{0, 0, 0, 0, 1}),
		xlogData('R', []byte("public\x00t\x00d\x00\x01\x01c\x00\x00\x00\x00\x17\x00\x00\x00\x00")),
		xlogData('R', []byte("\x00\x00d\xff\xff")),
		xlogData('I', []byte("N\xff\xff")),
		xlogData('I', []byte("N\x00\x03t\x00\x00\x00\x018?n")),
		xlogData('C', make([]byte, 21)),
	} {
		f.Add(message[25:])
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var page source.Page
		var err error
		r, c := offline(), &cursor{rest: message}
		if testalloc.Within(t, 500*len(message), func() { err = r.decode(t.Context(), &page, c) }); err != nil || c.short {
			return
		}
		for _, e := range page.Events {
			for _, row := range []source.Row{e.Before, e.After} {
				if row != nil && (len(row) != 3 || row[0].Null || !row[1].Invalid && !utf8.Valid(row[1].Text)) {
					t.Fatalf("got the row %+v", row)
				}
			}
			for i, value := range e.After {
				if kind := r.after[i].kind; value.Null && kind != cellNull && r.holes == nil {
					t.Fatalf("a cell of the kind %q became NULL", kind)
				}
			}
		}
	})
}

// FuzzValues checks that a row arrives with the bytes that it was sent with.
func FuzzValues(f *testing.F) {
	f.Add([]byte("é\x00\xff"), bytes.Repeat([]byte{0xfe}, 200))
	f.Fuzz(func(t *testing.T, text, blob []byte) {
		var page source.Page
		insert := xlogData('I', tupleOf('N', []byte("7"), text, hex.AppendEncode([]byte(`\x`), blob)))
		if err := offline().copyData(t.Context(), &page, &cursor{rest: insert}); err != nil || len(page.Events) != 2 {
			t.Fatalf("got %+v: %v", page.Events, err)
		}
		row := page.Events[1].After
		if !bytes.Equal(row[1].Text, text) || row[1].Invalid == utf8.Valid(text) || string(row[2].Text) != base64.StdEncoding.EncodeToString(blob) {
			t.Fatalf("got %+v", row)
		}
	})
}
