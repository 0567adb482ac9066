package value

import (
	"net/netip"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

func appendUUID(dst, cell []byte) ([]byte, error) { return gtid.AppendUUID(dst, cell), nil }

func appendInet4(dst, cell []byte) ([]byte, error) {
	return netip.AddrFrom4([4]byte(cell)).AppendTo(dst), nil
}

// appendInet6 prints as MariaDB does. Unlike netip, that shortens even a single group of
// zeros, and knows addresses that are compatible with IPv4.
func appendInet6(dst, cell []byte) ([]byte, error) {
	var groups [8]uint64
	gap, gapEnd, run := -1, -1, 0
	for i := range groups {
		if groups[i] = wire.BigEndian(cell[2*i : 2*i+2]); groups[i] != 0 {
			run = 0
		} else if run++; run > gapEnd-gap {
			gap, gapEnd = i+1-run, i+1
		}
	}
	switch {
	case gap == 0 && gapEnd == 6:
		return appendInet4(append(dst, "::"...), cell[12:])
	case gap == 0 && gapEnd == 5 && groups[5] == 0xffff:
		return appendInet4(append(dst, "::ffff:"...), cell[12:])
	}
	for i, group := range groups {
		switch {
		case i == gap:
			dst = append(dst, "::"...)
		case i > gap && i < gapEnd:
		case i == 0 || i == gapEnd:
			dst = strconv.AppendUint(dst, group, 16)
		default:
			dst = strconv.AppendUint(append(dst, ':'), group, 16)
		}
	}
	return dst, nil
}
