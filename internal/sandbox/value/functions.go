package value

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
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

// SHA2 is Doris's function of that name, but NULL for a number of bits that Doris refuses.
func SHA2(text, bits string) Value {
	switch data := []byte(text); bits {
	case "224":
		return Of(fmt.Sprintf("%x", sha256.Sum224(data)))
	case "256":
		return Of(fmt.Sprintf("%x", sha256.Sum256(data)))
	case "384":
		return Of(fmt.Sprintf("%x", sha512.Sum384(data)))
	case "512":
		return Of(fmt.Sprintf("%x", sha512.Sum512(data)))
	}
	return Null
}
