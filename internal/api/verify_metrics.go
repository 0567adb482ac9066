package api

import "github.com/dorisync/dorisync/internal/job"

// verifySeries are absent until a verify or an audit has told them.
var verifySeries = []series{
	ofVerified("dorisync_verify_differences", "The places where the target is known to differ from the source.", func(v job.Verified, emit emitter) {
		if len(v.Differences) > 0 || !v.At.IsZero() {
			emit(float64(len(v.Differences)))
		}
	}),
	ofVerified("dorisync_verify_not_verified", "The places that the last verify could not compare.", func(v job.Verified, emit emitter) {
		if !v.At.IsZero() {
			emit(float64(v.NotVerified))
		}
	}),
	ofVerified("dorisync_verify_last_timestamp_seconds", "When the last verify ended.", func(v job.Verified, emit emitter) {
		emit.time(v.At)
	}),
	ofVerified("dorisync_verify_equal_timestamp_seconds", "When the last verify began that found all equal by checksums.", func(v job.Verified, emit emitter) {
		emit.time(v.EqualAt)
	}),
	ofVerified("dorisync_verify_audit_timestamp_seconds", "When the last audit for duplicate keys ended.", func(v job.Verified, emit emitter) {
		emit.time(v.AuditedAt)
	}),
}

func ofVerified(name, help string, read func(job.Verified, emitter)) series {
	return gauge(name, help, func(s sighting, emit emitter) {
		if s.status.Verified != nil {
			read(*s.status.Verified, emit)
		}
	})
}
