package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

const (
	// spareTable is recopied or overwritten. It always holds one load, and look does not count it.
	spareTable = "spare"
	// swapTime is how long loads go on after a recopy's download, to cover its swap too.
	swapTime = 5 * time.Second
)

// lagDuringRecopy is lag while the spare table is copied again. Its download is held for d, as
// that of a large table would last.
func (r *rig) lagDuringRecopy(ctx context.Context, d time.Duration) (res result, err error) {
	backends, err := r.pair.Target.Oracle.Backends(ctx)
	if err != nil {
		return res, err
	}
	held := map[agent.Client]int64{}
	for _, b := range backends {
		be := compare.Agent(b)
		if held[be], err = be.Arm(ctx, agent.Fault{Point: agent.Download, Hold: true}); err != nil {
			return res, err
		}
	}
	if err := r.recopy(ctx, r); err != nil {
		return res, err
	}
	group, loading := errgroup.WithContext(ctx)
	group.Go(func() error { return releaseAfter(loading, held, d) })
	group.Go(func() (err error) {
		res, err = r.lag(loading, int((d+swapTime)*steadyRate/time.Second))
		return err
	})
	if err := group.Wait(); err != nil {
		return res, err
	}
	return res, poll(ctx, "the recopy to end", func() error { return r.verify(ctx) })
}

func releaseAfter(ctx context.Context, held map[agent.Client]int64, d time.Duration) error {
	err := poll(ctx, "the recopy's download", func() error {
		for be := range held {
			if faults, err := be.Faults(ctx); err != nil || slices.ContainsFunc(faults, func(f agent.FaultState) bool { return f.Waiting > 0 }) {
				return err
			}
		}
		return errors.New("no BE has begun one")
	})
	if err == nil {
		err = clock.Sleep(ctx, d)
	}
	for be, id := range held {
		if err == nil {
			err = be.Clear(ctx, id)
		}
	}
	return err
}

// overwrite times each INSERT OVERWRITE from its return until a SELECT on the target finds its rows.
func (r *rig) overwrite(ctx context.Context, times int) (result, error) {
	res, used, began := result{loads: times}, r.meter(), time.Now()
	query := fmt.Sprintf("SELECT load_id FROM %s.%s", compare.Quote(r.pair.Database), spareTable)
	for load := 1; load <= times; load++ {
		if err := clock.Sleep(ctx, rand.N(time.Second)); err != nil { // so as not to be in step with a replicator's tick
			return res, err
		} else if err := r.pair.Exec(ctx, "INSERT OVERWRITE TABLE "+spareTable+" VALUES "+strings.Join(rowsOfLoad(load), ", ")); err != nil {
			return res, err
		}
		committed := time.Now()
		err := poll(ctx, "the overwrite to show", func() error {
			rows, err := r.pair.Target.Oracle.Query(ctx, query)
			if err == nil && (len(rows) != rowsPerLoad || rows[0].Get("load_id") != strconv.Itoa(load)) {
				err = errors.New("the target has other rows")
			}
			return err
		})
		if err != nil {
			return res, err
		}
		res.lags = append(res.lags, time.Since(committed))
	}
	res.elapsed, res.cpu = time.Since(began), used()
	return res, poll(ctx, "the last overwrite to end", func() error { return r.verify(ctx) })
}
