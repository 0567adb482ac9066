package ccr

import (
	"time"

	"github.com/dorisync/dorisync/internal/metrics"
)

// inHand is the records that a session has taken off its queue, until their statements have run.
type inHand struct {
	records int
	since   time.Time
}

func (s *session) countHandled() {
	if s.inHand.records > 0 {
		metrics.Job(s.spec.Name).Handled(s.inHand.records, s.inHand.since)
		s.monitor.applied.Add(int64(s.inHand.records))
		s.inHand = inHand{}
	}
}

func (w *Worker) countFailure(err error) { metrics.Job(w.spec.Name).Failed(err) }
