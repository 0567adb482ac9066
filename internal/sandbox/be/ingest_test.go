package be

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

const ingestTxn = 900

// A pair is a target that holds key 1, and a source whose version 3 replaces it.
type pair struct {
	*cluster
	source  *cluster
	request wire.IngestBinlogRequest
}

func newPair(t *testing.T, replicas int) *pair {
	p := &pair{cluster: newCluster(t, replicas), source: newCluster(t, 1)}
	p.load(2, "1=old")
	p.source.load(2, "1=old")
	p.source.load(3, "1=new 2=new")
	p.request = wire.IngestBinlogRequest{
		TxnID: ingestTxn, RemoteTabletID: tabletID, BinlogVersion: 3, PartitionID: partitionID, LocalTabletID: tabletID,
		RemoteHost: loopback.Host, RemotePort: strconv.Itoa(p.source.backends[0].ports[httpPort]), LoadID: &wire.UniqueID{},
	}
	return p
}

func (p *pair) call() *wire.IngestBinlogResult {
	return ask[wire.IngestBinlogResult](p.cluster, p.backends[0].ThriftAddr(), "ingest_binlog", &p.request)
}

func (p *pair) query() *wire.QueryIngestBinlogResult {
	return ask[wire.QueryIngestBinlogResult](p.cluster, p.backends[0].ThriftAddr(), "query_ingest_binlog",
		&wire.QueryIngestBinlogRequest{TxnID: ingestTxn, PartitionID: partitionID, TabletID: tabletID, LoadID: &wire.UniqueID{}})
}

// ingest returns why the ingest failed, in either mode, or nothing.
func (p *pair) ingest() string {
	res := p.call()
	if res.Async == nil || !*res.Async {
		return res.Status.Text()
	}
	p.expectStatus(res.Status, wire.OK, "")
	p.eventually("the ingest ends", func() bool { return p.query().State != wire.IngestDoing })
	return p.query().Message
}

func (p *pair) expectState(want wire.IngestState) {
	p.Helper()
	if got := p.query(); got.State != want {
		p.Errorf("the ingest is in state %v, want %d", got, want)
	}
}

func (p *pair) expectInvisible() {
	p.Helper()
	if p.publish(0, ingestTxn, 3) {
		p.Error("a failed ingest was published")
	}
	p.expectRows(0, "1=old")
}

func (p *pair) expectRetryWorks() {
	p.Helper()
	if failure := p.ingest(); failure != "" {
		p.Fatalf("the retry failed: %s", failure)
	}
	p.expectState(wire.IngestOK)
	p.expectRows(0, "1=old")
	p.publish(0, ingestTxn, 3)
	p.expectRows(0, "1=new 2=new")
	p.expectState(wire.IngestNotFound)
}

func TestFailedIngestNeverBecomesVisible(t *testing.T) {
	for _, point := range []agent.Point{
		agent.Ingest, agent.IngestBinlogInfo, agent.IngestRowsetMeta, agent.IngestSegment,
		agent.IngestBitmapSubmit, agent.IngestBitmapWorker, agent.IngestCommit,
	} {
		for _, async := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/async=%t", point, async), func(t *testing.T) {
				p := newPair(t, 1)
				p.configure(agent.Settings{AsyncIngest: async})
				p.arm(0, agent.Fault{Point: point, Times: 1})
				if failure := p.ingest(); !strings.Contains(failure, string(point)) {
					t.Errorf("the caller learnt %q", failure)
				}
				p.expectState(wire.IngestFailed)
				if got := p.stats(0); got != (agent.Stats{Tablets: 1, FailedIngests: 1}) {
					t.Errorf("left behind: %+v", got)
				}
				p.expectInvisible()
				p.expectRetryWorks()
				if got := p.stats(0); got != (agent.Stats{Tablets: 1, FailedIngests: 1, Ingests: 1}) {
					t.Errorf("after the retry: %+v", got)
				}
			})
		}
	}
}

func TestFailedRemovalIsReported(t *testing.T) {
	for _, async := range []bool{false, true} {
		p := newPair(t, 1)
		p.configure(agent.Settings{AsyncIngest: async})
		p.arm(0, agent.Fault{Point: agent.IngestBitmapWorker, Times: 1})
		mend := p.arm(0, agent.Fault{Point: agent.IngestCleanup})
		if failure := p.ingest(); !strings.Contains(failure, "delete bitmap") || !strings.Contains(failure, "failed to remove") {
			t.Errorf("the caller learnt %q", failure)
		}
		if got := p.stats(0); got.DownloadedFiles != 1 || got.FailedRemovals != 1 || got.PendingTxns != 0 {
			t.Errorf("left behind: %+v", got)
		}
		p.expectInvisible()
		p.expectRetryWorks()
		if mend(); p.stats(0).DownloadedFiles != 0 {
			t.Error("the file outlasted its fault")
		}
	}
}

func TestRepeatFirstDiscardsTheStoredRowset(t *testing.T) {
	p := newPair(t, 1)
	p.expectStatus(p.call().Status, wire.OK, "")
	p.arm(0, agent.Fault{Point: agent.IngestSegment, Times: 1})
	p.expectStatus(p.call().Status, wire.HTTPError, "(127.0.0.1)[HTTP_ERROR]")
	p.expectInvisible()
	p.expectStatus(p.call().Status, wire.OK, "")
	p.expectRetryWorks()

	p.expectStatus(p.call().Status, wire.OK, "")
	if p.stats(0).PendingTxns != 1 {
		t.Error("a call after the publish left no orphan")
	}
	p.mustRun(0, agent.Task{Type: agent.TaskClearTxn, ClearTxn: &agent.ClearTxnRequest{TxnID: ingestTxn}})
	if p.stats(0).PendingTxns != 0 {
		t.Error("the orphan was not cleared")
	}
}

func TestMissingBinlog(t *testing.T) {
	for name, lose := range map[string]func(*pair){
		"not published": func(p *pair) { p.request.BinlogVersion = 4 },
		"fault":         func(p *pair) { p.source.arm(0, agent.Fault{Point: agent.BinlogLost}) },
		"lost":          func(p *pair) { p.must(p.source.backends[0].Client().LoseBinlogs(p.Context(), agent.Scope{})) },
		"collected": func(p *pair) {
			p.source.mustRun(0, agent.Task{GCBinlog: &agent.GCBinlogRequest{Tablets: []agent.TabletVersion{{TabletID: tabletID, Version: 3}}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, 1)
			lose(p)
			p.expectStatus(p.call().Status, wire.HTTPError, "The requested URL returned error: 404")
			p.expectInvisible()
		})
	}
}

func TestIngestRefusals(t *testing.T) {
	p := newPair(t, 1)
	p.request.LocalTabletID = 99
	p.expectStatus(p.call().Status, wire.TabletMissing, "tablet 99 not found")
	p.request.RemotePort = ""
	p.expectStatus(p.call().Status, wire.AnalysisError, "remote_port is empty")
	p.configure(agent.Settings{DisableBinlog: true})
	p.expectStatus(p.call().Status, wire.RuntimeError, "enable feature binlog is false")
}

func TestFaultKeepsToItsScope(t *testing.T) {
	p := newPair(t, 1)
	p.arm(0, agent.Fault{Point: agent.Ingest, Scope: agent.Scope{TableID: tableID + 1}})
	p.arm(0, agent.Fault{Point: agent.Ingest, Scope: agent.Scope{TableID: tableID, TabletID: tabletID + 1}})
	p.expectRetryWorks()
}

func TestHeldIngestAndCrash(t *testing.T) {
	p := newPair(t, 1)
	p.configure(agent.Settings{AsyncIngest: true})
	release := p.arm(0, agent.Fault{Point: agent.IngestCommit, Hold: true})
	restart := func() {
		p.backends[0].Stop()
		p.must(p.backends[0].Start(t.Context()))
		agent.CloseIdle()
		p.rpc.Close() // from now on it keeps no connection
	}
	hold := func() {
		p.call()
		p.eventually("the ingest is held", func() bool {
			faults, _ := p.backends[0].Client().Faults(t.Context())
			return len(faults) == 1 && faults[0].Waiting == 1
		})
		p.expectState(wire.IngestDoing)
	}
	hold()
	restart()
	p.expectState(wire.IngestNotFound)

	hold()
	release()
	p.eventually("the ingest is stored", func() bool { return p.query().State == wire.IngestOK })
	restart()
	p.publish(0, ingestTxn, 3)
	p.expectRows(0, "1=new 2=new")
}

func TestSingleReplicaIngest(t *testing.T) {
	p := newPair(t, 3)
	p.request.SingleReplica = true
	for _, b := range p.backends[1:] {
		p.request.Followers = append(p.request.Followers, wire.FollowerReplica{BackendID: b.ID(), Host: loopback.Host, BePort: int32(b.ports[thriftPort])})
	}
	if res := p.call(); res.Status.Code != wire.OK || res.Succeeded != nil || p.stats(1).PendingTxns != 0 {
		t.Errorf("without the feature: %+v", res)
	}
	p.configure(agent.Settings{SingleReplicaIngest: true, AsyncIngest: true})
	p.expectStatus(p.call().Status, wire.RuntimeError, "not supported in async ingest mode")

	p.configure(agent.Settings{SingleReplicaIngest: true})
	p.arm(2, agent.Fault{Point: agent.IngestFollower})
	before := p.source.stats(0).BinlogDownloads
	if res := p.call(); res.Status.Code != wire.OK || !slices.Equal(res.Succeeded, []int64{2}) || !slices.Equal(res.Failed, []int64{3}) {
		t.Errorf("with a failing follower: %+v", res)
	}
	if n := p.source.stats(0).BinlogDownloads - before; n != 1 {
		t.Errorf("the source served %d downloads", n)
	}
	for i, want := range []string{"1=new 2=new", "1=new 2=new", "1=old"} {
		p.publish(i, ingestTxn, 3)
		p.expectRows(i, want)
	}
}
