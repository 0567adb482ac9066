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
				seen[i].records, seen[i].seconds, seen[i].lagErr = s.lagOf(ctx, j.Spec.Name)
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

func (s *server) lagOf(ctx context.Context, name string) (records int64, seconds float64, err error) {
	const patience = 4 * time.Second // well within Prometheus's
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("no answer within "+patience.String()))
	defer cancel()
	lag, err := s.timedLag(ctx, name)
	return lag.Records, lag.seconds, err
}

type timedLag struct {
	job.Lag
	// seconds is the time between the first record that the job has yet to apply and the newest.
	// Where the source does not tell, it is how long the first has waited.
	seconds float64
}

func (s *server) timedLag(ctx context.Context, name string) (timedLag, error) {
	lag, err := s.node.Lag(ctx, name)
	switch {
	case err != nil || lag.Records == 0:
		return timedLag{Lag: lag}, err
	case !lag.Next.Time.IsZero():
		return timedLag{lag, max(0, lag.Last.Time.Sub(lag.Next.Time).Seconds())}, nil
	}
	status, err := s.node.Describe(ctx, name)
	if status.LagSeconds == nil {
		return timedLag{Lag: lag}, err
	}
	return timedLag{lag, *status.LagSeconds}, err
}
