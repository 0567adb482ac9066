package dbserver

import (
	"errors"
	"testing"
)

// Require ends a test on an error: it is skipped for a Missing, and fails for any other.
func Require(tb testing.TB, err error) {
	tb.Helper()
	if missing, ok := errors.AsType[Missing](err); ok {
		tb.Skip(missing)
	} else if err != nil {
		tb.Fatal(err)
	}
}
