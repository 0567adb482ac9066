package value

import (
	"fmt"
	"strconv"
	"strings"
)

// Kind is a type without its parameters. The numbers are Doris's TPrimitiveType.
type Kind int32

// The kinds. Date, DateTime and DecimalV2 are the legacy ones.
const (
	NullKind      Kind = 1
	Boolean       Kind = 2
	TinyInt       Kind = 3
	SmallInt      Kind = 4
	Int           Kind = 5
	BigInt        Kind = 6
	Float         Kind = 7
	Double        Kind = 8
	Date          Kind = 9
	DateTime      Kind = 10
	Char          Kind = 13
	LargeInt      Kind = 14
	Varchar       Kind = 15
	HLL           Kind = 16
	DecimalV2     Kind = 17
	Bitmap        Kind = 19
	Array         Kind = 20
	Map           Kind = 21
	Struct        Kind = 22
	String        Kind = 23
	QuantileState Kind = 25
	DateV2        Kind = 26
	DateTimeV2    Kind = 27
	Decimal32     Kind = 29
	Decimal64     Kind = 30
	Decimal128    Kind = 31
	JSON          Kind = 32
	Variant       Kind = 34
	AggState      Kind = 36
	Decimal256    Kind = 37
	IPv4          Kind = 38
	IPv6          Kind = 39
)

var kindNames = map[Kind]string{
	NullKind: "null", Boolean: "boolean", TinyInt: "tinyint", SmallInt: "smallint", Int: "int", BigInt: "bigint",
	LargeInt: "largeint", Float: "float", Double: "double", Date: "datev1", DateTime: "datetimev1", DateV2: "date",
	DateTimeV2: "datetime", Char: "char", Varchar: "varchar", String: "text", DecimalV2: "decimalv2",
	Decimal32: "decimal", Decimal64: "decimal", Decimal128: "decimal", Decimal256: "decimal", HLL: "hll",
	Bitmap: "bitmap", QuantileState: "quantile_state", AggState: "agg_state", Array: "array", Map: "map",
	Struct: "struct", JSON: "json", Variant: "variant", IPv4: "ipv4", IPv6: "ipv6",
}

var kindsByName = func() map[string]Kind {
	kinds := map[string]Kind{
		"bool": Boolean, "integer": Int, "string": String, "jsonb": JSON,
		"datev2": DateV2, "datetimev2": DateTimeV2, "decimalv3": Decimal128,
	}
	for kind, name := range kindNames {
		kinds[name] = kind
	}
	kinds["decimal"] = Decimal128
	return kinds
}()

func (k Kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return fmt.Sprintf("type %d", int32(k))
}

// IsInteger reports whether k is a whole number, which a boolean also is.
func (k Kind) IsInteger() bool { return k >= Boolean && k <= BigInt || k == LargeInt }

// IsDecimal reports whether k is a fixed-point number.
func (k Kind) IsDecimal() bool {
	return k == DecimalV2 || k >= Decimal32 && k <= Decimal128 || k == Decimal256
}

// IsNumber reports whether k is a number of any sort.
func (k Kind) IsNumber() bool { return k.IsInteger() || k.IsDecimal() || k == Float || k == Double }

// IsTime reports whether k is a date, with or without a time of day.
func (k Kind) IsTime() bool { return k == Date || k == DateTime || k == DateV2 || k == DateTimeV2 }

// IsText reports whether k is CHAR, VARCHAR or STRING.
func (k Kind) IsText() bool { return k == Char || k == Varchar || k == String }

// Type is a column's type.
type Type struct {
	Kind      Kind
	Len       int      // in bytes, of CHAR and VARCHAR; zero or less is unbounded
	Precision int      // of a decimal
	Scale     int      // of a decimal or a DATETIME
	Elems     []Type   // an array's element, a map's key and value, or a struct's fields
	Names     []string // of a struct's fields
}

// ParseType reads a type as SQL writes it, such as "decimal(10, 2)" or "array<int>".
func ParseType(s string) (Type, error) {
	s = strings.TrimSpace(s)
	name, args := s, []string(nil)
	if i := strings.IndexAny(s, "(<"); i >= 0 && len(s) > i+1 {
		name, args = strings.TrimSpace(s[:i]), split(s[i+1:len(s)-1], ',', "(<", ")>")
	}
	kind, ok := kindsByName[strings.ToLower(name)]
	if !ok {
		return Type{}, fmt.Errorf("unknown type %q", s)
	}
	if kind == Array || kind == Map || kind == Struct {
		return parseNestedType(kind, args)
	}
	t := Type{Kind: kind}
	number := func(i, absent int) int {
		if i < len(args) {
			if n, err := strconv.Atoi(args[i]); err == nil {
				return n
			}
		}
		return absent
	}
	switch {
	case kind == Char:
		t.Len = number(0, 1)
	case kind == Varchar:
		t.Len = number(0, 65533)
	case kind == DateTimeV2:
		t.Scale = number(0, 0)
	case kind.IsDecimal() && len(args) == 0:
		t = Decimal(38, 9)
	case kind.IsDecimal():
		t = Decimal(number(0, 38), number(1, 0))
	}
	return t, nil
}

// Decimal returns the narrowest decimal type with that many digits.
func Decimal(precision, scale int) Type {
	t := Type{Kind: Decimal256, Precision: precision, Scale: scale}
	switch {
	case precision <= 9:
		t.Kind = Decimal32
	case precision <= 18:
		t.Kind = Decimal64
	case precision <= 38:
		t.Kind = Decimal128
	}
	return t
}

func parseNestedType(kind Kind, args []string) (Type, error) {
	t := Type{Kind: kind}
	if len(args) == 0 || kind == Array && len(args) != 1 || kind == Map && len(args) != 2 {
		return t, fmt.Errorf("wrong number of element types for %s", kind)
	}
	for _, arg := range args {
		if kind == Struct {
			name, rest, _ := strings.Cut(arg, ":")
			t.Names, arg = append(t.Names, strings.Trim(name, "` ")), rest
		}
		elem, err := ParseType(arg)
		if err != nil {
			return t, err
		}
		t.Elems = append(t.Elems, elem)
	}
	return t, nil
}

// split cuts s at each sep that is outside quotes and brackets, and trims the parts.
func split(s string, sep byte, opening, closing string) []string {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	var parts []string
	var quote byte
	depth, start := 0, 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case strings.IndexByte(opening, c) >= 0:
			depth++
		case strings.IndexByte(closing, c) >= 0:
			depth--
		case c == sep && depth == 0:
			parts, start = append(parts, strings.TrimSpace(s[start:i])), i+1
		}
	}
	return append(parts, strings.TrimSpace(s[start:]))
}

// Bits returns the width of an integer kind.
func (k Kind) Bits() int {
	switch k {
	case SmallInt:
		return 16
	case Int:
		return 32
	case BigInt:
		return 64
	case LargeInt:
		return 128
	}
	return 8
}
