package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
)

const steadyRate = 5 // loads a second, while the lag is measured

// A work is what a replicator is timed on. Its rig has a job that is in step when run begins.
type work struct {
	name, title string
	tables      int
	rtt         time.Duration
	run         func(context.Context, *rig) (result, error)

	layout    string // the tables' partitions and buckets, if not the usual
	partition string // the one that loads name, if any
	spare     bool   // there is the spare table too
	tapped    bool   // its calls are counted
	tableJobs bool   // as many tables as the replicator gets jobs, with one for each
}

func (c config) works() []work {
	steadyLoads := int(c.lagFor * steadyRate / time.Second)
	backlog := func(ctx context.Context, r *rig) (result, error) { return r.drainBacklog(ctx) }
	return []work{{
		name: "lag", title: fmt.Sprintf("Commit-to-visible lag at %d loads/s", steadyRate), tables: 1,
		run: func(ctx context.Context, r *rig) (result, error) { return r.lag(ctx, steadyLoads) },
	}, {
		name: "backlog", title: fmt.Sprintf("Backlog into one table, %s round trip", c.rtt), tables: 1, rtt: c.rtt, run: backlog,
	}, {
		name: "tables", title: fmt.Sprintf("Backlog over %d tables, %s round trip", c.tables, c.rtt), tables: c.tables, rtt: c.rtt, run: backlog,
	}, {
		name: "calls", title: fmt.Sprintf("FE calls per load on a table of %d tablets", c.tablets), tables: 1, tapped: true,
		layout: wideLayout(c.tablets), partition: livePartition,
		run: func(ctx context.Context, r *rig) (result, error) { return r.callsPerLoad(ctx, steadyLoads) },
	}, {
		name: "recopy", title: fmt.Sprintf("Lag of one table while another is recopied for %s", c.copyFor), tables: 1, spare: true,
		run: func(ctx context.Context, r *rig) (result, error) { return r.lagDuringRecopy(ctx, c.copyFor) },
	}, {
		name: "overwrite", title: "INSERT OVERWRITE, source commit to target", tables: 1, spare: true,
		run: func(ctx context.Context, r *rig) (result, error) { return r.overwrite(ctx, c.overwrites) },
	}, {
		name: "jobs", title: "Idle table jobs in one daemon", tableJobs: true, tapped: true,
		run: func(ctx context.Context, r *rig) (result, error) { return r.idle(ctx, c.idleFor) },
	}, {
		name: switchoverWork, title: fmt.Sprintf("Pause of writes in %d switchovers of %d tables, %s round trip", switches, c.tables, c.rtt), tables: c.tables, rtt: c.rtt,
		run: func(ctx context.Context, r *rig) (result, error) { return r.switchSides(ctx) },
	}}
}

// lag writes loads at the steady rate, and times each from its commit to its sighting on the target.
func (r *rig) lag(ctx context.Context, loads int) (result, error) {
	res := result{loads: loads}
	used, began := r.meter(), time.Now()
	commits := make(chan sighting, loads)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(commits)
		for i := range loads {
			if err := clock.Sleep(ctx, time.Until(began.Add(time.Duration(i)*time.Second/steadyRate))); err != nil {
				return err
			}
			if err := r.write(ctx, 1); err != nil {
				return err
			}
			commits <- sighting{r.written, time.Now()}
		}
		return nil
	})
	group.Go(func() (err error) {
		var seen sighting
		for commit := range commits {
			if seen.count < commit.count {
				if seen, err = r.await(ctx, r.pair.Target, commit.count); err != nil {
					return err
				}
			}
			res.lags = append(res.lags, max(0, seen.at.Sub(commit.at)))
		}
		return nil
	})
	err := group.Wait()
	res.elapsed, res.cpu = time.Since(began), used()
	return res, err
}

// drainBacklog times a resumed job until the target shows every load that was written during its pause.
func (r *rig) drainBacklog(ctx context.Context) (result, error) {
	if err := r.pileUp(ctx); err != nil {
		return result{}, err
	}
	used, start := r.meter(), sighting{r.written - r.backlog, time.Now()}
	err := r.job.Command(ctx, "/resume")
	if err == nil && r.dozes {
		start, err = r.await(ctx, r.pair.Target, start.count+1)
		used = r.meter()
	}
	if err != nil {
		return result{}, err
	} else if start.count >= r.written {
		return result{}, fmt.Errorf("a backlog of %d loads is too short to time: raise --peer-loads", r.backlog)
	}
	end, err := r.await(ctx, r.pair.Target, r.written)
	return result{loads: r.written - start.count, elapsed: end.at.Sub(start.at), cpu: used()}, err
}

func (r *rig) pileUp(ctx context.Context) error {
	applied := r.written
	if err := r.job.Command(ctx, "/pause"); err != nil {
		return err
	}
	if err := r.write(ctx, r.backlog); err != nil {
		return err
	}
	if _, err := r.await(ctx, r.pair.Source, r.written); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	seen, err := r.look(ctx, r.pair.Target)
	if err == nil && seen.count != applied {
		err = fmt.Errorf("the job applied %d loads while it was paused", seen.count-applied)
	}
	return err
}
