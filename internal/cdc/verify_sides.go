package cdc

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	// verifyPatience is how far a job may be behind, beyond its batches' interval, for a verify to wait.
	verifyPatience = 2 * time.Minute
	// verifyPoll is how often a verify reads the job's position meanwhile.
	verifyPoll = 20 * time.Millisecond
)

var errAltered = errors.New("the table is being altered")

// reload returns a table as the job has it now, if that can be compared.
func (c *comparer) reload(ctx context.Context, was *plan.Table) (*plan.Table, error) {
	state, err := c.engine.stored(ctx, c.job, plan.TableItems)
	if err != nil {
		return nil, err
	}
	t := &plan.Table{State: job.TableGone}
	if err := c.engine.store.Item(ctx, c.job, was.Item(), t); err != nil {
		return nil, err
	} else if err := unready(t); err != nil {
		return nil, err
	} else if state.OutOfLine(t) {
		return nil, errAltered
	}
	return t, nil
}

func unready(t *plan.Table) error {
	switch {
	case !t.Followed():
		return omit("the table has left the job meanwhile")
	case t.State == job.TableHalted:
		return omit("the table is halted: %s", t.Cause)
	case t.State != job.TableStreaming && t.State != job.TableCopied || t.Live == nil || t.Copy.Stage != "":
		return omit("the table is being copied")
	}
	return nil
}

// unchanged fails if a table is no longer what its expressions were made for.
func (c *comparer) unchanged(ctx context.Context, t *plan.Table) error {
	now, err := c.reload(ctx, t)
	switch {
	case err != nil:
		return err
	case now.Source.ID != t.Source.ID || now.Source.Name != t.Source.Name || !reflect.DeepEqual(now.Live, t.Live):
		return errAltered
	case t.Unfit == 0 && now.Unfit > 0:
		return errors.New("the table has just got a value that Doris cannot hold")
	}
	return nil
}

// catchUp waits for the job to pass the source's head.
func (c *comparer) catchUp(ctx context.Context, meanwhile func() error) error {
	if !c.spec.CDC.Start.Streams() {
		return nil
	}
	head, err := c.source.Head(ctx)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(verifyPatience + 2*c.spec.CDC.BatchInterval); ; {
		switch state, err := c.engine.stored(ctx, c.job, plan.TableItems); {
		case err != nil:
			return err
		case !state.Begun:
			return omit("the job is beginning a new copy")
		case c.source.Reached(state.Position, head):
			return nil
		case c.job.State() != job.Running:
			return omit("the job is %s and the source's log has moved on, which may be why the two differ; resume the job", c.job.State())
		case c.missed != "" && !c.source.Reached(state.Position, c.missed):
			return omit("the job is too far behind to tell why the two differ")
		case time.Now().After(deadline):
			c.missed = head
		}
		if err := pass(ctx, verifyPoll, meanwhile); err != nil {
			return err
		}
	}
}

// pass lets some time go by, and spends at most half of it on work, which may be nil.
func pass(ctx context.Context, span time.Duration, work func() error) error {
	if work == nil {
		return clock.Sleep(ctx, span)
	}
	for end := time.Now().Add(span); time.Now().Before(end); {
		began := time.Now()
		if err := work(); err != nil {
			return err
		} else if err := clock.Sleep(ctx, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}

// sides implements checksum.Sides.
type sides struct {
	*comparer
	table   *plan.Table
	replica int
	// seen is as far as Doris may have got. A source logs a commit before it shows it.
	seen source.Position
}

func (s *sides) Source(ctx context.Context, q source.Query) ([][]string, error) {
	return s.querier.Query(ctx, s.table.Source, q, s.seen)
}

func (s *sides) Target(ctx context.Context, q source.Query) ([][]string, error) {
	if s.scanners[s.replica] == nil {
		scanner, err := s.target.OpenScanner(ctx, s.replica)
		if err != nil {
			return nil, err
		}
		s.scanners[s.replica] = scanner
	}
	rows, err := s.scanners[s.replica].Select(ctx, q.Select, "FROM "+doris.Name(s.spec.Target.Database, s.table.Live.Name)+q.Clauses())
	if err != nil {
		s.hangUp()
	}
	return rows, err
}

func (c *comparer) hangUp() {
	for _, scanner := range c.scanners {
		scanner.Close()
	}
	clear(c.scanners)
}

func (s *sides) CatchUp(ctx context.Context, meanwhile func() error) error {
	if err := s.catchUp(ctx, meanwhile); err != nil {
		return err
	}
	return s.unchanged(ctx, s.table)
}

// Settled reads the intent first. Doris shows no batch that is not stored as one, or else as progress.
func (s *sides) Settled(ctx context.Context) (bool, error) {
	var open intent
	if err := s.engine.store.Item(ctx, s.job, intentItem, &open); err != nil {
		return false, err
	}
	state, err := s.engine.stored(ctx, s.job, plan.TableItems)
	if err != nil {
		return false, err
	}
	progress := state.Progress
	if open.Batch != nil {
		progress = open.Batch.After.Progress
	}
	s.seen = progress.Position
	return progress.Partial.Events[s.table.Source.ID] == 0, s.unchanged(ctx, s.table)
}
