package binlog

import (
	"bytes"
	"compress/flate"
	"io"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// keptBytes is the most memory that a buffer holds on to after an outsize event.
const keptBytes = 1 << 20

// resize returns a buffer of n bytes, in the memory of b if that suits.
func resize(b []byte, n int) []byte {
	if cap(b) > keptBytes && n <= keptBytes {
		b = nil
	}
	return slices.Grow(b[:0], n)[:n]
}

// Inflater unpacks what MariaDB has compressed. A result is valid until the next.
type Inflater struct {
	in    bytes.Reader
	flate io.ReadCloser
	out   []byte
}

// Column unpacks the value of a COMPRESSED column.
func (f *Inflater) Column(cell []byte) ([]byte, error) {
	const bare = 0x08 // with no zlib header
	switch {
	case len(cell) == 0:
		return cell, nil
	case cell[0] == 0: // too short to gain
		return cell[1:], nil
	}
	return f.inflate(cell, cell[0]&bare == 0)
}

func (f *Inflater) event(data []byte) ([]byte, error) { return f.inflate(data, true) }

func (f *Inflater) inflate(data []byte, wrapped bool) ([]byte, error) {
	in := wire.Cursor{Rest: data}
	header := in.Int(1)
	size := wire.BigEndian(in.Bytes(header & 7))
	if wrapped {
		in.Bytes(2)
	}
	if in.Short || header>>4 != 8 || size > maxEventBytes {
		return nil, malformed("compressed data")
	}
	f.in.Reset(in.Rest)
	if f.flate == nil {
		f.flate = flate.NewReader(&f.in)
	} else if err := f.flate.(flate.Resetter).Reset(&f.in, nil); err != nil {
		return nil, err
	}
	f.out = resize(f.out, int(size))
	if _, err := io.ReadFull(f.flate, f.out); err != nil {
		return nil, malformed("compressed data")
	}
	return f.out, nil
}
