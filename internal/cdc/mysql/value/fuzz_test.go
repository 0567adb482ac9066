package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/testalloc"
)

// FuzzJSON checks that a document, edited or not, is refused or else prints as JSON of about its own size.
func FuzzJSON(f *testing.F) {
	for size := range sampleDocument {
		f.Add(sampleDocument[:size+1], editOf(replace, "$.b[1]"))
	}
	f.Add(doubling(30), editOf(remove, "$[0][1]"))
	f.Add([]byte{opaqueKind, byte(binlog.Decimal), 4, 4, 2, 0x81, 5}, editOf(replace, "$"))
	f.Add([]byte{doubleKind, 0, 0, 0, 0, 0, 0, 0xf0, 0x3f}, editOf(insert, `$."a"`))
	f.Fuzz(func(t *testing.T, cell, edits []byte) {
		testalloc.Within(t, 1000*(len(cell)+len(edits)), func() {
			plain, err := printer{}.appendCell(nil, cell)
			if err == nil && !json.Valid(plain) {
				t.Fatalf("it prints as %s", plain)
			}
			if same, _ := AppendEdited(nil, cell, nil); err == nil && cell != nil && !bytes.Equal(same, plain) {
				t.Fatalf("no edit turns %s into %s", plain, same)
			}
			if edited, err := AppendEdited(nil, cell, edits); err == nil && !json.Valid(edited) {
				t.Fatalf("once edited, it prints as %s", edited)
			}
		})
	})
}

// unquoted is what may stand in a load without quotes.
var unquoted = regexp.MustCompile(`^[\w:. +-]+$`)

// FuzzLogged checks that a cell of any type becomes UTF-8, and that no number or date can leave its field.
func FuzzLogged(f *testing.F) {
	types := slices.Sorted(maps.Keys(storages))
	charsets := []string{"utf8mb4", "latin1", "utf16", "utf32", "gb18030", "sjis", "ujis", "big5"}
	for i, of := range types {
		for _, storage := range storages[of] {
			metadata := map[binlog.Storage]string{
				binlog.Float: "\x04", binlog.Double: "\x08", binlog.Decimal: "\x0c\x03", binlog.String: "\xfe\x10", binlog.Varchar: "\x10\x00",
				binlog.Enum: "\xf7\x01", binlog.Set: "\xf8\x01", binlog.Bit: "\x01\x01",
			}[storage] + "\x01"
			if storage == binlog.Enum || storage == binlog.Set {
				storage = binlog.String
			}
			f.Add(uint8(i), uint8(i), uint8(storage), []byte(metadata), []byte("\x02\x04\x01\x81\x30\x81\x30 some more bytes"))
		}
	}
	f.Fuzz(func(t *testing.T, kind, charset, storage uint8, metadata, image []byte) {
		metadata = metadata[:min(len(metadata), 2)]
		columns, err := binlog.Table{Layout: slices.Concat([]byte{1, storage, byte(len(metadata))}, metadata, []byte{0})}.Columns()
		if err != nil {
			return
		}
		logged := &columns[0]
		known := &schema.Column{ // as a server can declare it
			Type: types[int(kind)%len(types)], Charset: charsets[int(charset)%len(charsets)], Unsigned: charset%2 == 0,
			Length: 16, Precision: min(logged.Precision, 65), Scale: min(logged.Scale, max(6, logged.Precision)), Labels: []string{"a", "é"},
		}
		in := wire.Cursor{Rest: image}
		cell := logged.Cell(&in)
		if in.Short || Agree(known, logged) != nil || known.Type == schema.JSON {
			return
		}
		encode, err := Logged(schema.Server{}, known, logged)
		if err != nil {
			t.Fatal(err)
		}
		out, err := encode([]byte("before"), cell)
		text, kept := bytes.CutPrefix(out, []byte("before"))
		switch bare := slices.Contains([]schema.Type{
			schema.Int, schema.BigInt, schema.Bit, schema.Double, schema.Decimal, schema.Year, schema.Date, schema.DateTime, schema.Timestamp,
		}, known.Type); {
		case !kept:
			t.Fatalf("the text before it is now %q", out)
		case errors.Is(err, ErrInvalid) && !logged.Compressed && !bytes.Equal(text, cell):
			t.Fatalf("the bytes %q were changed to %q", cell, text)
		case err == nil && (!utf8.Valid(text) || bare && !unquoted.Match(text)):
			t.Fatalf("a %s prints as %q", known.Type, text)
		}
	})
}
