package be

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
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

// A batch is a load's rows on their way to a table, less those that were rejected.
type batch struct {
	fields eval.Fields
	rows   []value.Row
	given  eval.Fields // the columns that the load named, for a partial update

	filtered, unselected int64
	firstError           string
}

func (b *batch) reject(cause error) {
	if b.filtered++; b.firstError == "" {
		b.firstError = cause.Error()
	}
}

// transform replaces each row. A row that fails is rejected, and one that gives nil is unselected.
func (b *batch) transform(f func(value.Row) (value.Row, error)) {
	kept := b.rows[:0]
	for _, row := range b.rows {
		switch row, err := f(row); {
		case err != nil:
			b.reject(err)
		case row == nil:
			b.unselected++
		default:
			kept = append(kept, row)
		}
	}
	b.rows = kept
}

func (b *batch) checkQuality(maxRatio float64) error {
	if float64(b.filtered) > maxRatio*float64(b.filtered+int64(len(b.rows))) {
		return failure(dataQualityError, "too many filtered rows: %s", b.firstError)
	}
	return nil
}

// toBaseColumns does for the stand-in FE what a real one's plan does: it turns some of a table's
// columns into all of them.
func (b *batch) toBaseColumns(schema *agent.SinkSchema) error {
	if len(schema.Indexes) == 0 {
		return errors.New("the sink has no index")
	}
	base := schema.Indexes[0].Columns
	plain := slices.Clone(base)
	for i := range plain {
		c := &plain[i]
		later := c.Define != nil || c.AutoIncrement
		c.Define, c.Nullable = nil, c.Nullable || later
		switch {
		case later || b.fields.Find(c.Name) >= 0:
		case c.Default != nil && c.Type.Kind.IsTime() && strings.HasPrefix(strings.ToUpper(*c.Default), "CURRENT_"):
			c.Define = new(agent.Call("now"))
		case c.Default == nil && !c.Nullable && !c.Hidden() && !schema.PartialUpdate:
			return failure(wire.AnalysisError, "Column has no default value, column=%s", c.Name)
		}
	}
	convert, err := newConversion(b.fields, plain, nil)
	if err != nil {
		return err
	}
	b.transform(convert.apply)
	b.given, b.fields = b.fields, columnFields(base)
	for i := range base {
		if base[i].Define == nil {
			continue
		}
		define, err := b.fields.Compile(*base[i].Define)
		if err != nil {
			return err
		}
		for _, row := range b.rows {
			row[i] = define.Eval(row)
		}
	}
	return nil
}

// write serves the stand-in FE's INSERT.
func (p *process) write(ctx context.Context, req agent.WriteRequest) (*agent.WriteResult, error) {
	b := &batch{rows: req.Rows}
	for _, name := range req.Columns {
		if len(req.Sink.Schema.Indexes) > 0 && tablet.Find(req.Sink.Schema.Indexes[0].Columns, name) < 0 {
			return nil, fmt.Errorf("unknown column %q", name)
		}
		b.fields = append(b.fields, eval.Field{Name: name, Slot: noSlot})
	}
	for _, row := range req.Rows {
		if len(row) != len(req.Columns) {
			return nil, fmt.Errorf("a row has %d values for %d columns", len(row), len(req.Columns))
		}
	}
	if err := b.toBaseColumns(&req.Sink.Schema); err != nil {
		return nil, err
	}
	infos, err := p.sink(ctx, &req.Sink, b, req.MaxFilterRatio)
	return &agent.WriteResult{CommitInfos: infos, Loaded: int64(len(b.rows)), Filtered: b.filtered}, err
}

// sink stores a batch under its transaction, on all replicas of all indexes.
func (p *process) sink(ctx context.Context, sink *agent.OlapTableSink, b *batch, maxFilterRatio float64) ([]wire.TabletCommitInfo, error) {
	if err := p.assignAutoIncrement(ctx, sink, b); err != nil {
		return nil, err
	}
	router, err := p.newRouter(ctx, sink, b)
	if err != nil {
		return nil, err
	}
	indexes := sink.Schema.Indexes
	conversions := make([]*conversion, len(indexes))
	for i, index := range indexes {
		if conversions[i], err = newConversion(b.fields, index.Columns, index.Where); err != nil {
			return nil, err
		}
	}
	placed := map[*partition][][][]value.Row{} // then by index and bucket
	b.transform(func(row value.Row) (value.Row, error) {
		converted := make([]value.Row, len(indexes))
		for i, c := range conversions {
			if converted[i], err = c.apply(row); err != nil {
				return nil, err
			}
		}
		part := router.find(row)
		if part == nil {
			return nil, fmt.Errorf("no partition for this tuple. tuple=%v", row)
		}
		for len(placed[part]) < len(indexes) {
			placed[part] = append(placed[part], make([][]value.Row, part.NumBuckets))
		}
		bucket := router.bucket(part, row)
		for i, indexRow := range converted {
			if indexRow != nil {
				placed[part][i][bucket] = append(placed[part][i][bucket], indexRow)
			}
		}
		return row, nil
	})
	if err := b.checkQuality(maxFilterRatio); err != nil {
		return nil, err
	}
	if err := router.redirectOverwrite(ctx, placed); err != nil {
		return nil, err
	}
	return p.deliver(ctx, sink, tabletWrites(sink, b, placed))
}

func (p *process) assignAutoIncrement(ctx context.Context, sink *agent.OlapTableSink, b *batch) error {
	for _, index := range sink.Schema.Indexes {
		for _, c := range index.Columns {
			i := b.fields.Find(c.Name)
			if !c.AutoIncrement || i < 0 || !slices.ContainsFunc(b.rows, func(row value.Row) bool { return !row[i].Valid }) {
				continue
			}
			ids, err := callMaster[agent.AutoIncrementResult](ctx, p, p.loadRPC, "getAutoIncrementRange",
				&agent.AutoIncrementRequest{DBID: sink.DBID, TableID: sink.TableID, ColumnID: int64(c.UniqueID), Length: int64(len(b.rows))})
			if err != nil {
				return err
			}
			if err := errorOf(ids.Status); err != nil {
				return err
			}
			for _, row := range b.rows {
				if !row[i].Valid {
					row[i] = value.Of(strconv.FormatInt(ids.Start, 10))
					ids.Start++
				}
			}
		}
	}
	return nil
}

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

// postPeer calls another BE of the cluster at its brpc port. How BEs pass rows is their own affair.
func (p *process) postPeer(ctx context.Context, addr, route string, req, res any) error {
	data, err := p.request(ctx, http.MethodPost, "http://"+addr+"/peer/"+route, marshal(req))
	if err != nil {
		return fmt.Errorf("backend %s: %w", addr, err)
	}
	return unmarshal(data, res)
}

func handlePeer[Req, Res any](mux *http.ServeMux, route string, handle func(context.Context, *Req) *Res) {
	mux.HandleFunc("POST /peer/"+route, func(w http.ResponseWriter, r *http.Request) {
		req := new(Req)
		data, err := readBody(w, r)
		if err = errors.Join(err, unmarshal(data, req)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writeFile(w, marshal(handle(r.Context(), req)))
	})
}
