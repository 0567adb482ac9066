package api

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dorisync/dorisync/internal/job"
)

var notTakenOver = prometheus.NewDesc("ccr_job_not_taken_over", "1 for a job of ccr-syncer's that the takeover has had to leave.", []string{"name"}, nil)

// WithStranded has the jobs that a takeover has left show as failing, wherever the operator
// watched them before.
func WithStranded(jobs []job.Stranded) Option {
	return func(s *server) { s.stranded, s.strandedAt = jobs, time.Now() }
}

// stillStranded leaves out those that have been created anew.
func (s *server) stillStranded(names []string) []job.Stranded {
	return slices.DeleteFunc(slices.Clone(s.stranded), func(one job.Stranded) bool {
		return !one.NameTaken && slices.Contains(names, one.Name)
	})
}

// orStranded has a reader tell why a stranded job does not exist.
func orStranded[T any](s *server, read func(context.Context, string) (T, error)) func(context.Context, string) (T, error) {
	return func(ctx context.Context, name string) (T, error) {
		value, err := read(ctx, name)
		if at := slices.IndexFunc(s.stranded, func(one job.Stranded) bool { return one.Name == name }); at >= 0 && errors.Is(err, job.ErrNotFound) {
			err = errors.New(s.stranded[at].Problem())
		}
		return value, err
	}
}

// collectStranded gives each a lag that grows, so that the alerts which it had fire.
func (s *server) collectStranded(names []string, out chan<- prometheus.Metric) {
	for _, one := range s.stillStranded(names) {
		out <- prometheus.MustNewConstMetric(notTakenOver, prometheus.GaugeValue, 1, one.Name)
		if !slices.Contains(names, one.Name) {
			out <- prometheus.MustNewConstMetric(lagRecords.desc, prometheus.GaugeValue, 1, one.Name)
			out <- prometheus.MustNewConstMetric(lagSeconds.desc, prometheus.GaugeValue, time.Since(s.strandedAt).Seconds(), one.Name)
		}
	}
}

func namesOf(jobs []job.Job) (names []string) {
	for _, j := range jobs {
		names = append(names, j.Spec.Name)
	}
	return names
}
