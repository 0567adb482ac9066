package cutover

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// calendarPatience bounds how long the old source can hold up the promotion's statements.
const calendarPatience = 5 * time.Second

// verify checks again what the order was checked for, and has the sides compared.
func (r *Runner) verify(ctx context.Context) error {
	if err := r.reassess(ctx); err != nil {
		return err
	} else if r.order.Verify == job.NoVerify {
		return nil
	}
	switch v := r.Verify(ctx, r.job, job.VerifyRequest{Depth: r.order.Verify}.WithDefaults()); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(v.Differences) > 0:
		return vetof("the sides differ in %d places, such as %s; repair the job first", len(v.Differences), v.Differences[0])
	case !v.Sound():
		return vetof("the sides could not be compared (%s); try again, or switch with a verify of less depth, or none", whyUnknown(v))
	default:
		for _, omission := range v.NotVerified {
			r.warn("not verified: %s", omission)
		}
	}
	return nil
}

func whyUnknown(v job.Verification) string {
	for _, omission := range v.NotVerified {
		if !omission.Lasting {
			return omission.String()
		}
	}
	return v.Error
}

// prepare does all that can be done before anything is stopped, and checks the way back.
func (r *Runner) prepare(ctx context.Context) error {
	if r.order.Kind == job.Failback {
		if err := r.reassess(ctx); err != nil {
			return err
		}
	}
	state, err := r.state(ctx, plan.PartitionItems)
	if err != nil {
		return err
	}
	properties, err := r.source.DatabaseProperties(ctx, r.job.Spec.Source.Database)
	if err != nil && !errors.Is(err, doris.ErrNoDatabase) {
		return err
	}
	if err := r.enableBinlog(ctx, properties); err != nil {
		return vetoUnlessPassing(err)
	}
	spec := reverseSpec(r.job.Spec, r.record.Reverse, state, nil)
	spec.AllowTableExists = spec.IsTableJob()
	if _, err := r.CCR.Preflight(ctx, spec); err != nil {
		return vetoUnlessPassing(fmt.Errorf("the reverse job, whose src is this job's target, could not run: %w", err))
	} else if r.order.Kind == job.Failback {
		return nil
	}
	return r.catchUp(ctx)
}

func vetoUnlessPassing(err error) error {
	if doris.Passing(err) {
		return err
	}
	return veto{err}
}

// enableBinlog turns on the binlog of a database job's target, for as long as like keeps its own.
// Doris wants that of each table on first, also of those that are not the job's.
func (r *Runner) enableBinlog(ctx context.Context, like map[string]string) error {
	database := r.job.Spec.Target.Database
	properties, err := r.target.DatabaseProperties(ctx, database)
	if err != nil || r.job.Spec.IsTableJob() || properties["binlog.enable"] == "true" {
		return err
	}
	ttl := 24 * time.Hour
	if seconds, err := strconv.ParseInt(like["binlog.ttl_seconds"], 10, 32); err == nil && seconds > 0 {
		ttl = time.Duration(seconds) * time.Second
	}
	objects, err := r.target.Objects(ctx, database)
	if err != nil {
		return err
	}
	for name, kind := range objects {
		if kind != doris.TableObject {
			continue
		}
		if _, err := r.target.EnableTableBinlog(ctx, database, name, ttl); err != nil && !errors.Is(err, doris.ErrNoTable) {
			return err
		}
	}
	return r.target.EnableDatabaseBinlog(ctx, database, ttl)
}

// settle promotes the target as it stands, without a word to the source.
func (r *Runner) settle(ctx context.Context) error {
	at, state, err := r.CCR.Halt(ctx, r.job, true, nil)
	if err == nil {
		err = r.reassess(ctx)
	}
	if err != nil {
		return err
	}
	return r.commit(ctx, at, state)
}

// promote gives the target's tables what replication has kept from them. They take writes meanwhile.
func (r *Runner) promote(ctx context.Context) error {
	if !r.record.Announced {
		r.record.Announced = true
		if err := r.save(ctx, r.event("the target is promoted, as of the source's commit seq %d", r.record.SourceSeq)); err != nil {
			return err
		}
	}
	state, err := r.state(ctx, plan.PartitionItems)
	if err != nil {
		return err
	}
	if r.order.Kind == job.Switchover {
		soon, cancel := context.WithTimeout(ctx, calendarPatience)
		_ = r.alterSource(soon, state, stopCalendar) // it is part of the demotion too
		cancel()
	} else if err := r.enableBinlog(ctx, nil); errors.Is(err, doris.ErrUnreachable) {
		return err
	} else if err != nil {
		r.warn("the target database's binlog is still off, so new tables get none until the failback turns it on: %v", err)
	}
	catalog, err := r.readTarget(ctx, state)
	if err != nil {
		return err
	}
	return r.alter(ctx, r.target, "target", r.job.Spec.Target.Database, promotion(state, catalog))
}

// demote makes the old source's tables those of a standby.
func (r *Runner) demote(ctx context.Context) error {
	state, err := r.state(ctx, plan.PartitionItems)
	if err != nil {
		return err
	}
	return r.alterSource(ctx, state, demotion)
}

func (r *Runner) alterSource(ctx context.Context, state *plan.State, decide func(*plan.State, *doris.Catalog) []setting) error {
	catalog, _, err := r.readSource(ctx, state, false)
	if err != nil || catalog.DatabaseID != state.SourceDB {
		return err
	}
	return r.alter(ctx, r.source, "source", r.job.Spec.Source.Database, decide(state, catalog))
}

// alter goes on past a table that is busy, and then fails for it. What Doris refuses for good
// becomes a warning.
func (r *Runner) alter(ctx context.Context, c *doris.Cluster, side, database string, settings []setting) error {
	if len(settings) == 0 {
		return nil
	}
	return r.pinned(ctx, c, side, func(session *doris.Session) (busy error) {
		for _, s := range settings {
			statement := s.statement(database)
			if r.sent[side+statement] {
				continue
			}
			switch err := session.Exec(ctx, statement); {
			case err == nil || errors.Is(err, doris.ErrNoChange):
				r.sent[side+statement] = true
			case errors.Is(err, doris.ErrUnreachable):
				return err
			case errors.Is(err, doris.ErrNoTable) || doris.Passing(err) && !s.optional: // the first was renamed or dropped just now
				busy = err
			default:
				r.warn("see to this by hand on the %s: %v", side, err)
			}
		}
		return busy
	})
}

// wait keeps the old source closed while its writers move to the other side. The time starts over
// with each runner, since nobody may have heard of the promotion while the job had none.
func (r *Runner) wait(ctx context.Context) error {
	if r.order.Reopen {
		return nil
	}
	return clock.Sleep(ctx, time.Until(r.started.Add(r.order.KeepClosed)))
}
