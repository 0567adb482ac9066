package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Plan says what a cutover would do and what stands in its way, and changes nothing. For a
// failover it does not ask the source.
func (e *Engine) Plan(ctx context.Context, j job.Job, request job.CutoverRequest) (job.Cutover, error) {
	s := e.open(j)
	defer s.release()
	// An FE that has restarted has dropped our connections, which shows at once. That may be so on both sides.
	const retries, soon = 2, 2 * time.Second
	for began, again := time.Now(), 0; ; again++ {
		if planned, err := s.assess(ctx, request); !errors.Is(err, doris.ErrUnreachable) || again == retries || time.Since(began) > soon {
			return planned, err
		}
	}
}

// Refusal returns why a request that was planned so cannot be ordered, or nil.
func Refusal(planned job.Cutover, request job.CutoverRequest) error {
	switch {
	case len(planned.Blockers) > 0:
		return errors.New(strings.Join(planned.Blockers, "; and "))
	case planned.Digest == "" || planned.Digest == request.Discard:
		return nil
	case request.Discard == "":
		return fmt.Errorf("the failback would discard what the old source holds in %d tables; a dry run lists it, and its digest goes in discard", len(planned.Divergences))
	}
	return errors.New(notAsListed)
}

const notAsListed = "the old source has changed since its writes were listed; stop what writes to it, and ask for the failback again"

// reassess is for the first step, which may come long after the order.
func (r *Runner) reassess(ctx context.Context) error {
	planned, err := r.assess(ctx, r.order.CutoverRequest)
	if err != nil {
		return err
	} else if err := Refusal(planned, r.order.CutoverRequest); err != nil {
		return veto{err}
	}
	planned.Number, planned.Step, planned.Started = r.record.Number, r.record.Step, r.record.Started
	r.record.Cutover = planned
	return nil
}

// An assessment collects a plan's findings.
type assessment struct {
	*sides
	job.Cutover
	request job.CutoverRequest
	state   *plan.State
}

func (s *sides) assess(ctx context.Context, request job.CutoverRequest) (job.Cutover, error) {
	state, err := s.state(ctx, "")
	if err != nil {
		return job.Cutover{}, err
	}
	a := &assessment{sides: s, Cutover: outline(s.job, request), request: request, state: state}
	notePosition(&a.Cutover, state)
	if a.Blockers = blockers(s.job, request.Kind, state); len(a.Blockers) > 0 {
		return a.Cutover, nil
	}
	for _, look := range map[job.CutoverKind][]func(context.Context) error{
		job.Switchover: {a.otherJobs, a.privileges, a.closable, a.targetTables, a.knownDifferences, a.leftBehind},
		job.Failover:   {a.targetTables, a.knownDifferences},
		job.Failback:   {a.otherJobs, a.privileges, a.divergences, a.knownDifferences, a.leftBehind, a.changedViews},
	}[request.Kind] {
		if err := look(ctx); err != nil {
			return a.Cutover, err
		}
	}
	a.Warnings = append(a.Warnings, warnings(s.job.Spec, a.Cutover, state)...)
	return a.Cutover, nil
}

func (a *assessment) block(format string, args ...any) {
	a.Blockers = append(a.Blockers, fmt.Sprintf(format, args...))
}

func (a *assessment) warn(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
}

func (a *assessment) otherJobs(ctx context.Context) error {
	jobs, err := a.Store.List(ctx)
	back := reverseSpec(a.job.Spec, a.Reverse, a.state, nil)
	if invalid := back.Validate(); invalid != nil {
		a.block("the reverse job is invalid: %v", invalid)
	}
	for _, other := range jobs {
		switch name := other.Spec.Name; {
		case name == a.Reverse && !succeeds(a.job, other):
			a.block("there is a job called %s; give the reverse job another name", name)
		case other.ID != a.job.ID && !other.Desynced && back.SharesTarget(other.Spec):
			a.block("the job %s writes to this job's source, as the reverse job would; delete it first", name)
		case other.ID != a.job.ID && a.Kind == job.Switchover && other.Closes(a.job.Spec.Source):
			a.block("the job %s is switching over in the same database, which has one quota for both; wait for it", name)
		}
	}
	return err
}

func (a *assessment) privileges(ctx context.Context) error {
	for _, side := range []struct {
		name, user string
		cluster    *doris.Cluster
	}{{"source", a.job.Spec.Source.User, a.source}, {"target", a.job.Spec.Target.User, a.target}} {
		if err := side.cluster.CheckAdmin(ctx); errors.Is(err, doris.ErrDenied) {
			a.block("Doris lets only an admin set a database's quota and binlog; on the %s, GRANT ADMIN_PRIV ON *.*.* TO %s until the %s is done", side.name, doris.Escaped(side.user), a.Kind)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// closable checks that closing the source's database will stop its writers, and not the job.
func (a *assessment) closable(ctx context.Context) error {
	if same, err := a.oneDatabase(ctx); err != nil {
		return err
	} else if same {
		a.block("both tables are in one database, so the quota that stops writes would stop the job too; stop the writers yourself, then fail over and back")
	}
	switch quota, err := a.source.TxnQuota(ctx, a.state.SourceDB); {
	case errors.Is(err, doris.ErrDenied): // privileges has said so
	case errors.Is(err, doris.ErrNoDatabase):
		a.block("the source's database is gone or replaced; a failover promotes the target as it stands")
	case err != nil:
		return err
	case quota == 1:
		a.block("%s", quotaIsOne(a.job.Spec))
	}
	return nil
}

func (a *assessment) oneDatabase(ctx context.Context) (bool, error) {
	database := a.job.Spec.Target.Database
	if database != a.job.Spec.Source.Database {
		return false, nil
	}
	catalog, err := a.target.TablesByID(ctx, database)
	if err != nil || catalog.DatabaseID != a.state.SourceDB {
		return false, err
	}
	source, sourceErr := a.source.ClusterID(ctx)
	target, err := a.target.ClusterID(ctx)
	return source == target, errors.Join(sourceErr, err)
}

// targetTables warns of what the target's tables will do differently once they take writes.
func (a *assessment) targetTables(ctx context.Context) error {
	database := a.job.Spec.Target.Database
	catalog, err := a.readTarget(ctx, a.state)
	if err != nil {
		return err
	}
	definitions, err := ccr.Definitions(ctx, a.target, database, catalog)
	if err != nil {
		return err
	}
	var counted []string
	for id, definition := range definitions {
		if slices.ContainsFunc(definition.Lines, autoIncrement.MatchString) {
			counted = append(counted, catalog.Tables[id].Name)
		}
	}
	if counted != nil {
		a.warn("AUTO_INCREMENT counters are not replicated, so the target may hand out values that it holds already; have the writers supply them for %s", job.Some(counted))
	}
	if a.job.Spec.IsTableJob() {
		return nil
	}
	objects, err := a.target.Objects(ctx, database)
	if err != nil {
		return err
	}
	// The job runs on, and stores a table before it creates it. So the state is read after the listing.
	state, err := a.sides.state(ctx, "")
	if err != nil {
		return err
	}
	own := state.Strangers(objects)
	maps.DeleteFunc(own, func(name string, s plan.Stranger) bool { return s.View || state.TargetName(name) == "" })
	for _, t := range state.Tables {
		if t.Create != "" {
			delete(own, state.TargetName(t.Name))
		}
	}
	if len(own) > 0 {
		a.warn("the target has tables of its own, which the job for the way back will copy: %s", job.Some(slices.Collect(maps.Keys(own))))
	}
	return nil
}

func (a *assessment) divergences(ctx context.Context) error {
	q, rifts, err := a.survey(ctx, a.state, true)
	if err != nil {
		return err
	}
	if a.Divergences, a.Digest = plan.Divergences(rifts); q.Expired {
		a.warn("the old source has removed some of its binlog since commit seq %d, so not each of its writes is listed; the versions tell the partitions all the same", a.SourceSeq)
	}
	return nil
}
