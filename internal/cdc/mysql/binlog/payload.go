package binlog

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// maxWindow is the memory that zstd's strongest level needs.
const maxWindow = 128 << 20

// frames reads one packet, of which it holds no more than a frame.
type frames struct {
	conn *wire.Conn
	rest []byte
	more bool
	sum  uint32
}

func (f *frames) Read(p []byte) (n int, err error) {
	for len(f.rest) == 0 {
		if !f.more {
			return 0, io.EOF
		}
		if f.rest, f.more, err = f.conn.Frame(); err != nil {
			return 0, err
		}
	}
	n = copy(p, f.rest)
	f.sum, f.rest = crc32.Update(f.sum, crc32.IEEETable, p[:n]), f.rest[n:]
	return n, nil
}

// payloadReader unpacks one of MySQL's compressed transactions while it arrives.
type payloadReader struct {
	// left is the bytes of the events that are still to come.
	left int

	end       uint32
	checksums bool
	packet    frames
	packed    io.LimitedReader
	events    io.Reader
	zstd      *zstd.Decoder
	buffer    []byte
}

func (p *payloadReader) open(outer Event, packet frames, checksums bool) (err error) {
	const (
		packedSize, algorithm, plainSize = 1, 2, 3
		isZstd, isPlain                  = 0, 255
	)
	var fields [plainSize + 1]int
	in := wire.Cursor{Rest: packet.rest[headerBytes:]}
	for field := in.Packed(); field != 0; field = in.Packed() {
		if value := (wire.Cursor{Rest: in.Counted()}); uint(field) < uint(len(fields)) {
			fields[field] = value.Packed()
		}
	}
	if in.Short {
		return malformed("compressed transaction")
	}
	packet.sum, packet.rest = crc32.ChecksumIEEE(packet.rest[:len(packet.rest)-len(in.Rest)]), in.Rest
	p.end, p.checksums, p.packet = outer.End, checksums, packet
	p.packed = io.LimitedReader{R: &p.packet, N: int64(fields[packedSize])}
	switch fields[algorithm] {
	case isPlain:
		p.events, p.left = &p.packed, fields[packedSize]
		return nil
	case isZstd:
		if p.zstd == nil {
			if p.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err != nil {
				return err
			}
		}
		p.events, p.left = p.zstd, fields[plainSize]
		return p.zstd.Reset(&p.packed)
	}
	return fmt.Errorf("the binlog has a transaction in the unknown compression %d; set binlog_transaction_compression=OFF", fields[algorithm])
}

// next gives the last event the end of the whole, and only after the checksum has matched.
func (p *payloadReader) next() (Event, error) {
	if err := p.read(headerBytes); err != nil {
		return Event{}, err
	}
	e, size := parseHeader(p.buffer)
	if err := p.read(size - headerBytes); err != nil {
		return Event{}, err
	}
	if e.Body, e.End = p.buffer, 0; p.left > 0 {
		return e, nil
	}
	e.End = p.end
	return e, p.finish()
}

func (p *payloadReader) read(n int) (err error) {
	if n < 0 || n > min(p.left, maxEventBytes) {
		return malformed("compressed transaction")
	}
	p.left -= n
	if p.buffer, err = fill(p.buffer, p.events, n); err != nil {
		return fmt.Errorf("unpack a compressed transaction: %w", err)
	}
	return nil
}

func (p *payloadReader) finish() error {
	if _, err := io.Copy(io.Discard, &p.packet); err != nil {
		return err
	}
	const residue = 0x2144df1c // the CRC of any bytes that end with their own
	if p.checksums && p.packet.sum != residue {
		return errChecksum
	}
	return nil
}
