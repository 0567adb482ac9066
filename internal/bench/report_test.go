package main

import (
	"math"
	"testing"
	"time"
)

func TestReport(t *testing.T) {
	// 150 lags, the longest first: by nearest rank p50 is the 75th shortest, and p99 the 149th.
	lags := func(step time.Duration) (all []time.Duration) {
		for i := range time.Duration(150) {
			all = append(all, (150-i)*step)
		}
		return all
	}
	used := cpu{parseStat("7 (a (b) c) S 1 7 7 0 -1 4194560 100 0 0 0 120 30 9 9 20 0"), parseStat("")}
	rows := rowsOf("Lag", []result{
		{"ours", 150, 30 * time.Second, lags(time.Millisecond), used, 45e6, nil, 0},
		{"peer", 150, 32 * time.Second, lags(20 * time.Millisecond), cpu{2, 3}, 0, nil, 0},
	})
	rows = append(rows, rowsOf("Backlog", []result{
		{"ours", 2000, 4 * time.Second, nil, cpu{1, 2}, 0, nil, 0},
		{"peer", 100, 20 * time.Second, nil, cpu{0.5, 0.25}, 0, nil, 0},
	})...)
	rows = append(rows, rowsOf("Alone", []result{{"ours", 10, 4 * time.Second, nil, cpu{math.NaN(), 0}, 0, nil, 0}})...)
	idle := func(name string, jobs int, megabytes float64) result {
		return result{replicator: name, jobs: jobs, costs: []cost{{"%.0f MB", megabytes}}}
	}
	rows = append(rows, rowsOf("Jobs", []result{idle("ours", 9, 10), idle("peer", 9, 25)})...)
	rows = append(rows, rowsOf("Fewer", []result{idle("ours", 9, 10), idle("peer", 2, 25)})...)

	const want = `| Work | Replicator | Result | Lead | Loads timed | Time | Its CPU | Stand-ins' CPU | Its peak memory |
|---|---|---|---|---|---|---|---|---|
| Lag | ours | p50 75.0 ms, p99 149.0 ms | p50 20.0×, p99 20.0× | 150 | 30.00 s | 1.50 s | unknown | 45 MB |
|  | peer | p50 1500.0 ms, p99 2980.0 ms |  | 150 | 32.00 s | 2.00 s | 3.00 s | unknown |
| Backlog | ours | 500.0 loads/s | 100.0× | 2000 | 4.00 s | 1.00 s | 2.00 s | unknown |
|  | peer | 5.0 loads/s |  | 100 | 20.00 s | 0.50 s | 0.25 s | unknown |
| Alone | ours | 2.5 loads/s |  | 10 | 4.00 s | unknown | 0.00 s | unknown |
| Jobs | ours | 9 jobs; 10 MB | 2.5× | 0 | 0.00 s | 0.00 s | 0.00 s | unknown |
|  | peer | 9 jobs; 25 MB |  | 0 | 0.00 s | 0.00 s | 0.00 s | unknown |
| Fewer | ours | 9 jobs; 10 MB | not the same work | 0 | 0.00 s | 0.00 s | 0.00 s | unknown |
|  | peer | 2 jobs; 25 MB |  | 0 | 0.00 s | 0.00 s | 0.00 s | unknown |
`
	if got := markdown(rows); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestRemarkOnAPeer(t *testing.T) {
	ours := cdcResult{elapsed: 2 * time.Second, cpu: cpu{replicator: 3}, peak: 50e6}
	for want, peer := range map[string]peerResult{
		"":                              {},
		"0.50× reader's 2000000 rows/s": {name: "reader", elapsed: time.Second},
		"5.00× relay's 200000 rows/s, 1/10.0 of its 15.00 s, 1/8.0 of its 400 MB": {"relay", 10 * time.Second, 30, 400e6},
	} {
		ours.peer = peer
		if got := ours.remark(2_000_000); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
