package postgres

import (
	"bytes"
	"encoding/binary"
	"time"
)

// epochMicros is 2000-01-01, from which the protocol counts.
const epochMicros = 946_684_800_000_000

// cursor reads a message. Past the end it returns zeros, and notes that.
type cursor struct {
	rest  []byte
	short bool
}

var zeros [8]byte

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return zeros[:]
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte      { return c.take(1)[0] }
func (c *cursor) uint16() uint16  { return binary.BigEndian.Uint16(c.take(2)) }
func (c *cursor) uint32() uint32  { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) uint64() uint64  { return binary.BigEndian.Uint64(c.take(8)) }
func (c *cursor) time() time.Time { return time.UnixMicro(int64(c.uint64()) + epochMicros) }

func (c *cursor) string() string {
	text := string(c.take(bytes.IndexByte(c.rest, 0)))
	c.take(1)
	return text
}

// cell is one value of a tuple.
type cell struct {
	kind byte
	text []byte
}

// The kinds of cell.
const (
	cellNull      = 'n'
	cellText      = 't'
	cellUnchanged = 'u' // a TOASTed value that an UPDATE has left alone
)

// tuple appends a tuple's cells, which are parts of the message.
func (c *cursor) tuple(cells []cell) []cell {
	for n := c.uint16(); n > 0 && !c.short; n-- {
		next := cell{kind: c.byte()}
		if next.kind == cellText {
			next.text = c.take(int(c.uint32()))
		} else if next.kind != cellNull && next.kind != cellUnchanged {
			c.take(-1) // nothing tells where it ends
		}
		cells = append(cells, next)
	}
	return cells
}
