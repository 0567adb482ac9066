package value

import (
	"strconv"
	"strings"
)

// Conv writes an unsigned number in another base, as Doris's conv does. What is no number is 0,
// and a base out of range gives NULL.
func Conv(digits, from, to string) Value {
	in, _ := strconv.Atoi(from) // what is no number is out of range
	out, _ := strconv.Atoi(to)
	if min(in, out) < 2 || max(in, out) > 36 {
		return Null
	}
	n, _ := strconv.ParseUint(digits, in, 64) // too large a one is the largest
	return Of(strings.ToUpper(strconv.FormatUint(n, out)))
}
