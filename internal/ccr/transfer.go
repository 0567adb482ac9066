package ccr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Doris repeats a failing task until its job times out, a day later. We give up sooner:
// when tasks have failed, or nothing at all has moved, for this many times the job's stall_after.
const (
	failingPatience = 10
	silentPatience  = 480
)

// side is the database that a backup or a restore runs in.
type side struct {
	kind     doris.TransferKind
	cluster  *doris.Cluster
	database string
	at       job.Endpoint
}

func (w *Worker) backupSide() side {
	return side{doris.Backup, w.source, w.spec.Source.Database, w.spec.Source}
}

func (w *Worker) restoreSide() side {
	return side{doris.Restore, w.target, w.spec.Target.Database, w.spec.Target}
}

// slot returns the queue for a database's one backup or restore at a time. Jobs that reach
// the database by different addresses do not share it, and meet at the FE instead.
func (w *Worker) slot(s side) (*slot, func()) {
	return w.engine.slots.get([3]any{s.at.Host, s.at.QueryPort, s.database}, newSlot, nil)
}

// submit starts a transfer, once whoever else holds the database's slot is done.
func (c *copier) submit(ctx context.Context, start func() error) error {
	for {
		err := start()
		if !errors.Is(err, doris.ErrSlotTaken) {
			return err
		}
		if err := clock.Sleep(ctx, c.trouble(ctx, err)); err != nil {
			return err
		}
	}
}

var errUnlisted = errors.New("the cluster does not list it")

// resume waits for the transfer of a stored label, and reports whether that has finished.
// If it never started, the label is dropped: its request may be on its way still.
func (c *copier) resume(ctx context.Context, s side, label *string) (finished bool, err error) {
	if *label == "" {
		return false, nil
	}
	if err = c.watch(ctx, s, label); errors.Is(err, errUnlisted) {
		*label = ""
		return false, nil
	}
	return err == nil, err
}

// watch waits for a transfer to end. It drops the label of one that is worth starting again.
func (c *copier) watch(ctx context.Context, s side, label *string) error {
	var activity string
	started := time.Now()
	moved := started
	for {
		transfers, err := s.cluster.Transfers(ctx, s.kind, s.database, *label)
		if err != nil {
			return err
		} else if len(transfers) == 0 {
			return fmt.Errorf("%s %s: %w", s.kind, *label, errUnlisted)
		}
		t := transfers[len(transfers)-1]
		if t.Activity != activity {
			activity, moved = t.Activity, time.Now()
		}
		patience := silentPatience * c.spec.StallAfter
		switch {
		case t.Failure != nil:
			if doris.Passing(t.Failure) {
				*label = ""
			}
			return t.Failure
		case t.Finished():
			c.monitor.failCopy(c.Number, nil)
			return nil
		case t.Trouble != nil:
			if err := c.confirm(ctx); err != nil { // the trouble may be that the snapshot was recycled
				return err
			}
			c.trouble(ctx, t.Trouble)
			patience = failingPatience * c.spec.StallAfter
		}
		if time.Since(moved) > patience {
			// Not wrapped: whatever the trouble is, waiting has not cured it.
			return fmt.Errorf("%s %s made no progress for %s: %s", s.kind, *label, patience, cmp.Or(t.Trouble, errors.New("in state "+t.State)).Error())
		}
		if err := clock.Sleep(ctx, min(10*time.Millisecond+time.Since(started)/20, time.Second)); err != nil {
			return err
		}
	}
}
