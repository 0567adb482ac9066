package be

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	tableID     = 10
	partitionID = 11
	tabletID    = 12
	patience    = 30 * time.Second
)

// A cluster is BEs behind a mock FE. It has one merge-on-write tablet, with a replica on each BE.
type cluster struct {
	*testing.T
	backends []*Backend
	master   agent.MasterInfo
	rpc      *wire.Client
	results  chan *agent.FinishTaskRequest
	hangUp   atomic.Bool // on the next loadTxnBegin

	mu        sync.Mutex
	lastID    int64
	reports   int
	fragments []*agent.ExecStatus
	ended     []string // how each Stream Load's transaction ended
}

func tableColumns() []agent.Column {
	list := []agent.Column{
		agent.NewColumn("k", 0, value.Type{Kind: value.Int}),
		agent.NewColumn("v", 1, value.Type{Kind: value.Varchar, Len: 8}),
		agent.NewColumn(agent.DeleteSignColumn, 2, value.Type{Kind: value.TinyInt}),
	}
	list[0].IsKey, list[0].Nullable, list[1].Default, list[2].Default = true, false, new("dflt"), new("0")
	return list
}

func newCluster(t *testing.T, backends int) *cluster {
	c := &cluster{T: t, rpc: wire.NewClient(8), results: make(chan *agent.FinishTaskRequest, 16), lastID: 100}
	t.Cleanup(c.rpc.Close)
	t.Cleanup(agent.CloseIdle)
	c.master = agent.MasterInfo{Address: c.serveFE(), ClusterID: 1, Epoch: 1, Token: "secret"}
	for i := range backends {
		b := New(Config{})
		c.must(b.Start(t.Context()))
		t.Cleanup(b.Stop)
		c.backends = append(c.backends, b)
		c.must(c.heartbeat(i, c.master))
		c.mustRun(i, agent.Task{Type: agent.TaskCreate, Create: &agent.CreateTabletRequest{
			TabletID: tabletID, TableID: tableID, PartitionID: partitionID, MergeOnWrite: true, Binlog: &agent.BinlogConfig{Enable: true},
			Schema: agent.TabletSchema{SchemaHash: 7, KeysType: agent.UniqueKeys, Columns: tableColumns()},
		}})
	}
	return c
}

func (c *cluster) serveFE() wire.Address {
	s := new(wire.Server)
	note := func(change func()) (*agent.Result, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		change()
		return &agent.Result{}, nil
	}
	wire.Handle(s, "report", func(context.Context, *agent.ReportRequest) (*agent.Result, error) {
		return note(func() { c.reports++ })
	})
	wire.Handle(s, "finishTask", func(_ context.Context, result *agent.FinishTaskRequest) (*agent.Result, error) {
		c.results <- result
		return &agent.Result{}, nil
	})
	wire.Handle(s, "reportExecStatus", func(_ context.Context, status *agent.ExecStatus) (*agent.Result, error) {
		return note(func() { c.fragments = append(c.fragments, status) })
	})
	wire.Handle(s, "loadTxnBegin", func(context.Context, *agent.LoadTxnBeginRequest) (*agent.LoadTxnBeginResult, error) {
		if c.hangUp.Swap(false) {
			return nil, io.EOF
		}
		return &agent.LoadTxnBeginResult{TxnID: c.newID()}, nil
	})
	wire.Handle(s, "streamLoadPut", func(_ context.Context, put *agent.StreamLoadPutRequest) (*agent.StreamLoadPutResult, error) {
		return &agent.StreamLoadPutResult{Params: &agent.FragmentParams{Fragment: agent.Fragment{Sink: agent.DataSink{Table: new(c.sink(put.TxnID))}}}}, nil
	})
	for _, method := range []string{"loadTxnCommit", "loadTxnPreCommit", "loadTxnRollback"} {
		wire.Handle(s, method, func(context.Context, *struct{}) (*agent.Result, error) {
			return note(func() { c.ended = append(c.ended, method) })
		})
	}
	l, err := loopback.Listen(c.Context(), loopback.Host, 0)
	c.must(err)
	var wg sync.WaitGroup
	wg.Go(func() { _ = s.Serve(c.Context(), l) })
	c.Cleanup(wg.Wait)
	return wire.Address{Host: loopback.Host, Port: int32(loopback.Port(l))}
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c *cluster) newID() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	return c.lastID
}

func ask[Res, Req any](c *cluster, addr, method string, req *Req) *Res {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	res, err := wire.Call[Res](ctx, c.rpc, addr, method, req)
	c.must(err)
	return res
}

func (c *cluster) heartbeat(i int, master agent.MasterInfo) error {
	master.BackendID = int64(i + 1)
	return errorOf(ask[agent.HeartbeatResult](c, c.backends[i].HeartbeatAddr(), "heartbeat", &master).Status)
}

func (c *cluster) run(i int, task agent.Task) *agent.FinishTaskRequest {
	c.Helper()
	task.Signature = c.newID()
	ask[agent.AgentResult](c, c.backends[i].ThriftAddr(), "submit_tasks", &[]agent.Task{task})
	select {
	case result := <-c.results:
		return result
	case <-time.After(patience):
		c.Fatalf("task %d got no result", task.Type)
		return nil
	}
}

func (c *cluster) mustRun(i int, task agent.Task) *agent.FinishTaskRequest {
	c.Helper()
	result := c.run(i, task)
	c.must(errorOf(result.Status))
	return result
}

func (c *cluster) sink(txn int64) agent.OlapTableSink {
	sink := agent.OlapTableSink{TxnID: txn, TableID: tableID}
	sink.Schema.Indexes = []agent.SinkIndex{{ID: 1, Columns: tableColumns()}}
	sink.Partition = agent.SinkPartitions{DistributedBy: []string{"k"}, PartitionedBy: []string{"k"}, Partitions: []agent.SinkPartition{{
		ID: partitionID, NumBuckets: 1, Indexes: []agent.IndexTablets{{IndexID: 1, Tablets: []int64{tabletID}}},
		EndKeys: []agent.ExprNode{agent.Literal(value.Of("100"))},
	}}}
	location := agent.TabletLocation{TabletID: tabletID}
	for _, b := range c.backends {
		location.BackendIDs = append(location.BackendIDs, b.ID())
		sink.Nodes.Nodes = append(sink.Nodes.Nodes, agent.Node{ID: b.ID(), Host: loopback.Host, BrpcPort: int32(b.ports[brpcPort])})
	}
	sink.Location.Tablets = []agent.TabletLocation{location}
	return sink
}

// write takes rows such as "1=a 2=b".
func (c *cluster) write(txn int64, rows string) (*agent.WriteResult, error) {
	req := agent.WriteRequest{Sink: c.sink(txn), Columns: []string{"k", "v"}}
	for row := range strings.FieldsSeq(rows) {
		k, v, _ := strings.Cut(row, "=")
		req.Rows = append(req.Rows, value.Row{value.Of(k), value.Of(v)})
	}
	return c.backends[0].Client().Write(c.Context(), req)
}

func (c *cluster) load(version int64, rows string) {
	c.Helper()
	txn := c.newID()
	_, err := c.write(txn, rows)
	c.must(err)
	for i := range c.backends {
		if !c.publish(i, txn, version) {
			c.Fatalf("backend %d did not publish version %d", i, version)
		}
	}
}

// publish reports whether the replica has the version afterwards.
func (c *cluster) publish(i int, txn, version int64) bool {
	c.Helper()
	result := c.run(i, agent.Task{Type: agent.TaskPublish, Publish: &agent.PublishRequest{
		TxnID: txn, Partitions: []agent.PartitionVersion{{PartitionID: partitionID, Version: version}},
	}})
	_, ok := result.SuccTablets[tabletID]
	return ok
}

func (c *cluster) expectRows(i int, want string) {
	c.Helper()
	read, err := c.backends[i].Client().Read(c.Context(), agent.ReadRequest{TabletID: tabletID})
	c.must(err)
	var rows []string
	for _, row := range read.Rows {
		rows = append(rows, fmt.Sprintf("%v=%v", row[0], row[1]))
	}
	if got := strings.Join(rows, " "); got != want {
		c.Errorf("backend %d has %q, want %q", i, got, want)
	}
}

func (c *cluster) arm(i int, f agent.Fault) (release func()) {
	c.Helper()
	id, err := c.backends[i].Client().Arm(c.Context(), f)
	c.must(err)
	return func() { c.must(c.backends[i].Client().Clear(c.Context(), id)) }
}

func (c *cluster) configure(s agent.Settings) {
	for _, b := range c.backends {
		c.must(b.Client().Configure(c.Context(), s))
	}
}

func (c *cluster) stats(i int) agent.Stats {
	c.Helper()
	stats, err := c.backends[i].Client().Stats(c.Context(), agent.Scope{TableID: tableID})
	c.must(err)
	return *stats
}

func (c *cluster) expectStatus(status wire.Status, code wire.Code, text string) {
	c.Helper()
	if status.Code != code || !strings.Contains(status.Text(), text) {
		c.Errorf("got status %v, want %d with %q", status, code, text)
	}
}
