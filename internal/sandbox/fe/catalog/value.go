package catalog

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Value is one component of a partition bound.
type Value struct {
	Text string `json:",omitempty"`
	Null bool   `json:",omitempty"`
	Max  bool   `json:",omitempty"`
}

// Key is a partition bound or a list entry: a value for each partition column.
type Key []Value

var timeLayouts = []string{time.DateTime, time.DateOnly, "2006-01-02T15:04:05", "2006-1-2 15:4:5", "2006-1-2", "20060102150405", "20060102"}

// ParseTime reads a date, with or without a time of day.
func ParseTime(text string) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// FormatTime writes a time as a value of a date type.
func FormatTime(t time.Time, typ Type) string {
	switch {
	case typ.Is(Date):
		return t.Format(time.DateOnly)
	case typ.Scale == 0:
		return t.Format(time.DateTime)
	default:
		return t.Format(time.DateTime + "." + strings.Repeat("0", typ.Scale))
	}
}

// ParseValue checks text against a partition column's type, and spells it as Doris does.
func ParseValue(text string, typ Type) (Value, error) {
	switch {
	case typ.IsInteger():
		n, ok := new(big.Int).SetString(text, 10)
		if !ok {
			return Value{}, Refuse("Invalid number format: %s", text)
		}
		if low := lowestInteger(typ); n.Cmp(low) < 0 || n.Cmp(new(big.Int).Neg(low)) >= 0 {
			return Value{}, Refuse("Number out of range[%s]. type: %s", text, typ)
		}
		text = n.String()
	case typ.IsTime():
		t, ok := ParseTime(text)
		if !ok {
			return Value{}, Refuse("date literal [%s] is invalid", text)
		}
		if t.Nanosecond() == 0 {
			typ.Scale = 0 // so a bound of "00:00:00.000" does not come back as it was given
		}
		text = FormatTime(t, typ)
	case typ.Is(Boolean):
		b, err := strconv.ParseBool(text)
		if err != nil {
			return Value{}, Refuse("Invalid BOOLEAN literal: %s", text)
		}
		text = map[bool]string{false: "0", true: "1"}[b]
	}
	return Value{Text: text}, nil
}

func lowestInteger(typ Type) *big.Int { return new(big.Int).Lsh(big.NewInt(-1), uint(8*typ.Size()-1)) }

func lowestValue(typ Type) Value {
	switch {
	case typ.IsInteger():
		return Value{Text: lowestInteger(typ).String()}
	case typ.IsTime():
		return Value{Text: FormatTime(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), typ)}
	default:
		return Value{}
	}
}

func (v Value) String() string {
	switch {
	case v.Max:
		return "MAXVALUE"
	case v.Null:
		return "NULL"
	default:
		return v.Text
	}
}

func (v Value) rank() int {
	switch {
	case v.Null:
		return -1
	case v.Max:
		return 1
	default:
		return 0
	}
}

func (v Value) compare(other Value, typ Type) int {
	switch {
	case v.rank() != 0 || other.rank() != 0:
		return cmp.Compare(v.rank(), other.rank())
	case typ.IsInteger():
		a, _ := new(big.Int).SetString(v.Text, 10)
		b, _ := new(big.Int).SetString(other.Text, 10)
		return a.Cmp(b)
	case typ.IsTime():
		a, _ := ParseTime(v.Text)
		b, _ := ParseTime(other.Text)
		return a.Compare(b)
	default:
		return strings.Compare(v.Text, other.Text)
	}
}

// Keys compares and renders the keys of one table, given its partition columns' types.
type Keys []Type

// Compare orders two keys.
func (types Keys) Compare(a, b Key) int {
	for i := range min(len(a), len(b)) {
		if c := a[i].compare(b[i], types[i]); c != 0 {
			return c
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Lowest is the key below all others.
func (types Keys) Lowest() Key { return Map(types, lowestValue) }

// Parse checks a key as it was written, and pads it with the lowest values.
func (types Keys) Parse(given Key) (Key, error) {
	if len(given) > len(types) {
		return nil, Refuse("Partition values number is more than partition column number")
	}
	key := types.Lowest()
	for i, v := range given {
		var err error
		if key[i] = v; v.rank() != 0 {
			continue
		}
		if key[i], err = ParseValue(v.Text, types[i]); err != nil {
			return nil, err
		}
	}
	return key, nil
}

// describe is the key as getMeta and UPSERT records spell it.
func (types Keys) describe(values string) string {
	return "types: [" + Join(types, ", ", func(t Type) string { return string(t.Kind) }) + "]; keys: [" + values + "]; "
}

func (types Keys) describeKey(key Key) string { return types.describe(Join(key, ", ", Value.String)) }

// sql is the key in parentheses. Its values are not escaped.
func (types Keys) sql(key Key) string {
	values := make([]string, len(key))
	for i, v := range key {
		switch {
		case v.rank() != 0:
			values[i] = v.String()
		case types[i].IsTime():
			values[i] = "'" + v.Text + "'"
		default:
			values[i] = `"` + v.Text + `"`
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

func (types Keys) contains(keys []Key, key Key) bool {
	return slices.ContainsFunc(keys, func(k Key) bool { return types.Compare(k, key) == 0 })
}
