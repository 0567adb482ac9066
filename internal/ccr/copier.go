package ccr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// copyRecord is a copy's intent. Each label is stored before it is sent, so a restart
// finds the backup or restore that is running, and goes on with it.
type copyRecord struct {
	plan.Copy
	// Members are the tables that are in the backup, by source id.
	Members  map[int64]*member `json:"members,omitempty"`
	Backup   string            `json:"backup,omitempty"`
	Restore  string            `json:"restore,omitempty"`
	Backups  int64             `json:"backups,omitempty"`  // how many have started
	Restores int               `json:"restores,omitempty"` // how many were sent
	// Arrived says that the restore has finished, while its snapshot was whole.
	Arrived bool `json:"arrived,omitempty"`
}

type member struct {
	Name    string            `json:"name"` // at the source, when the backup began
	Traits  []string          `json:"traits,omitempty"`
	Media   map[string]string `json:"media,omitempty"`   // by partition name
	Defined int               `json:"defined,omitempty"` // as from DefinedColumns
	Bytes   int64             `json:"bytes,omitempty"`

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
	w.beside.Go(func() {
		defer cancel(nil)
		err := c.run(copyCtx)
		if errors.Is(err, job.ErrRecycled) {
			c.report(ctx, "copy_failed", err)
			err = plan.ErrLater
		}
		for _, id := range c.Tables {
			if _, decided := c.results[id]; !decided {
				c.results[id] = plan.Copied{Err: err, Touched: c.Restores > 0}
			}
		}
		if ctx.Err() == nil {
			c.tidy(ctx)
		}
		close(c.done)
		select {
		case w.copyEnded <- struct{}{}:
		default:
		}
	})
	return c
}

// refusalsInARow is how often a copy is refused "for now" before the plan gets it back. The
// refusal may be about one table, which must hold up neither its batch nor the copies that wait.
const refusalsInARow = 3

// run goes on through failures that say nothing about the tables, showing them meanwhile.
func (c *copier) run(ctx context.Context) error {
	for refusals := 0; ; {
		err := c.attempt(ctx)
		if errors.Is(err, doris.ErrTemporary) && !errors.Is(err, doris.ErrUnreachable) && !c.Arrived {
			refusals++
		}
		if ctx.Err() != nil || !passing(err) || refusals == refusalsInARow {
			return err
		}
		if err := clock.Sleep(ctx, c.trouble(ctx, err)); err != nil {
			return err
		}
	}
}

func passing(err error) bool { return doris.Passing(err) || errors.Is(err, store.ErrUnavailable) }

// trouble shows a failure, and returns how long to wait before the next attempt.
func (c *copier) trouble(ctx context.Context, err error) time.Duration {
	c.countFailure(err)
	since, news := c.monitor.failCopy(c.Number, err)
	if news {
		c.report(ctx, "error", err)
	}
	return job.RetryDelay(since)
}

// attempt takes the copy from wherever it stands to its end.
func (c *copier) attempt(ctx context.Context) error {
	if !c.Arrived {
		if err := c.transfer(ctx); err != nil || len(c.Members) == 0 {
			return c.orLater(err)
		}
		c.Arrived = true
		if err := c.confirm(ctx); err != nil {
			c.Arrived = false
			return err
		}
	}
	if c.InPlace != nil && c.Restores > 1 {
		// An earlier restore may come yet, so the table must not stream while there is a snapshot.
		if err := c.release(ctx); err != nil {
			return errors.Join(err, doris.ErrTemporary)
		}
	}
	return c.orLater(c.inspect(ctx))
}

func (c *copier) release(ctx context.Context) error {
	return c.engine.removeCopy(ctx, c.copyEntry(), c.snapshot)
}

func (c *copier) transfer(ctx context.Context) error {
	leave, err := c.engine.admitCopy(ctx, c.spec.Target)
	if err != nil {
		return err
	}
	defer leave()
	if restored, err := c.resume(ctx, c.restoreSide(), &c.Restore); restored || err != nil {
		return err
	}
	if err := c.takeSnapshot(ctx); err != nil || len(c.Members) == 0 {
		return err
	}
	return c.restore(ctx)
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

// copyEntry is the ledger's entry for the backup, its snapshot and the restore.
func (c *copier) copyEntry() job.Entry {
	var bytes int64
	for _, m := range c.Members {
		bytes += m.Bytes
	}
	return c.entry(job.EntryCopy, c.Backup, bytes, place{Source: c.spec.Source, Copy: c.Number, Tables: c.Tables, Restore: c.Restore})
}

func (c *copier) stagingEntries() (entries []job.Entry) {
	for _, m := range c.Members {
		if m.Target != "" && c.InPlace == nil {
			entries = append(entries, c.stagingEntry(m.Target, m.Bytes, place{Restore: c.Restore}))
		}
	}
	return entries
}

func (c *copier) record(ctx context.Context, ledger store.Postings) error {
	return c.save(ctx, store.Change{Items: map[string]any{copyItem(c.Number): c.copyRecord}, Ledger: ledger})
}

// confirm stores the record and makes some entries, unless the recycler has marked the snapshot.
func (c *copier) confirm(ctx context.Context, enter ...job.Entry) error {
	e := c.copyEntry()
	return c.record(ctx, store.Postings{Enter: enter, Commit: []job.Entry{e}, Release: []string{e.ID}})
}

// tidy stops what the copy still has running, and frees the source's disk. That is also the
// fence against a restore of the snapshot that comes late.
func (c *copier) tidy(ctx context.Context) {
	if c.Backup == "" {
		return
	}
	e := c.copyEntry()
	ledger := store.Postings{Abandon: []string{e.ID}}
	if !c.Arrived { // a request may be on its way still, so the recycler has to look again
		ledger.Enter = append(c.stagingEntries(), e)
	}
	err := c.post(ctx, ledger)
	if err == nil {
		err = c.release(ctx)
	}
	if err == nil && c.Arrived {
		err = c.post(ctx, store.Postings{Forget: []string{e.ID}})
	}
	if err != nil {
		c.log.Warn("a copy could not be cleared away yet, and is left to the recycler", "error", err)
	}
}

// clear removes all that the copy has made, for a job that is deleted.
func (c *copier) clear(ctx context.Context) error {
	if c.Backup == "" {
		return nil
	}
	err := c.release(ctx)
	for _, e := range c.stagingEntries() {
		err = errors.Join(err, c.engine.Remove(ctx, e))
	}
	return err
}
