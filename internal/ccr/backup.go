package ccr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// maxBatchTablets bounds what one backup costs both FEs in memory. A larger table goes alone.
const maxBatchTablets = 50_000

// takeSnapshot gets the batch's snapshot, from the backup that is under way or from a new one.
func (c *copier) takeSnapshot(ctx context.Context) error {
	if c.snapshot != nil {
		return nil
	}
	finished, err := c.resume(ctx, c.backupSide(), &c.Backup)
	if err == nil && !finished {
		err = c.backUp(ctx)
	}
	if err != nil && !passing(err) {
		return c.unlessRenamed(ctx, err)
	} else if err != nil || len(c.Members) == 0 {
		return err
	}

	if c.snapshot, err = c.source.Snapshot(ctx, c.spec.Source.Database, c.Backup); err != nil {
		return err
	}
	c.log.Info(fmt.Sprintf("snapshot response meta size: %d, job info size: %d", c.snapshot.MetaSize, c.snapshot.InfoSize), "snapshot", c.Backup)
	// BACKUP goes by name, so it may have found another table, or none.
	for id, m := range c.Members {
		table, ok := c.snapshot.Tables[id]
		if !ok || table.Name != m.Name {
			c.leaveOut(id, c.unlessRenamed(ctx, errors.New("the backup left the table out")))
			continue
		}
		m.Contents, m.Barrier = table, table.Barrier
		if c.InPlace != nil && !maps.EqualFunc(c.InPlace.Partitions, table.Partitions, func(id int64, p doris.SnapshotPartition) bool { return id == p.ID }) {
			return errors.New("the source has replaced it since")
		}
	}
	return nil
}

// unlessRenamed excuses a failure if the batch's tables no longer have the names it used.
func (c *copier) unlessRenamed(ctx context.Context, failure error) error {
	if catalog, err := c.source.TablesByID(ctx, c.spec.Source.Database, c.Tables...); err == nil && c.InPlace == nil {
		for id, m := range c.Members {
			if now := catalog.Tables[id]; now == nil || now.Name != m.Name {
				return plan.ErrLater
			}
		}
	}
	return failure
}

func (c *copier) backUp(ctx context.Context) error {
	if err := c.enlist(ctx); err != nil || len(c.Members) == 0 {
		return err
	}
	request := &backupRequest{source: c.source, tables: map[string][]string{}, alone: c.Alone}
	for _, m := range c.Members {
		if request.tables[m.Name] = nil; c.InPlace != nil {
			request.tables[m.Name] = slices.AppendSeq([]string{}, maps.Keys(c.InPlace.Partitions))
		}
	}
	request.announce = func(label string) error {
		c.Backup = label
		return c.record(ctx, store.Postings{Enter: []job.Entry{c.copyEntry()}})
	}
	side := c.backupSide()
	slot, release := c.slot(side)
	defer release()
	leave, err := slot.backUp(ctx, request, labelPrefix(c.job)+c.unique()+"_b", func(label string, tables map[string][]string) error {
		return c.submit(ctx, func() error { return c.source.StartBackup(ctx, side.database, label, tables) })
	})
	if err != nil {
		return err
	}
	defer leave()
	c.Backups++
	return c.watch(ctx, side, &c.Backup)
}

// enlist finds the batch's tables by id, and notes what a snapshot will not tell about them.
func (c *copier) enlist(ctx context.Context) error {
	catalog, err := c.source.TablesByID(ctx, c.spec.Source.Database, c.Tables...)
	if err != nil {
		return err
	}
	placer, err := c.placer(ctx)
	if err != nil {
		return err
	}
	c.Members, c.results = map[int64]*member{}, map[int64]plan.Copied{}
	tablets := 0
	for _, id := range c.Tables {
		meta := catalog.Tables[id]
		if meta == nil {
			c.leaveOut(id, plan.ErrGone)
			continue
		}
		if tablets += plan.Tablets(meta); tablets > maxBatchTablets && len(c.Members) > 0 {
			break
		}
		if c.Members[id], err = c.describe(ctx, meta, placer); doris.Passing(err) {
			return err
		} else if err != nil {
			c.leaveOut(id, err)
		}
	}
	return nil
}

func (c *copier) describe(ctx context.Context, meta *wire.TableMeta, placer plan.Placer) (*member, error) {
	if c.InPlace != nil && meta.Name != c.InPlace.Table {
		return nil, errors.New("the source has renamed the table since")
	}
	definition, err := c.source.Definition(ctx, c.spec.Source.Database, meta.Name)
	m := &member{Name: meta.Name, Traits: plan.Observed{Meta: meta, Definition: definition}.Traits()}
	m.Bytes = size(ctx, c.source, c.spec.Source.Database, meta.Name)
	if err == nil && placer.Medium("HDD") != placer.Medium("SSD") {
		m.Media, err = c.source.Media(ctx, c.spec.Source.Database, meta.Name)
	}
	if err == nil && len(meta.Partitions) > 0 && len(meta.Partitions[0].Indexes) > 1 {
		m.Defined, err = c.source.DefinedColumns(ctx, c.spec.Source.Database, meta.Name)
	}
	switch {
	case errors.Is(err, doris.ErrNoTable):
		return nil, plan.ErrLater
	case err == nil && !definition.BinlogEnabled():
		return nil, plan.ErrBinlogOff
	}
	return m, err
}
