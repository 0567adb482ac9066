package api

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	runningJobs = prometheus.NewDesc("ccr_job_running_total", "The number of this node's jobs that are not paused.", nil, nil)

	lagRecords = gauge("ccr_job_running_lag_total", "The records that the job has yet to apply.", func(s sighting, emit emitter) {
		if !s.asked.IsZero() {
			emit(float64(s.compat.records))
		}
	})
	lagSeconds = gauge("ccr_job_running_lag_seconds", "The time between the first of those and the newest.", func(s sighting, emit emitter) {
		if !s.asked.IsZero() {
			emit(s.compat.seconds)
		}
	})
)

// compatSeries are ccr-syncer's gauges of a job.
var compatSeries = []series{
	lagRecords,
	lagSeconds,
	gauge("ccr_job_running_sync_state", "The job's phase, as in /job_progress.", func(s sighting, emit emitter) {
		emit(float64(syncStateOf(s.status).number))
	}),
	gauge("ccr_job_running_sub_sync_state", "0 during a full copy, and otherwise -1.", func(s sighting, emit emitter) {
		state, _ := subSyncStateOf(s.status)
		emit(float64(state.State))
	}),
	gauge("ccr_binlog_commit_seq", "The record that the job last began on.", func(s sighting, emit emitter) {
		emit(float64(max(0, s.status.CommitSeq, s.status.Progress.Attempted)))
	}),
	gauge("ccr_binlog_prev_commit_seq", "The record that the job last finished.", func(s sighting, emit emitter) {
		emit(float64(max(0, s.status.CommitSeq)))
	}),
}

// A knownLag is a lag as ccr-syncer counts it.
type knownLag struct {
	records int64
	seconds float64
	at      time.Time
}

// lagAfter asks for a job's lag. One that cannot be known counts on from the last, so that an
// alert on lag also fires for a silent source or a halted table.
func (s *server) lagAfter(ctx context.Context, name string, last knownLag) knownLag {
	records, seconds, err := s.lagOf(ctx, name)
	now := time.Now()
	switch {
	case err == nil:
		return knownLag{records, seconds, now}
	case last.at.IsZero():
		return knownLag{max(1, records), seconds, now}
	}
	return knownLag{max(1, last.records), last.seconds + now.Sub(last.at).Seconds(), now}
}
