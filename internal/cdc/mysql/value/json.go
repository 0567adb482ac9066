package value

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// The kinds of value in MySQL's binary JSON.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	literal
	int16Kind
	uint16Kind
	int32Kind
	uint32Kind
	int64Kind
	uint64Kind
	doubleKind
	stringKind
	opaqueKind = 15
)

// maxDepth is above the server's limit of 100.
const maxDepth = 200

// textBytes is more than the text of so many bytes can take. Only a document whose offsets lead
// to the same values again and again gets past it.
func textBytes(stored int) int { return 8*stored + 64 }

// element is a JSON value at the start of some bytes.
type element struct {
	kind byte
	data []byte
}

// document returns the root of a cell. An empty one stands for null.
func document(cell []byte) element {
	if len(cell) == 0 {
		return element{literal, []byte{0}}
	}
	return element{cell[0], cell[1:]}
}

// container is an object or an array: its size, where its keys and values are, and then these.
type container struct {
	data   []byte
	object bool
	width  int // of a count or an offset
	count  int
}

func (e element) open() (c container, ok bool) {
	c = container{data: e.data, object: e.kind <= largeObject, width: 2 << (e.kind & 1)}
	in := wire.Cursor{Rest: e.data}
	c.count = in.Int(c.width)
	return c, e.kind <= largeArray && c.entry(c.count) <= len(e.data)
}

// entry returns the offset at which a value is described.
func (c container) entry(i int) int {
	offset := 2*c.width + i*(1+c.width)
	if c.object {
		offset += c.count * (c.width + 2)
	}
	return offset
}

func (c container) key(i int) ([]byte, bool) {
	entry, in := wire.Cursor{Rest: c.data[2*c.width+i*(c.width+2):]}, wire.Cursor{Rest: c.data}
	in.Bytes(entry.Int(c.width))
	key := in.Bytes(entry.Int(2))
	return key, !in.Short
}

// value has no data if its offset is wrong, which no kind accepts.
func (c container) value(i int) element {
	entry := c.data[c.entry(i):c.entry(i+1)]
	kind, field := entry[0], entry[1:]
	if kind >= literal && kind <= uint16Kind || c.width == 4 && (kind == int32Kind || kind == uint32Kind) {
		return element{kind, field}
	}
	if offset := wire.LittleEndian(field); offset >= uint64(c.entry(c.count)) && offset < uint64(len(c.data)) {
		return element{kind, c.data[offset:]}
	}
	return element{kind: kind}
}

// printer prints JSON as SELECT does.
type printer struct {
	// old is for MySQL 5.7, which gives a whole double no point, and has all binary strings in base64.
	old bool
	// end bounds the length of dst.
	end int
}

func (p printer) appendCell(dst, cell []byte) ([]byte, error) {
	p.end = len(dst) + textBytes(len(cell))
	return p.append(dst, document(cell), 0)
}

// selectedJSON mends the one fault in a server's own text: older ones break the lines of
// base64 without an escape.
func selectedJSON(dst, cell []byte) ([]byte, error) {
	if bytes.IndexByte(cell, '\n') >= 0 {
		cell = bytes.ReplaceAll(cell, []byte("\n"), []byte(`\n`))
	}
	return append(dst, cell...), nil
}

func (p printer) append(dst []byte, e element, depth int) (_ []byte, err error) {
	if len(dst) > p.end {
		return dst, errMalformed
	} else if e.kind > largeArray {
		return p.appendScalar(dst, e)
	}
	c, ok := e.open()
	if !ok || depth > maxDepth {
		return dst, errMalformed
	}
	dst = append(dst, brackets(c.object)[0])
	for i := 0; i < c.count && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if c.object {
			key, ok := c.key(i)
			if !ok {
				return dst, errMalformed
			}
			dst = append(appendQuoted(dst, key), ": "...)
		}
		dst, err = p.append(dst, c.value(i), depth+1)
	}
	return append(dst, brackets(c.object)[1]), err
}

func brackets(object bool) string {
	if object {
		return "{}"
	}
	return "[]"
}

func (p printer) appendScalar(dst []byte, e element) (_ []byte, err error) {
	in := wire.Cursor{Rest: e.data}
	switch e.kind {
	case literal:
		if n := in.Int(1); n < 3 {
			dst = append(dst, [...]string{"null", "true", "false"}[n]...)
		} else {
			err = errMalformed
		}
	case int16Kind, int32Kind, int64Kind:
		dst, err = appendSigned(dst, in.Bytes(2<<((e.kind-int16Kind)/2)))
	case uint16Kind, uint32Kind, uint64Kind:
		dst, err = appendUnsigned(dst, in.Bytes(2<<((e.kind-uint16Kind)/2)))
	case doubleKind:
		if f := Float(in.Bytes(8)); math.Abs(f) <= math.MaxFloat64 {
			dst = p.appendDouble(dst, f)
		} else {
			err = errMalformed
		}
	case stringKind:
		dst = appendQuoted(dst, counted(&in))
	case opaqueKind:
		dst, err = p.appendOpaque(dst, binlog.Storage(in.Uint(1)), counted(&in))
	default:
		err = errMalformed
	}
	if in.Short {
		err = errMalformed
	}
	return dst, err
}

func counted(in *wire.Cursor) []byte {
	length, size := binary.Uvarint(in.Rest)
	if size <= 0 {
		return in.Bytes(-1)
	}
	in.Bytes(size)
	return in.Bytes(int(length))
}

// appendDouble uses an exponent for what is tiny, or huge and whole.
func (p printer) appendDouble(dst []byte, f float64) []byte {
	start, size := len(dst), math.Abs(f)
	if f == 0 || size >= 1e-15 && size < 1e16 {
		if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') >= 0 || p.old && size < 1e15 {
			return dst
		} else if size < 1e15 {
			return append(dst, ".0"...)
		}
	}
	dst = strconv.AppendFloat(dst[:start], f, 'e', -1, 64)
	if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
		dst = append(dst[:start+plus], dst[start+plus+1:]...)
	}
	return dst
}

var escapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i, b := range text {
		if b >= ' ' && escapes[b] == 0 {
			continue
		}
		if dst, done = append(dst, text[done:i]...), i+1; escapes[b] != 0 {
			dst = append(dst, '\\', escapes[b])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
	}
	return append(append(dst, text[done:]...), '"')
}

// appendOpaque prints an SQL value that JSON has no kind for.
func (p printer) appendOpaque(dst []byte, of binlog.Storage, data []byte) ([]byte, error) {
	const varString = 253
	if of == varString && !p.old {
		return appendQuoted(dst, data), nil
	}
	n, negative := magnitude(int64(wire.LittleEndian(data[:min(len(data), 8)])))
	whole, micros := n>>24, uint32(n&(1<<24-1))
	switch of {
	case binlog.Decimal:
		if len(data) < 2 {
			return dst, errMalformed
		}
		return appendDecimal(dst, data[2:], int(data[0]), int(data[1]))
	case binlog.Date:
		dst = unpackDateTime(whole, 0).appendDate(append(dst, '"'))
	case binlog.OldTime:
		dst = unpackTime(whole, micros, negative).appendTime(append(dst, '"'), 6)
	case binlog.OldDateTime, binlog.OldTimestamp:
		dst = unpackDateTime(whole, micros).appendDateTime(append(dst, '"'), 6)
	default:
		const line = 57 // bytes, in 76 characters
		dst = append(strconv.AppendUint(append(dst, `"base64:type`...), uint64(of), 10), ':')
		for ; len(data) > line; data = data[line:] {
			dst = append(base64.StdEncoding.AppendEncode(dst, data[:line]), `\n`...)
		}
		dst = base64.StdEncoding.AppendEncode(dst, data)
	}
	return append(dst, '"'), nil
}
