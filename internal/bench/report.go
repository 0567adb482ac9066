package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A result is one replicator's run of one work.
type result struct {
	replicator string
	loads      int
	elapsed    time.Duration
	lags       []time.Duration // of each load; none for a backlog
	cpu        cpu
	peak       int64  // resident bytes, over the whole run; zero if unknown
	costs      []cost // in place of a time
	jobs       int    // if they are table jobs
}

// A cost is a figure of which less is better.
type cost struct {
	format string
	value  float64
}

func (r result) rate() float64 { return float64(r.loads) / r.elapsed.Seconds() }

// percentile is by nearest rank, so it is a lag that some load had.
func (r result) percentile(p int) time.Duration {
	rank := (p*len(r.lags) + 99) / 100
	return slices.Sorted(slices.Values(r.lags))[rank-1]
}

func (r result) String() string {
	if r.costs != nil {
		var parts []string
		if r.jobs > 0 {
			parts = append(parts, fmt.Sprintf("%d jobs", r.jobs))
		}
		for _, c := range r.costs {
			parts = append(parts, fmt.Sprintf(c.format, c.value))
		}
		return strings.Join(parts, "; ")
	}
	if r.lags == nil {
		return fmt.Sprintf("%.1f loads/s", r.rate())
	}
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms", r.percentile(50).Seconds()*1000, r.percentile(99).Seconds()*1000)
}

// lead says how many times better r is than a peer's result.
func (r result) lead(peer result) string {
	if r.jobs != peer.jobs {
		return "not the same work"
	} else if r.costs != nil {
		var parts []string
		for i, c := range r.costs {
			parts = append(parts, fmt.Sprintf("%.1f×", peer.costs[i].value/c.value))
		}
		return strings.Join(parts, "; ")
	}
	if r.lags == nil {
		return fmt.Sprintf("%.1f×", r.rate()/peer.rate())
	}
	ratio := func(p int) float64 { return peer.percentile(p).Seconds() / r.percentile(p).Seconds() }
	return fmt.Sprintf("p50 %.1f×, p99 %.1f×", ratio(50), ratio(99))
}

type row []string

var header = row{"Work", "Replicator", "Result", "Lead", "Loads timed", "Time", "Its CPU", "Stand-ins' CPU", "Its peak memory"}

// rowsOf lays out one work's results, of which the first is dorisync's.
func rowsOf(title string, results []result) []row {
	rows := make([]row, len(results))
	for i, r := range results {
		var work, lead string
		if i == 0 {
			work = title
		}
		if i == 0 && len(results) > 1 {
			lead = r.lead(results[1])
		}
		rows[i] = row{
			work, r.replicator, r.String(), lead, fmt.Sprint(r.loads),
			seconds(r.elapsed.Seconds()), seconds(r.cpu.replicator), seconds(r.cpu.standIns), megabytes(r.peak),
		}
	}
	return rows
}

func seconds(s float64) string {
	if math.IsNaN(s) {
		return "unknown"
	}
	return fmt.Sprintf("%.2f s", s)
}

func megabytes(bytes int64) string {
	if bytes == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%d MB", bytes/1e6)
}

func (r row) String() string { return "| " + strings.Join(r, " | ") + " |\n" }

func markdown(rows []row) string {
	var table strings.Builder
	table.WriteString(header.String() + strings.Repeat("|---", len(header)) + "|\n")
	for _, r := range rows {
		table.WriteString(r.String())
	}
	return table.String()
}

func (c config) describeRig() string {
	fes := "stand-in FEs"
	if c.feHome != "" {
		fes = "real FEs, whose CPU is not counted"
	}
	return fmt.Sprintf("%s/%s, %d cores; %s; stand-in BEs; buckets: %d, replicas: %d. Every copy matched its source.",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), fes, c.buckets, c.replicas)
}
