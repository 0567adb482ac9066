package value

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
)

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
