// Package value holds the values of Doris's column types as canonical text, and parses,
// compares and aggregates them.
//
// Canonical text is what a MySQL client would show, but with all digits of a float, so two
// values of one type are equal exactly when their texts are.
//
// Sketches, which Doris does not show, are exact here: a BITMAP or HLL is its sorted members,
// and a QUANTILE_STATE or AGG_STATE its sorted inputs, joined by commas.
package value

import (
	"cmp"
	"encoding/json"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Value is one cell. Its zero value is NULL. In JSON it is a string or null.
type Value struct {
	Text  string `thrift:"1"`
	Valid bool   `thrift:"2"`
}

// Null is SQL's NULL.
var Null Value

// Of returns text as a value, unchecked.
func Of(text string) Value { return Value{Text: text, Valid: true} }

// Bool returns a BOOLEAN.
func Bool(b bool) Value {
	if b {
		return Of("1")
	}
	return Of("0")
}

// True reports whether v, a boolean or an integer, is neither NULL nor zero.
func (v Value) True() bool { return v.Valid && v.Text != "0" }

func (v Value) String() string {
	if !v.Valid {
		return "NULL"
	}
	return v.Text
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Valid {
		return []byte("null"), nil
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	*v = Value{Valid: string(data) != "null"}
	return json.Unmarshal(data, &v.Text)
}

// Row is the cells of one row.
type Row = []Value

// Compare orders two values of type t, with NULL first. Numbers may differ in type and
// scale, and so may dates.
func (t Type) Compare(a, b Value) int {
	switch {
	case a == b:
		return 0
	case !a.Valid:
		return -1
	case !b.Valid:
		return 1
	case t.Kind.IsNumber():
		return compareNumbers(a.Text, b.Text)
	case t.Kind.IsTime() && len(a.Text) != len(b.Text):
		x, _ := ParseTime(a.Text)
		y, _ := ParseTime(b.Text)
		return x.Compare(y)
	case t.Kind == IPv4 || t.Kind == IPv6:
		x, _ := netip.ParseAddr(a.Text)
		y, _ := netip.ParseAddr(b.Text)
		return x.Compare(y)
	}
	return strings.Compare(a.Text, b.Text)
}

func compareNumbers(a, b string) int {
	if x, err := strconv.ParseInt(a, 10, 64); err == nil {
		if y, err := strconv.ParseInt(b, 10, 64); err == nil {
			return cmp.Compare(x, y)
		}
	}
	if x, y := Number(a), Number(b); x != nil && y != nil {
		return x.Cmp(y)
	}
	x, _ := strconv.ParseFloat(a, 64) // infinite, or not a number
	y, _ := strconv.ParseFloat(b, 64)
	return cmp.Compare(x, y)
}

// Aggregation says how a value column merges rows of one key. The numbers are Doris's
// TAggregationType.
type Aggregation int32

// The aggregations.
const (
	Sum Aggregation = iota
	Max
	Min
	Replace
	HLLUnion
	None
	BitmapUnion
	ReplaceIfNotNull
	QuantileUnion
)

// ParseAggregation reads an aggregation's SQL name. Any other name is None.
func ParseAggregation(name string) Aggregation {
	names := []string{"SUM", "MAX", "MIN", "REPLACE", "HLL_UNION", "NONE", "BITMAP_UNION", "REPLACE_IF_NOT_NULL", "QUANTILE_UNION"}
	if i := slices.Index(names, strings.ToUpper(name)); i >= 0 {
		return Aggregation(i)
	}
	return None
}

// Aggregate merges an older and a newer value of type t.
func (t Type) Aggregate(how Aggregation, older, newer Value) Value {
	switch {
	case t.Kind == AggState && older.Valid && newer.Valid: // GENERIC, which has no number
		return Of(t.sketch(older.Text + "," + newer.Text))
	case how == Replace || how == None || !older.Valid:
		return newer
	case !newer.Valid:
		return older
	}
	switch how {
	case Sum:
		return t.add(older, newer)
	case Max:
		return slices.MaxFunc(Row{older, newer}, t.Compare)
	case Min:
		return slices.MinFunc(Row{older, newer}, t.Compare)
	case HLLUnion, BitmapUnion, QuantileUnion:
		return Of(t.sketch(older.Text + "," + newer.Text))
	}
	return newer
}

// add wraps around when an integer overflows, as Doris does.
func (t Type) add(a, b Value) Value {
	x, y := Number(a.Text), Number(b.Text)
	if t.Kind == Float || t.Kind == Double || x == nil || y == nil {
		f, _ := strconv.ParseFloat(a.Text, 64)
		g, _ := strconv.ParseFloat(b.Text, 64)
		return Of(t.formatFloat(f + g))
	}
	sum := x.Add(x, y)
	if !t.Kind.IsInteger() {
		return Of(sum.FloatString(t.Scale))
	}
	half := new(big.Int).Lsh(big.NewInt(1), uint(t.Kind.Bits()-1))
	n := new(big.Int).Add(sum.Num(), half)
	n.Mod(n, new(big.Int).Lsh(half, 1))
	return Of(n.Sub(n, half).String())
}
