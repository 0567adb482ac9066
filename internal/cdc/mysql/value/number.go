package value

import (
	"math"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

func appendUnsigned(dst, cell []byte) ([]byte, error) {
	return strconv.AppendUint(dst, wire.LittleEndian(cell), 10), nil
}

func appendSigned(dst, cell []byte) ([]byte, error) {
	unused := uint(64 - 8*len(cell))
	return strconv.AppendInt(dst, int64(wire.LittleEndian(cell)<<unused)>>unused, 10), nil
}

func appendBits(dst, cell []byte) ([]byte, error) {
	return strconv.AppendUint(dst, wire.BigEndian(cell), 10), nil
}

// Float returns the number in the cell of a FLOAT or a DOUBLE.
func Float(cell []byte) float64 {
	if len(cell) == 4 {
		return float64(math.Float32frombits(uint32(wire.LittleEndian(cell))))
	}
	return math.Float64frombits(wire.LittleEndian(cell))
}

func appendFloat(dst, cell []byte) ([]byte, error) {
	switch f := Float(cell); {
	case len(cell) != 4 && len(cell) != 8:
		return dst, errMalformed
	case math.IsInf(f, 1): // only a vector can hold these
		return append(dst, "Infinity"...), nil
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...), nil
	default:
		return strconv.AppendFloat(dst, f, 'g', -1, 8*len(cell)), nil
	}
}

func appendVector(dst, cell []byte) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := 0; i < len(cell) && err == nil; i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendFloat(dst, cell[i:min(i+4, len(cell))])
	}
	return append(dst, ']'), err
}

// appendDigits adds the last digits of n, with leading zeros.
func appendDigits(dst []byte, n uint32, digits int) []byte {
	start := len(dst)
	dst = slices.Grow(dst, digits)[:start+digits]
	for i := len(dst) - 1; i >= start; i-- {
		dst[i], n = '0'+byte(n%10), n/10
	}
	return dst
}

// selectedDecimal drops the zeros of ZEROFILL.
func selectedDecimal(dst, cell []byte) ([]byte, error) {
	for len(cell) > 1 && cell[0] == '0' && cell[1] != '.' {
		cell = cell[1:]
	}
	return append(dst, cell...), nil
}

// appendDecimal reads groups of nine digits, with a shorter one at either end. The first
// bit is set unless the number is negative, and then all bits are inverted.
func appendDecimal(dst, cell []byte, precision, scale int) ([]byte, error) {
	var plain [40]byte
	whole := precision - scale
	if whole < 0 || len(cell) == 0 || len(cell) > len(plain) || len(cell) != binlog.DecimalBytes(whole)+binlog.DecimalBytes(scale) {
		return dst, errMalformed
	}
	in := plain[:copy(plain[:], cell)]
	if in[0] ^= 0x80; in[0]&0x80 != 0 {
		dst = append(dst, '-')
		for i := range in {
			in[i] = ^in[i]
		}
	}
	var room [96]byte
	digits := room[:0]
	group := func(n int) {
		size := binlog.DecimalBytes(n)
		digits, in = appendDigits(digits, uint32(wire.BigEndian(in[:size])), n), in[size:]
	}
	digits = append(digits, '0')
	group(whole % 9)
	for range whole / 9 {
		group(9)
	}
	if scale > 0 {
		digits = append(digits, '.')
	}
	for left := scale; left > 0; left -= 9 {
		group(min(left, 9))
	}
	return selectedDecimal(dst, digits)
}
