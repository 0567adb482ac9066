package schema

import (
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// backfill returns the value that rows get when the column is added, as in a Row. It takes
// only the plain ways to write one, and leaves the server's roundings and guesses to a copy.
func (c Column) backfill() (value *string, ok bool) {
	d := c.Default
	switch {
	case c.Generated, c.AutoIncrement, d != nil && d.Form == formExpression:
		return nil, false
	case d != nil && d.Form == formNull, d == nil && c.Nullable:
		return nil, c.Nullable
	case d == nil:
		if d = c.implicitDefault(); d == nil {
			return nil, false
		}
	}
	text, ok := c.render(*d)
	if !ok {
		return nil, false
	}
	return &text, true
}

func (c Column) implicitDefault() *Default {
	switch t := c.Type; {
	case t.integer(), t == Decimal, t == Float, t == Double, t == Bit, t == Year:
		return &Default{formNumber, "0"}
	case t.character(), t.binary(), t == Set:
		return &Default{Form: formString}
	case t == Enum:
		return &Default{formString, c.Labels[0]}
	case t == Time:
		return &Default{formString, "00:00:00"}
	}
	return nil
}

var (
	decimalPattern = regexp.MustCompile(`^[+-]?(\d{1,65}\.?\d{0,65}|\.\d{1,65})$`)
	integerPattern = regexp.MustCompile(`^(0|-?[1-9]\d{0,17})$`)
	yearPattern    = regexp.MustCompile(`^(19|20|21)\d\d$`)
	timePattern    = regexp.MustCompile(`^([1-7]?\d\d):[0-5]\d:[0-5]\d$`)
)

func (c Column) render(d Default) (string, bool) {
	switch t := c.Type; {
	case t.binary():
		return c.renderBytes(d)
	case t == Bit && d.Form == formBytes:
		n, err := strconv.ParseUint(d.Text, 16, 64)
		return strconv.FormatUint(n, 10), err == nil
	case d.Form == formBytes:
		return "", false
	case t.integer(), t == Decimal, t == Float, t == Double, t == Bit && d.Form == formNumber:
		return c.renderNumber(d.Text)
	case t == Year:
		return d.Text, yearPattern.MatchString(d.Text) || d == Default{formNumber, "0"}
	case t.character():
		if t == Char {
			d.Text = strings.TrimRight(d.Text, " ")
		}
		fits := holds(c.Charset, d.Text) && int64(utf8.RuneCountInString(d.Text)) <= c.Length
		return d.Text, fits && (d.Form == formString || integerPattern.MatchString(d.Text))
	case d.Form != formString:
		return "", false
	case t == Enum:
		return d.Text, slices.Contains(c.Labels, d.Text)
	case t == Set:
		return c.renderSet(d.Text)
	}
	return c.renderTime(d.Text)
}

func (c Column) renderNumber(text string) (string, bool) {
	if !decimalPattern.MatchString(text) {
		return "", false
	}
	n, _ := new(big.Rat).SetString(text)
	if c.Type != Float && c.Type != Double {
		digits, _ := n.FloatPrec()
		return n.FloatString(c.Scale), digits <= c.Scale
	}
	f, _ := n.Float64()
	bits := 64
	if c.Type == Float {
		f, bits = float64(float32(f)), 32
	}
	negativeZero := f == 0 && text[0] == '-'
	return strconv.FormatFloat(f, 'g', -1, bits), (c.Precision == 0 || n.IsInt()) && !negativeZero
}

func (c Column) renderBytes(d Default) (string, bool) {
	raw, ok := []byte(d.Text), d.Form == formString && isASCII(d.Text) // other text was in the client's character set
	if d.Form == formBytes {
		var err error
		raw, err = hex.DecodeString(d.Text)
		ok = err == nil
	}
	if !ok || int64(len(raw)) > c.Length || c.Type == Binary && c.Length > tinyBytes {
		return "", false
	}
	if c.Type == Binary {
		raw = append(raw, make([]byte, int(c.Length)-len(raw))...)
	}
	return base64.StdEncoding.EncodeToString(raw), true
}

func (c Column) renderSet(text string) (string, bool) {
	if text == "" {
		return "", true
	}
	members := strings.Split(text, ",")
	chosen := slices.DeleteFunc(slices.Clone(c.Labels), func(label string) bool { return !slices.Contains(members, label) })
	return strings.Join(chosen, ","), len(chosen) == len(members)
}

// renderTime takes no TIMESTAMP, whose value depends on the session's time zone.
func (c Column) renderTime(text string) (string, bool) {
	if c.Type == DateTime && len(text) == len(time.DateOnly) {
		text += " 00:00:00"
	}
	whole, fraction, _ := strings.Cut(text, ".")
	is := func(layout string) bool {
		t, err := time.Parse(layout, whole)
		return err == nil && t.Format(layout) == whole
	}
	valid := c.Type == Date && is(time.DateOnly) || c.Type == DateTime && is(time.DateTime) || c.Type == Time && timePattern.MatchString(whole)
	if !valid || len(fraction) > c.Scale || strings.Trim(fraction, "0123456789") != "" {
		return "", false
	}
	if c.Scale > 0 {
		whole += "." + fraction + strings.Repeat("0", c.Scale-len(fraction))
	}
	return whole, true
}
