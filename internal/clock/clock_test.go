package clock

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := errors.New("too late")
		ctx, cancel := context.WithTimeoutCause(t.Context(), 3*time.Second, late)
		defer cancel()
		for _, c := range []struct {
			asked, took time.Duration
			err         error
		}{{-time.Second, 0, nil}, {2 * time.Second, 2 * time.Second, nil}, {time.Hour, time.Second, late}, {0, 0, late}} {
			began := time.Now()
			if err := Sleep(ctx, c.asked); !errors.Is(err, c.err) || time.Since(began) != c.took {
				t.Errorf("a sleep of %s took %s and gave %v; want %s and %v", c.asked, time.Since(began), err, c.took, c.err)
			}
		}
	})
}
