package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Kind is a type without its parameters, under the name that Doris uses inside.
type Kind string

// The kinds of type.
const (
	Null          Kind = "NULL_TYPE"
	Boolean       Kind = "BOOLEAN"
	TinyInt       Kind = "TINYINT"
	SmallInt      Kind = "SMALLINT"
	Int           Kind = "INT"
	BigInt        Kind = "BIGINT"
	LargeInt      Kind = "LARGEINT"
	Float         Kind = "FLOAT"
	Double        Kind = "DOUBLE"
	Decimal32     Kind = "DECIMAL32"
	Decimal64     Kind = "DECIMAL64"
	Decimal128    Kind = "DECIMAL128"
	Decimal256    Kind = "DECIMAL256"
	Date          Kind = "DATEV2"
	DateTime      Kind = "DATETIMEV2"
	Char          Kind = "CHAR"
	Varchar       Kind = "VARCHAR"
	String        Kind = "STRING"
	JSON          Kind = "JSONB"
	Variant       Kind = "VARIANT"
	IPv4          Kind = "IPV4"
	IPv6          Kind = "IPV6"
	Bitmap        Kind = "BITMAP"
	HLL           Kind = "HLL"
	QuantileState Kind = "QUANTILE_STATE"
	AggState      Kind = "AGG_STATE"
	Array         Kind = "ARRAY"
	MapKind       Kind = "MAP"
	Struct        Kind = "STRUCT"
)

// Lengths that Doris assumes when a statement gives none.
const (
	MaxVarchar = 65533
	MaxString  = 2147483643
)

// Type is a column's type.
type Type struct {
	Kind      Kind
	Len       int      `json:",omitempty"`
	Precision int      `json:",omitempty"`
	Scale     int      `json:",omitempty"`
	Elems     []Type   `json:",omitempty"` // what a nested type holds, or an AGG_STATE's arguments
	Fields    []string `json:",omitempty"` // a STRUCT's names for its Elems
	Func      string   `json:",omitempty"` // an AGG_STATE's function
	NotNull   bool     `json:",omitempty"` // of an AGG_STATE's argument
}

// Decimal returns the narrowest decimal type that has the given digits.
func Decimal(precision, scale int) Type {
	kinds := map[value.Kind]Kind{value.Decimal32: Decimal32, value.Decimal64: Decimal64, value.Decimal128: Decimal128, value.Decimal256: Decimal256}
	return Type{Kind: kinds[value.Decimal(precision, scale).Kind], Precision: precision, Scale: scale}
}

// Is reports whether the type is of one of the kinds.
func (t Type) Is(kinds ...Kind) bool { return slices.Contains(kinds, t.Kind) }

// IsInteger reports whether the type holds whole numbers.
func (t Type) IsInteger() bool { return t.Is(TinyInt, SmallInt, Int, BigInt, LargeInt) }

// IsDecimal reports whether the type holds fixed-point numbers.
func (t Type) IsDecimal() bool { return t.Is(Decimal32, Decimal64, Decimal128, Decimal256) }

// IsNumber reports whether the type holds numbers.
func (t Type) IsNumber() bool { return t.IsInteger() || t.IsDecimal() || t.Is(Float, Double) }

// IsText reports whether the type holds strings.
func (t Type) IsText() bool { return t.Is(Char, Varchar, String) }

// IsTime reports whether the type holds dates, with or without a time of day.
func (t Type) IsTime() bool { return t.Is(Date, DateTime) }

// IsNested reports whether the type holds other types.
func (t Type) IsNested() bool { return t.Is(Array, MapKind, Struct) }

func (t Type) isSketch() bool { return t.Is(Bitmap, HLL, QuantileState) }

func (t Type) canBeKey() bool {
	return t.IsInteger() || t.IsDecimal() || t.IsTime() || t.Is(Boolean, Char, Varchar, IPv4, IPv6)
}

// Size is the room that a value takes in a sort key.
func (t Type) Size() int {
	switch t.Kind {
	case Boolean, TinyInt:
		return 1
	case SmallInt:
		return 2
	case Int, Float, Date, Decimal32, IPv4:
		return 4
	case BigInt, Double, DateTime, Decimal64:
		return 8
	case Char:
		return t.Len
	case Varchar:
		return 20
	case Decimal256:
		return 32
	default:
		return 16
	}
}

// String is the type as SHOW CREATE TABLE and DESC write it.
func (t Type) String() string {
	switch {
	case t.IsDecimal():
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Is(Date):
		return "date"
	case t.Is(DateTime) && t.Scale == 0:
		return "datetime"
	case t.Is(DateTime):
		return fmt.Sprintf("datetime(%d)", t.Scale)
	default:
		return t.spell(strings.ToLower, Type.String)
	}
}

// Internal is the type as DESC ALL writes it under InternalType.
func (t Type) Internal() string {
	if t.IsDecimal() {
		return fmt.Sprintf("decimalv3(%d,%d)", t.Precision, t.Scale)
	}
	return t.spell(strings.ToLower, Type.Internal)
}

// Clause is the type as the SQL of an ALTER TABLE record writes it.
func (t Type) Clause() string {
	switch {
	case t.IsDecimal():
		return fmt.Sprintf("DECIMALV3(%d, %d)", t.Precision, t.Scale)
	case t.Is(Variant):
		return "variant"
	default:
		return t.spell(strings.ToUpper, Type.Clause)
	}
}

func (t Type) spell(toCase func(string) string, inner func(Type) string) string {
	name, elems := toCase(string(t.Kind)), Map(t.Elems, inner)
	switch t.Kind {
	case Char, Varchar:
		return fmt.Sprintf("%s(%d)", name, t.Len)
	case DateTime:
		return fmt.Sprintf("%s(%d)", name, t.Scale)
	case String:
		return toCase("text")
	case JSON:
		return toCase("json")
	case Struct:
		for i, field := range t.Fields {
			elems[i] = field + ":" + elems[i]
		}
	case AggState:
		for i, arg := range t.Elems {
			if !arg.NotNull {
				elems[i] += toCase(" null")
			}
		}
		return fmt.Sprintf("%s<%s(%s)>", name, t.Func, strings.Join(elems, ", "))
	}
	if len(elems) > 0 {
		return name + "<" + strings.Join(elems, ",") + ">"
	}
	return name
}

// Equal reports whether two types are the same.
func (t Type) Equal(other Type) bool { return t.String() == other.String() }

func (t Type) check(rules Rules) error {
	switch {
	case t.Is(Decimal256) && !rules.Decimal256:
		return Refuse("Datatype DecimalV3 with precision %d, which is greater than 38 is disabled by default. "+
			"set enable_decimal256 = true to enable it.", t.Precision)
	case t.IsDecimal() && t.Scale > t.Precision:
		return Refuse("precision should not smaller than scale, but precision is %d, scale is %d", t.Precision, t.Scale)
	case t.Is(Varchar) && t.Len > MaxVarchar:
		return Refuse("VARCHAR size must be <= %d: %d", MaxVarchar, t.Len)
	case t.Is(Char) && t.Len > 255:
		return Refuse("CHAR size must be <= 255: %d", t.Len)
	case t.Is(DateTime) && t.Scale > 6:
		return Refuse("Scale of Datetime/Time must between 0 and 6. Scale was set to: %d", t.Scale)
	}
	for _, elem := range t.Elems {
		if err := elem.check(rules); err != nil {
			return err
		}
	}
	return nil
}

// canBecome reports whether a schema change can convert the type to another.
func (t Type) canBecome(to Type) bool {
	switch {
	case t.Kind == to.Kind:
		return true
	case t.IsNumber() && to.Is(Varchar, String):
		return true
	case t.IsInteger():
		return to.IsInteger() && to.Size() > t.Size() || to.Is(Float, Double)
	case t.IsDecimal():
		return to.IsDecimal()
	case t.IsTime():
		return to.IsTime()
	case t.Is(Float):
		return to.Is(Double)
	case t.Is(Char):
		return to.IsInteger() || to.Is(Float, Double, Varchar, String)
	case t.Is(Varchar):
		return to.IsInteger() || to.Is(Float, Double, Date, String, JSON)
	default:
		return t.Is(String) && to.Is(JSON) || t.Is(JSON) && to.Is(String, Varchar)
	}
}
