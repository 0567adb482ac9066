// Bench measures dorisync between two sandbox clusters and, given its path, ccr-syncer on the
// same work. It prints a Markdown table. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dorisync/dorisync/internal/scenario"
)

type config struct {
	peer, feHome, only       string
	loads, peerLoads, tables int
	buckets, replicas        int
	tablets, overwrites      int
	jobs, peerJobs           int
	lagFor, rtt              time.Duration
	copyFor, idleFor         time.Duration

	cdc                       bool
	sources, debezium         string
	rows, transactionMB       int
	streamRows, rowsPerSecond int
}

func main() {
	log.SetFlags(log.Ltime)
	var c config
	flag.StringVar(&c.peer, "ccr-syncer", "", "also measure the ccr-syncer at this `path`; it listens on all interfaces")
	flag.StringVar(&c.feHome, "fe-home", "", "run the real Doris FE in this `folder`; it listens on all interfaces")
	flag.StringVar(&c.only, "only", "", "run these `works`, with commas: lag, backlog, tables, calls, recopy, overwrite, jobs, switchover; with --cdc: copy, transaction, stream, lag")
	flag.IntVar(&c.loads, "loads", 2000, "loads in dorisync's backlog")
	flag.IntVar(&c.peerLoads, "peer-loads", 100, "loads in ccr-syncer's backlog")
	flag.IntVar(&c.tables, "tables", 50, "tables that the second backlog is spread over")
	flag.IntVar(&c.buckets, "buckets", 2, "buckets of each table")
	flag.IntVar(&c.replicas, "replicas", 1, "replicas of each bucket, and BEs of each cluster")
	flag.DurationVar(&c.lagFor, "lag-for", 30*time.Second, "how long to measure the lag")
	flag.DurationVar(&c.rtt, "rtt", 20*time.Millisecond, "the clusters' round-trip time during a backlog")
	flag.IntVar(&c.tablets, "tablets", 10_000, "tablets of the table whose calls are counted")
	flag.DurationVar(&c.copyFor, "copy-for", 10*time.Second, "how long the recopy's download lasts")
	flag.IntVar(&c.overwrites, "overwrites", 10, "how many INSERT OVERWRITEs to time")
	flag.IntVar(&c.jobs, "jobs", 1000, "dorisync's table jobs")
	flag.IntVar(&c.peerJobs, "peer-jobs", 20, "ccr-syncer's table jobs")
	flag.DurationVar(&c.idleFor, "idle-for", 30*time.Second, "how long to count the table jobs' idle calls")
	flag.BoolVar(&c.cdc, "cdc", false, "measure jobs from MySQL, MariaDB and PostgreSQL instead")
	flag.StringVar(&c.sources, "sources", "mysql,mariadb,postgres", "the servers for --cdc")
	flag.StringVar(&c.debezium, "debezium", "", "with --cdc, also measure the Debezium whose jars are in this `folder`")
	flag.IntVar(&c.rows, "rows", 10_000_000, "rows of the table that --cdc copies")
	flag.IntVar(&c.transactionMB, "transaction-mb", 2150, "size of the transaction that --cdc streams")
	flag.IntVar(&c.streamRows, "stream-rows", 2_000_000, "rows of the backlog that --cdc streams")
	flag.IntVar(&c.rowsPerSecond, "rows-per-second", 1000, "the rate at which --cdc measures the lag")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, c)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (c config) check() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see --help", flag.Arg(0))
	case c.only != "" && slices.ContainsFunc(strings.Split(c.only, ","), func(name string) bool { return !slices.Contains(c.names(), name) }):
		return fmt.Errorf("--only %q: give some of %s", c.only, strings.Join(c.names(), ","))
	case min(c.overwrites, c.jobs, c.peerJobs) < 1:
		return errors.New("--overwrites, --jobs and --peer-jobs must be at least 1")
	case c.tablets < wideBuckets || c.tablets%wideBuckets != 0:
		return fmt.Errorf("--tablets must be a multiple of %d", wideBuckets)
	case min(c.loads, c.peerLoads) < 2:
		return errors.New("--loads and --peer-loads must be at least 2")
	case min(c.tables, c.buckets, c.replicas) < 1:
		return errors.New("--tables, --buckets and --replicas must be at least 1")
	case min(c.rows, c.transactionMB, c.streamRows, c.rowsPerSecond) < 1:
		return errors.New("--rows, --transaction-mb, --stream-rows and --rows-per-second must be at least 1")
	case slices.ContainsFunc(strings.Split(c.sources, ","), func(s string) bool { return !slices.Contains([]string{"mysql", "mariadb", "postgres"}, s) }):
		return fmt.Errorf("--sources %q: give some of mysql, mariadb and postgres, with commas", c.sources)
	case min(c.lagFor, c.copyFor, c.idleFor) < time.Second:
		return errors.New("--lag-for, --copy-for and --idle-for must be at least 1s")
	case c.rtt < 0:
		return errors.New("--rtt must not be negative")
	}
	return nil
}

// names are those that --only takes.
func (c config) names() (names []string) {
	if c.cdc {
		for _, w := range c.cdcWorks() {
			names = append(names, w.name)
		}
		return names
	}
	for _, w := range c.works() {
		names = append(names, w.name)
	}
	return names
}

func (c config) skips(name string) bool {
	return c.only != "" && !slices.Contains(strings.Split(c.only, ","), name)
}

func run(ctx context.Context, c config) error {
	if err := c.check(); err != nil {
		return err
	}
	peers, err := c.peers()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "dorisync-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log.Print("building dorisync")
	binary, err := scenario.Build(ctx, dir)
	if err != nil {
		return err
	} else if c.cdc {
		var peer debezium
		if c.debezium != "" {
			if peer, err = buildDebezium(ctx, c.debezium, dir); err != nil {
				return err
			}
		}
		return c.runCDC(ctx, binary, peer)
	}
	replicators := append([]replicator{c.dorisync(binary)}, peers...)

	var rows []row
	for _, w := range slices.DeleteFunc(c.works(), func(w work) bool { return c.skips(w.name) }) {
		var results []result
		for i, r := range replicators {
			if i > 0 && w.name == switchoverWork {
				break
			}
			log.Printf("%s: %s", r.name, w.title)
			res, err := measure(ctx, c, w, r)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", r.name, w.name, err)
			}
			log.Printf("%s: %s", r.name, res)
			results = append(results, res)
		}
		rows = append(rows, rowsOf(w.title, results)...)
	}
	fmt.Printf("\n%s\n\n%s", c.describeRig(), markdown(rows))
	return nil
}
