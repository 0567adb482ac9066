package cdc

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

func TestAPanicStallsItsJobAndEndsNothing(t *testing.T) {
	r := newRig(t, 3, job.CDC{})
	var mended atomic.Bool
	r.engine.open = func(source.Config) source.Source {
		if !mended.Load() {
			panic("planted")
		}
		return r.model
	}
	r.start()
	r.await("the panic in the status", func() bool {
		s := r.status()
		return s.Health == job.HealthStalled && strings.Contains(s.Error.Message, "panic: planted")
	})
	mended.Store(true)
	r.converge()
}
