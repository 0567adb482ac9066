package ccr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// A rollup, or a synchronous materialized view, has tablets of its own in each partition. They are
// replicated apart from the table's, and can go wrong apart from them.
//
// Its rows are held against the source's rollup, and never against its definition: under another
// name the target does not know a view's expressions. Those that a key has in several tablets
// stay apart, which is the same on both sides, since each tablet is the copy of one.
type rollup struct {
	name       string
	digest     doris.Digest
	unreadable error // why it cannot be compared
}

// compareRollups adds them to the outcome of a partition. It stops at the first difference, since
// one copy mends all, and at the first miss, which each would wait for again.
func (c *comparer) compareRollups(ctx context.Context, p pair, depth job.Depth, outcome *verify.Outcome) error {
	if len(p.Target.Rollups) == 0 || !sound(*outcome) {
		return nil
	} else if err := c.prepareRollups(ctx, p); err != nil {
		return err
	}
	for _, r := range p.rollups {
		found, err := c.compareRollup(ctx, p, r, depth)
		if err != nil {
			return err
		}
		in := "in the rollup " + r.name + ", "
		for _, o := range found.Omissions {
			o.Reason = in + o.Reason
			outcome.Omissions = append(outcome.Omissions, o)
		}
		for _, d := range found.Differences {
			d.Detail = in + d.Detail
			outcome.Differences = append(outcome.Differences, d)
		}
		if !sound(found) {
			break
		}
	}
	return nil
}

func sound(o verify.Outcome) bool {
	return len(o.Differences) == 0 && !slices.ContainsFunc(o.Omissions, func(o job.Omission) bool { return !o.Lasting })
}

func (c *comparer) compareRollup(ctx context.Context, p pair, r rollup, depth job.Depth) (verify.Outcome, error) {
	if r.unreadable != nil {
		return verify.Outcome{Omissions: []job.Omission{{Reason: "no row was read: " + r.unreadable.Error(), Lasting: true}}}, nil //nolint:nilerr // it is a finding
	}
	outcome, err := orOmitted(c.compareRows(ctx, p, doris.Scan{Rollup: r.name, Digest: r.digest, CountOnly: depth == job.DepthCounts}))
	noteOpaque(r.digest, depth, &outcome)
	return outcome, err
}

// prepareRollups finds out, once for a glimpse, how each is read.
func (c *comparer) prepareRollups(ctx context.Context, p pair) error {
	if p.rollups != nil {
		return nil
	}
	source, sourceErr := c.source.RollupDigests(ctx, c.source.database, p.source.Meta.Name, *c.mixed)
	target, err := c.target.RollupDigests(ctx, c.target.database, p.target.Meta.Name, *c.mixed)
	if err := cmp.Or(sourceErr, err); err != nil {
		return err
	}
	var rollups []rollup
	for _, name := range p.Target.Rollups {
		r := rollup{name: name, digest: target[name]}
		if r.unreadable = c.checkRollup(ctx, p, r, source[name]); doris.Passing(r.unreadable) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), r.unreadable)
		}
		rollups = append(rollups, r)
	}
	if slices.ContainsFunc(rollups, func(r rollup) bool { return r.unreadable != nil }) {
		if err := c.undisturbed(ctx, p.glimpse); err != nil { // or else the cause will pass
			return err
		}
	}
	p.rollups = rollups
	return nil
}

func (c *comparer) checkRollup(ctx context.Context, p pair, r rollup, source doris.Digest) error {
	if r.digest.Columns == nil {
		return errors.New("the target lists no column of it")
	} else if !slices.Equal(source.Columns, r.digest.Columns) {
		return fmt.Errorf("its columns are %q at the source, and %q on the target", source.Columns, r.digest.Columns)
	}
	scan := doris.Scan{Rollup: r.name, Digest: r.digest}
	if err := c.source.CheckRollup(ctx, c.source.aim(scan, p.source.Meta, p.from)); err != nil {
		return err
	}
	return c.target.CheckRollup(ctx, c.target.aim(scan, p.target.Meta, p.to))
}
