package value

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Parse checks text against t and returns it in canonical form. Surplus digits of a
// decimal or a time are rounded, and an integer's fraction is cut off.
func (t Type) Parse(text string) (Value, error) {
	canonical, ok := t.parse(text)
	switch {
	case !ok:
		return Null, fmt.Errorf("%.64q is not a valid %s", text, t.Kind)
	case (t.Kind == Char || t.Kind == Varchar) && t.Len > 0 && len(text) > t.Len:
		return Null, fmt.Errorf("%s: %d bytes for %s(%d)", tooLong, len(text), t.Kind, t.Len)
	case t.Kind == String && len(text) > maxString:
		return Null, fmt.Errorf("%s: %d bytes, and a STRING holds %d", tooLong, len(text), maxString)
	}
	return Of(canonical), nil
}

// maxString is the default of a BE's string_type_length_soft_limit_bytes.
const maxString = 10 << 20

const tooLong = "the length of input is too long than schema" // Doris's words

// Convert turns a value of any type into one of type t. NULL stays NULL.
func (t Type) Convert(v Value) (Value, error) {
	if !v.Valid {
		return Null, nil
	}
	return t.Parse(v.Text)
}

// Zero returns the value that Doris uses when a NOT NULL column has no other.
func (t Type) Zero() Value {
	for _, text := range []string{"", "0", "1970-01-01", "[]", "{}", "0.0.0.0", "::"} {
		if v, err := t.Parse(text); err == nil {
			return v
		}
	}
	return Null
}

func (t Type) parse(text string) (string, bool) {
	s := strings.TrimSpace(text)
	switch k := t.Kind; {
	case k == Boolean:
		return parseBool(s)
	case k.IsInteger():
		return parseInteger(s, k.Bits())
	case k.IsDecimal():
		return t.parseDecimal(s)
	case k == Float || k == Double:
		f, err := strconv.ParseFloat(s, 64)
		return t.formatFloat(f), err == nil || errors.Is(err, strconv.ErrRange)
	case k.IsTime():
		when, ok := ParseTime(s)
		text = t.FormatTime(when)
		// Rounding can pass the year 9999, and to Doris the year 0 is no leap year.
		return text, ok && text[4] == '-' && !strings.HasPrefix(text, "0000-02-29")
	case k == IPv4 || k == IPv6:
		addr, err := netip.ParseAddr(s)
		return addr.String(), err == nil && addr.Is4() == (k == IPv4)
	case k == JSON || k == Variant && json.Valid([]byte(s)):
		var compact bytes.Buffer
		err := json.Compact(&compact, []byte(s))
		return compact.String(), err == nil
	case k == Bitmap:
		return t.sketch(s), strings.Trim(s, "0123456789, ") == ""
	case k == HLL || k == QuantileState:
		return t.sketch(s), true
	case k == Array || k == Map || k == Struct:
		return t.parseNested(s)
	}
	return text, true
}

var numberSyntax = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// Number returns the exact value of a number's text, or nil if it is not a finite number.
func Number(text string) *big.Rat {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return new(big.Rat).SetInt64(n)
	}
	if !numberSyntax.MatchString(text) {
		return nil
	}
	r, _ := new(big.Rat).SetString(text)
	return r
}

// ParseBool reads the words that Doris takes for a BOOLEAN. Any other text is NULL.
func ParseBool(s string) Value {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "1", "t", "true", "on", "yes":
		return Bool(true)
	case "0", "f", "false", "off", "no":
		return Bool(false)
	}
	return Null
}

func parseBool(s string) (string, bool) {
	if v := ParseBool(s); v.Valid {
		return v.Text, true
	}
	r := Number(s)
	return Bool(r != nil && r.Sign() != 0).Text, r != nil
}

func parseInteger(s string, bits int) (string, bool) {
	if n, err := strconv.ParseInt(s, 10, min(bits, 64)); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	r := Number(s)
	if r == nil {
		return "", false
	}
	n := new(big.Int).Quo(r.Num(), r.Denom())
	if n.Sign() < 0 {
		return n.String(), new(big.Int).Not(n).BitLen() < bits
	}
	return n.String(), n.BitLen() < bits
}

func (t Type) parseDecimal(s string) (string, bool) {
	text := s
	if !t.canonicalDecimal(s) {
		r := Number(s)
		if r == nil {
			return "", false
		}
		text = r.FloatString(t.Scale)
	}
	if strings.Trim(text, "-0.") == "" {
		text = strings.TrimPrefix(text, "-")
	}
	whole, _, _ := strings.Cut(strings.TrimLeft(text, "-0"), ".")
	return text, t.Precision <= 0 || len(whole) <= t.Precision-t.Scale
}

// canonicalDecimal reports whether s needs no rounding or padding, as most values of a load do not.
func (t Type) canonicalDecimal(s string) bool {
	whole, fraction, point := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return whole != "" && (whole == "0" || whole[0] != '0') && len(fraction) == t.Scale && point == (t.Scale > 0) &&
		strings.Trim(whole, "0123456789") == "" && strings.Trim(fraction, "0123456789") == ""
}

func (t Type) formatFloat(f float64) string {
	bits := 64
	if t.Kind == Float {
		bits, f = 32, float64(float32(f))
	}
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, bits)
	}
	return strconv.FormatFloat(f, 'f', -1, bits)
}

var timeLayouts = []string{
	"2006-1-2 15:4:5", "2006-1-2", "2006-1-2T15:4:5", time.RFC3339, "2006-1-2 15:4:5Z07:00", "2006-1-2 15:4",
	"2006-1-2 15", "2006/1/2 15:4:5", "2006/1/2", "20060102", "20060102150405",
}

// ParseTime reads a date or a date and time. The sandbox's time zone is UTC.
func ParseTime(s string) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if when, err := time.Parse(layout, s); err == nil {
			return when.UTC(), true
		}
	}
	return time.Time{}, false
}

// FormatTime returns the canonical text of a time, for a type whose kind IsTime.
func (t Type) FormatTime(when time.Time) string {
	if t.Kind == Date || t.Kind == DateV2 {
		return when.Format(time.DateOnly)
	}
	if t.Kind == DateTime || t.Scale <= 0 {
		return when.Round(time.Second).Format(time.DateTime)
	}
	unit := time.Second / time.Duration(math.Pow10(min(t.Scale, 6)))
	return when.Round(unit).Format(time.DateTime + "." + strings.Repeat("0", min(t.Scale, 6)))
}

func (t Type) sketch(list string) string {
	members := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	slices.SortFunc(members, func(a, b string) int { return cmp.Or(compareNumbers(a, b), strings.Compare(a, b)) })
	if t.Kind == Bitmap || t.Kind == HLL {
		members = slices.Compact(members)
	}
	return strings.Join(members, ",")
}
