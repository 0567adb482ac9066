package ccr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

const (
	tabletsInFlight = 64 // per transaction; each BE has a bound of its own
	replicaAttempts = 3
)

func ingestTimeout(rows int64) time.Duration {
	const slowRowsPerSecond = 2000
	return min(10*time.Minute+time.Duration(rows/slowRowsPerSecond)*time.Second, 24*time.Hour)
}

// lostError says that no source replica has a version's binlog.
type lostError struct {
	version plan.LostVersion
	cause   error
}

func (e *lostError) Error() string { return "no source replica has the binlog: " + e.cause.Error() }
func (e *lostError) Unwrap() error { return e.cause }

// An ingestion is one transaction's ingests.
type ingestion struct {
	target         *doris.Cluster
	sources, hosts map[int64]doris.Backend
	singleReplica  bool
	alive          func()

	mu sync.Mutex
	// failed are the replicas that lack one of the transaction's rowsets. They are left out
	// of all its loads, since a later version is no use to them.
	failed map[wire.TabletCommitInfo]error
}

// ingestAll fills in the flight's shares. Once abandoned ends it starts no more ingests,
// but lets the running ones finish: a BE goes on with a call whose client has hung up.
func (s *session) ingestAll(ctx, abandoned context.Context, f *flight) error {
	in := &ingestion{
		target: s.target, sources: s.layouts.source, hosts: s.layouts.target, singleReplica: s.spec.SingleReplicaIngest,
		alive:  func() { s.monitor.wait("the target's BEs to ingest a load") },
		failed: map[wire.TabletCommitInfo]error{},
	}
	f.began = time.Now()
	group, stopped := errgroup.WithContext(abandoned)
	group.SetLimit(tabletsInFlight)
	for i, load := range f.Loads {
		base := doris.Ingest{TxnID: f.txn.ID, Timeout: ingestTimeout(load.Rows)}
		if f.txn.SubIDs != nil {
			base.TxnID = f.txn.SubIDs[i]
		}
		for _, w := range load.Writes {
			for _, route := range w.Routes {
				call := base
				call.Version, call.Partition, call.SourceTablet, call.Tablet = w.Version, w.TargetID, route.Source.ID, route.Target.ID
				call.Dropped = route.Salvaged
				group.Go(func() error { return lost(w, in.tablet(ctx, stopped, call, route)) })
			}
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, load := range f.Loads {
		share := doris.Share{TableID: load.TargetID}
		for _, w := range load.Writes {
			for _, route := range w.Routes {
				share.Replicas = append(share.Replicas, in.holders(route.Target)...)
			}
		}
		f.shares = append(f.shares, share)
	}
	for _, err := range in.failed {
		f.skipped = err
	}
	return nil
}

func lost(w plan.Write, err error) error {
	if errors.Is(err, doris.ErrNoBinlog) {
		return &lostError{plan.LostVersion{Partition: w.SourceID, Version: w.Version}, err}
	}
	return err
}

// holders lists the replicas of a tablet that have not failed.
func (in *ingestion) holders(tablet *wire.TabletMeta) (holders []wire.TabletCommitInfo) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, replica := range tablet.Replicas {
		if info := (wire.TabletCommitInfo{TabletID: tablet.ID, BackendID: replica.BackendID}); in.failed[info] == nil {
			holders = append(holders, info)
		}
	}
	return holders
}

// tablet brings one version to the replicas of one tablet, and fails unless a majority has it.
func (in *ingestion) tablet(ctx, stopped context.Context, call doris.Ingest, route plan.Route) error {
	if stopped.Err() != nil {
		return context.Cause(stopped)
	}
	var hosts []doris.Backend
	var failure error
	var wg sync.WaitGroup
	fail := func(backend int64, err error) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.failed[wire.TabletCommitInfo{TabletID: call.Tablet, BackendID: backend}], failure = err, err
	}
	for _, holder := range in.holders(route.Target) {
		if host := in.hosts[holder.BackendID]; host.Alive {
			hosts = append(hosts, host)
		} else {
			fail(holder.BackendID, fmt.Errorf("the target BE %d (%s) is down", holder.BackendID, host.RPC))
		}
	}
	if in.singleReplica && len(hosts) > 1 {
		hosts = in.lead(ctx, call, route, hosts, fail)
	}
	for i, host := range hosts {
		wg.Go(func() {
			if err := in.replica(ctx, stopped, call, host, in.origins(call, route, i)); err != nil {
				fail(host.ID, err)
			}
		})
	}
	wg.Wait()
	if have, all := len(in.holders(route.Target)), len(route.Target.Replicas); have <= all/2 {
		if all == 1 && failure != nil {
			return failure
		}
		return fmt.Errorf("only %d of the %d replicas of tablet %d have the load: %w", have, all, call.Tablet, cmp.Or(failure, errEarlierLoad))
	}
	return nil
}

var errEarlierLoad = errors.New("the others failed an earlier load of the transaction")

// lead has one replica download the rowset and pass it on. It returns the replicas that
// still have to download it themselves.
func (in *ingestion) lead(ctx context.Context, call doris.Ingest, route plan.Route, hosts []doris.Backend, fail func(int64, error)) []doris.Backend {
	origins := in.origins(call, route, 0)
	if len(origins) == 0 {
		return hosts
	}
	leader := int(call.Tablet+call.Version) % len(hosts)
	call.From, call.To, call.Followers = origins[0], hosts[leader], slices.Delete(slices.Clone(hosts), leader, leader+1)
	served, err := in.target.Ingest(ctx, call)
	switch {
	case errors.Is(err, doris.ErrUnreachable):
		for _, host := range hosts { // any of them may be at it still
			fail(host.ID, err)
		}
		return nil
	case err != nil:
		return hosts
	}
	in.alive()
	return slices.DeleteFunc(call.Followers, func(b doris.Backend) bool { return slices.Contains(served, b.ID) })
}

// origins orders the live source replicas for one download, so that reads spread over them.
func (in *ingestion) origins(call doris.Ingest, route plan.Route, reader int) (origins []doris.Backend) {
	replicas := route.Source.Replicas
	start := int(call.SourceTablet+call.Version) + reader
	for i := range replicas {
		if b := in.sources[replicas[(start+i)%len(replicas)].BackendID]; b.Alive {
			origins = append(origins, b)
		}
	}
	return origins
}

// replica brings one version to one replica, from whichever source replica has it.
// The error is doris.ErrNoBinlog only if none does.
func (in *ingestion) replica(ctx, stopped context.Context, call doris.Ingest, host doris.Backend, origins []doris.Backend) (err error) {
	if len(origins) == 0 {
		return fmt.Errorf("no BE that holds source tablet %d is alive", call.SourceTablet)
	}
	call.To = host
	for failures := 0; ; {
		call.From = origins[0]
		switch _, err = in.target.Ingest(ctx, call); {
		case err == nil:
			in.alive()
			return nil
		case errors.Is(err, doris.ErrUnreachable):
			return err
		case errors.Is(err, doris.ErrNoBinlog):
			if origins = origins[1:]; len(origins) == 0 {
				return err
			}
		default:
			failures++
			if failures >= max(replicaAttempts, len(origins)) || clock.Sleep(stopped, time.Duration(failures)*20*time.Millisecond) != nil {
				return err
			}
			origins = append(origins[1:], origins[0])
		}
	}
}
