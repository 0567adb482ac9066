package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/dorisync/dorisync/internal/document"
)

var (
	errTooLarge = fmt.Errorf("the request is larger than the limit of %d bytes", maxBody)
	errNoBody   = invalid("the request is empty; send a JSON object")
)

// readBody returns a request's text, as an editor on any system may have saved it.
func readBody(r *http.Request) ([]byte, error) {
	text, err := document.Read(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if errors.Is(err, document.ErrEncoding) {
		return nil, fmt.Errorf("the request is %w", err)
	}
	return text, err
}

// decode reads a body as ccr-syncer does, which ignores unknown keys, and fails in its words.
// It also takes comments, and a number as text or the reverse.
func decode(r *http.Request, into any) error {
	text, err := readBody(r)
	if err != nil {
		return err
	}
	return decodeText(text, into)
}

func decodeText(text []byte, into any) error {
	err := json.NewDecoder(bytes.NewReader(document.Standard(text))).Decode(into)
	if errors.As(err, new(*json.UnmarshalTypeError)) {
		if value, unread := document.ParseJSON(text); unread == nil && document.FitKnown(value, into) == nil {
			return nil
		}
	}
	return err
}

// readRequest is readBody with the errors of /api/v1.
func readRequest(r *http.Request) ([]byte, error) {
	switch text, err := readBody(r); {
	case errors.Is(err, errTooLarge):
		return nil, err
	case err != nil:
		return nil, invalid("%v", err)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errNoBody
	default:
		return text, nil
	}
}

// decodeStrictly reads a body in which every key counts. Its errors quote no value.
func decodeStrictly(r *http.Request, into any) error {
	text, err := readRequest(r)
	if err != nil {
		return err
	}
	return fit(text, into)
}

// decodeLeniently is for the routes of /api/v1 that pass over unknown keys. It refuses
// only a misspelt one, without which the request would do something else.
func decodeLeniently(r *http.Request, into any) error {
	text, err := readRequest(r)
	if err != nil {
		return err
	} else if decodeText(text, into) != nil {
		return fit(text, into) // which says what is wrong
	}
	if value, err := document.ParseJSON(text); err == nil {
		if err := document.Misspelling(value, into); err != nil {
			return invalid("%v", err)
		}
	}
	return nil
}

func fit(text []byte, into any) error {
	value, err := document.ParseJSON(text)
	if err == nil && document.IsList(value) {
		return invalid("the request must be an object")
	} else if err == nil {
		err = document.Fit(value, into)
	}
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

// decodeIfAny is decodeStrictly for a route that needs no body.
func decodeIfAny(r *http.Request, into any) error {
	if err := decodeStrictly(r, into); !errors.Is(err, errNoBody) {
		return err
	}
	return nil
}

func querySwitch(r *http.Request, key string, otherwise bool) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get(key), strconv.FormatBool(otherwise)))
	if err != nil {
		return false, invalid("%s is invalid; use true or false", key)
	}
	return on, nil
}
