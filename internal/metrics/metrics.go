// Package metrics holds the process's Prometheus series.
//
// What is counted as it happens is declared here, on the registry. What
// is read from the store at a scrape is a Collector that is given to Handler.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var (
	registry = prometheus.NewRegistry()
	declare  = promauto.With(registry)

	wideBuckets = slices.Concat(prometheus.DefBuckets, prometheus.LinearBuckets(15, 5, 8))
)

func init() {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// Handler serves the process's series, and those of the collectors.
func Handler(more ...prometheus.Collector) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(more...)
	return promhttp.HandlerFor(withFlatNames(prometheus.Gatherers{own, registry}), promhttp.HandlerOpts{})
}

// A Timer counts calls, and how long they take.
type Timer struct {
	total    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

func newTimer(name, what string, buckets []float64, labels ...string) Timer {
	return Timer{
		declare.NewCounterVec(prometheus.CounterOpts{Name: name + "_total", Help: "The number of " + what + "."}, labels),
		declare.NewHistogramVec(prometheus.HistogramOpts{Name: name + "_duration_seconds", Help: "The duration of " + what + ".", Buckets: buckets}, labels),
	}
}

// Since records a call that began at start. A label that is not UTF-8 leaves it out.
func (t Timer) Since(start time.Time, labels ...string) { t.add(1, time.Since(start), labels...) }

// add records n calls that took that long together.
func (t Timer) add(n int, took time.Duration, labels ...string) {
	total, err := t.total.GetMetricWithLabelValues(labels...)
	if err != nil {
		return
	}
	total.Add(float64(n))
	duration := t.duration.WithLabelValues(labels...)
	for range n {
		duration.Observe(took.Seconds() / float64(n))
	}
}

func (t Timer) forget(labels prometheus.Labels) {
	t.total.DeletePartialMatch(labels)
	t.duration.DeletePartialMatch(labels)
}
