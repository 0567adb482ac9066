package schema

import (
	"encoding/base64"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// enumBytes holds the longest label that MySQL allows, so that a new one changes nothing.
const enumBytes = 4 * 255

var (
	plainTypes = map[Type]source.Type{
		Float: {Kind: source.Float}, Double: {Kind: source.Double}, Date: {Kind: source.Date}, Year: {Kind: source.SmallInt},
		Time: {Kind: source.String}, Text: {Kind: source.String}, Blob: {Kind: source.String}, Set: {Kind: source.String},
		JSON: {Kind: source.String}, Geometry: {Kind: source.String}, Vector: {Kind: source.Vector},
		UUID: varchar(36), Inet4: varchar(15), Inet6: varchar(45),
	}
	// integerKinds has the signed kind, and the unsigned.
	integerKinds = map[Type][2]source.Kind{
		TinyInt: {source.TinyInt, source.SmallInt}, SmallInt: {source.SmallInt, source.Int}, MediumInt: {source.Int, source.Int},
		Int: {source.Int, source.BigInt}, BigInt: {source.BigInt, source.LargeInt},
	}
)

func (t Type) known() bool { return Column{Type: t}.dorisType().Kind != "" }

// dorisType is zero for an unknown type.
func (c Column) dorisType() source.Type {
	switch t := c.Type; {
	case t.integer() && c.Unsigned:
		return source.Type{Kind: integerKinds[t][1]}
	case t.integer():
		return source.Type{Kind: integerKinds[t][0]}
	case t == Decimal && c.Precision <= source.MaxDecimal:
		return source.Type{Kind: source.Decimal, Size: c.Precision, Scale: c.Scale}
	case t == Bit && c.Length == 1:
		return source.Type{Kind: source.Boolean}
	case t == Bit && c.Length < 64:
		return source.Type{Kind: source.BigInt}
	case t == Bit:
		return source.Type{Kind: source.LargeInt}
	case t == DateTime, t == Timestamp:
		return source.Type{Kind: source.DateTime, Scale: c.Scale}
	case t == Char, t == Varchar:
		return varchar(4 * c.Length)
	case t == Binary, t == Varbinary:
		return varchar(int64(base64.StdEncoding.EncodedLen(int(c.Length))))
	case t == Enum && !slices.ContainsFunc(c.Labels, func(l string) bool { return len(l) > enumBytes }):
		return varchar(enumBytes)
	case t == Enum, t == Decimal:
		return source.Type{Kind: source.String}
	}
	return plainTypes[c.Type]
}

func varchar(bytes int64) source.Type {
	if bytes > source.MaxVarchar {
		return source.Type{Kind: source.String}
	}
	return source.Type{Kind: source.Varchar, Size: int(max(bytes, 1))}
}
