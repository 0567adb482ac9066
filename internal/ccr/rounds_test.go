package ccr

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowRounds takes a second to read, and its sight's tip is the number of the read.
func slowRounds(jobs int, reads *atomic.Int64) *rounds {
	return &rounds{jobs: jobs, read: func(ctx context.Context, _ []interest) (*sight, error) {
		n := reads.Add(1)
		select {
		case <-time.After(time.Second):
			return &sight{tip: n}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}
}

func TestRoundsAreSharedButNeverStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		var wg sync.WaitGroup
		rs := slowRounds(1000, &reads)
		for i := range 1000 {
			wg.Go(func() {
				want := int64(1)
				if i >= 900 { // these come one by one, while the first round is reading
					want = 2
					time.Sleep(100*time.Millisecond + time.Duration(i-900)*5*time.Millisecond)
				}
				if seen := rs.join(t.Context(), interest{}); seen == nil || seen.tip != want {
					t.Errorf("job %d got %+v, want read %d", i, seen, want)
				}
			})
		}
		wg.Wait()
	})
}

func TestRoundLastsAsLongAsAnyOfItsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		rs := slowRounds(3, &reads)
		for _, patience := range []time.Duration{time.Millisecond, 100 * time.Millisecond} { // while it gathers, and while it reads
			impatient, cancel := context.WithTimeout(t.Context(), patience)
			if seen := rs.join(impatient, interest{}); seen != nil {
				t.Errorf("a job that left after %s got %+v", patience, seen)
			}
			cancel()
		}
		first, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		go rs.join(first, interest{})
		synctest.Wait()
		began := time.Now()
		if seen := rs.join(t.Context(), interest{}); seen == nil || time.Since(began) != time.Second+gatherFor {
			t.Errorf("the job that stayed got %+v after %s", seen, time.Since(began))
		}
	})
}

func TestEveryJobGetsItsTurnOfDefinitions(t *testing.T) {
	all, now := make([]interest, 1000), time.Now()
	for i := range all {
		all[i].sourceID = int64(i)
	}
	for range (len(all) + definitionsPerAudit - 1) / definitionsPerAudit {
		picked := inTurn(all)
		if len(picked) != definitionsPerAudit {
			t.Fatalf("a round reads %d definitions", len(picked))
		}
		now = now.Add(time.Second)
		for _, want := range picked {
			all[want.sourceID].defined = now
		}
	}
	for _, want := range all {
		if want.defined.IsZero() {
			t.Fatalf("job %d was passed over", want.sourceID)
		}
	}
}

func TestTicksAreCommonAndNeverLate(t *testing.T) {
	rs, start := &rounds{every: 5 * time.Second, phase: 1234 * time.Millisecond}, time.Unix(1_800_000_000, 0)
	first := rs.tickBy(start)
	for after := time.Duration(0); after < time.Minute; after += 137 * time.Millisecond {
		deadline := start.Add(after)
		if tick := rs.tickBy(deadline); tick.After(deadline) || deadline.Sub(tick) >= rs.every || tick.Sub(first)%rs.every != 0 {
			t.Fatalf("the tick for %s is %s, and the first was %s", deadline, tick, first)
		}
	}
}
