package value

import (
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// moment is a date or a span of time as MySQL has it, which need not be in any calendar.
type moment struct {
	year, month, day     uint32
	hour, minute, second uint32
	micros               uint32
	negative             bool
}

func temporal(c *schema.Column, read func(cell []byte) moment) Encoder {
	scale := c.Scale
	switch c.Type {
	case schema.Date:
		return func(dst, cell []byte) ([]byte, error) { return read(cell).appendDate(dst), nil }
	case schema.Time:
		return func(dst, cell []byte) ([]byte, error) { return read(cell).appendTime(dst, scale), nil }
	}
	return func(dst, cell []byte) ([]byte, error) { return read(cell).appendDateTime(dst, scale), nil }
}

func tens(n uint32) byte { return '0' + byte(n/10%10) }
func ones(n uint32) byte { return '0' + byte(n%10) }

func (m moment) appendDate(dst []byte) []byte {
	return append(dst, tens(m.year/100), ones(m.year/100), tens(m.year), ones(m.year), '-', tens(m.month), ones(m.month), '-', tens(m.day), ones(m.day))
}

func (m moment) appendTime(dst []byte, scale int) []byte {
	if m.negative {
		dst = append(dst, '-')
	}
	if m.hour >= 100 {
		dst = append(dst, ones(m.hour/100))
	}
	dst = append(dst, tens(m.hour), ones(m.hour), ':', tens(m.minute), ones(m.minute), ':', tens(m.second), ones(m.second))
	if scale == 0 {
		return dst
	}
	dst = appendDigits(append(dst, '.'), m.micros, 6)
	return dst[:len(dst)-6+min(scale, 6)]
}

func (m moment) appendDateTime(dst []byte, scale int) []byte {
	return m.appendTime(append(m.appendDate(dst), ' '), scale)
}

// selectedDate reads a cell that leaves out its trailing zeros, as selectedTime does.
func selectedDate(cell []byte) moment {
	var b [11]byte
	copy(b[:], cell)
	return moment{
		year: uint32(b[0]) | uint32(b[1])<<8, month: uint32(b[2]), day: uint32(b[3]),
		hour: uint32(b[4]), minute: uint32(b[5]), second: uint32(b[6]), micros: uint32(wire.LittleEndian(b[7:])),
	}
}

func selectedTime(cell []byte) moment {
	var b [12]byte
	copy(b[:], cell)
	days := uint32(wire.LittleEndian(b[1:5]))
	return moment{negative: b[0] != 0, hour: 24*days + uint32(b[5]), minute: uint32(b[6]), second: uint32(b[7]), micros: uint32(wire.LittleEndian(b[8:]))}
}

func loggedYear(dst, cell []byte) ([]byte, error) {
	year := wire.LittleEndian(cell)
	if year > 0 {
		year += 1900
	}
	return strconv.AppendUint(dst, year, 10), nil
}

var loggedMoments = map[binlog.Storage]func(cell []byte) moment{
	binlog.Date: func(cell []byte) moment {
		n := uint32(wire.LittleEndian(cell))
		return moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
	},
	binlog.DateTime: func(cell []byte) moment {
		return unpackDateTime(wire.BigEndian(cell[:5])&^(1<<39), fraction(cell[5:]))
	},
	binlog.Timestamp: func(cell []byte) moment { return instant(wire.BigEndian(cell[:4]), fraction(cell[4:])) },
	binlog.Time: func(cell []byte) moment { // one number with its fraction, offset by half its range
		n, negative := magnitude(int64(wire.BigEndian(cell)) - 1<<(8*len(cell)-1))
		extra := len(cell) - 3
		return unpackTime(n>>(8*extra), uint32(n&(1<<(8*extra)-1))*fractionUnits[extra], negative)
	},
	binlog.OldTimestamp: func(cell []byte) moment { return instant(wire.LittleEndian(cell), 0) },
	binlog.OldDateTime: func(cell []byte) moment { // the number 20060102150405
		n := wire.LittleEndian(cell)
		date, clock := uint32(n/1e6), uint32(n%1e6)
		return moment{year: date / 1e4, month: date / 100 % 100, day: date % 100, hour: clock / 1e4, minute: clock / 100 % 100, second: clock % 100}
	},
	binlog.OldTime: func(cell []byte) moment {
		n, negative := magnitude(int64(wire.LittleEndian(cell)<<40) >> 40)
		return moment{negative: negative, hour: uint32(n / 1e4), minute: uint32(n / 100 % 100), second: uint32(n % 100)}
	},
}

// fractionUnits is the microseconds that a fraction of so many bytes counts in.
var fractionUnits = [4]uint32{0, 10000, 100, 1}

func fraction(b []byte) uint32 { return uint32(wire.BigEndian(b)) * fractionUnits[len(b)] }

func magnitude(n int64) (_ uint64, negative bool) { return uint64(max(n, -n)), n < 0 }

func unpackTime(n uint64, micros uint32, negative bool) moment {
	return moment{negative: negative, hour: uint32(n >> 12 & 1023), minute: uint32(n >> 6 & 63), second: uint32(n & 63), micros: micros}
}

func unpackDateTime(n uint64, micros uint32) moment {
	m, months := unpackTime(n&(1<<17-1), micros, false), uint32(n>>22)
	m.year, m.month, m.day = months/13, months%13, uint32(n>>17&31)
	return m
}

func instant(seconds uint64, micros uint32) moment {
	if seconds == 0 && micros == 0 {
		return moment{}
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	clock := uint32(seconds % (24 * 3600))
	return moment{year: uint32(year), month: uint32(month), day: uint32(day), hour: clock / 3600, minute: clock / 60 % 60, second: clock % 60, micros: micros}
}
