package ccr

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

func TestCopiesToOneTargetAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Engine{Tuning: Tuning{CopiesPerTarget: 2}}
		admit := func(host, database string, want error) func() {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			leave, err := e.admitCopy(ctx, job.Endpoint{Host: host, Database: database})
			if !errors.Is(err, want) {
				t.Fatalf("%s.%s: got %v, want %v", host, database, err, want)
			}
			return leave
		}
		leave := admit("a", "1", nil)
		admit("a", "2", nil)
		admit("b", "1", nil)
		admit("a", "3", context.DeadlineExceeded)
		leave()
		admit("a", "3", nil)
	})
}
