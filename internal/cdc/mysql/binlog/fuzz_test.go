package binlog

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/dorisync/dorisync/internal/testalloc"
)

// expansion is above what deflate can make of a byte, in a buffer that doubles.
const expansion = 5000

// deflated packs data as MariaDB does.
func deflated(t testing.TB, data []byte) []byte {
	out := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte{0x84}, uint32(len(data))))
	w := zlib.NewWriter(out)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal("zlib fails in memory")
	}
	return out.Bytes()
}

func FuzzInflate(f *testing.F) {
	f.Add(deflated(f, []byte("abcabcabc")))
	f.Add([]byte("\x84\x20\x00\x00\x00\x78\x9c\x01")) // it announces 512 MB
	f.Fuzz(func(t *testing.T, data []byte) {
		var inflater Inflater
		testalloc.Within(t, expansion*len(data), func() { _, _ = inflater.Column(data) })
		if got, err := inflater.Column(deflated(t, data)); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("it came back as %q: %v", got, err)
		}
	})
}

// FuzzRows checks that rows come to an end, and that their cells hold no more than the event does.
func FuzzRows(f *testing.F) {
	const header = "\x01\x00\x00\x00\x00\x00\x00\x00"
	layout := []byte("\x04\x03\x0f\xf5\xfe\x05\x10\x00\x04\xf7\x01\x0e\x04\x08\x01a\x01b\x01c\x01d\x06\x03\x01\x01x") // int, varchar, JSON, enum
	row := "\x00\x07\x00\x00\x00\x02hi\x02\x00\x00\x00\x04\x01\x01"
	f.Add(layout, uint8(writeRows), []byte(header+"\x02\x00\x04\x0f"+row+row))
	f.Add(layout, uint8(partialUpdateRows), []byte(header+"\x02\x00\x04\x0f\x0f"+row+"\x01\x01"+row))
	f.Add(layout, uint8(deflatedDeleteV1), append([]byte(header+"\x04\x0f"), deflated(f, []byte(row))...))
	f.Fuzz(func(t *testing.T, layout []byte, kind uint8, body []byte) {
		testalloc.Within(t, expansion*(len(layout)+len(body)), func() {
			e := Event{Type: Type(kind), Body: body}
			columns, err := Table{Layout: layout}.Columns()
			if err != nil || !e.HasRows() {
				return
			}
			rows, err := e.Rows(columns, new(Inflater))
			cells, left := make([]Cell, 2*len(columns)), len(rows.in.Rest)
			for changes := left; err == nil && rows.More(); changes-- {
				err = rows.Next(cells[:len(columns)], cells[len(columns):])
				for _, cell := range cells {
					left -= len(cell.Bytes)
				}
				if left < 0 || changes == 0 {
					t.Fatal("the rows are more than the event")
				}
			}
		})
	})
}

// FuzzEvents checks that an event which has lost its end is refused, or else reads as it did.
func FuzzEvents(f *testing.F) {
	f.Add(uint8(gtidEvent), []byte("\x01"+"0123456789abcdef"+"\x07\x00\x00\x00\x00\x00\x00\x00"))
	f.Add(uint8(taggedGTIDEvent), []byte("\x02\x00\x00\x00\x00\x02"+"0000000000000000"+"\x04\x1c\x06\x06tag"))
	f.Add(uint8(mariaGTIDEvent), []byte("\x07\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x02"+"commitid"))
	f.Add(uint8(Query), []byte("00000000\x02\x00\x00\x0d\x00"+"\x04\x2d\x00\x2d\x00\x2d\x00\x0c\x01db\x00\x10"+"db\x00BEGIN"))
	f.Add(uint8(TableMap), []byte("\x01\x00\x00\x00\x00\x00\x00\x00\x02db\x00\x01t\x00\x01\x03\x00\x00"))
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		read := func(body []byte) (says []string) {
			e := Event{Type: Type(kind), Body: body}
			says = make([]string, 3)
			if start, err := e.Start(Start{}); err == nil {
				says[0] = string(start.ID.Append(nil))
			}
			if statement, err := e.Statement(new(Inflater)); err == nil {
				says[1] = "in " + string(statement.Database)
			}
			if table, err := e.Table(); err == nil {
				says[2] = string(table.Database) + "." + string(table.Name)
			}
			return says
		}
		var whole []string
		testalloc.Within(t, expansion*len(body), func() { whole = read(body) })
		for size := range min(len(body), 64) {
			if cut := read(body[:size]); Type(kind) != CompressedQuery && !slices.EqualFunc(cut, whole, func(a, b string) bool { return a == "" || a == b }) {
				t.Fatalf("its first %d bytes say %q, and all of them %q", size, cut, whole)
			}
		}
	})
}

// FuzzPayload checks that a compressed transaction ends, and takes no memory for events that it lacks.
func FuzzPayload(f *testing.F) {
	event := func(size uint32) []byte {
		return append(binary.LittleEndian.AppendUint32([]byte("0000\x10\x01\x00\x00\x00"), size), "000000xid"...)
	}
	packer, err := zstd.NewWriter(nil)
	if err != nil {
		f.Fatal(err)
	}
	packed := packer.EncodeAll(event(headerBytes+3), nil)
	f.Add(append([]byte{1, 1, byte(len(packed)), 2, 1, 0, 3, 1, headerBytes + 3, 0}, packed...))
	f.Add(append([]byte("\x01\x01\x16\x02\x03\xfc\xff\x00\x00"), event(headerBytes+3)...))
	f.Add(append([]byte("\x01\x09\xfe\x00\x00\x00\x40\x00\x00\x00\x00\x02\x03\xfc\xff\x00\x00"), event(512<<20)...))
	f.Fuzz(func(t *testing.T, body []byte) {
		var p payloadReader
		limit := expansion * len(body)
		err := p.open(Event{}, frames{rest: append(make([]byte, headerBytes), body...)}, false)
		if p.zstd != nil {
			defer p.zstd.Close()
			limit = 3*maxWindow + 50*limit
		}
		testalloc.Within(t, limit, func() {
			for more := err == nil; more; more = err == nil && p.left > 0 {
				left := p.left
				var e Event
				if e, err = p.next(); err == nil && p.left != left-headerBytes-len(e.Body) {
					t.Fatalf("an event of %d bytes leaves %d of %d", len(e.Body), p.left, left)
				}
			}
		})
	})
}
