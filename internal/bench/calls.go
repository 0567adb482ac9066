package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
	"github.com/dorisync/dorisync/internal/scenario/proxy"
)

const (
	wideBuckets = 10 // of each partition of the table with many tablets
	// livePartition is the last of that table, and gets all loads. They name it, or the source
	// would plan each for every tablet, and could not keep up the rate.
	livePartition = "live"
)

// A tap counts a replicator's calls and connections to the source's FE and to the target's.
type tap [2]*proxy.Proxy

var errUntapped = errors.New("the replicator's calls did not pass the proxy that counts them")

// tapInto returns the pair as the replicator is to see it.
func tapInto(pair trial.Pair) (t tap, _ *trial.Pair, err error) {
	for i, side := range []*trial.Side{&pair.Source, &pair.Target} {
		var queryErr, rpcErr error
		t[i] = proxy.New()
		side.QueryPort, queryErr = t[i].Listen("sql", proxy.MySQL{}, net.JoinHostPort(side.Host, strconv.Itoa(side.QueryPort)))
		side.RPCPort, rpcErr = t[i].Listen("rpc", proxy.Thrift{}, net.JoinHostPort(side.Host, strconv.Itoa(side.RPCPort)))
		err = errors.Join(err, queryErr, rpcErr)
	}
	return t, &pair, err
}

func (t tap) close() {
	for _, p := range t {
		p.Close()
	}
}

// count returns a function that gives the calls since.
func (t tap) count() func() calls {
	before := [2]int{len(t[0].Calls()), len(t[1].Calls())}
	return func() calls {
		since := calls{}
		for i, p := range t {
			for _, call := range p.Calls()[before[i]:] {
				words := strings.Fields(call.Text)
				since[strings.Join(words[:min(len(words), 2)], " ")]++
			}
		}
		return since
	}
}

// calls are counted by their Thrift method, or by the first two words of their SQL.
type calls map[string]int

func (c calls) all() (n float64) {
	for _, count := range c {
		n += float64(count)
	}
	return n
}

func (c calls) besidePolls() float64 { return c.all() - float64(c["getBinlog"]) }

func (c calls) String() string {
	names := slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(c[b]-c[a], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%d %s", c[name], name)
	}
	return strings.Join(names, ", ")
}

// wideLayout has about that many tablets.
func wideLayout(tablets int) string {
	partitions := make([]string, max(1, tablets/wideBuckets))
	for i := range partitions {
		name, bound := fmt.Sprint("p", i), i-len(partitions)
		if i == len(partitions)-1 {
			name, bound = livePartition, 1e9
		}
		partitions[i] = fmt.Sprintf(`PARTITION %s VALUES LESS THAN ("%d")`, name, bound)
	}
	return fmt.Sprintf("PARTITION BY RANGE (id) (%s) DISTRIBUTED BY HASH (id) BUCKETS %d", strings.Join(partitions, ", "), wideBuckets)
}

// callsPerLoad counts all that a job asks of both FEs, its audits too, at the steady rate and in a backlog.
func (r *rig) callsPerLoad(ctx context.Context, loads int) (result, error) {
	r.leisure = 200 * time.Millisecond // each look lists every tablet
	used, began, counted := r.meter(), time.Now(), r.tap.count()
	if _, err := r.lag(ctx, loads); err != nil {
		return result{}, err
	}
	steady := counted()
	if err := r.pileUp(ctx); err != nil {
		return result{}, err
	}
	counted = r.tap.count()
	if err := r.job.Command(ctx, "/resume"); err != nil {
		return result{}, err
	} else if _, err := r.await(ctx, r.pair.Target, r.written); err != nil {
		return result{}, err
	}
	backlog := counted()
	log.Printf("%d steady loads: %s", loads, steady)
	log.Printf("a backlog of %d: %s", r.backlog, backlog)
	if steady["commitTxn"] == 0 || steady["getBinlog"] == 0 {
		return result{}, errUntapped
	}
	return result{loads: loads + r.backlog, elapsed: time.Since(began), cpu: used(), costs: []cost{
		{"%.2f in a backlog", backlog.all() / float64(r.backlog)},
		{"%.2f at a steady rate, beside the polls", steady.besidePolls() / float64(loads)},
	}}, nil
}

// idle measures a daemon whose table jobs have nothing to do.
func (r *rig) idle(ctx context.Context, d time.Duration) (result, error) {
	if err := clock.Sleep(ctx, d/2); err != nil { // for the last copies to be cleared away
		return result{}, err
	}
	used, counted := r.meter(), r.tap.count()
	if err := clock.Sleep(ctx, d); err != nil {
		return result{}, err
	}
	idle, res := counted(), result{jobs: r.tables, elapsed: d, cpu: used()}
	log.Printf("%d idle jobs in %s: %s", r.tables, d, idle)
	if idle["getBinlog"] == 0 {
		return res, errUntapped
	}
	peak, err := peakMemory(r.process.cmd.Process.Pid)
	res.costs = []cost{
		{"%.0f MB", float64(peak) / 1e6},
		{"%.0f connections to an FE", float64(max(r.tap[0].Peak(), r.tap[1].Peak()))},
		{"%.1f idle calls/s", idle.all() / d.Seconds()},
	}
	return res, err
}
