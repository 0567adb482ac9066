package dashboard

import (
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// A history covers half an hour or more, in about 20 KB.
const (
	sampleEvery = 5 * time.Second
	maxSamples  = 360
)

// Sample is a point on a job's charts.
type Sample struct {
	Time       time.Time `json:"time"`
	LagSeconds *float64  `json:"lag_seconds"`
	// Applied counts rows from MySQL or PostgreSQL, and binlog records from Doris. It can start anew.
	Applied int64 `json:"applied"`
}

// A track is what a job's source has answered so far.
type track struct {
	asked, answered time.Time
	lag, expiresIn  *float64
	history         []Sample
}

func (t *track) record(s job.Status) {
	now := time.Now()
	t.asked, t.answered, t.lag, t.expiresIn = now, now.UTC(), s.LagSeconds, s.BinlogExpiresIn
	if n := len(t.history); n > 0 && now.Sub(t.history[n-1].Time) < sampleEvery {
		return
	} else if n == maxSamples {
		t.history = slices.Delete(t.history, 0, 1)
	}
	sample := Sample{Time: now.UTC(), LagSeconds: s.LagSeconds, Applied: s.AppliedRecords}
	if s.Stream != nil {
		sample.Applied = s.Stream.Rows
	}
	t.history = append(t.history, sample)
}

// line judges a status from the store by the source's last answer, unless that is older than lapse.
func (t *track) line(s job.Status, lapse time.Duration) Line {
	if time.Since(t.answered) > lapse {
		return lineOf(s, time.Time{})
	}
	s.LagSeconds, s.BinlogExpiresIn = t.lag, t.expiresIn
	return lineOf(s, t.answered)
}
