package be

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

// An ingest copies one version of another cluster's tablet into a transaction of this one.
//
// A failed ingest never becomes visible. Whichever step fails, the tablet transaction is
// aborted, the downloaded file is removed, and the cause reaches the caller, together with
// a removal that fails. Only SwallowBitmapFailure breaks that.
type ingest struct {
	*process
	req    *wire.IngestBinlogRequest
	key    txnKey
	tablet *tablet.Tablet
	scope  agent.Scope
	file   string // the segment's name, from the start of its download
}

func (p *process) ingestBinlog(ctx context.Context, req *wire.IngestBinlogRequest) (*wire.IngestBinlogResult, error) {
	if !req.FetchFromPeer {
		defer clock.Slept(ctx, p.config.RTT)
	}
	settings := p.settings.Load()
	in, err := p.beginIngest(req, settings)
	if err != nil {
		return &wire.IngestBinlogResult{Status: statusOf(err)}, nil
	}
	if settings.AsyncIngest && !req.FetchFromPeer {
		p.spawn(func() { _, _ = in.run() }) // query_ingest_binlog tells how it went
		return &wire.IngestBinlogResult{Async: new(true)}, nil
	}
	rowset, err := in.run()
	if ctx.Err() != nil {
		return nil, ctx.Err() // a crash sends no reply
	}
	res := &wire.IngestBinlogResult{Status: statusOf(err), Async: new(false)}
	if err == nil && req.SingleReplica && settings.SingleReplicaIngest {
		res.Succeeded, res.Failed = in.lead(rowset)
	}
	return res, nil
}

// A field is a part of a request that must be there.
type field struct {
	name    string
	present bool
}

func require(fields ...field) error {
	for _, f := range fields {
		if !f.present {
			return failure(wire.AnalysisError, "%s is empty", f.name)
		}
	}
	return nil
}

func (p *process) beginIngest(req *wire.IngestBinlogRequest, settings *agent.Settings) (*ingest, error) {
	switch {
	case settings.DisableBinlog:
		return nil, failure(wire.RuntimeError, "enable feature binlog is false")
	case req.SingleReplica && settings.SingleReplicaIngest && settings.AsyncIngest:
		return nil, failure(wire.RuntimeError, "single_replica_download is not supported in async ingest mode")
	}
	if err := require(
		field{"txn_id", req.TxnID != 0}, field{"remote_tablet_id", req.RemoteTabletID != 0},
		field{"binlog_version", req.BinlogVersion != 0}, field{"remote_host", req.RemoteHost != ""},
		field{"remote_port", req.RemotePort != ""}, field{"partition_id", req.PartitionID != 0},
		field{"local_tablet_id", req.LocalTabletID != 0}, field{"load_id", req.LoadID != nil},
	); err != nil {
		return nil, err
	}
	t, err := p.tablets.get(req.LocalTabletID)
	if err != nil {
		return nil, err
	}
	if req.FetchFromPeer && !settings.SingleReplicaIngest {
		req.FetchFromPeer = false // a BE without the feature does not see the field
	}
	in := &ingest{process: p, req: req, key: txnKey{req.TxnID, req.PartitionID, t.ID}, tablet: t, scope: t.Scope()}
	p.txns.prepare(in.key, t)
	return in, nil
}

func (in *ingest) run() (*tablet.Rowset, error) {
	rowset, err := in.store()
	if err == nil {
		in.files.remove(in.file) // it is the rowset's now
		in.counters.add(in.scope, func(s *agent.Stats) { s.Ingests++ })
		return rowset, nil
	}
	if left := in.removeFile(); left != nil {
		err = fmt.Errorf("%w; %w", err, left)
	}
	in.log.Warn("an ingest failed", "txn", in.key.txn, "tablet", in.key.tablet, "error", err)
	in.counters.add(in.scope, func(s *agent.Stats) { s.FailedIngests++ })
	in.txns.abort(in.key, in.tablet, err)
	return nil, err
}

func (in *ingest) store() (*tablet.Rowset, error) {
	if err := in.step(agent.Ingest, wire.InternalError, "failed to start the ingest"); err != nil {
		return nil, err
	}
	fetch := in.fetchFromSource
	if in.req.FetchFromPeer {
		fetch = in.fetchFromLeader
	}
	rowset, err := fetch()
	if err != nil {
		return nil, err
	}
	staged := in.tablet.Stage(rowset)
	if in.tablet.Meta().MergeOnWrite && len(rowset.Rows) > 0 {
		if err := in.step(agent.IngestBitmapSubmit, wire.InternalError, "failed to submit the delete bitmap task"); err != nil {
			return nil, err
		}
		if err := in.step(agent.IngestBitmapWorker, wire.InternalError, "failed to calc segment delete bitmap"); err == nil {
			in.tablet.MarkReplaced(staged)
		} else if !in.settings.Load().SwallowBitmapFailure {
			return nil, err
		}
	}
	if err := in.step(agent.IngestCommit, wire.RuntimeError, "failed to commit txn for remote tablet"); err != nil {
		return nil, err
	}
	in.txns.commit(in.key, in.tablet, staged)
	return rowset, nil
}

// step passes a fault point, which fails as that step does in Doris.
func (in *ingest) step(point agent.Point, code wire.Code, text string) error {
	if err := in.faults.pass(in.ctx, point, in.scope); err != nil {
		return in.fail(code, "%s: %v", text, err)
	}
	return nil
}

func (in *ingest) fail(code wire.Code, format string, args ...any) error {
	return failure(code, "(%s)%s", in.config.Host, tagged(failure(code, format, args...)))
}

// lead has each follower copy the rowset from this BE.
func (in *ingest) lead(rowset *tablet.Rowset) (succeeded, failed []int64) {
	req := *in.req
	req.SingleReplica, req.Followers, req.FetchFromPeer, req.RowsetMeta = false, nil, true, marshal(metaOf(rowset))
	req.PeerHost, req.PeerHTTPPort, req.PeerToken = in.config.Host, strconv.Itoa(in.ports[httpPort]), in.master.Load().Token
	errs := make([]error, len(in.req.Followers))
	var wg sync.WaitGroup
	for i, follower := range in.req.Followers {
		wg.Go(func() {
			addr := wire.Address{Host: follower.Host, Port: follower.BePort}
			res, err := call[wire.IngestBinlogResult](in.ctx, in.loadRPC, addr, "ingest_binlog", &req)
			if errs[i] = err; err == nil {
				errs[i] = errorOf(res.Status)
			}
		})
	}
	wg.Wait()
	succeeded, failed = []int64{}, []int64{}
	for i, follower := range in.req.Followers {
		if errs[i] == nil {
			succeeded = append(succeeded, follower.BackendID)
			continue
		}
		in.log.Warn("a follower failed to ingest", "follower", follower.BackendID, "tablet", in.key.tablet, "error", errs[i])
		failed = append(failed, follower.BackendID)
	}
	return succeeded, failed
}

func (p *process) queryIngestBinlog(ctx context.Context, req *wire.QueryIngestBinlogRequest) (*wire.QueryIngestBinlogResult, error) {
	defer clock.Slept(ctx, p.config.RTT)
	if err := require(
		field{"txn_id", req.TxnID != 0}, field{"partition_id", req.PartitionID != 0},
		field{"tablet_id", req.TabletID != 0}, field{"load_id", req.LoadID != nil},
	); err != nil {
		return ingestRefusal(wire.IngestBadRequest, err), nil
	}
	if _, err := p.tablets.get(req.TabletID); err != nil {
		return ingestRefusal(wire.IngestNotFound, err), nil
	}
	return p.txns.state(txnKey{req.TxnID, req.PartitionID, req.TabletID}), nil
}

func ingestRefusal(state wire.IngestState, cause error) *wire.QueryIngestBinlogResult {
	return &wire.QueryIngestBinlogResult{State: state, Message: cause.Error()}
}
