package api

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dorisync/dorisync/internal/job"
)

// A series gives a job's samples of one metric. For a value that is not known it gives none.
type series struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(s sighting, emit emitter)
}

type emitter func(value float64, labels ...string)

func gauge(name, help string, read func(sighting, emitter), labels ...string) series {
	return series{prometheus.NewDesc(name, help, append([]string{"name"}, labels...), nil), prometheus.GaugeValue, read}
}

func counter(name, help string, read func(sighting, emitter), labels ...string) series {
	s := gauge(name, help, read, labels...)
	s.kind = prometheus.CounterValue
	return s
}

func (s series) collect(one sighting, out chan<- prometheus.Metric) {
	s.read(one, func(value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(s.desc, s.kind, value, append([]string{one.job.Spec.Name}, labels...)...)
	})
}

func known[T int64 | float64](emit emitter, value *T) {
	if value != nil {
		emit(float64(*value))
	}
}

func (emit emitter) time(t time.Time) {
	if !t.IsZero() {
		emit(float64(t.UnixMilli()) / 1000)
	}
}

var nodeInfo = prometheus.NewDesc("dorisync_node_info", "1, with the node's name and version.", []string{"node", "version"}, nil)

// jobSeries are dorisync's own, for both kinds of job.
var jobSeries = []series{
	gauge("dorisync_job_health", "1, with the job's health and the kind of its source.", func(s sighting, emit emitter) {
		emit(1, string(s.status.Health), string(s.status.Kind))
	}, "health", "kind"),
	gauge("dorisync_job_tables", "The job's tables and views, by state.", func(s sighting, emit emitter) {
		counts := s.status.Summary().Tables
		for _, state := range job.TableState("").Words() {
			emit(float64(counts[job.TableState(state)]), state)
		}
	}, "state"),
	gauge("dorisync_job_source_timestamp_seconds", "When the source wrote the last change that the job has applied.", func(s sighting, emit emitter) {
		emit.time(s.status.SourceTime)
	}),
	gauge("dorisync_job_delay_seconds", "How far the job keeps behind on purpose.", func(s sighting, emit emitter) {
		emit(s.job.Spec.Delay.Seconds())
	}),
	counter("dorisync_job_recopies_total", "The copies that the job has begun since its first, by cause.", func(s sighting, emit emitter) {
		for reason, count := range s.status.Recopies.ByReason() {
			emit(float64(*count), string(reason))
		}
	}, "cause"),

	gauge("dorisync_job_lag_seconds", "How long the oldest change not yet applied has waited.", func(s sighting, emit emitter) {
		known(emit, s.lag)
	}),
	gauge("dorisync_job_binlog_left_seconds", "The time until the source removes that change from its binlog.", func(s sighting, emit emitter) {
		known(emit, s.binlogLeft)
	}),
	gauge("dorisync_job_retained_wal_bytes", "The WAL that the job's slot holds on PostgreSQL.", func(s sighting, emit emitter) {
		known(emit, s.retained)
	}),
	gauge("dorisync_job_asked_timestamp_seconds", "When the source was last asked for the lag, the binlog and the WAL.", func(s sighting, emit emitter) {
		emit.time(s.asked)
	}),

	counter("dorisync_job_rows_total", "The changed rows loaded from MySQL or PostgreSQL.", func(s sighting, emit emitter) {
		if s.status.Stream != nil {
			emit(float64(s.status.Stream.Rows))
		}
	}),
	gauge("dorisync_job_unfit_values", "The values that on_unfit has changed or left out, in the job's present tables.", func(s sighting, emit emitter) {
		var unfit int64
		for _, t := range s.status.Tables {
			unfit += t.UnfitValues
		}
		if s.status.Stream != nil {
			emit(float64(unfit))
		}
	}),
}
