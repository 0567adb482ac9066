package ccr

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// A comparer compares a job's tables, partition by partition.
//
// Equal checksums need no proof of when they were read. A difference needs two: that both sides
// were read at one version (compare_lockstep.go), and that no DDL lay between them (undisturbed).
type comparer struct {
	engine         *Engine
	job            job.Job
	spec           job.Spec
	source, target *comparand
	holds          *holds
	releaseHolds   func()

	state   *plan.State
	commit  *plan.Commit // the job's open intent, if that is one
	glimpse *glimpse     // of the table that was last looked at
	mixed   *bool        // the sides run different release lines
}

// Comparer opens one. For a job with no ID it compares what the spec names as it stands,
// whatever the versions, and so cannot compare what is being written.
func (e *Engine) Comparer(j job.Job) verify.Comparer {
	c := &comparer{
		engine: e, job: j, spec: j.Spec.WithDefaults(),
		source: e.openComparand("source", j.Spec.Source), target: e.openComparand("target", j.Spec.Target),
	}
	c.holds, c.releaseHolds = e.holdsOf(j.ID)
	return c
}

func (c *comparer) Close() {
	c.source.close()
	c.target.close()
	c.releaseHolds()
}

func (c *comparer) jobless() bool { return c.job.ID == "" }

// following reports whether the target will soon get what it lacks.
func (c *comparer) following() bool { return c.holds.workers.Load() > 0 && !c.spec.HoldsBack() }

// load reads the job's state anew.
func (c *comparer) load(ctx context.Context) error {
	if c.jobless() {
		return c.pair(ctx)
	}
	items, err := c.engine.store.Items(ctx, c.job, "")
	if err != nil {
		return err
	}
	state, err := plan.Restore(c.job, items)
	if err != nil {
		return err
	} else if state.SourceDB == 0 || state.Heritage != nil {
		return errors.New("the job has yet to find its tables")
	}
	var open intent
	if body := items[intentItem]; body != nil {
		err = json.Unmarshal(body, &open)
	}
	c.state, c.commit = state, open.Commit
	c.source.Remember(state.SourceFrontends)
	c.target.Remember(state.TargetFrontends)
	return err
}

func (c *comparer) pair(ctx context.Context) error {
	if c.state != nil {
		return nil
	}
	source, err := c.source.Catalog(ctx, c.source.database)
	if err != nil {
		return err
	}
	target, err := c.target.Catalog(ctx, c.target.database)
	if err == nil {
		c.state = plan.Paired(c.job, source, target)
	}
	return err
}

// A subject is what a unit stands for. A table without partitions is both its definition and its
// one partition. The zero subject is the list of tables.
type subject struct {
	table      int64 // at the source
	partition  int64 // on the target
	definition bool
	view       bool
	unlisted   bool // the table had no copy yet, so no unit stands for its partitions
}

func (c *comparer) Units(ctx context.Context, request job.VerifyRequest) (units []verify.Unit, _ error) {
	if err := c.load(ctx); err != nil {
		return nil, err
	} else if c.spec.IsTableJob() && c.state.Followed() == nil && request.Since.IsZero() {
		return nil, fmt.Errorf("the source no longer has the table %s, so there is nothing to hold the target's against", c.state.SourceName())
	}
	thorough := request.Depth != job.DepthKeys && request.Since.IsZero()
	if thorough && len(request.Tables) == 0 && !c.jobless() {
		if err := c.awaitNames(ctx); err != nil {
			return nil, err
		}
		units = append(units, verify.Unit{Handle: subject{}})
	}
	tables := c.state.Sorted()
	slices.SortStableFunc(tables, func(a, b *plan.Table) int { return cmp.Compare(a.Label(), b.Label()) })
	for _, t := range tables {
		if t.Wanted && !t.Async && request.Selects(t.Name) {
			units = append(units, unitsOf(t, request, thorough)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.state.Views)) {
		if thorough && request.Selects(name) {
			units = append(units, verify.Unit{Table: name, Copy: viewCopy(c.state.View(name)), Handle: subject{view: true}})
		}
	}
	return units, nil
}

func unitsOf(t *plan.Table, request job.VerifyRequest, thorough bool) (units []verify.Unit) {
	var partitions []*plan.Partition
	if t.Target != nil {
		partitions = t.Target.Permanent()
	}
	if unpartitioned := len(partitions) == 1 && partitions[0].Range == ""; thorough && !unpartitioned || t.Target == nil && request.Since.IsZero() {
		units = append(units, verify.Unit{Table: t.Name, Copy: copyOf(t, nil), Handle: subject{table: t.ID, definition: true, unlisted: t.Target == nil}})
	}
	for _, p := range partitions {
		// An audit passes over what will be copied anyway. While other partitions of its table are,
		// a unit cannot be compared, and so is left for the next audit.
		stays := t.State == job.TableStreaming || t.Repair.Partial && !p.Stale
		if request.Since.IsZero() || stays && p.LoadedAt >= request.Since.Unix() {
			what := subject{table: t.ID, partition: p.ID, definition: thorough && p.Range == ""}
			units = append(units, verify.Unit{Table: t.Name, Part: partOf(p), Copy: copyOf(t, p), Handle: what})
		}
	}
	return units
}

func partOf(p *plan.Partition) string {
	if p.Range == "" {
		return ""
	}
	return p.Name
}

// copyOf names the copy that a table or, if p is not nil, a partition came from.
func copyOf(t *plan.Table, p *plan.Partition) string {
	switch {
	case t.Target == nil:
		return "none"
	case p == nil:
		return fmt.Sprint(t.Target.ID)
	}
	return fmt.Sprintf("%d/%d/%d", t.Target.ID, p.ID, p.Barrier)
}

// unsettled is a reason why a unit cannot be judged until the job has got further.
type unsettled string

func (u unsettled) Error() string { return string(u) }

// patience is how long a comparison waits for a job that shows no progress.
func (c *comparer) patience() time.Duration { return max(c.spec.StallAfter, 30*time.Second) }

func (c *comparer) Compare(ctx context.Context, u verify.Unit, depth job.Depth) (verify.Outcome, error) {
	var waiting time.Time
	for {
		outcome, err := c.attempt(ctx, u, depth)
		if err != nil {
			c.glimpse = nil
			c.source.hangUp()
			c.target.hangUp()
		}
		reason, early := errors.AsType[unsettled](err)
		if !early {
			return outcome, err
		}
		if waiting = cmp.Or(waiting, time.Now()); !c.following() || time.Since(waiting) > c.patience() {
			return verify.Omitted(string(reason)), nil
		}
		if err := clock.Sleep(ctx, job.RetryDelay(waiting)); err != nil {
			return verify.Outcome{}, err
		}
	}
}

func (c *comparer) attempt(ctx context.Context, u verify.Unit, depth job.Depth) (verify.Outcome, error) {
	what := u.Handle.(subject)
	if what.view {
		return c.compareView(ctx, u.Table)
	} else if what.table == 0 {
		return c.compareNames(ctx)
	}
	g, err := c.look(ctx, what.table)
	switch {
	case err != nil:
		return verify.Outcome{}, err
	case g.Table == nil || g.State != job.TableStreaming:
		return outOfStream(g.Table, what), nil
	case what.unlisted:
		return verify.Outcome{Omissions: []job.Omission{{Reason: "the table had no copy yet when the verify began"}}, OfTable: true}, nil
	}
	outcome, err := c.compareTable(ctx, g, what, u.Part, depth)
	if _, early := errors.AsType[unsettled](err); early || err == nil && len(outcome.Differences) == 0 {
		return outcome, err
	}
	return outcome, cmp.Or(c.undisturbed(ctx, g), err)
}

// outOfStream is the outcome for a table that the job does not keep in step, or has dropped.
func outOfStream(t *plan.Table, what subject) verify.Outcome {
	switch {
	case t == nil:
		return verify.Outcome{}
	case t.Hold == plan.HoldForeign && what.definition:
		return verify.Differs(job.ForeignWrite, t.Cause)
	}
	reason := fmt.Sprintf("the table is %s: %s", t.State, cmp.Or(t.Cause, "it has no copy yet"))
	return verify.Outcome{Omissions: []job.Omission{{Reason: reason, Lasting: t.State == job.TableNotReplicated}}, OfTable: true}
}

func (c *comparer) Remedy(found []job.Difference, byOperator bool) (job.Order, bool) {
	order := job.Order{Kind: job.Mend, Table: found[0].Table, Approved: byOperator}
	for _, d := range found {
		if d.Kind == job.ForeignWrite {
			return job.Order{Kind: job.CopyTable, Table: d.Table}, byOperator
		}
		order.Partitions = append(order.Partitions, d.Part)
	}
	if order.Partitions = slices.Compact(order.Partitions); slices.Contains(order.Partitions, "") {
		order.Partitions = nil
	}
	return order, true
}
