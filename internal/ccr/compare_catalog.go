package ccr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// glimpseGoodFor is how long one glimpse of a table serves its partitions. An old one can cost a
// second attempt, and no wrong answer.
const glimpseGoodFor = time.Minute

// A glimpse is a table on the target, in the job's state, and at the source, read in that order.
// Each of them is therefore at least as new as the one before.
type glimpse struct {
	*plan.Table    // nil if the job has dropped it; only one that streams has the rest
	source, target plan.Observed
	commit         *plan.Commit
	settled        int64 // the job's position before the target was read
	at             time.Time

	digest   *doris.Digest
	rollups  []rollup
	backends map[int64]doris.Backend // the target's
}

func (c *comparer) look(ctx context.Context, id int64) (*glimpse, error) {
	if g := c.glimpse; g != nil && g.Table != nil && g.ID == id && time.Since(g.at) < glimpseGoodFor {
		return g, nil
	}
	g := &glimpse{at: time.Now(), settled: c.state.Settled}
	var asked int64
	var err error
	if t := c.state.Tables[id]; t != nil && t.State == job.TableStreaming {
		asked = t.Target.ID
		if g.target, err = c.target.observe(ctx, asked); err != nil {
			return nil, err
		}
	}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	if t := c.state.Tables[id]; t != nil && t.Wanted {
		g.Table, g.commit = t, c.commit
	}
	if g.Table != nil && g.State == job.TableStreaming {
		if g.Target.ID != asked {
			return c.look(ctx, id) // with the state that knows its new copy
		} else if g.Behind {
			return nil, unsettled("the table is catching up after a copy")
		}
		if g.source, err = c.source.observe(ctx, id); err != nil {
			return nil, err
		} else if g.source.Meta == nil {
			return nil, unsettled("the source has dropped or replaced the table, and the job has yet to follow")
		}
	}
	c.glimpse = g
	return g, nil
}

func (c *comparer) compareTable(ctx context.Context, g *glimpse, what subject, part string, depth job.Depth) (verify.Outcome, error) {
	var mismatch verify.Outcome
	switch {
	case g.target.Meta == nil:
		mismatch = verify.Differs(job.ForeignWrite, "the table was dropped or replaced on the target")
	case what.definition:
		var err error
		if mismatch, err = c.compareDefinitions(ctx, g); err != nil {
			return verify.Outcome{}, err
		}
	case g.TraitMismatch(g.source, g.target) != "" && depth != job.DepthKeys:
		mismatch = verify.Differs(job.DiffersInCatalog, "")
	}
	switch {
	case mismatch.Differences != nil && !what.definition: // which the table's own unit reports
		return verify.Outcome{Omissions: []job.Omission{{Reason: "the two definitions differ"}}, OfTable: true}, c.undisturbed(ctx, g)
	case mismatch.Differences != nil || what.partition == 0:
		return mismatch, nil
	}
	partitions := g.Target.Permanent()
	at := slices.IndexFunc(partitions, func(p *plan.Partition) bool { return p.ID == what.partition || partOf(p) == part })
	if at < 0 {
		return verify.Outcome{}, nil // dropped since it was listed
	}
	outcome, err := c.comparePartition(ctx, g, partitions[at], depth)
	for i := range outcome.Differences {
		outcome.Differences[i].Copy = copyOf(g.Table, partitions[at])
	}
	return outcome, err
}

func (c *comparer) compareDefinitions(ctx context.Context, g *glimpse) (verify.Outcome, error) {
	if change := g.Target.Tampering(g.target); change != nil {
		return verify.Differs(job.ForeignWrite, "on the target, "+change.What), nil //nolint:nilerr // it is a finding
	} else if mismatch := g.TraitMismatch(g.source, g.target); mismatch != "" {
		return verify.Differs(job.DiffersInCatalog, mismatch), nil
	} else if g.Target.PartitionMismatch(g.source.Meta, nil) == "" {
		return verify.Outcome{}, nil
	}
	temp, err := c.source.TempPartitions(ctx, c.source.database, g.source.Meta.Name)
	if mismatch := g.Target.PartitionMismatch(g.source.Meta, temp); err == nil && mismatch != "" {
		return verify.Differs(job.DiffersInCatalog, mismatch), nil
	}
	return verify.Outcome{}, err
}

// undisturbed makes sure that since the job stood where the glimpse has it, nothing but loads has
// happened to the table, at the source or by the job's hand.
func (c *comparer) undisturbed(ctx context.Context, g *glimpse) error {
	if c.jobless() {
		return nil
	}
	// Doris changes its catalog a moment before it logs the change.
	if err := clock.Sleep(ctx, confirmAfter); err != nil {
		return err
	}
	if err := c.onlyLoadsAfter(ctx, g.settled, g.ID); err != nil {
		return err
	} else if err := c.load(ctx); err != nil {
		return err
	}
	t := c.state.Tables[g.ID]
	if t == nil || t.State != job.TableStreaming || t.Target.ID != g.Target.ID {
		return unsettled("the job is changing the table")
	}
	for id, p := range g.Target.Partitions {
		if now := t.Target.Partitions[id]; now == nil || now.Barrier != p.Barrier {
			return unsettled("the job is changing the table's partitions")
		}
	}
	return nil
}

func (c *comparer) onlyLoadsAfter(ctx context.Context, position, table int64) error {
	tip, err := c.source.Tip(ctx, c.source.database, position)
	if err != nil {
		return err
	}
	for r, err := range c.source.Records(ctx, c.source.database, position, tip) {
		if _, expired := errors.AsType[*doris.ExpiredError](err); expired {
			return unsettled("the source has removed records that the job has yet to read")
		} else if err != nil {
			return err
		}
		_, swap := r.Change.(*binlog.ReplaceTable) // which lists only one of its tables
		if swap || !plan.IsLoad(r) && slices.Contains(r.Tables, table) {
			return unsettled(fmt.Sprintf("the job has yet to apply the source's %s", r.Type))
		}
	}
	return nil
}

// awaitNames lets the job take what the source has just created, so that it is compared too.
// What stays missing, or cannot be looked up, is left for compareNames to report.
func (c *comparer) awaitNames(ctx context.Context) error {
	missing := func() bool {
		if slices.ContainsFunc(c.state.Sorted(), func(t *plan.Table) bool { return t.State == job.TableCopying && t.Create != "" }) {
			return true
		}
		outcome, err := c.compareNames(ctx)
		return err == nil && outcome.Omissions != nil
	}
	for began := time.Now(); c.following() && time.Since(began) < c.patience() && missing(); {
		if err := clock.Sleep(ctx, job.RetryDelay(began)); err != nil {
			return err
		} else if err := c.load(ctx); err != nil {
			return err
		}
	}
	return nil
}

// compareNames looks for tables and views of the source that the job does not know.
func (c *comparer) compareNames(ctx context.Context) (verify.Outcome, error) {
	objects, err := c.source.Objects(ctx, c.source.database)
	if err != nil {
		return verify.Outcome{}, err
	}
	listed := c.state
	for _, t := range listed.Tables {
		delete(objects, t.Name)
	}
	var outcome verify.Outcome
	for name := range objects {
		if listed.TargetName(name) != "" && listed.Views[name] == nil {
			outcome.Omissions = append(outcome.Omissions, job.Omission{Reason: fmt.Sprintf("the job had yet to take the source's %s when the verify began", name)})
		}
	}
	return outcome, nil
}

func viewCopy(v plan.View) string { return fmt.Sprint(v.Target, v.Halted) }

// compareView checks both definitions against those that the job last paired.
func (c *comparer) compareView(ctx context.Context, name string) (verify.Outcome, error) {
	known := c.state.Views[name]
	switch {
	case known == nil:
		return verify.Outcome{}, nil
	case known.Halted:
		return verify.Differs(job.ForeignWrite, known.Cause), nil
	case known.Cause != "":
		return verify.Outcome{Omissions: []job.Omission{{Reason: "it is not replicated: " + known.Cause, Lasting: true}}}, nil
	}
	source, err := c.source.View(ctx, c.source.database, name)
	if doris.Passing(err) {
		return verify.Outcome{}, err
	}
	target, err := c.target.View(ctx, c.target.database, name)
	if doris.Passing(err) {
		return verify.Outcome{}, err
	} else if plan.ViewDigest(source) == known.Source && plan.ViewDigest(target) == known.Target {
		return verify.Outcome{}, nil
	} else if err := c.load(ctx); err != nil {
		return verify.Outcome{}, err
	}
	return verify.Outcome{}, unsettled("the view has changed, and the job has yet to look at it")
}
