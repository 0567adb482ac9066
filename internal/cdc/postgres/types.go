package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

const typmodHeader = 4 // which the typmods of strings and numerics count in

// resolve fills in what follows from the attribute's type.
func (a *attribute) resolve(types map[uint32]userType) {
	a.Base, a.BaseTypmod = a.Type, a.Typmod
	for types[a.Base].Kind == "d" {
		a.Base, a.BaseTypmod = types[a.Base].Base, types[a.Base].Typmod
	}
	switch base := types[a.Base]; {
	case base.Kind == "b":
		a.Operators = base.Schema
	case base.Kind == "e" && a.Base != a.Type:
		a.Cast = quote(base.Schema, base.Name)
	}
	a.Words = map[string]string{}
	for rest := []uint32{a.Type}; len(rest) > 0; rest = append(rest[1:], types[rest[0]].Parts...) { // no type contains itself
		maps.Copy(a.Words, types[rest[0]].Words)
	}
}

var plainTypes = map[uint32]source.Type{
	pgtype.BoolOID:   {Kind: source.Boolean},
	pgtype.Int2OID:   {Kind: source.SmallInt},
	pgtype.Int4OID:   {Kind: source.Int},
	pgtype.Int8OID:   {Kind: source.BigInt},
	pgtype.OIDOID:    {Kind: source.BigInt},
	pgtype.Float4OID: {Kind: source.Float},
	pgtype.Float8OID: {Kind: source.Double},
	pgtype.DateOID:   {Kind: source.Date},
	pgtype.UUIDOID:   {Kind: source.Varchar, Size: 36},
}

func (a *attribute) dorisType() source.Type {
	if t, ok := plainTypes[a.Base]; ok {
		return t
	}
	typmod := int(a.BaseTypmod)
	switch a.Base {
	case pgtype.BitOID:
		if typmod == 1 {
			return source.Type{Kind: source.Boolean}
		}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		if typmod < 0 {
			typmod = 6
		}
		return source.Type{Kind: source.DateTime, Scale: typmod}
	case pgtype.BPCharOID, pgtype.VarcharOID:
		if size := utf8.UTFMax * (typmod - typmodHeader); size > 0 && size <= source.MaxVarchar {
			return source.Type{Kind: source.Varchar, Size: size}
		}
	case pgtype.NumericOID:
		// The scale is 11 bits with a sign, and may exceed the precision.
		precision, scale := (typmod-typmodHeader)>>16, ((typmod-typmodHeader)&0x7ff^0x400)-0x400
		if digits := max(precision, precision-scale, scale); typmod >= typmodHeader && digits <= source.MaxDecimal {
			return source.Type{Kind: source.Decimal, Size: digits, Scale: max(scale, 0)}
		}
	}
	return source.Type{Kind: source.String}
}

// encode appends a value to buf, and returns it as a part of that. text is as the server
// prints it, with the pinned settings, in a query's result and in the log alike.
func encode(buf []byte, base uint32, text []byte) ([]byte, source.Value) {
	start, invalid := len(buf), false
	switch base {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float8OID, pgtype.TimestampOID:
		buf = append(buf, text...)
	case pgtype.BoolOID:
		if string(text) == "t" {
			buf = append(buf, '1')
		} else {
			buf = append(buf, '0')
		}
	case pgtype.TimestamptzOID:
		buf = append(buf, bytes.TrimSuffix(text, []byte("+00"))...)
	case pgtype.ByteaOID:
		buf = appendHexAsBase64(buf, bytes.TrimPrefix(text, []byte(`\x`)))
	default:
		buf, invalid = append(buf, text...), !utf8.Valid(text)
	}
	return buf, source.Value{Text: buf[start:len(buf):len(buf)], Invalid: invalid}
}

func appendHexAsBase64(buf, digits []byte) []byte {
	var block [192]byte // a multiple of 3, so that only the last is padded
	for len(digits) > 0 {
		size := min(len(digits), 2*len(block))
		n, _ := hex.Decode(block[:], digits[:size]) // bytea_output is pinned
		buf, digits = base64.StdEncoding.AppendEncode(buf, block[:n]), digits[size:]
	}
	return buf
}
