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
	lagFor, rtt              time.Duration

	cdc                 bool
	sources             string
	rows, transactionMB int
}

func main() {
	log.SetFlags(log.Ltime)
	var c config
	flag.StringVar(&c.peer, "ccr-syncer", "", "also measure the ccr-syncer at this `path`; it listens on all interfaces")
	flag.StringVar(&c.feHome, "fe-home", "", "run the real Doris FE in this `folder`; it listens on all interfaces")
	flag.StringVar(&c.only, "only", "", "run one `work`: lag, backlog, tables or switchover")
	flag.IntVar(&c.loads, "loads", 2000, "loads in dorisync's backlog")
	flag.IntVar(&c.peerLoads, "peer-loads", 100, "loads in ccr-syncer's backlog")
	flag.IntVar(&c.tables, "tables", 50, "tables that the second backlog is spread over")
	flag.IntVar(&c.buckets, "buckets", 2, "buckets of each table")
	flag.IntVar(&c.replicas, "replicas", 1, "replicas of each bucket, and BEs of each cluster")
	flag.DurationVar(&c.lagFor, "lag-for", 30*time.Second, "how long to measure the lag")
	flag.DurationVar(&c.rtt, "rtt", 20*time.Millisecond, "the clusters' round-trip time during a backlog")
	flag.BoolVar(&c.cdc, "cdc", false, "measure jobs from MySQL, MariaDB and PostgreSQL instead")
	flag.StringVar(&c.sources, "sources", "mysql,mariadb,postgres", "the servers for --cdc")
	flag.IntVar(&c.rows, "rows", 10_000_000, "rows of the table that --cdc copies")
	flag.IntVar(&c.transactionMB, "transaction-mb", 2150, "size of the transaction that --cdc streams")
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
	case len(c.works()) == 0:
		return fmt.Errorf("--only %q: give lag, backlog, tables or switchover", c.only)
	case min(c.loads, c.peerLoads) < 2:
		return errors.New("--loads and --peer-loads must be at least 2")
	case min(c.tables, c.buckets, c.replicas) < 1:
		return errors.New("--tables, --buckets and --replicas must be at least 1")
	case min(c.rows, c.transactionMB) < 1:
		return errors.New("--rows and --transaction-mb must be at least 1")
	case slices.ContainsFunc(strings.Split(c.sources, ","), func(s string) bool { return !slices.Contains([]string{"mysql", "mariadb", "postgres"}, s) }):
		return fmt.Errorf("--sources %q: give some of mysql, mariadb and postgres, with commas", c.sources)
	case c.lagFor < time.Second:
		return errors.New("--lag-for must be at least 1s")
	case c.rtt < 0:
		return errors.New("--rtt must not be negative")
	}
	return nil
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
		return c.runCDC(ctx, binary)
	}
	replicators := append([]replicator{dorisync(binary, c.loads)}, peers...)

	var rows []row
	for _, w := range c.works() {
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
