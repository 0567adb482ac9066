package job

import (
	"testing"
	"time"
)

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func TestRateHoldsOnAverage(t *testing.T) {
	for _, piece := range []int64{1, 7, 100, 5000} {
		r, done := Rate{PerSecond: 100}, int64(0)
		for now := start; now.Before(start.Add(time.Hour)); now = now.Add(250 * time.Millisecond) {
			for r.Owed(now) == 0 {
				r.Spend(now, piece)
				done += piece
			}
		}
		if want := int64(100 * 3600); done < want || done > want+100+piece {
			t.Errorf("in pieces of %d, an hour let %d through, want %d and at most a second and a piece more", piece, done, want)
		}
	}
}

func TestRateSavesUpOneSecond(t *testing.T) {
	r, later := Rate{PerSecond: 10}, start.Add(time.Hour)
	r.Spend(start, 1)
	if r.Spend(later, 50); r.Owed(later) != 4*time.Second {
		t.Errorf("5 s of work after an idle hour owe %s, want 4s", r.Owed(later))
	}
}

func TestZeroRateHasNoLimit(t *testing.T) {
	var r Rate
	if r.Spend(start, 1<<40); r.Owed(start) != 0 {
		t.Errorf("it owes %s", r.Owed(start))
	}
}

func TestSignSpansWaitsAndComesDown(t *testing.T) {
	var s Sign
	second := start.Add(2 * time.Second)
	s.Show(start, time.Second, ByRateLimit, "first")
	s.Show(second, time.Second, ByVersions, "second")
	if got, want := s.Read(second), (Throttle{Cause: ByVersions, Message: "second", Since: start}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	later := start.Add(time.Minute)
	if got := s.Read(later); got != (Throttle{}) {
		t.Errorf("a minute later it still shows %+v", got)
	}
	if s.Show(later, 0, ByRateLimit, "third"); s.Read(later).Since != later {
		t.Errorf("a new wait counts from %s", s.Read(later).Since)
	}
}
