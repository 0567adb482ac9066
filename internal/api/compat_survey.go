package api

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// A sighting is one look at a job and its source.
type sighting struct {
	job    job.Job
	status job.Status
	// records and seconds are the lag, unless there is a lagErr.
	records int64
	seconds float64
	lagErr  error

	err error
}

// sight looks at all the jobs at once, so that a silent source holds up no other's.
func (s *server) sight(ctx context.Context, jobs []job.Job) ([]sighting, error) {
	seen := make([]sighting, len(jobs))
	var wg sync.WaitGroup
	for i, j := range jobs {
		wg.Go(func() {
			seen[i].job = j
			if seen[i].status, seen[i].err = s.node.Status(ctx, j.Spec.Name); seen[i].err == nil {
				seen[i].records, seen[i].seconds, seen[i].lagErr = s.lagOf(ctx, j)
			}
		})
	}
	wg.Wait()
	seen = slices.DeleteFunc(seen, func(one sighting) bool { return errors.Is(one.err, job.ErrNotFound) })
	for _, one := range seen {
		if one.err != nil {
			return nil, one.err
		}
	}
	return seen, nil
}

func (s *server) lagOf(ctx context.Context, j job.Job) (records int64, seconds float64, err error) {
	const patience = 4 * time.Second // well within Prometheus's
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("no answer within "+patience.String()))
	defer cancel()
	lag, err := s.node.Lag(ctx, j.Spec.Name)
	if err != nil || lag.Records == 0 || j.Spec.CDC == nil {
		return lag.Records, span(lag).Seconds(), err
	}
	status, err := s.node.Describe(ctx, j.Spec.Name)
	if status.LagSeconds != nil {
		seconds = *status.LagSeconds
	}
	return lag.Records, seconds, err
}

// span is the time between the first record that a job has yet to apply and the newest.
func span(lag job.Lag) time.Duration {
	if lag.Next.Time.IsZero() {
		return 0
	}
	return max(0, lag.Last.Time.Sub(lag.Next.Time))
}
