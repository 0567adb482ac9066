// Package feed reads a database's binlog once, however many jobs follow it.
package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Doris has no long poll, but an empty poll is a lookup in the FE's memory.
const (
	busyInterval = 20 * time.Millisecond
	idleInterval = 100 * time.Millisecond
	busyFor      = 10 * time.Second // after the last record

	window = 1024 // records kept for readers that are a little behind
)

// Fetch returns the next records after a commit seq, as doris.Cluster.Binlogs does.
type Fetch func(ctx context.Context, after int64) ([]wire.Binlog, error)

// Feed shares the newest records among its readers. It has no goroutine: the readers that
// are waiting take turns to poll. One that is further behind fetches for itself.
type Feed struct {
	fetch Fetch
	turn  chan struct{} // held by the reader that polls

	// Guarded by turn.
	nextPoll, lastRecord time.Time

	mu      sync.Mutex
	records []binlog.Record // all that follow base, up to head
	base    int64
	head    int64
	atTip   bool          // the last poll found nothing more
	news    chan struct{} // closed when any of these change
}

// New returns a feed that has read nothing yet.
func New(fetch Fetch) *Feed {
	const unread = -2 // below every position
	return &Feed{fetch: fetch, turn: make(chan struct{}, 1), base: unread, head: unread, news: make(chan struct{})}
}

// Batch is a run of records. The records are shared, and must not be changed.
type Batch struct {
	Records []binlog.Record
	// AtTip says that the source had nothing after them.
	AtTip bool
}

// Read returns the records that follow a commit seq. With wait it waits until there are
// any; without, it may return none, at the tip. If the source has removed some of them, the
// error is a *doris.ExpiredError.
func (f *Feed) Read(ctx context.Context, after int64, wait bool) (Batch, error) {
	for {
		f.mu.Lock()
		records, base, head, atTip, news := f.records, f.base, f.head, f.atTip, f.news
		f.mu.Unlock()

		if after < base {
			older, err := f.fetch(ctx, after)
			if older = through(older, base); err != nil || len(older) > 0 {
				return Batch{Records: decode(older)}, err
			}
			after = base
		}
		if next := slices.IndexFunc(records, func(r binlog.Record) bool { return r.Seq > after }); next >= 0 {
			return Batch{Records: records[next:], AtTip: atTip}, nil
		}
		if !wait && atTip && after <= head {
			return Batch{AtTip: true}, nil
		}

		select {
		case f.turn <- struct{}{}:
			err := f.poll(ctx, after, news)
			<-f.turn
			if err != nil {
				return Batch{}, err
			}
		case <-news:
		case <-ctx.Done():
			return Batch{}, context.Cause(ctx)
		}
	}
}

// poll asks the source once, on behalf of a reader that has seen everything up to after.
func (f *Feed) poll(ctx context.Context, after int64, news <-chan struct{}) error {
	select {
	case <-news:
		return nil // the reader before has found something
	default:
	}
	if after > f.head { // only the holder of turn writes head
		f.update(func() { f.records, f.base, f.head, f.atTip = nil, after, after, false })
	} else if err := clock.Sleep(ctx, time.Until(f.nextPoll)); err != nil {
		return err
	}

	fresh, atTip, err := f.fetchSettled(ctx, f.head)
	if expired, ok := errors.AsType[*doris.ExpiredError](err); ok {
		// Each reader that is behind the hole finds it by its own fetch.
		f.update(func() { f.records, f.base, f.head, f.atTip = nil, expired.Through, expired.Through, false })
		return nil
	} else if err != nil {
		if ctx.Err() == nil {
			f.update(func() { f.atTip = false })
			f.nextPoll = time.Now().Add(busyInterval)
		}
		return err
	}
	f.schedule(len(fresh) > 0, atTip)
	if len(fresh) > 0 || atTip != f.atTip {
		f.update(func() { f.extend(decode(fresh), atTip) })
	}
	return nil
}

// fetchSettled reads the newest records twice. A record takes its seq before it enters the
// stream, so one can appear behind a newer record, where a single read would never see it.
func (f *Feed) fetchSettled(ctx context.Context, after int64) (records []wire.Binlog, atTip bool, err error) {
	seen, err := f.fetch(ctx, after)
	if err != nil || len(seen) == 0 || len(seen) == doris.MaxBinlogs {
		return seen, len(seen) == 0, err
	}
	again, err := f.fetch(ctx, after)
	records = through(again, seen[len(seen)-1].CommitSeq)
	// An older FE gives one record a call, so one record may not be the last.
	return records, len(seen) > 1 && len(records) == len(again), err
}

func (f *Feed) schedule(found, atTip bool) {
	now := time.Now()
	if found {
		f.lastRecord = now
	}
	switch {
	case !atTip:
		f.nextPoll = now
	case now.Sub(f.lastRecord) < busyFor:
		f.nextPoll = now.Add(busyInterval)
	default:
		f.nextPoll = now.Add(idleInterval)
	}
}

func (f *Feed) extend(fresh []binlog.Record, atTip bool) {
	f.atTip = atTip
	if len(fresh) == 0 {
		return
	}
	f.records, f.head = append(f.records, fresh...), fresh[len(fresh)-1].Seq
	if excess := len(f.records) - window; excess > 0 {
		f.base, f.records = f.records[excess-1].Seq, f.records[excess:]
	}
}

func (f *Feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.news)
	f.news = make(chan struct{})
}

func through(records []wire.Binlog, seq int64) []wire.Binlog {
	return slices.DeleteFunc(records, func(b wire.Binlog) bool { return b.CommitSeq > seq })
}

func decode(raw []wire.Binlog) []binlog.Record {
	records := make([]binlog.Record, len(raw))
	for i, b := range raw {
		records[i] = binlog.Decode(b)
	}
	return records
}
