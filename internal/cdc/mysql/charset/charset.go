// Package charset converts text from MySQL's character sets to UTF-8, as the server does.
package charset

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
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
	if l, ok := legacies[name]; ok {
		return l.decode, true
	}
	d, ok := decoders[name]
	return d, ok
}

var decoders = map[string]Decoder{
	"utf8mb4": fromUTF8, "utf8mb3": fromUTF8, "utf8": fromUTF8, "binary": fromUTF8,
	"ucs2": fromUTF16(binary.BigEndian), "utf16": fromUTF16(binary.BigEndian), "utf16le": fromUTF16(binary.LittleEndian),
	"utf32": fromUTF32,
	"ascii": func(dst, raw []byte) ([]byte, bool) { return append(dst, raw...), isASCII(raw) },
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
