// Package charset converts text from MySQL's character sets to UTF-8, as the server does.
package charset

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// Decoder converts from one character set. It is safe for concurrent use.
type Decoder func(dst, raw []byte) ([]byte, bool)

// Append adds raw to dst as UTF-8. If raw is no text in the character set, it adds the
// bytes as they are, and returns false.
func (d Decoder) Append(dst, raw []byte) ([]byte, bool) {
	if out, ok := d(dst, raw); ok {
		return out, true
	}
	return append(dst, raw...), false
}

// Lookup returns the decoder for a character set, by its name on the server.
func Lookup(name string) (Decoder, bool) {
	d, ok := decoders[name]
	return d, ok
}

// The strings are pairs: a character of the web's standard, and what the server has for it.
var decoders = map[string]Decoder{
	"utf8mb4": fromUTF8, "utf8mb3": fromUTF8, "utf8": fromUTF8, "binary": fromUTF8,
	"ucs2": fromUTF16(binary.BigEndian), "utf16": fromUTF16(binary.BigEndian), "utf16le": fromUTF16(binary.LittleEndian),
	"utf32": fromUTF32,
	"ascii": func(dst, raw []byte) ([]byte, bool) { return append(dst, raw...), isASCII(raw) },

	"latin1":   singleByte(charmap.Windows1252, ""),
	"latin2":   singleByte(charmap.ISO8859_2, ""),
	"latin5":   singleByte(charmap.ISO8859_9, ""),
	"latin7":   singleByte(charmap.ISO8859_13, ""),
	"greek":    singleByte(charmap.ISO8859_7, ""),
	"hebrew":   singleByte(charmap.ISO8859_8, ""),
	"tis620":   singleByte(charmap.Windows874, ""),
	"cp1250":   singleByte(charmap.Windows1250, ""),
	"cp1251":   singleByte(charmap.Windows1251, ""),
	"cp1256":   singleByte(charmap.Windows1256, ""),
	"cp1257":   singleByte(charmap.Windows1257, ""),
	"cp850":    singleByte(charmap.CodePage850, ""),
	"cp852":    singleByte(charmap.CodePage852, ""),
	"cp866":    singleByte(charmap.CodePage866, ""),
	"koi8r":    singleByte(charmap.KOI8R, ""),
	"koi8u":    singleByte(charmap.KOI8U, ""),
	"macroman": singleByte(charmap.Macintosh, ""),

	"gbk":     multiByte(simplifiedchinese.GBK, ""),
	"gb2312":  multiByte(simplifiedchinese.GBK, ""),
	"gb18030": multiByte(simplifiedchinese.GB18030, ""),
	"big5":    multiByte(traditionalchinese.Big5, ""),
	"euckr":   multiByte(korean.EUCKR, ""),
	"sjis":    multiByte(japanese.ShiftJIS, ""),
	"cp932":   multiByte(japanese.ShiftJIS, ""),
	"ujis":    multiByte(japanese.EUCJP, ""),
	"eucjpms": multiByte(japanese.EUCJP, ""),
}

func isASCII(raw []byte) bool {
	for _, b := range raw {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func fromUTF8(dst, raw []byte) ([]byte, bool) { return append(dst, raw...), utf8.Valid(raw) }

func fromUTF16(order binary.ByteOrder) Decoder {
	return func(dst, raw []byte) ([]byte, bool) {
		for ; len(raw) >= 2; raw = raw[2:] {
			r := rune(order.Uint16(raw))
			if utf16.IsSurrogate(r) {
				if raw = raw[2:]; len(raw) < 2 {
					return dst, false
				}
				if r = utf16.DecodeRune(r, rune(order.Uint16(raw))); r == utf8.RuneError {
					return dst, false
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
		return dst, len(raw) == 0
	}
}

func fromUTF32(dst, raw []byte) ([]byte, bool) {
	for ; len(raw) >= 4 && utf8.ValidRune(rune(binary.BigEndian.Uint32(raw))); raw = raw[4:] {
		dst = utf8.AppendRune(dst, rune(binary.BigEndian.Uint32(raw)))
	}
	return dst, len(raw) == 0
}

func substitutes(pairs string) *strings.Replacer {
	return strings.NewReplacer(strings.Split(pairs, "")...)
}

func singleByte(m *charmap.Charmap, pairs string) Decoder {
	var table [256]rune
	replacer := substitutes(pairs)
	for b := range table {
		r := m.DecodeByte(byte(b))
		if r == utf8.RuneError && b < 0xa0 { // a control character
			r = rune(b)
		}
		table[b], _ = utf8.DecodeRuneInString(replacer.Replace(string(r)))
	}
	return func(dst, raw []byte) ([]byte, bool) {
		for _, b := range raw {
			if table[b] == utf8.RuneError {
				return dst, false
			}
			dst = utf8.AppendRune(dst, table[b])
		}
		return dst, true
	}
}

func multiByte(e encoding.Encoding, pairs string) Decoder {
	decoder, replacer := e.NewDecoder(), substitutes(pairs) // none of these decoders has a state
	var replaced []rune
	for pair := range slices.Chunk([]rune(pairs), 2) {
		replaced = append(replaced, pair[0])
	}
	rare := string(replaced)
	return func(dst, raw []byte) ([]byte, bool) {
		if isASCII(raw) {
			return append(dst, raw...), true
		}
		dst = slices.Grow(dst, 3*len(raw))
		text := dst[len(dst):cap(dst)]
		n, _, err := decoder.Transform(text, raw, true)
		if text = text[:n]; err != nil || bytes.ContainsRune(text, utf8.RuneError) {
			return dst, false
		}
		if bytes.ContainsAny(text, rare) {
			return append(dst, replacer.Replace(string(text))...), true
		}
		return dst[:len(dst)+n], true
	}
}
