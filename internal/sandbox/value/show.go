package value

import (
	"math"
	"strconv"
)

// Show returns a value as Doris prints it for a client: a FLOAT with 7 digits and a DOUBLE
// with 16, which do not tell all values apart.
func (t Type) Show(v Value) Value {
	switch {
	case !v.Valid:
	case t.Kind == Float:
		return roundFloat(v, 7, 32)
	case t.Kind == Double:
		return roundFloat(v, 16, 64)
	case t.Kind == Array && (t.elem(0).Kind == Float || t.elem(0).Kind == Double) && len(v.Text) >= 2:
		var parts []Value
		for _, item := range split(v.Text[1:len(v.Text)-1], ',', "", "") {
			parts = append(parts, t.elem(0).Show(unquote(item)))
		}
		return t.Compose(parts)
	}
	return v
}

func roundFloat(v Value, digits, bits int) Value {
	f, err := strconv.ParseFloat(v.Text, bits)
	if err != nil || math.IsInf(f, 0) {
		return v
	}
	return Of(strconv.FormatFloat(f, 'g', digits, bits))
}

// Widen returns a FLOAT with the digits that it has as a DOUBLE: 0.1 is 0.10000000149011612.
func Widen(v Value) Value {
	if f, err := strconv.ParseFloat(v.Text, 32); err == nil {
		return Of(Type{Kind: Double}.formatFloat(f))
	}
	return v
}
