package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const tablesAtOnce = 8

// A tableError is a failure of one table's load.
type tableError struct {
	error
	table int64
	into  string
}

func (e tableError) Unwrap() error { return e.error }

// send runs beside the session.
func (w *Worker) send(ctx context.Context, b *batch) error {
	if len(b.Parts) > 0 {
		defer w.monitor.wait("the target to take a batch")()
		err := eachPart(ctx, b, func(ctx context.Context, p *part) error {
			if err := w.upload(ctx, p); err != nil {
				return tableError{err, p.Table, p.into.Table}
			}
			return nil
		})
		if err != nil {
			return err
		}
		err = w.save(ctx, store.Change{Items: map[string]any{intentItem: intent{Batch: b}}})
		if !errors.Is(err, store.ErrFenced) {
			w.intended = b
		}
		if err != nil {
			return err
		} else if err := eachPart(ctx, b, w.commit); err != nil {
			return err
		}
	}
	return w.record(ctx, b)
}

func eachPart(ctx context.Context, b *batch, do func(context.Context, *part) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for _, p := range b.Parts {
		group.Go(func() error { return do(ctx, p) })
	}
	return group.Wait()
}

// upload precommits a part's changes. It sits out a failure that may pass, since the end of the
// session would cost the other tables' loads and all chunks too.
func (w *Worker) upload(ctx context.Context, p *part) error {
	for into, began := p.into, time.Now(); p.rows > 0; into.Label = w.label() {
		if into.OnePhase { // the fence comes too late for it
			if err := w.save(ctx, store.Change{}); err != nil {
				return err
			}
		}
		into.Body = new(slices.Clone(p.text))
		loaded, err := w.target.StreamLoad(ctx, into)
		if err == nil {
			l, err := checkLoad(into, loaded, p.rows)
			p.Loads, p.text = append(p.Loads, l), nil
			return err
		} else if !doris.Passing(err) || errors.Is(err, doris.ErrNoTable) || errors.Is(err, doris.ErrNoTwoPhase) || time.Since(began) > w.spec.StallAfter {
			return err
		}
		p.retried = true
		if err := clock.Sleep(ctx, w.fail(ctx, wholeJob, err)); err != nil {
			return err
		}
	}
	return nil
}

func checkLoad(into doris.Load, loaded doris.Loaded, sent int64) (load, error) {
	if loaded.Rows != sent {
		return load{}, fmt.Errorf("%w: Doris has loaded %d of %d rows", doris.ErrRejected, loaded.Rows, sent)
	}
	return load{ID: loaded.TxnID, Label: into.Label}, nil
}

// commit returns when a part's rows show. One-phase loads were committed as they were sent.
func (w *Worker) commit(ctx context.Context, p *part) error {
	for _, l := range p.Loads {
		if err := w.target.CommitLoad(ctx, w.spec.Target.Database, l.ID); err != nil {
			return err
		}
	}
	return w.target.AwaitLoad(ctx, w.spec.Target.Database, p.Loads[len(p.Loads)-1].Label)
}

func (w *Worker) record(ctx context.Context, b *batch) error {
	items := b.After.Items()
	items[intentItem] = nil
	return w.save(ctx, store.Change{Items: items, Events: b.events})
}

// settleBatch finishes a stored batch, or gives it up.
func (s *session) settleBatch(ctx context.Context, b *batch) error {
	err := eachPart(ctx, b, s.commit)
	if err == nil {
		if err = s.record(ctx, b); err == nil {
			s.state.Reach(b.After)
		}
		return err
	}
	if !errors.Is(err, doris.ErrAborted) && !errors.Is(err, doris.ErrNoTransaction) && !errors.Is(err, doris.ErrNoDatabase) {
		return err
	}
	// None of its loads may show after the rows that come again.
	for _, p := range b.Parts {
		for _, l := range p.Loads {
			if err := s.target.AbortLoad(ctx, s.spec.Target.Database, l.ID); err != nil {
				return err
			}
		}
		if p.Entangled {
			s.state.RecopyFor(job.ForDrift, s.state.Tables[p.Table], "Doris has lost a batch of its copy")
		}
	}
	s.state.Note("replay", nil, "the last batch is loaded again: %v", err)
	return s.checkpoint(ctx)
}

// sweep aborts the job's open loads that nobody will commit: those of earlier sessions and
// workers, and of chunks that were given up. No batch is under way.
func (s *session) sweep(ctx context.Context) error {
	s.nextSweep = time.Now().Add(sweepEvery)
	return abortLoads(ctx, s.target, s.spec.Target.Database, labelPrefix(s.job.ID), func(label string) bool {
		return epochOf(label) > s.job.Epoch || slices.ContainsFunc(s.copying, func(l *lane) bool {
			return slices.ContainsFunc(l.copier.chunks, func(c *chunk) bool { return c.label == label })
		})
	})
}

func abortLoads(ctx context.Context, target *doris.Cluster, database, prefix string, spare func(label string) bool) error {
	open, err := target.OpenLoads(ctx, database, prefix)
	for id, label := range open {
		if err == nil && !spare(label) {
			err = target.AbortLoad(ctx, database, id)
		}
	}
	return err
}
