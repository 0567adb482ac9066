package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// verdict is how every scenario ends.
func verdict(ctx context.Context, r *run) error {
	if err := r.stopWriter(); err != nil {
		return err
	}
	for _, do := range []action{awaitFaults, syncJobs, checkCopies, emptyLedger, awaitTidy} {
		if err := do(ctx, r); err != nil {
			return err
		}
	}
	var err error
	for _, stop := range r.watches {
		err = errors.Join(err, stop())
	}
	return errors.Join(err, r.daemon.stop())
}

// syncJobs waits until each job is healthy and has caught up, and its target equals its source.
func syncJobs(ctx context.Context, r *run) (err error) {
	if r.cdc != nil {
		return syncCDC(ctx, r)
	}
	firstCopies := false
	for _, j := range r.jobs {
		err := r.awaitEqual(ctx, j)
		if err == nil && !j.copied && j.phase == running {
			firstCopies, err = true, r.noteFirstCopy(ctx, j)
		}
		if err != nil {
			r.job = j // so that the failure shows its status
			return err
		}
	}
	if firstCopies {
		r.baseline.backups, r.baseline.copies, err = r.tally(ctx)
	}
	return err
}

// awaitEqual gives up early before a witness, if the job goes on saying that all is well.
func (r *run) awaitEqual(ctx context.Context, j *job) error {
	var claim falseClaim
	var exposed error
	err := r.eventually(ctx, func() error {
		if err := r.caughtUp(ctx, j); err != nil {
			claim = falseClaim{}
			return err
		}
		err := r.compare(ctx, j)
		if err != nil && r.witness != nil && j.phase == running && claim.outlasts(r) {
			exposed, err = fmt.Errorf("the job is healthy with no lag after %d audits, but %w", claimAudits, err), nil
		}
		return err
	})
	return errors.Join(err, exposed)
}

func (r *run) caughtUp(ctx context.Context, j *job) error {
	if j.phase != running {
		return nil
	}
	s, err := r.status(ctx, j)
	switch {
	case err != nil:
		return err
	case s.Health == "degraded" && r.degraded:
		return nil // and /get_lag must not say 0
	case s.Health != "streaming" || s.Error != nil:
		return fmt.Errorf("the job is %s, with the error %v", s.Health, s.Error)
	}
	lag, err := r.lag(ctx, j)
	if err == nil && lag > 0 {
		err = fmt.Errorf("the job is %d records behind", lag)
	}
	return err
}

func (r *run) read(ctx context.Context, on role, table string) (*compare.Database, error) {
	s := r.sides[on]
	return compare.Side{Cluster: s.oracle(), Database: s.database, Table: table}.Read(ctx)
}

// compare holds each frozen table to what it was, and all the others to the source.
func (r *run) compare(ctx context.Context, j *job) error {
	from, err := r.read(ctx, source, j.table)
	if err != nil {
		return err
	}
	to, err := r.read(ctx, target, j.targetTable)
	if err != nil {
		return err
	}
	from.Rename(j.table, j.targetTable)
	frozen := func(name string) bool {
		_, listed := j.frozen[name]
		return listed || j.allFrozen
	}
	extract(from, frozen)
	then := &compare.Database{Tables: maps.Clone(j.frozen)}
	maps.DeleteFunc(then.Tables, func(_ string, t *compare.Table) bool { return t == nil })
	if report := compare.Diff(then, extract(to, frozen), compare.Options{}); !report.Equal() {
		return fmt.Errorf("frozen tables have changed:\n  %s", strings.Join(report.Differences, "\n  "))
	}

	options := j.options
	options.MixedVersions, options.StaleReplicas, options.Ignore = r.allowed.MixedVersions, r.allowed.StaleReplicas, r.allowed.Ignore
	if report := compare.Diff(from, to, options); !report.Equal() {
		return errors.New(report.String())
	}
	for name, t := range to.Tables {
		if synced := t.Properties["is_being_synced"]; t.Kind == compare.OLAP && (synced == "true") == (j.phase == desynced) && j.phase != deleted {
			return fmt.Errorf("table %s on the target has is_being_synced = %q", name, synced)
		}
	}
	return nil
}

// extract moves some tables out of a copy.
func extract(d *compare.Database, chosen func(string) bool) *compare.Database {
	taken := &compare.Database{Tables: maps.Clone(d.Tables)}
	maps.DeleteFunc(taken.Tables, func(name string, _ *compare.Table) bool { return !chosen(name) })
	maps.DeleteFunc(d.Tables, func(name string, _ *compare.Table) bool { return chosen(name) })
	return taken
}

// awaitTidy waits until the jobs have nothing open on either side.
func awaitTidy(ctx context.Context, r *run) error {
	if len(r.jobs) == 0 {
		return nil
	}
	return r.eventually(ctx, func() error {
		_, staged, err := r.targetTables(ctx)
		if err == nil && len(staged) > 0 {
			err = fmt.Errorf("staging tables are left: %v", staged)
		}
		return errors.Join(err,
			r.sides[target].allEnded(ctx, "TRANSACTION", ` WHERE label LIKE "dorisync%"`, "TransactionStatus"),
			r.sides[target].allEnded(ctx, "RESTORE", "", "State"),
			r.sides[source].allEnded(ctx, "BACKUP", "", "State"))
	})
}

func (s *side) allEnded(ctx context.Context, what, where, column string) error {
	records, err := s.show(ctx, what, where)
	for _, record := range records {
		if state := record.Get(column); !slices.Contains([]string{"VISIBLE", "ABORTED", "FINISHED", "CANCELLED"}, state) {
			return fmt.Errorf("%s %s is left in the state %s", what, record.Values[1].String, state)
		}
	}
	return err
}

// freezeCommand says that tables of the target, or all of them, must stay as they are now.
func freezeCommand(_ *plan, a *args) action {
	tables := a.rest()
	return func(ctx context.Context, r *run) error {
		j := r.job
		if j == nil {
			return errNoJob
		}
		return r.eventually(ctx, func() error {
			now, err := r.read(ctx, target, j.targetTable)
			if err != nil {
				return err
			}
			if j.frozen, j.allFrozen = now.Tables, len(tables) == 0; !j.allFrozen {
				j.frozen = map[string]*compare.Table{}
			}
			for _, table := range tables {
				j.frozen[r.targetName(table)] = now.Tables[r.targetName(table)]
			}
			return nil
		})
	}
}

func thaw(_ context.Context, r *run) error {
	for _, j := range r.jobs {
		j.frozen, j.allFrozen = nil, false
	}
	return nil
}

// followCommand tells the oracle that a table job's source table has a new name.
func followCommand(_ *plan, a *args) action {
	table := a.word("a table")
	return func(_ context.Context, r *run) error {
		if r.job == nil {
			return errNoJob
		}
		r.job.table = table
		return nil
	}
}

func allowCommand(_ *plan, a *args) action {
	what, properties := a.oneOf("degraded", "stale-replicas", "snapshots", "property"), []string(nil)
	if what == "property" {
		properties = a.some("a property")
	}
	return func(_ context.Context, r *run) error {
		r.degraded = r.degraded || what == "degraded"
		r.snapshots = r.snapshots || what == "snapshots"
		r.allowed.StaleReplicas = r.allowed.StaleReplicas || what == "stale-replicas"
		r.allowed.Ignore = append(r.allowed.Ignore, properties...)
		return nil
	}
}
