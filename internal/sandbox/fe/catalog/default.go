package catalog

import (
	"slices"
	"strconv"
	"strings"
)

// checkDefault refuses a text that cannot be the default of a column of the type.
func (t Type) checkDefault(text string) error {
	switch {
	case t.Is(JSON, Variant):
		return Refuse("Json or Variant type column default value just support null")
	case t.Is(Array) && text != "[]":
		return Refuse("Array type column default value only support null or []")
	case t.Is(Boolean) && !slices.Contains([]string{"0", "1", "true", "false"}, strings.ToLower(strings.TrimSpace(text))):
		return Refuse("Invalid BOOLEAN literal: %s", text)
	case t.IsInteger():
		_, err := ParseValue(text, t)
		return err
	case t.IsNumber():
		return t.checkFraction(text)
	case t.IsTime():
		if _, ok := ParseTime(text); !ok {
			return Refuse("date literal [%s] is invalid: null", text)
		}
	case t.IsText() && len(text) > t.Len:
		return Refuse("Default value is too long: %s", text)
	}
	return nil
}

func (t Type) checkFraction(text string) error {
	f, err := strconv.ParseFloat(text, 64)
	whole, fraction, _ := strings.Cut(text, ".")
	digits := max(len(strings.TrimLeft(whole+fraction, "+-0")), 1)
	switch {
	case err != nil:
		return Refuse("Invalid floating-point literal: %s", text)
	case t.Is(Float) && float64(float32(f)) != f:
		return Refuse("Default value will loose precision: %s", text)
	case t.IsDecimal() && (digits > t.Precision || len(fraction) > t.Scale):
		return Refuse("Invalid precision and scale - expect (%d, %d), but (%d, %d)", t.Precision, t.Scale, digits, len(fraction))
	}
	return nil
}
