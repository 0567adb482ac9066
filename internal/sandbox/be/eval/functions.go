package eval

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A call has the types of one use of a function. Its result is cast afterwards.
type call struct {
	result value.Type
	types  []value.Type
}

type function struct {
	minArgs   int
	takesNull bool // otherwise a NULL argument gives NULL
	run       func(*call, value.Row) value.Value
}

// functions is keyed by name; the table below lists a function's names together.
var functions = func() map[string]function {
	byName := map[string]function{}
	for names, f := range map[string]function{
		"add":        arithmetic((*big.Rat).Add),
		"subtract":   arithmetic((*big.Rat).Sub),
		"multiply":   arithmetic((*big.Rat).Mul),
		"divide":     quotient,
		"int_divide": arithmetic(divideWhole),
		"mod":        arithmetic(remainder),
		"abs":        text(func(s string) string { return strings.TrimPrefix(s, "-") }),
		"ln":         floating(1, func(x []float64) float64 { return math.Log(x[0]) }),
		"floor":      floating(1, func(x []float64) float64 { return math.Floor(x[0]) }),
		"pow power":  floating(2, func(x []float64) float64 { return math.Pow(x[0], x[1]) }),
		"least":      extreme(-1),
		"greatest":   extreme(1),

		"eq": comparison(0), "ne": comparison(-1, 1), "lt": comparison(-1), "le": comparison(-1, 0),
		"gt": comparison(1), "ge": comparison(0, 1),
		"eq_for_null":      {2, true, comparison(0).run},
		"in":               membership(true),
		"not_in":           membership(false),
		"like":             {2, false, like},
		"and":              logic(false),
		"or":               logic(true),
		"not":              {1, false, func(_ *call, a value.Row) value.Value { return value.Bool(!a[0].True()) }},
		"is_null_pred":     {1, true, func(_ *call, a value.Row) value.Value { return value.Bool(!a[0].Valid) }},
		"is_not_null_pred": {1, true, func(_ *call, a value.Row) value.Value { return value.Bool(a[0].Valid) }},

		"case if":             {2, true, firstTrue},
		"case_of":             {3, true, firstEqual},
		"coalesce ifnull nvl": {1, true, coalesce},
		"nullif":              {2, true, nullIf},

		"concat":           {1, false, concat},
		"concat_ws":        {2, true, concatWith},
		"sha2":             {2, false, func(_ *call, a value.Row) value.Value { return value.SHA2(a[0].Text, a[1].Text) }},
		"substring substr": {2, false, substring},
		"upper ucase":      text(strings.ToUpper),
		"lower lcase":      text(strings.ToLower),
		"trim":             text(func(s string) string { return strings.Trim(s, " ") }),
		"length":           text(func(s string) string { return strconv.Itoa(len(s)) }),
		"repeat":           {2, false, repeat},
		"md5":              text(func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) }),
		"conv":             {3, false, func(_ *call, a value.Row) value.Value { return value.Conv(a[0].Text, a[1].Text, a[2].Text) }},
		"hll_to_base64":    text(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),

		"now current_timestamp": clock("2006-01-02 15:04:05.999999"),
		"curdate current_date":  clock(time.DateOnly),
		"date_trunc":            {2, false, truncateDate},
		"year":                  datePart("2006"),
		"month":                 datePart("1"),
		"day dayofmonth":        datePart("2"),
		"date to_date datev2":   datePart(time.DateOnly),

		"array map struct":                         {0, true, compose},
		"bitmap_empty hll_empty":                   {0, false, func(*call, value.Row) value.Value { return value.Of("") }},
		"hll_hash bitmap_hash":                     {1, true, hashMember},
		"to_bitmap to_bitmap_with_check":           {1, true, func(_ *call, a value.Row) value.Value { return value.Of(a[0].Text) }},
		"bitmap_count hll_cardinality":             text(countMembers),
		"cast nullable non_nullable":               unchanged,
		"bitmap_from_string bitmap_to_string":      unchanged,
		"to_quantile_state json_parse jsonb_parse": unchanged,
		"jsonb_parse_error_to_null jsonb_parse_nullable_error_to_null json_parse_error_to_null": unchanged,
		"jsonb_parse_error_to_value jsonb_parse_notnull_error_to_invalid":                       unchanged,
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = f
		}
	}
	return byName
}()

// aggregateState stands for the _state form of any aggregate function. It keeps its arguments as one input.
var aggregateState = function{1, true, func(_ *call, a value.Row) value.Value {
	parts := make([]string, len(a))
	for i, v := range a {
		parts[i] = url.QueryEscape(v.String())
	}
	return value.Of(strings.Join(parts, ":"))
}}

var unchanged = text(func(s string) string { return s })

func text(f func(string) string) function {
	return function{1, false, func(_ *call, a value.Row) value.Value { return value.Of(f(a[0].Text)) }}
}

func arithmetic(op func(z, x, y *big.Rat) *big.Rat) function {
	return function{2, false, func(_ *call, a value.Row) value.Value {
		x, y := value.Number(a[0].Text), value.Number(a[1].Text)
		if x == nil || y == nil {
			return value.Null
		}
		z := op(new(big.Rat), x, y)
		if z == nil {
			return value.Null
		}
		digits, exact := z.FloatPrec()
		if !exact {
			digits = 40
		}
		return value.Of(z.FloatString(digits))
	}}
}

func divide(z, x, y *big.Rat) *big.Rat {
	if y.Sign() == 0 {
		return nil
	}
	return z.Quo(x, y)
}

func divideWhole(z, x, y *big.Rat) *big.Rat {
	if divide(z, x, y) == nil {
		return nil
	}
	return z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))
}

func remainder(z, x, y *big.Rat) *big.Rat {
	if divideWhole(z, x, y) == nil {
		return nil
	}
	return z.Sub(x, z.Mul(z, y))
}

// compare orders the first argument and another. Where neither has a type, numbers compare as numbers.
func (c *call) compare(a value.Row, j int) int {
	kind := cmp.Or(c.types[0].Kind, c.types[j].Kind)
	if kind == 0 && value.Number(a[0].Text) != nil && value.Number(a[j].Text) != nil {
		kind = value.Double
	}
	return value.Type{Kind: kind}.Compare(a[0], a[j])
}

func comparison(accepted ...int) function {
	return function{2, false, func(c *call, a value.Row) value.Value {
		return value.Bool(slices.Contains(accepted, c.compare(a, 1)))
	}}
}

func membership(want bool) function {
	return function{2, true, func(c *call, a value.Row) value.Value {
		for i := 1; i < len(a) && a[0].Valid; i++ {
			if c.compare(a, i) == 0 {
				return value.Bool(want)
			}
		}
		if slices.Contains(a, value.Null) {
			return value.Null
		}
		return value.Bool(!want)
	}}
}

// logic returns AND or OR, by the operand that settles it.
func logic(settles bool) function {
	return function{2, true, func(_ *call, a value.Row) value.Value {
		if slices.ContainsFunc(a, func(v value.Value) bool { return v.Valid && v.True() == settles }) {
			return value.Bool(settles)
		}
		if slices.Contains(a, value.Null) {
			return value.Null
		}
		return value.Bool(!settles)
	}}
}

var wildcards = strings.NewReplacer(`\\%`, "%", `\\_`, "_", "%", ".*", "_", ".")

func like(_ *call, a value.Row) value.Value {
	matched, err := regexp.MatchString("(?s)^"+wildcards.Replace(regexp.QuoteMeta(a[1].Text))+"$", a[0].Text)
	return value.Bool(matched && err == nil)
}

// firstTrue takes pairs of a condition and a result, and then perhaps a last resort.
func firstTrue(_ *call, a value.Row) value.Value {
	for ; len(a) > 1; a = a[2:] {
		if a[0].True() {
			return a[1]
		}
	}
	return coalesce(nil, a)
}

func firstEqual(c *call, a value.Row) value.Value {
	for i := 1; i+1 < len(a); i += 2 {
		a[i] = value.Bool(a[0].Valid && c.compare(a, i) == 0)
	}
	return firstTrue(c, a[1:])
}

func coalesce(_ *call, a value.Row) value.Value { return cmp.Or(a...) }

func nullIf(c *call, a value.Row) value.Value {
	if c.compare(a, 1) == 0 {
		return value.Null
	}
	return a[0]
}

func concat(_ *call, a value.Row) value.Value {
	var joined strings.Builder
	for _, v := range a {
		joined.WriteString(v.Text)
	}
	return value.Of(joined.String())
}

func substring(_ *call, a value.Row) value.Value {
	letters := []rune(a[0].Text)
	start, _ := strconv.Atoi(a[1].Text)
	if start < 0 {
		start += len(letters) + 1
	}
	if start < 1 || start > len(letters) {
		return value.Of("")
	}
	letters = letters[start-1:]
	if len(a) > 2 {
		n, _ := strconv.Atoi(a[2].Text)
		letters = letters[:max(0, min(n, len(letters)))]
	}
	return value.Of(string(letters))
}

func repeat(_ *call, a value.Row) value.Value {
	const limit = 10 << 20
	n, err := strconv.Atoi(a[1].Text)
	if err != nil || n > limit/max(1, len(a[0].Text)) {
		return value.Null
	}
	return value.Of(strings.Repeat(a[0].Text, max(n, 0)))
}

func clock(layout string) function {
	return function{0, false, func(*call, value.Row) value.Value { return value.Of(time.Now().UTC().Format(layout)) }}
}

func datePart(layout string) function {
	return function{1, false, func(_ *call, a value.Row) value.Value {
		when, ok := value.ParseTime(a[0].Text)
		if !ok {
			return value.Null
		}
		return value.Of(when.Format(layout))
	}}
}

func truncateDate(_ *call, a value.Row) value.Value {
	when, ok := value.ParseTime(a[0].Text)
	year, month, day := when.Date()
	date := func(month time.Month, day int) time.Time { return time.Date(year, month, day, 0, 0, 0, 0, time.UTC) }
	start, known := map[string]time.Time{
		"year": date(1, 1), "quarter": date(month-(month-1)%3, 1), "month": date(month, 1),
		"week": date(month, day-(int(when.Weekday())+6)%7), "day": date(month, day),
		"hour": when.Truncate(time.Hour), "minute": when.Truncate(time.Minute), "second": when.Truncate(time.Second),
	}[strings.ToLower(a[1].Text)]
	if !ok || !known {
		return value.Null
	}
	return value.Of(start.Format(time.DateTime))
}

func compose(c *call, a value.Row) value.Value {
	t := c.result
	t.Kind = cmp.Or(t.Kind, value.Array)
	return t.Compose(a)
}

func hashMember(_ *call, a value.Row) value.Value {
	if !a[0].Valid {
		return value.Of("")
	}
	return value.Of(strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(a[0].Text))), 10))
}

func countMembers(sketch string) string {
	return strconv.Itoa(len(strings.FieldsFunc(sketch, func(r rune) bool { return r == ',' })))
}

// floating computes in binary, where a double's text would only be near its value.
func floating(args int, f func([]float64) float64) function {
	return function{args, false, func(_ *call, a value.Row) value.Value {
		numbers := make([]float64, len(a))
		for i, v := range a {
			var err error
			if numbers[i], err = strconv.ParseFloat(v.Text, 64); err != nil {
				return value.Null
			}
		}
		return value.Of(strconv.FormatFloat(f(numbers), 'g', -1, 64))
	}}
}

var quotient = function{2, false, func(c *call, a value.Row) value.Value {
	if divisor := value.Number(a[1].Text); c.result.Kind == value.Double && (divisor == nil || divisor.Sign() != 0) {
		return floating(2, func(x []float64) float64 { return x[0] / x[1] }).run(c, a)
	}
	return arithmetic(divide).run(c, a)
}}

// extreme returns GREATEST, or with a sign below zero LEAST.
func extreme(sign int) function {
	return function{1, false, func(c *call, a value.Row) value.Value {
		for i := range a {
			if c.compare(a, i)*sign < 0 {
				a[0] = a[i]
			}
		}
		return a[0]
	}}
}

func concatWith(_ *call, a value.Row) value.Value {
	if !a[0].Valid {
		return value.Null
	}
	var parts []string
	for _, v := range a[1:] {
		if v.Valid {
			parts = append(parts, v.Text)
		}
	}
	return value.Of(strings.Join(parts, a[0].Text))
}
