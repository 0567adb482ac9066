package be

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A delivery is the rowsets that one load has for one BE.
type (
	delivery struct {
		TxnID  int64         `thrift:"1"`
		Writes []tabletWrite `thrift:"2"`
	}
	tabletWrite struct {
		PartitionID int64          `thrift:"1"`
		TabletID    int64          `thrift:"2"`
		Rowset      *tablet.Rowset `thrift:"3"`
	}
	receipt struct {
		Failed map[int64]string `thrift:"1"` // by tablet
	}
)

// tabletWrites gives a rowset, if only an empty one, to every tablet of a partition that got rows.
func tabletWrites(sink *agent.OlapTableSink, b *batch, placed map[*partition][][][]value.Row) []tabletWrite {
	var writes []tabletWrite
	for i, index := range sink.Schema.Indexes {
		columns := slices.Clone(index.Columns)
		var given []bool
		for j := range columns {
			c := &columns[j]
			if sink.Schema.PartialUpdate {
				given = append(given, c.IsKey || b.given.Find(c.Name) >= 0 || c.Define != nil && definedByGiven(c, b.given))
			}
			c.Name, c.Define = strings.TrimPrefix(c.Name, agent.ShadowPrefix), nil
		}
		for part, rows := range placed {
			for bucket, id := range part.tablets(index.ID) {
				writes = append(writes, tabletWrite{part.ID, id, &tablet.Rowset{Columns: columns, Rows: rows[i][bucket], Given: given}})
			}
		}
	}
	return writes
}

func definedByGiven(c *agent.Column, given eval.Fields) bool {
	_, err := given.Compile(*c.Define)
	return err == nil
}

// deliver sends rowsets to their replicas, and lists those that took them.
func (p *process) deliver(ctx context.Context, sink *agent.OlapTableSink, writes []tabletWrite) ([]wire.TabletCommitInfo, error) {
	replicas := map[int64][]int64{}
	for _, location := range sink.Location.Tablets {
		replicas[location.TabletID] = location.BackendIDs
	}
	deliveries := map[int64][]tabletWrite{}
	for _, w := range writes {
		for _, backend := range replicas[w.TabletID] {
			deliveries[backend] = append(deliveries[backend], w)
		}
	}
	var (
		wg       sync.WaitGroup
		receipts sync.Map
	)
	for backend, writes := range deliveries {
		wg.Go(func() { receipts.Store(backend, p.send(ctx, sink, backend, &delivery{sink.TxnID, writes})) })
	}
	wg.Wait()
	infos := []wire.TabletCommitInfo{}
	for _, w := range writes {
		var failures []string
		for _, backend := range replicas[w.TabletID] {
			r, _ := receipts.Load(backend)
			if reason, failed := r.(*receipt).Failed[w.TabletID]; failed {
				failures = append(failures, reason)
			} else {
				infos = append(infos, wire.TabletCommitInfo{TabletID: w.TabletID, BackendID: backend})
			}
		}
		if 2*len(failures) >= len(replicas[w.TabletID]) {
			return nil, fmt.Errorf("too few replicas of tablet %d took the rows: %s", w.TabletID, strings.Join(failures, "; "))
		}
	}
	return infos, nil
}

func (p *process) send(ctx context.Context, sink *agent.OlapTableSink, backend int64, d *delivery) *receipt {
	if backend == p.ID() {
		return p.receive(ctx, d)
	}
	r, err := &receipt{Failed: map[int64]string{}}, fmt.Errorf("the sink has no address for backend %d", backend)
	if i := slices.IndexFunc(sink.Nodes.Nodes, func(n agent.Node) bool { return n.ID == backend }); i >= 0 {
		node := sink.Nodes.Nodes[i]
		err = p.postPeer(ctx, net.JoinHostPort(node.Host, strconv.Itoa(int(node.BrpcPort))), "rowsets", d, r)
	}
	if err != nil {
		r.Failed = map[int64]string{}
		for _, w := range d.Writes {
			r.Failed[w.TabletID] = err.Error()
		}
	}
	return r
}

func (p *process) receive(ctx context.Context, d *delivery) *receipt {
	r := &receipt{Failed: map[int64]string{}}
	for _, w := range d.Writes {
		t, err := p.tablets.get(w.TabletID)
		if err == nil {
			err = errors.Join(w.Rowset.Check(), p.faults.pass(ctx, agent.Write, t.Scope()))
		}
		if err != nil {
			r.Failed[w.TabletID] = err.Error()
			continue
		}
		p.txns.write(txnKey{d.TxnID, w.PartitionID, t.ID}, t, w.Rowset)
	}
	return r
}
