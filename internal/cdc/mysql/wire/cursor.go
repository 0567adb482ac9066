package wire

import "encoding/binary"

// Cursor reads little-endian fields. Past the end of its bytes it yields nothing and zeros,
// so a decoder asks only once whether they were enough.
type Cursor struct {
	Rest  []byte
	Short bool
}

// Bytes takes n bytes.
func (c *Cursor) Bytes(n int) []byte {
	if uint(n) > uint(len(c.Rest)) {
		c.Rest, c.Short = nil, true
		return nil
	}
	b := c.Rest[:n]
	c.Rest = c.Rest[n:]
	return b
}

// Uint takes an integer of n bytes.
func (c *Cursor) Uint(n int) uint64 { return LittleEndian(c.Bytes(n)) }

// Int is Uint for a length or a count.
func (c *Cursor) Int(n int) int { return int(c.Uint(n)) }

// Packed takes a length-encoded integer.
func (c *Cursor) Packed() int {
	switch first := c.Int(1); first {
	case 0xfc:
		return c.Int(2)
	case 0xfd:
		return c.Int(3)
	case 0xfe:
		return c.Int(8)
	default:
		return first
	}
}

// Counted takes the bytes that follow their length-encoded number.
func (c *Cursor) Counted() []byte { return c.Bytes(c.Packed()) }

// LittleEndian reads an integer of up to 8 bytes.
func LittleEndian(b []byte) (n uint64) {
	switch len(b) {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	}
	for i, x := range b {
		n |= uint64(x) << (8 * i)
	}
	return n
}

// BigEndian reads an integer of up to 8 bytes.
func BigEndian(b []byte) (n uint64) {
	for _, x := range b {
		n = n<<8 | uint64(x)
	}
	return n
}

// Bit reports whether a bit of a bitmap is set.
func Bit(bitmap []byte, i int) bool { return i>>3 < len(bitmap) && bitmap[i>>3]&(1<<(i&7)) != 0 }
