package api

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText returns a body as UTF-8, following its byte order mark if it has one. It refuses
// other encodings, in which the JSON decoder would silently spoil names and passwords.
func readText(r io.Reader) (io.Reader, error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the request is not UTF-8; save it in that encoding")
	}
	return bytes.NewReader(text), nil
}
