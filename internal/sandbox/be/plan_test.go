package be

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// execPlan sends one fragment to a BE by gRPC, as a real FE does.
func (c *cluster) execPlan(i int, f agent.FragmentParams) wire.Status {
	c.Helper()
	f.QueryID, f.Instances = wire.UniqueID{Hi: 1}, []agent.Instance{{}}
	list := &agent.FragmentList{Fragments: []agent.FragmentParams{f}, Coordinator: &c.master.Address, Descriptors: &agent.DescriptorTable{Slots: planSlots}}
	call := message(nil).withBytes(1, marshal(list)).withNumber(2, 1)
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(call))), call...)
	target := "http://" + c.backends[i].addr(brpcPort) + "/doris.PBackendService/exec_plan_fragment"
	req, err := http.NewRequestWithContext(c.Context(), http.MethodPost, target, bytes.NewReader(body))
	c.must(err)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	res, err := transport.RoundTrip(req)
	c.must(err)
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if c.must(err); res.Trailer.Get("Grpc-Status") != "0" {
		c.Fatalf("the trailer is %v", res.Trailer)
	}
	status := message(reply[5:]).first(1)
	return wire.Status{Code: wire.Code(status.number(1)), Messages: []string{string(status.first(2))}}
}

var planSlots = []agent.Slot{{ID: 0, Name: "k"}, {ID: 1, Name: "v"}}

func planOf(node agent.PlanNode) *agent.Boxed[[]agent.PlanNode] {
	node.Limit, node.Tuples = -1, []int32{0}
	return &agent.Boxed[[]agent.PlanNode]{Value: []agent.PlanNode{node}}
}

func TestInsertAcrossAnExchange(t *testing.T) {
	c := newCluster(t, 2)
	row := func(k, v string) []agent.Expr {
		return []agent.Expr{{Nodes: []agent.ExprNode{agent.Literal(value.Of(k))}}, {Nodes: []agent.ExprNode{agent.Literal(value.Of(v))}}}
	}
	const exchange, txn = 5, 7
	c.expectStatus(c.execPlan(0, agent.FragmentParams{
		Destinations: []agent.Destination{{Brpc: wire.Address{Host: loopback.Host, Port: int32(c.backends[1].ports[brpcPort])}}},
		Fragment: agent.Fragment{
			Plan: planOf(agent.PlanNode{Type: agent.UnionNode, Union: &agent.Union{Constants: [][]agent.Expr{row("1", "a"), row("2", "far too long")}}}),
			Sink: agent.DataSink{Exchange: &agent.Boxed[int32]{Value: exchange}},
		},
	}), wire.OK, "")
	sink := c.sink(txn)
	sink.Schema.Slots, sink.Partition.Partitions[0].EndKeys = planSlots, nil
	c.expectStatus(c.execPlan(1, agent.FragmentParams{
		FragmentID: 1, Senders: map[int32]int32{exchange: 1},
		Fragment: agent.Fragment{
			Plan: planOf(agent.PlanNode{ID: exchange, Type: agent.ExchangeNode, Exchange: &agent.Exchange{}}), Sink: agent.DataSink{Table: &sink},
		},
	}), wire.OK, "")

	var reports []*agent.ExecStatus
	c.eventually("both fragments are reported", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		reports = slices.Clone(c.fragments)
		return len(reports) == 2
	})
	last := slices.MaxFunc(reports, func(a, b *agent.ExecStatus) int { return int(a.FragmentID - b.FragmentID) })
	if len(last.CommitInfos) != 2 || last.LoadCounters["dpp.norm.ALL"] != "1" || last.LoadCounters["dpp.abnorm.ALL"] != "1" {
		t.Errorf("the sink reported %+v", last)
	}
	c.publish(0, txn, 2)
	c.expectRows(0, "1=a")
}

func TestAJoinIsRefusedAtOnce(t *testing.T) {
	const hashJoin = 4
	c := newCluster(t, 1)
	fragment := agent.Fragment{Plan: planOf(agent.PlanNode{Type: hashJoin}), Sink: agent.DataSink{Client: &struct{}{}}}
	c.expectStatus(c.execPlan(0, agent.FragmentParams{Fragment: fragment}), wire.NotImplemented, "no joins")
}
