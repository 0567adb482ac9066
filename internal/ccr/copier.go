package ccr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// copyRecord is a copy's intent. Each label is stored before it is sent, so a restart
// finds the backup or restore that is running, and goes on with it.
type copyRecord struct {
	plan.Copy
	// Members are the tables that are in the backup, by source id.
	Members map[int64]*member `json:"members,omitempty"`
	Backup  string            `json:"backup,omitempty"`
	Restore string            `json:"restore,omitempty"`
}

type member struct {
	Name    string            `json:"name"` // at the source, when the backup began
	Traits  []string          `json:"traits,omitempty"`
	Media   map[string]string `json:"media,omitempty"`   // by partition name
	Defined int               `json:"defined,omitempty"` // as from DefinedColumns
	// Shared says that another job restores the table from the same snapshot.
	Shared bool `json:"shared,omitempty"`

	// Known once the restore has been sent.
	Contents doris.SnapshotTable `json:"contents,omitzero"`
	Barrier  int64               `json:"barrier,omitempty"`
	Target   string              `json:"target,omitempty"`
}

// A copier runs one copy beside the session. It makes staging tables and restores stale
// partitions, and leaves everything else on the target to the session.
type copier struct {
	*Worker
	copyRecord
	snapshot *doris.Snapshot

	cancel  context.CancelCauseFunc
	done    chan struct{}
	results map[int64]plan.Copied // for the session, once done is closed
}

func stagePrefix(j job.Job, copyNumber int64) string {
	return fmt.Sprintf("%s%d_", plan.StagePrefix(j), copyNumber)
}

func (w *Worker) startCopier(ctx context.Context, record copyRecord) *copier {
	c := &copier{Worker: w, copyRecord: record, done: make(chan struct{}), results: map[int64]plan.Copied{}}
	copyCtx, cancel := context.WithCancelCause(ctx)
	c.cancel = cancel
	w.copying.Go(func() {
		defer cancel(nil)
		err := c.run(copyCtx)
		for _, id := range c.Tables {
			if _, decided := c.results[id]; !decided {
				c.results[id] = plan.Copied{Err: err}
			}
		}
		if ctx.Err() == nil {
			c.tidy(ctx, err != nil)
		}
		close(c.done)
		select {
		case w.copyEnded <- struct{}{}:
		default:
		}
	})
	return c
}

// run goes on through failures that say nothing about the tables, showing them meanwhile.
func (c *copier) run(ctx context.Context) error {
	for {
		err := c.attempt(ctx)
		if ctx.Err() != nil || !doris.Passing(err) {
			return err
		}
		if err := doris.Sleep(ctx, c.trouble(ctx, err)); err != nil {
			return err
		}
	}
}

// trouble shows a failure, and returns how long to wait before the next attempt.
func (c *copier) trouble(ctx context.Context, err error) time.Duration {
	since, news := c.monitor.failCopy(c.Number, err)
	if news {
		c.report(ctx, "error", err)
	}
	return retryDelay(since)
}

// attempt takes the copy from wherever it stands to its end.
func (c *copier) attempt(ctx context.Context) error {
	restored, err := c.resume(ctx, c.restoreSide(), &c.Restore)
	if err != nil {
		return err
	}
	if !restored {
		if err := c.takeSnapshot(ctx); err != nil || len(c.Members) == 0 {
			return c.orLater(err)
		}
		if err := c.restore(ctx); err != nil {
			return err
		}
	}
	return c.orLater(c.inspect(ctx))
}

// orLater marks the tables that dropped out of the batch, unless it has failed as a whole.
func (c *copier) orLater(err error) error {
	for _, id := range c.Tables {
		if _, decided := c.results[id]; err == nil && !decided {
			c.results[id] = plan.Copied{Err: plan.ErrLater}
		}
	}
	return err
}

// leaveOut takes a table out of the batch.
func (c *copier) leaveOut(id int64, why error) {
	delete(c.Members, id)
	c.results[id] = plan.Copied{Err: why}
}

func (c *copier) record(ctx context.Context) error {
	return c.save(ctx, store.Change{Items: map[string]any{copyItem(c.Number): c.copyRecord}})
}

// tidy stops what a failed copy still has running, and frees the source's disk.
func (c *copier) tidy(ctx context.Context, failed bool) {
	var errs []error
	if failed && c.Restore != "" {
		errs = append(errs, c.target.CancelTransfer(ctx, doris.Restore, c.spec.Target.Database, c.Restore))
	}
	if failed && c.Backup != "" && !sharedLabel(c.Backup) {
		errs = append(errs, c.source.CancelTransfer(ctx, doris.Backup, c.spec.Source.Database, c.Backup))
	}
	if c.snapshot == nil && c.Backup != "" {
		c.snapshot, _ = c.source.Snapshot(ctx, c.spec.Source.Database, c.Backup) // there is none if the backup failed
	}
	if c.snapshot != nil {
		own := slices.DeleteFunc(slices.Clone(c.Tables), func(id int64) bool { return c.Members[id] == nil || c.Members[id].Shared })
		errs = append(errs, c.source.Release(ctx, c.snapshot, own))
	}
	if err := errors.Join(errs...); err != nil {
		c.log.Warn("a copy could not be cleared away; Doris does so when it times out", "error", err)
	}
}
