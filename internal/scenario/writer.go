package scenario

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

// A writer loads the source in the background.
type writer struct {
	loads atomic.Int64
	stop  func() error
}

const writerPause = 20 * time.Millisecond

// writerCommand starts a writer on some tables, waits for more of its loads, or stops it.
func writerCommand(_ *plan, a *args) action {
	switch a.oneOf("start", "wait", "stop") {
	case "start":
		tables := a.some("a table")
		return func(ctx context.Context, r *run) error {
			w := new(writer)
			r.writer, w.stop = w, r.background(ctx, func(ctx context.Context) error { return w.write(ctx, r, tables) })
			return nil
		}
	case "wait":
		n := int64(a.atoi(a.word("a number of loads")))
		return func(ctx context.Context, r *run) error {
			if r.writer == nil {
				return errors.New("no writer is running")
			}
			return r.awaitMore(ctx, n, r.writer.loads.Load, "the writer makes no progress")
		}
	}
	return func(_ context.Context, r *run) error { return r.stopWriter() }
}

// write goes on after an error, which a failover or DDL can cause. The oracle sees what was written.
func (w *writer) write(ctx context.Context, r *run, tables []string) error {
	s := r.sides[source]
	var last error
	for ctx.Err() == nil {
		pool, err := s.master().SQL(s.database, nil)
		if err != nil {
			return err
		}
		for i := 0; err == nil && clock.Slept(ctx, writerPause); i++ {
			// A load is not cut off, or it might become visible after the comparison.
			load, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.daemon.patience)
			if _, err = pool.ExecContext(load, r.insert(tables[i%len(tables)], 2, 1)); err == nil {
				w.loads.Add(1)
			}
			cancel()
		}
		last = cmp.Or(err, last)
		_ = pool.Close() // its connections may be broken
	}
	if w.loads.Load() == 0 {
		return errors.Join(errors.New("the writer made no load"), last)
	}
	return nil
}

func (r *run) stopWriter() error {
	w := r.writer
	if r.writer = nil; w == nil {
		return nil
	}
	return w.stop()
}
