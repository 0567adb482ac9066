package api

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dorisync/dorisync/internal/job"
)

// verifyGauges are there for each job from its creation, so that an alert on their age also
// fires for one that was never verified.
var verifyGauges = map[*prometheus.Desc]func(job.Verified) float64{
	perJob("dorisync_verify_differences", "The places where the target is known to differ from the source."): func(v job.Verified) float64 {
		return float64(len(v.Differences))
	},
	perJob("dorisync_verify_not_verified", "The places that the last verify could not compare."): func(v job.Verified) float64 {
		return float64(v.NotVerified)
	},
	perJob("dorisync_verify_last_timestamp_seconds", "When the last verify ended, or 0."): func(v job.Verified) float64 {
		return unixSeconds(v.At)
	},
	perJob("dorisync_verify_equal_timestamp_seconds", "When the last verify began that found all equal by checksums, or 0."): func(v job.Verified) float64 {
		return unixSeconds(v.EqualAt)
	},
	perJob("dorisync_verify_audit_timestamp_seconds", "When the last audit for duplicate keys ended, or 0."): func(v job.Verified) float64 {
		return unixSeconds(v.AuditedAt)
	},
}

func init() {
	for desc, read := range verifyGauges {
		jobGauges[desc] = func(s sighting) float64 {
			if s.status.Verified == nil {
				return 0
			}
			return read(*s.status.Verified)
		}
	}
}

func unixSeconds(t time.Time) float64 { return float64(max(0, t.Unix())) }
