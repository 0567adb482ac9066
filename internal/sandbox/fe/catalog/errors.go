package catalog

import (
	"errors"
	"fmt"
)

// Refusal is an error in Doris's words.
type Refusal struct {
	text     string
	notFound bool
}

func (r *Refusal) Error() string { return r.text }

// Refuse returns the error that Doris gives for a request that breaks one of its rules.
func Refuse(format string, args ...any) error {
	return &Refusal{text: fmt.Sprintf(format, args...)}
}

// NotFound returns the error that Doris gives for a failed metadata lookup. Its code is
// part of its text, and stays there when another error wraps it.
func NotFound(format string, args ...any) error {
	return &Refusal{text: "errCode = 7, detailMessage = " + fmt.Sprintf(format, args...), notFound: true}
}

// Prefix opens the text of nearly every error that leaves a frontend.
const Prefix = "errCode = 2, detailMessage = "

// Message is err as a Thrift reply carries it.
func Message(err error) string {
	if r, ok := errors.AsType[*Refusal](err); ok && r.notFound {
		return err.Error()
	}
	return Prefix + err.Error()
}
