package ccr

import (
	"context"
	"slices"
	"sync"

	"github.com/dorisync/dorisync/internal/ccr/feed"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// A reader fetches this many batches, and queues about this many records, ahead of need.
const (
	batchesAhead = 4
	recordsAhead = 2000
)

// reader fetches a session's records ahead of need.
type reader struct {
	feed    *feed.Feed
	release func()

	queue []binlog.Record // read only
	atTip bool            // nothing follows the queue, as far as is known
	err   error           // what follows the queue

	passed  int64 // the last record taken off the queue
	batches chan fetched
	stop    func()
}

type fetched struct {
	feed.Batch
	err error
}

func (s *session) newReader() *reader {
	source, stream := s.source, doris.Stream{Database: s.spec.Source.Database}
	fetch := func(ctx context.Context, after int64) ([]wire.Binlog, error) {
		return source.Binlogs(ctx, stream, after)
	}
	r := &reader{}
	r.feed, r.release = s.engine.feeds.get([3]any{source, stream, s.state.SourceDB}, func() *feed.Feed { return feed.New(fetch) }, nil)
	return r
}

// seek makes sure that the next record is the first after cursor.
func (r *reader) seek(ctx context.Context, cursor int64) {
	if r.stop != nil && cursor >= r.passed {
		for len(r.queue) > 0 && r.queue[0].Seq <= cursor {
			r.drop(1)
		}
		return
	}
	r.rewind()
	batches := make(chan fetched, batchesAhead)
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { prefetch(ctx, r.feed, cursor, batches) })
	r.passed, r.batches, r.stop = cursor, batches, func() { cancel(); wg.Wait() }
}

func prefetch(ctx context.Context, f *feed.Feed, after int64, batches chan<- fetched) {
	for atTip := false; ; {
		batch, err := f.Read(ctx, after, atTip)
		select {
		case batches <- fetched{batch, err}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
		if atTip = batch.AtTip; len(batch.Records) > 0 {
			after = batch.Records[len(batch.Records)-1].Seq
		}
	}
}

// rewind forgets what was fetched, so that the next seek starts anew.
func (r *reader) rewind() {
	if r.stop != nil {
		r.stop()
	}
	r.queue, r.atTip, r.err, r.stop = nil, false, nil, nil
}

func (r *reader) close() {
	r.rewind()
	r.release()
}

// collect queues the batches that have arrived.
func (r *reader) collect() {
	for len(r.queue) < recordsAhead {
		select {
		case batch := <-r.batches:
			r.take(batch)
		default:
			return
		}
	}
}

// next delivers the next batch, unless the queue is full of records that have to wait.
func (r *reader) next() <-chan fetched {
	if len(r.queue) >= recordsAhead {
		return nil
	}
	return r.batches
}

// take shares the feed's records where it can, or each job on a database would hold a copy of them all.
func (r *reader) take(batch fetched) {
	if r.atTip, r.err = batch.AtTip, batch.err; len(r.queue) == 0 {
		r.queue = slices.Clip(batch.Records)
	} else {
		r.queue = append(r.queue, batch.Records...)
	}
}

func (r *reader) drop(n int) {
	if n > 0 {
		r.passed, r.queue = r.queue[n-1].Seq, r.queue[n:]
	}
	if len(r.queue) == 0 {
		r.queue = nil // or it would keep its array
	}
}

func (r *reader) caughtUp() bool { return r.atTip && len(r.queue) == 0 }
