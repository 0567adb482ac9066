package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/metrics"
)

const (
	// soundingsAScrape bounds what a scrape asks of the sources. A node with more jobs asks in turns.
	soundingsAScrape = 200
	// soundingLife is how long an answer stands for a job whose turn has not come again.
	soundingLife = 15 * time.Minute
)

var allSeries = slices.Concat(jobSeries, verifySeries, compatSeries)

// A sounding is what a job's source has told. What it has not is nil.
type sounding struct {
	asked           time.Time
	lag, binlogLeft *float64
	retained        *int64
	compat          knownLag
}

// jobCollector reports on the jobs of one node, so that no job is counted twice in a fleet.
type jobCollector struct {
	*server
	mu        sync.Mutex
	soundings map[string]sounding // by job id
}

func (c *jobCollector) Describe(out chan<- *prometheus.Desc) {
	out <- nodeInfo
	out <- runningJobs
	out <- notTakenOver
	for _, s := range allSeries {
		out <- s.desc
	}
}

func (c *jobCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.node.Life(), readTimeout)
	defer cancel()
	names, seen, err := c.sightOwn(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(runningJobs, err)
		return
	}
	c.collectStranded(names, out)
	c.soundInTurns(ctx, seen)
	running := 0
	for _, one := range seen {
		if one.job.State() == job.Running {
			running++
		}
		for _, s := range allSeries {
			s.collect(one, out)
		}
	}
	out <- prometheus.MustNewConstMetric(runningJobs, prometheus.GaugeValue, float64(running))
	out <- prometheus.MustNewConstMetric(nodeInfo, prometheus.GaugeValue, 1, c.node.Name(), c.version)
}

// sightOwn asks only the store. It also returns the names of all nodes' jobs.
func (c *jobCollector) sightOwn(ctx context.Context) (names []string, seen []sighting, _ error) {
	jobs, err := c.node.Jobs(ctx)
	if err != nil {
		return nil, nil, err
	}
	names = slices.Sorted(slices.Values(namesOf(jobs)))
	metrics.KeepJobs(func(name string) bool {
		_, exists := slices.BinarySearch(names, name)
		return exists
	})
	seen, err = c.readStatuses(ctx, slices.DeleteFunc(jobs, func(j job.Job) bool { return j.Node != c.node.Name() }))
	return names, seen, err
}

// soundInTurns asks the sources that have waited longest, and gives the other jobs their last answers.
func (c *jobCollector) soundInTurns(ctx context.Context, seen []sighting) {
	c.mu.Lock()
	for i := range seen {
		seen[i].sounding = c.soundings[seen[i].job.ID]
	}
	c.mu.Unlock()

	slices.SortFunc(seen, func(a, b sighting) int { return a.asked.Compare(b.asked) })
	var wg sync.WaitGroup
	for i := range seen {
		if one := &seen[i]; i < soundingsAScrape {
			wg.Go(func() { one.sounding = c.sound(ctx, one.job.Spec.Name, one.compat) })
		} else if time.Since(one.asked) > soundingLife {
			one.sounding = sounding{asked: one.asked, compat: one.compat}
		}
	}
	wg.Wait()

	soundings := make(map[string]sounding, len(seen))
	for _, one := range seen {
		soundings[one.job.ID] = one.sounding
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.soundings = soundings
}

func (c *jobCollector) sound(ctx context.Context, name string, last knownLag) sounding {
	s := sounding{asked: time.Now()}
	var wg sync.WaitGroup
	wg.Go(func() { s.compat = c.lagAfter(ctx, name, last) })
	asking, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	if status, err := c.node.Describe(asking, name); err == nil {
		s.lag, s.binlogLeft = status.LagSeconds, status.BinlogExpiresIn
		if status.Stream != nil {
			s.retained = status.Stream.RetainedBytes
		}
	}
	wg.Wait()
	return s
}
