package api

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/metrics"
)

var (
	runningJobs = prometheus.NewDesc("ccr_job_running_total", "The number of this node's jobs that are not paused.", nil, nil)
	lagRecords  = perJob("ccr_job_running_lag_total", "The records that the job has yet to apply.")
	lagSeconds  = perJob("ccr_job_running_lag_seconds", "The time between the first of those and the newest.")
)

// jobGauges are read for each of the node's jobs at a scrape.
var jobGauges = map[*prometheus.Desc]func(sighting) float64{
	perJob("ccr_job_running_sync_state", "The job's phase, as in /job_progress."): func(s sighting) float64 {
		return float64(syncStateOf(s.status).number)
	},
	perJob("ccr_job_running_sub_sync_state", "0 during a full copy, and otherwise -1."): func(s sighting) float64 {
		state, _ := subSyncStateOf(s.status)
		return float64(state.State)
	},
	lagRecords: func(s sighting) float64 { return float64(s.records) },
	lagSeconds: func(s sighting) float64 { return s.seconds },
	perJob("ccr_binlog_commit_seq", "The record that the job last began on."): func(s sighting) float64 {
		return float64(max(0, s.status.CommitSeq, s.status.Progress.Attempted))
	},
	perJob("ccr_binlog_prev_commit_seq", "The record that the job last finished."): func(s sighting) float64 {
		return float64(max(0, s.status.CommitSeq))
	},
}

func perJob(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"name"}, nil)
}

// jobCollector reports on the jobs of one node, so that no job is counted twice in a fleet.
type jobCollector struct {
	*server
	mu   sync.Mutex
	lags map[string]knownLag // by job id
}

type knownLag struct {
	records int64
	seconds float64
	at      time.Time
}

func (c *jobCollector) Describe(out chan<- *prometheus.Desc) {
	out <- runningJobs
	out <- notTakenOver
	for desc := range jobGauges {
		out <- desc
	}
}

func (c *jobCollector) Collect(out chan<- prometheus.Metric) {
	names, seen, err := c.sightOwn()
	if err != nil {
		out <- prometheus.NewInvalidMetric(runningJobs, err)
		return
	}
	c.collectStranded(names, out)
	c.estimate(seen, time.Now())
	running := 0
	for _, one := range seen {
		if one.job.State() == job.Running {
			running++
		}
		for desc, read := range jobGauges {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, read(one), one.job.Spec.Name)
		}
	}
	out <- prometheus.MustNewConstMetric(runningJobs, prometheus.GaugeValue, float64(running))
}

// sightOwn also returns the names of all nodes' jobs.
func (c *jobCollector) sightOwn() (names []string, seen []sighting, _ error) {
	ctx := c.node.Life()
	jobs, err := c.node.Jobs(ctx)
	if err != nil {
		return nil, nil, err
	}
	names = namesOf(jobs)
	metrics.KeepJobs(func(name string) bool { return slices.Contains(names, name) })
	seen, err = c.sight(ctx, slices.DeleteFunc(jobs, func(j job.Job) bool { return j.Node != c.node.Name() }))
	return names, seen, err
}

// estimate fills in the lags that cannot be known. They count on from the last one known,
// so that an alert on lag also fires for a silent source or a halted table.
func (c *jobCollector) estimate(seen []sighting, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lags := map[string]knownLag{}
	for i := range seen {
		one := &seen[i]
		last, ok := c.lags[one.job.ID]
		if one.lagErr == nil || !ok {
			last = knownLag{one.records, one.seconds, now}
		}
		if lags[one.job.ID] = last; one.lagErr != nil {
			one.records, one.seconds = max(1, last.records), last.seconds+now.Sub(last.at).Seconds()
		}
	}
	c.lags = lags
}
