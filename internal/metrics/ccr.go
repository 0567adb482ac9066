package metrics

import (
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// The calls to Doris, under ccr-syncer's names.
var (
	FrontendCalls = newTimer("ccr_fe_rpc", "Thrift calls to FEs", prometheus.DefBuckets, "method", "addr")
	BackendCalls  = newTimer("ccr_be_rpc", "Thrift calls to BEs", wideBuckets, "method", "addr")
	Statements    = newTimer("ccr_sql_exec", "SQL statements sent to FEs", prometheus.DefBuckets, "host", "db")
)

var (
	handled   = newTimer("ccr_handle_binlog", "binlog records applied or passed over", wideBuckets, "name")
	persisted = newTimer("ccr_job_progress_persist", "writes of a job's state", prometheus.DefBuckets, "name")
	failures  = declare.NewCounterVec(prometheus.CounterOpts{Name: "ccr_error_total", Help: "The number of failed attempts."}, []string{"error", "type", "name"})

	jobs sync.Map // the names that have series
)

// Job is the name of a job, as the label of its series.
type Job string

func (j Job) label() string {
	jobs.LoadOrStore(j, true)
	return string(j)
}

// Handled records that the job has been at n records since start, and is done with them.
func (j Job) Handled(n int, start time.Time) { handled.add(n, time.Since(start), j.label()) }

// Persisted records a write of the job's state that began at start.
func (j Job) Persisted(start time.Time) { persisted.Since(start, j.label()) }

// categorized is an error that knows ccr-syncer's word for its origin: rpc, db, fe or be.
type categorized interface {
	error
	Category() string
}

// Failed records a failure that the job will try again.
func (j Job) Failed(failure error) {
	category := "normal"
	if known, ok := errors.AsType[categorized](failure); ok {
		category = known.Category()
	}
	if counter, err := failures.GetMetricWithLabelValues(category, "recoverable", j.label()); err == nil {
		counter.Inc()
	}
}

// KeepJobs drops the series of all jobs but those that exist.
func KeepJobs(exists func(name string) bool) {
	for key := range jobs.Range {
		if name := string(key.(Job)); !exists(name) {
			jobs.Delete(key)
			labels := prometheus.Labels{"name": name}
			handled.forget(labels)
			persisted.forget(labels)
			failures.DeletePartialMatch(labels)
		}
	}
}
