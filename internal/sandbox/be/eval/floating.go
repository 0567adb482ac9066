package eval

import (
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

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
