package api

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/job"
)

const (
	sourcePatience = 4 * time.Second // well within Prometheus's
	// statusesAtOnce is more than a node has connections to its store.
	statusesAtOnce = 16
)

// A sighting is one look at a job and its source.
type sighting struct {
	job    job.Job
	status job.Status
	// records and seconds are the lag for /view, unless there is a lagErr.
	records int64
	seconds float64
	lagErr  error
	// sounding is for a scrape.
	sounding
}

// sight asks all the jobs' sources at once, so that a silent one holds up no other.
func (s *server) sight(ctx context.Context, jobs []job.Job) ([]sighting, error) {
	seen, err := s.readStatuses(ctx, jobs)
	var wg sync.WaitGroup
	for i := range seen {
		wg.Go(func() { seen[i].records, seen[i].seconds, seen[i].lagErr = s.lagOf(ctx, seen[i].job.Spec.Name) })
	}
	wg.Wait()
	return seen, err
}

// readStatuses leaves out a job that has been deleted meanwhile.
func (s *server) readStatuses(ctx context.Context, jobs []job.Job) ([]sighting, error) {
	seen := make([]sighting, len(jobs))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(statusesAtOnce)
	for i, j := range jobs {
		g.Go(func() error {
			status, err := s.node.Status(ctx, j.Spec.Name)
			if errors.Is(err, job.ErrNotFound) {
				return nil
			}
			seen[i] = sighting{job: j, status: status}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(seen, func(one sighting) bool { return one.job.ID == "" }), nil
}

func (s *server) lagOf(ctx context.Context, name string) (records int64, seconds float64, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, sourcePatience, errors.New("no answer within "+sourcePatience.String()))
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
