package feed_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/feed"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// source is a stream whose records are only their seqs.
type source struct {
	mu      sync.Mutex
	seqs    []int64
	expired int64
	perCall int
	calls   int
	after   func() // runs once, after the next call that returns records
}

func (s *source) add(seqs ...int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seqs = slices.Sorted(slices.Values(append(s.seqs, seqs...)))
}

func (s *source) fetch(_ context.Context, after int64) (records []wire.Binlog, _ error) {
	s.mu.Lock()
	s.calls++
	for _, seq := range s.seqs {
		if seq > after && len(records) < s.perCall {
			records = append(records, wire.Binlog{CommitSeq: seq, Type: wire.BinlogBarrier, Data: "{}"})
		}
	}
	then := s.after
	if records != nil {
		s.after = nil
	}
	s.mu.Unlock()
	if after < s.expired {
		return nil, &doris.ExpiredError{Through: s.expired}
	}
	if then != nil && records != nil {
		then()
	}
	return records, nil
}

func follow(t *testing.T, f *feed.Feed, after, until int64) (seqs []int64) {
	for after < until {
		batch, err := f.Read(t.Context(), after, true)
		if err != nil {
			t.Error(err)
			break
		}
		for _, r := range batch.Records {
			after, seqs = r.Seq, append(seqs, r.Seq)
		}
	}
	return seqs
}

func TestEachReaderGetsEachRecordOnce(t *testing.T) {
	for _, perCall := range []int{1, doris.MaxBinlogs} {
		synctest.Test(t, func(t *testing.T) {
			s := &source{perCall: perCall, expired: -1}
			var all []int64
			for i := range int64(1500) {
				all = append(all, 3*i+3)
			}
			s.add(all[:1400]...)
			f := feed.New(s.fetch)
			var wg sync.WaitGroup
			for _, start := range []int{1399, 0, 700, 1399, 1} {
				wg.Go(func() {
					if got := follow(t, f, all[start]-2, all[1499]); !slices.Equal(got, all[start:]) {
						t.Errorf("from %d, %d a call: got %d records", start, perCall, len(got))
					}
				})
				synctest.Wait()
			}
			for _, seq := range all[1400:] {
				s.add(seq)
				time.Sleep(7 * time.Millisecond)
			}
			wg.Wait()
		})
	}
}

func TestIdleCallsDoNotGrowWithReaders(t *testing.T) {
	calls := func(readers int) (n int) {
		synctest.Test(t, func(t *testing.T) {
			s := &source{perCall: doris.MaxBinlogs, expired: -1}
			f := feed.New(s.fetch)
			var wg sync.WaitGroup
			for range readers {
				wg.Go(func() { follow(t, f, 0, 1) })
			}
			time.Sleep(time.Minute + time.Millisecond)
			s.add(1)
			wg.Wait()
			n = s.calls
		})
		return n
	}
	if one, many := calls(1), calls(100); many > one+2 {
		t.Errorf("one reader makes %d calls, and a hundred make %d", one, many)
	}
}

func TestARecordThatAppearsBehindANewerOneIsRead(t *testing.T) {
	s := &source{perCall: doris.MaxBinlogs, expired: -1, seqs: []int64{5}}
	s.after = func() { s.add(4) }
	if got := follow(t, feed.New(s.fetch), 0, 5); !slices.Equal(got, []int64{4, 5}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyReadersBehindAHoleHearOfIt(t *testing.T) {
	f := feed.New((&source{perCall: doris.MaxBinlogs, expired: 10, seqs: []int64{11}}).fetch)
	_, err := f.Read(t.Context(), 3, true)
	if expired, ok := errors.AsType[*doris.ExpiredError](err); !ok || expired.Through != 10 {
		t.Errorf("got %v", err)
	}
	if got := follow(t, f, 10, 11); !slices.Equal(got, []int64{11}) {
		t.Errorf("got %v", got)
	}
	if batch, err := f.Read(t.Context(), 11, false); err != nil || !batch.AtTip || len(batch.Records) > 0 {
		t.Errorf("at the tip: %+v, %v", batch, err)
	}
}
