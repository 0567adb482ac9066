// Package fe is a stand-in for a Doris cluster's frontends. It answers on the MySQL,
// Thrift and HTTP ports as the real ones do, refusals and quirks included, and drives
// backends through Doris's own protocol.
//
// All frontends of a cluster share one state behind one mutex. A statement, a call or a
// job holds it throughout, and lets go only inside await and outside, to wait for a
// backend. What it looked up before must be checked again afterwards.
package fe

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// round is the period of what Doris does every 10 to 60 seconds: heartbeats, retries,
// and the removal of binlogs, labels and timed-out transactions.
const round = 200 * time.Millisecond

var refuse = catalog.Refuse

// Config describes a cluster's frontends.
type Config struct {
	Frontends int
	First     Ports // of the first frontend; zero picks a free port
	RTT       time.Duration
	Version   string      // "2.1" or "3.0"; empty is current
	TLS       *tls.Config // if set, the SQL port offers TLS, as with enable_ssl
	Logger    *slog.Logger
}

// Cluster is a set of running frontends.
type Cluster struct {
	config Config
	ctx    context.Context // ends with Close
	close  context.CancelFunc
	wg     sync.WaitGroup
	client *wire.Client
	id     int32
	token  string

	lifecycle sync.Mutex // held while a frontend starts or stops

	mu        sync.Mutex
	frontends []*frontend
	master    int
	epoch     int64
	term      context.Context // ends when the master does
	endTerm   context.CancelFunc

	lastID, lastSeq, lastTxn int64

	settings  catalog.Props
	globals   catalog.Props
	accounts  []*account
	sessions  map[uint32]*session
	backends  []*backend
	tasks     map[taskKey]*task
	databases map[string]*database
	byID      map[int64]*database
	tablets   map[int64]*placement
	damaged   map[*catalog.Replica]*placement
	queues    map[*catalog.Partition][]*txn // committed, in the order of their versions
	recycled  []*recycled
	snapshots map[string]*copyJob // by label, across databases
	named     map[string]bool     // resources, storage policies
	functions map[string]aliasFunction
	binlog    *binlog.Log
	scheduled time.Time // when dynamic partitions were last made
}

type database struct {
	*catalog.Database
	txns      txnLog
	copyJobs  []*copyJob
	alterJobs []*alterJob
	indexJobs []*indexJob
}

// Start runs the frontends until Close. ctx bounds only their start.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c := &Cluster{
		config: config, client: wire.NewClient(4), id: mathrand.Int32(), token: rand.Text(),
		// Like Doris's, the ids of two clusters differ, and do not fit 32 bits.
		lastID: time.Now().UnixMilli() + mathrand.Int64N(1e6)*1e6, lastSeq: 100 + mathrand.Int64N(900), lastTxn: 1,
		settings: defaultSettings(), globals: defaultVariables.Clone(), accounts: []*account{rootAccount("root"), rootAccount("admin")},
		sessions: map[uint32]*session{}, tasks: map[taskKey]*task{}, databases: map[string]*database{}, byID: map[int64]*database{},
		tablets: map[int64]*placement{}, damaged: map[*catalog.Replica]*placement{}, queues: map[*catalog.Partition][]*txn{},
		snapshots: map[string]*copyJob{}, named: map[string]bool{}, functions: map[string]aliasFunction{}, scheduled: time.Now(),
	}
	c.ctx, c.close = context.WithCancel(context.WithoutCancel(ctx))
	c.binlog = binlog.New(c.binlogSettings)
	c.frontends = []*frontend{{cluster: c, ports: config.First}}
	for len(c.frontends) < config.Frontends {
		c.frontends = append(c.frontends, &frontend{cluster: c, index: len(c.frontends)})
	}
	for i := range c.frontends {
		if err := c.Start(ctx, i); err != nil {
			_ = c.Close()
			return nil, err
		}
	}
	c.wg.Go(c.keepHouse)
	return c, nil
}

// Close stops the frontends, and waits for all that they started.
func (c *Cluster) Close() error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	c.close()
	for _, f := range c.frontends {
		f.wg.Wait()
	}
	c.wg.Wait()
	c.client.Close()
	return nil
}

// old reports whether the cluster acts as Doris 2.1 or 3.0.
func (c *Cluster) old() bool { return c.release() != catalog.Current }

func (c *Cluster) nextID() int64 {
	c.lastID++
	return c.lastID
}

// journal takes the id of a new journal entry. Most leave no record, so seqs have gaps.
func (c *Cluster) journal() int64 {
	c.lastSeq++
	return c.lastSeq
}

func (c *Cluster) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// outside runs f without the lock, which the caller holds.
func (c *Cluster) outside(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}

// await lets go of the lock until done is closed or ctx ends.
func (c *Cluster) await(ctx context.Context, done <-chan struct{}) error {
	c.outside(func() {
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	select {
	case <-done:
		return nil
	default:
		return context.Cause(ctx)
	}
}

// awaitFor is await with a time limit. It reports whether done was closed.
func (c *Cluster) awaitFor(ctx context.Context, limit time.Duration, done <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return c.await(ctx, done) == nil
}

// spawn runs a job in the background, with the lock held.
func (c *Cluster) spawn(job func()) { c.wg.Go(func() { c.locked(job) }) }

func (c *Cluster) keepHouse() {
	ticker := time.NewTicker(round)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case now := <-ticker.C:
			c.locked(func() { c.tidy(now) })
		}
	}
}

func (c *Cluster) tidy(now time.Time) {
	if c.term.Err() != nil {
		return
	}
	c.resendTasks()
	c.repairReplicas()
	c.retryPublishing(now)
	for _, db := range c.databases {
		c.expireTxns(db, now)
	}
	c.collectBinlogs(now)
	if now.Sub(c.scheduled) >= c.seconds("dynamic_partition_check_interval_seconds") {
		c.scheduled = now
		c.spawn(c.scheduleAllPartitions)
	}
}

func (c *Cluster) sortedDatabases() []*database {
	return slices.SortedFunc(maps.Values(c.databases), func(a, b *database) int { return cmp.Compare(a.ID, b.ID) })
}

// exists reports whether a table is still in a database that has not been dropped.
func (c *Cluster) exists(db *database, t *catalog.Table) bool {
	return c.byID[db.ID] == db && db.Has(t)
}
