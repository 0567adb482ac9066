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

// fill reads n bytes, into the memory of b if that suits. It takes more only as they arrive,
// since n is just what the data has announced.
func fill(b []byte, from io.Reader, n int) (_ []byte, err error) {
	if cap(b) > keptBytes && n <= keptBytes {
		b = nil
	}
	for b = b[:0]; len(b) < n && err == nil; {
		step := min(n-len(b), max(len(b), keptBytes))
		b = slices.Grow(b, step)[:len(b)+step]
		_, err = io.ReadFull(from, b[len(b)-step:])
	}
	return b, err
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

func (f *Inflater) inflate(data []byte, wrapped bool) (_ []byte, err error) {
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
	if f.out, err = fill(f.out, f.flate, int(size)); err != nil {
		return nil, malformed("compressed data")
	}
	return f.out, nil
}
