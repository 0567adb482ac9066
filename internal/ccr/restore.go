package ccr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
)

// restore sends the snapshot to the target and waits for it to arrive. Whole tables get
// staging names that have never been used, so a restore that comes late only makes a
// stray table. One in place would rewind its partitions, unless its snapshot is gone by then.
func (c *copier) restore(ctx context.Context) error {
	if c.InPlace != nil {
		if err := c.source.CanRelease(ctx, c.snapshot); err != nil {
			return err
		}
	}
	side := c.restoreSide()
	slot, release := c.slot(side)
	defer release()
	leave, err := slot.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()

	unique := c.unique()
	request := doris.RestoreRequest{
		Database: side.database, Label: labelPrefix(c.job) + unique + "_r",
		Snapshot: c.snapshot, Names: map[string]string{}, Allocation: c.spec.Allocation(),
	}
	for i, id := range c.Tables {
		if m := c.Members[id]; m != nil {
			if m.Target = fmt.Sprintf("%s%s_%d", stagePrefix(c.job, c.Number), unique, i); c.InPlace != nil {
				m.Target = c.InPlace.Table
			}
			request.Names[m.Name] = m.Target
		}
	}
	if request.Access, err = c.source.Access(ctx); err != nil {
		return err
	}
	if err := c.checkUntouched(ctx); err != nil {
		return err
	}
	c.Restore, c.Restores = request.Label, c.Restores+1
	if err := c.confirm(ctx, c.stagingEntries()...); err != nil {
		return err
	}
	if err := c.submit(ctx, func() error { return c.target.StartRestore(ctx, request) }); err != nil {
		return err
	}
	return c.watch(ctx, side, &c.Restore)
}

// checkUntouched keeps a restore in place from overwriting what someone else has written
// since the job last looked.
func (c *copier) checkUntouched(ctx context.Context) error {
	if c.InPlace == nil {
		return nil
	}
	catalog, err := c.target.TablesByName(ctx, c.spec.Target.Database, c.InPlace.Table)
	if err != nil {
		return err
	}
	var restored map[string]doris.SnapshotPartition // by an earlier request, perhaps
	if c.Restores > 0 {
		restored = c.Members[c.Tables[0]].Contents.Partitions
	}
	return c.InPlace.Check(catalog.Named(c.InPlace.Table), restored)
}

// inspect places the restored tables by the job's rules, and reads them for the session.
func (c *copier) inspect(ctx context.Context) error {
	placer, err := c.placer(ctx)
	if err != nil {
		return err
	}
	for id, m := range c.Members {
		restored, err := c.restored(ctx, m, placer)
		defined := 0
		if err == nil && m.Defined > 0 {
			defined, err = c.target.DefinedColumns(ctx, c.spec.Target.Database, m.Target)
		}
		if doris.Passing(err) {
			return err
		}
		result := plan.Copied{Err: err, Unparsed: defined < m.Defined, Source: m.Contents, Barrier: m.Barrier, Traits: m.Traits, Target: restored, Bytes: m.Bytes}
		if err == nil && c.InPlace == nil && !slices.Equal(m.Traits, restored.Traits()) {
			if now, err := observeByID(ctx, c.source, c.spec.Source.Database, id); doris.Passing(err) {
				return err
			} else if err == nil && now.Meta != nil {
				result.Since = now.Traits()
			}
		}
		c.results[id] = result
	}
	return nil
}

func (c *copier) restored(ctx context.Context, m *member, placer plan.Placer) (plan.Observed, error) {
	tables, err := c.observeTables(ctx, []string{m.Target})
	table, ok := tables[m.Target]
	if err != nil || c.InPlace != nil {
		return table, err
	} else if !ok {
		return table, errors.New("the restore has finished, but its table is missing")
	}
	// None of these changes anything that the session compares.
	for _, statement := range placer.AfterRestore(c.spec.Target.Database, table, m.Media) {
		if err := c.target.Exec(ctx, statement); errors.Is(err, doris.ErrUnreachable) {
			return table, err
		} else if err != nil {
			c.report(ctx, "not_applied", err)
		}
	}
	return table, nil
}
