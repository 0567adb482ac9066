package charset

import (
	"bytes"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// legacy is a character set that extends ASCII: a standard, and where the server departs from it.
type legacy struct {
	standard encoding.Encoding
	// width returns the bytes of a character that is not ASCII, from its first two.
	width   func(lead, next byte) int
	patches []patch

	once sync.Once
	// table is by code, which is a character's last two bytes. For one of three, it lacks the top bit.
	table []rune
}

// patch gives consecutive characters to a rectangle of codes, row by row.
type patch struct {
	first, last int
	from        rune
}

const (
	thirdPlane    = 0x8f               // what EUC puts before a code of two bytes
	gbReplacement = "\x84\x31\xa4\x37" // U+FFFD in GB18030, where it is a character like any other
)

func single(byte, byte) int { return 1 }
func double(byte, byte) int { return 2 }

func shiftJIS(lead, _ byte) int {
	if lead >= 0xa1 && lead <= 0xdf {
		return 1
	}
	return 2
}

func eucJP(lead, _ byte) int {
	if lead == thirdPlane {
		return 3
	}
	return 2
}

func gb18030(_, next byte) int {
	if next <= '9' {
		return 4
	}
	return 2
}

// standardRune returns RuneError unless the bytes are one character.
func (l *legacy) standardRune(char ...byte) rune {
	var text [16]byte
	n, _, err := l.standard.NewDecoder().Transform(text[:], char, true)
	if r, size := utf8.DecodeRune(text[:n]); err == nil && size == n {
		return r
	}
	return utf8.RuneError
}

func (l *legacy) fill() {
	l.table = make([]rune, 1<<16)
	for code := range l.table {
		high, low := byte(code>>8), byte(code)
		switch r := &l.table[code]; {
		case high == 0:
			if *r = l.standardRune(low); *r == utf8.RuneError && low < 0xa0 { // a control character
				*r = rune(low)
			}
		case high < 0x80 && l.width(thirdPlane, 0) == 3:
			*r = l.standardRune(thirdPlane, high|0x80, low)
		case high >= 0x80 && l.width(high, low) == 2:
			*r = l.standardRune(high, low)
		default:
			*r = utf8.RuneError
		}
	}
	for _, p := range l.patches {
		for code, r := p.first, p.from; code <= p.last; code++ {
			if low := byte(code); low >= byte(p.first) && low <= byte(p.last) && low != 0x7f {
				l.table[code], r = r, r+1
			}
		}
	}
}

func (l *legacy) decode(dst, raw []byte) ([]byte, bool) {
	l.once.Do(l.fill)
	for len(raw) > 0 {
		if raw[0] < utf8.RuneSelf {
			dst, raw = append(dst, raw[0]), raw[1:]
			continue
		}
		width, r := l.width(raw[0], raw[min(1, len(raw)-1)]), utf8.RuneError
		switch {
		case width > len(raw):
		case width == 1:
			r = l.table[raw[0]]
		case width == 2:
			r = l.table[int(raw[0])<<8|int(raw[1])]
		case width == 3 && raw[1] > 0x80:
			r = l.table[int(raw[1]&0x7f)<<8|int(raw[2])]
		case width == 4:
			r = l.standardRune(raw[:4]...)
		}
		if r == utf8.RuneError && (width != 4 || !bytes.HasPrefix(raw, []byte(gbReplacement))) {
			return dst, false
		}
		dst, raw = utf8.AppendRune(dst, r), raw[width:]
	}
	return dst, true
}
