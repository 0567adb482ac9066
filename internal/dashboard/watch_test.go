package dashboard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// counted is a node whose jobs all stream, and which counts what it is asked.
type counted struct {
	life             context.Context
	jobs             int
	silent           atomic.Bool
	lists, questions atomic.Int64
}

func (c *counted) Life() context.Context { return c.life }

func (c *counted) List(_ context.Context, lag bool) (all []job.Status, _ error) {
	if c.lists.Add(1); lag {
		c.questions.Add(int64(c.jobs))
	}
	for i := range c.jobs {
		all = append(all, job.Status{Name: fmt.Sprint(i), Health: job.HealthStreaming})
	}
	return all, nil
}

func (c *counted) Describe(ctx context.Context, name string) (job.Status, error) {
	c.questions.Add(1)
	status := job.Status{Name: name, Health: job.HealthStreaming, LagSeconds: new(0.0)}
	if name == "7" {
		status.LagSeconds = new(600.0)
	}
	if c.silent.Load() {
		<-ctx.Done()
	}
	return status, ctx.Err()
}

// look has twenty viewers ask each second for that long, and returns what they then see.
func look(t *testing.T, w *Watch, d time.Duration) Overview {
	var viewers sync.WaitGroup
	for range 20 {
		viewers.Go(func() {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
				_, _ = w.Overview(t.Context()) // the last one is checked
			}
		})
	}
	viewers.Wait()
	seen, err := w.Overview(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return seen
}

func TestViewersShareABoundedCost(t *testing.T) {
	for jobs, most := range map[int]int64{10: 10 * 8, 1000: 36 * maxAsking} {
		synctest.Test(t, func(t *testing.T) {
			node := &counted{life: t.Context(), jobs: jobs}
			seen := look(t, NewWatch(node), 70*time.Second)
			if lists, questions := node.lists.Load(), node.questions.Load(); lists > 36 || questions > most {
				t.Errorf("%d jobs: the store was read %d times, and sources were asked %d times", jobs, lists, questions)
			}
			if seen.Jobs[0].Name != "7" || slices.ContainsFunc(seen.Jobs[1:], func(l Line) bool { return l.Level != Good }) {
				t.Errorf("%d jobs: not all were measured, or the one that is behind is not first: %+v", jobs, seen.Jobs[:2])
			}
		})
	}
}

func TestTheFirstViewerFindsAHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &counted{life: t.Context(), jobs: 3}
		w := NewWatch(node)
		time.Sleep(time.Hour + 30*time.Second)
		if lists, questions := node.lists.Load(), node.questions.Load(); lists != 60 || questions != 3*60 {
			t.Errorf("in an hour with no viewer, the store was read %d times, and sources were asked %d times", lists, questions)
		}
		if detail, err := w.Detail(t.Context(), "2"); err != nil || len(detail.History) != 61 {
			t.Errorf("got %d samples, %v", len(detail.History), err)
		}
	})
}

func TestManyJobsAreLeftAloneWhileNobodyLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &counted{life: t.Context(), jobs: 1000}
		NewWatch(node)
		time.Sleep(time.Hour)
		if lists, questions := node.lists.Load(), node.questions.Load(); lists != 1 || questions != maxAsking {
			t.Errorf("in an hour with no viewer, the store was read %d times, and sources were asked %d times", lists, questions)
		}
	})
}

func TestSilentSourcesHoldNothingUpAndLeaveNoJobGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &counted{life: t.Context(), jobs: 40}
		w := NewWatch(node)
		look(t, w, 10*time.Second)
		time.Sleep(askEvery)
		node.silent.Store(true)
		node.questions.Store(0)
		began := time.Now()
		look(t, w, 30*time.Second)
		if took, open := time.Since(began), node.questions.Load(); took > 33*time.Second || open != maxAsking {
			t.Errorf("it took %s, with %d questions open", took, open)
		}
		time.Sleep(time.Hour)
		if seen := look(t, w, 0); slices.ContainsFunc(seen.Jobs, func(l Line) bool { return l.Level != Unknown || l.LagSeconds != nil }) {
			t.Errorf("an hour-old lag still counts: %+v", seen.Jobs)
		}
	})
}

func TestHistoryIsBoundedAndGoesWithItsJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life, end := context.WithCancel(t.Context())
		end() // so that only this test takes samples
		w := NewWatch(&counted{life: life})
		var last Detail
		for range 3600 {
			time.Sleep(time.Second)
			last, _ = w.Detail(t.Context(), "j")
		}
		if h := last.History; len(h) != maxSamples || h[1].Time.Sub(h[0].Time) != sampleEvery || time.Since(h[maxSamples-1].Time) >= sampleEvery {
			t.Errorf("got %d samples, from %+v", len(h), h[:2])
		}
		if look(t, w, 0); len(w.tracks) > 0 {
			t.Error("a deleted job is remembered")
		}
	})
}
