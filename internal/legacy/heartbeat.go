package legacy

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
)

const (
	// DefaultSilence is how long heartbeats are watched. A syncer writes one every five seconds.
	DefaultSilence = 7 * time.Second
	// deadAfter is the age at which syncers take each other's heartbeats for dead.
	deadAfter = 12 * time.Second
	lookEvery = 100 * time.Millisecond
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
	// port is one that this process listens on, so no syncer of this machine does.
	port string
	log  *slog.Logger

	beats heartbeats
}

// keep returns once the heartbeats have stood still for long enough. Those that look dead are
// watched only if jobs are about to move, and a server's store may have them by another clock.
func (v *vigil) keep(ctx context.Context, moving bool) (err error) {
	if v.beats, err = v.heartbeats(ctx); err != nil {
		return err
	}
	suspects := maps.Clone(v.beats)
	maps.DeleteFunc(suspects, func(syncer string, stamp int64) bool {
		_, port, _ := net.SplitHostPort(syncer)
		old := time.Since(time.Unix(0, stamp)) > deadAfter
		if v.Shared() {
			return stamp <= 0 || old && !moving
		}
		return old || port == v.port
	})
	if len(suspects) == 0 {
		return nil
	}
	v.log.Info("making sure that no ccr-syncer is running", "store", v.String(), "wait", v.silence)
	for started := time.Now(); time.Since(started) < v.silence; {
		if err := doris.Sleep(ctx, lookEvery); err != nil {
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
