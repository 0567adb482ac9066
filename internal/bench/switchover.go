package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

const (
	switchoverWork = "switchover" // which ccr-syncer cannot do
	switches       = 6            // an even number, so that the source ends as the source
	applications   = 4
	// An application rests for this long after each load, and after each refusal.
	applicationRest = 50 * time.Millisecond
	switchPoll      = 10 * time.Millisecond
)

// A traffic is applications that load into whichever side they are told is the primary.
type traffic struct {
	primary atomic.Pointer[primary]
	acked   atomic.Int64
	next    atomic.Int64
}

// A primary is one side's turn, with the times of the first and the last load that it acknowledged.
type primary struct {
	db          *sql.DB
	first, last atomic.Pointer[time.Time]
}

// write ends between two loads, so that each is either acknowledged or refused.
func (t *traffic) write(ctx context.Context, tables int) error {
	for clock.Sleep(ctx, applicationRest) == nil {
		p, n := t.primary.Load(), int(t.next.Add(1))
		load, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		_, err := p.db.ExecContext(load, insert(n, tables, ""))
		if cancel(); err == nil {
			now := time.Now()
			p.first.CompareAndSwap(nil, &now)
			p.last.Store(&now)
			t.acked.Add(1)
		}
	}
	return nil
}

// switchSides switches there and back under traffic. A pause lasts from the last load that one side
// acknowledged to the first that the other did.
func (r *rig) switchSides(ctx context.Context) (res result, err error) {
	var sides [2]*sql.DB
	for i, side := range []trial.Side{r.pair.Source, r.pair.Target} {
		if sides[i], err = side.SQL(r.pair.Database, nil); err != nil {
			return res, err
		}
		defer sides[i].Close()
	}
	var t traffic
	t.next.Store(int64(r.written))
	t.primary.Store(&primary{db: sides[0]})
	writing, stop := context.WithCancel(ctx)
	var group errgroup.Group
	for range applications {
		group.Go(func() error { return t.write(writing, r.tables) })
	}
	used, began := r.meter(), time.Now()
	for i := 1; i <= switches && err == nil; i++ {
		var pause time.Duration
		pause, err = r.switchOnce(ctx, &t, &primary{db: sides[i%2]})
		res.lags = append(res.lags, pause)
	}
	stop()
	err = errors.Join(err, group.Wait())
	res.loads, res.elapsed, res.cpu = int(t.acked.Load()), time.Since(began), used()
	r.written += res.loads
	for _, side := range []trial.Side{r.pair.Source, r.pair.Target} {
		if err == nil {
			_, err = r.await(ctx, side, r.written)
		}
	}
	return res, err
}

func (r *rig) switchOnce(ctx context.Context, t *traffic, to *primary) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	defer cancel()
	from := t.primary.Load()
	progress, err := r.job.Switchover(ctx, "", `{"verify": "none", "keep_closed": "1h"}`)
	await := func(reached func() bool) {
		for err == nil && !reached() {
			if progress.Step == "aborted" {
				err = errors.New(progress.Error)
			} else if err = clock.Sleep(ctx, switchPoll); err == nil {
				progress, err = r.job.Switchover(ctx, "", "")
			}
		}
	}
	await(func() bool { return !progress.Promoted.IsZero() })
	t.primary.Store(to)
	await(func() bool { return to.first.Load() != nil })
	if err == nil {
		progress, err = r.job.Switchover(ctx, "/reopen", "{}")
	}
	await(func() bool { return progress.Step == "done" })
	if err != nil {
		return 0, err
	} else if from.last.Load() == nil {
		return 0, errors.New("the old primary acknowledged no load")
	}
	r.job.Name = progress.Reverse
	if status, err := r.job.Status(ctx); err != nil {
		return 0, err
	} else if status.Copies.Full+status.Copies.Table+status.Copies.Partition > 0 {
		return 0, fmt.Errorf("the job %s has made copies: %+v", r.job.Name, status.Copies)
	}
	return to.first.Load().Sub(*from.last.Load()), nil
}
