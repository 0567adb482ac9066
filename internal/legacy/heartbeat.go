package legacy

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

const (
	// DefaultSilence is how long heartbeats are watched. A syncer writes one every five seconds.
	DefaultSilence = 7 * time.Second
	lookEvery      = 100 * time.Millisecond
)

// heartbeats are Unix nanoseconds by each syncer's own clock, by its host:port.
type heartbeats map[string]int64

func (o oldStore) heartbeats(ctx context.Context) (heartbeats, error) {
	beats := heartbeats{}
	return beats, o.readIfThere(ctx, "syncers", "host_info, COALESCE(timestamp, 0)", func(rows *sql.Rows) error {
		var syncer string
		var stamp int64
		err := rows.Scan(&syncer, &stamp)
		beats[syncer] = stamp
		return err
	})
}

// A vigil makes sure that no ccr-syncer is at work on a store. Nothing could fence one that is.
type vigil struct {
	oldStore
	silence time.Duration
	log     *slog.Logger

	beats heartbeats
}

// keep returns once each heartbeat has stood still for the whole silence. Its age counts towards
// that, unless it may be by another machine's clock and jobs are about to move.
func (v *vigil) keep(ctx context.Context, moving bool) (err error) {
	if v.beats, err = v.heartbeats(ctx); err != nil {
		return err
	}
	var wait time.Duration
	for _, stamp := range v.beats {
		age := max(0, time.Since(time.Unix(0, stamp)))
		if v.Shared() && moving && stamp > 0 {
			age = 0
		}
		wait = max(wait, v.silence-age)
	}
	if wait > 0 {
		v.log.Info("making sure that no ccr-syncer is running", "store", v.String(), "wait", wait.Round(lookEvery))
	}
	for started := time.Now(); time.Since(started) < wait; {
		if err := clock.Sleep(ctx, lookEvery); err != nil {
			return err
		}
		if err := v.look(ctx); err != nil {
			return err
		}
	}
	return nil
}

// look fails if there has been a heartbeat since the vigil began.
func (v *vigil) look(ctx context.Context) error {
	now, err := v.heartbeats(ctx)
	for syncer, stamp := range now {
		if stamp > 0 && stamp != v.beats[syncer] {
			return fmt.Errorf("the ccr-syncer %s is still running on the store %s; stop every ccr-syncer that uses it, then try again", syncer, v)
		}
	}
	return err
}
