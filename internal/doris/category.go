package doris

import (
	"errors"
	"strings"
)

// Category is ccr-syncer's word for where the failure comes from.
func (e *Error) Category() string {
	switch {
	case errors.Is(e, ErrUnreachable):
		return "rpc"
	case strings.Contains(e.Hop, " BE "):
		return "be"
	}
	return "fe"
}
