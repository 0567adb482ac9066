package ccr

import (
	"errors"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/metrics"
	"github.com/dorisync/dorisync/internal/store"
)

// inHand is the records that a session has taken off its queue, until their statements have run.
type inHand struct {
	records int
	since   time.Time
}

func (s *session) countHandled() {
	if s.inHand.records > 0 {
		metrics.Job(s.spec.Name).Handled(s.inHand.records, s.inHand.since)
		s.inHand = inHand{}
	}
}

func (w *Worker) countFailure(err error) { metrics.Job(w.spec.Name).Failed(category(err)) }

// category is ccr-syncer's word for where a failure comes from.
func category(err error) string {
	call, fromDoris := errors.AsType[*doris.Error](err)
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return "db"
	case errors.Is(err, doris.ErrUnreachable):
		return "rpc"
	case !fromDoris:
		return "normal"
	case strings.Contains(call.Hop, " BE "):
		return "be"
	}
	return "fe"
}
