package be

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// queryLife bounds a statement, and a transaction of INSERT ... VALUES.
const queryLife = 10 * time.Minute

var errCancelled = failure(wire.Cancelled, "the statement was cancelled or timed out")

// A query is one statement of a real FE, as far as it runs on this BE.
type query struct {
	ctx    context.Context
	cancel context.CancelFunc

	results chan []value.Row // to fetch_data

	mu       sync.Mutex
	arrived  *sync.Cond
	parcels  map[int32][]*parcel // by exchange node
	prepared []agent.FragmentParams
}

// A parcel is all that one BE's instances of a fragment send to another BE.
type parcel struct {
	QueryID   wire.UniqueID `thrift:"1"`
	Node      int32         `thrift:"2"`
	Instances int32         `thrift:"3"`
	Rows      []value.Row   `thrift:"4"`
}

// A queryTable goes by the high half of an id, which a query shares with its instances.
type queryTable struct{ byID sync.Map }

// query finds or makes a query: its rows may arrive before its plan.
func (p *process) query(id wire.UniqueID) *query {
	q := &query{results: make(chan []value.Row), parcels: map[int32][]*parcel{}}
	q.arrived = sync.NewCond(&q.mu)
	q.ctx, q.cancel = context.WithTimeout(p.ctx, queryLife)
	if known, ok := p.queries.byID.LoadOrStore(id.Hi, q); ok {
		q.cancel()
		return known.(*query)
	}
	context.AfterFunc(q.ctx, func() {
		p.queries.byID.Delete(id.Hi)
		q.mu.Lock()
		defer q.mu.Unlock()
		q.arrived.Broadcast()
	})
	return q
}

func (p *process) acceptParcel(_ context.Context, in *parcel) *struct{} {
	q := p.query(in.QueryID)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.parcels[in.Node] = append(q.parcels[in.Node], in)
	q.arrived.Broadcast()
	return &struct{}{}
}

// collect returns an exchange node's rows once that many instances have sent theirs.
func (q *query) collect(node int32, senders int) ([]value.Row, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.ctx.Err() == nil {
		var rows []value.Row
		missing := senders
		for _, parcel := range q.parcels[node] {
			rows, missing = append(rows, parcel.Rows...), missing-int(parcel.Instances)
		}
		if missing <= 0 {
			return rows, nil
		}
		q.arrived.Wait()
	}
	return nil, errCancelled
}

// prepare keeps a plan's fragments until start.
func (p *process) prepare(list *agent.FragmentList) error {
	if len(list.Fragments) == 0 {
		return errors.New("the plan has no fragment")
	}
	first := list.Fragments[0]
	for i := range list.Fragments {
		f := &list.Fragments[i]
		f.Descriptors, f.Coordinator = cmp.Or(list.Descriptors, first.Descriptors), cmp.Or(list.Coordinator, first.Coordinator)
		if f.Descriptors == nil || f.Coordinator == nil {
			return errors.New("the plan lacks its descriptors or its coordinator")
		}
		if err := checkPlan(&f.Fragment); err != nil {
			return err
		}
	}
	q := p.query(first.QueryID)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.prepared = list.Fragments
	return nil
}

func (q *query) takePrepared() []agent.FragmentParams {
	q.mu.Lock()
	defer q.mu.Unlock()
	fragments := q.prepared
	q.prepared = nil
	return fragments
}

func (p *process) start(id wire.UniqueID) {
	q := p.query(id)
	fragments := q.takePrepared()
	p.spawn(func() {
		defer q.cancel()
		var wg sync.WaitGroup
		for i := range fragments {
			wg.Go(func() { p.runFragment(q, &fragments[i]) })
		}
		wg.Wait()
	})
}

func (p *process) runFragment(q *query, params *agent.FragmentParams) {
	report := &agent.ExecStatus{QueryID: params.QueryID, FragmentID: params.FragmentID, BackendID: params.BackendID, Done: true}
	e := &execution{process: p, query: q, params: params, nodes: params.Fragment.Plan.Value}
	b, err := e.next(q.ctx)
	switch sink := params.Fragment.Sink; {
	case err != nil:
	case sink.Table != nil:
		err = e.sinkToTable(b, report)
	case sink.Exchange != nil:
		err = e.sinkToExchange(b)
	default:
		err = e.sinkToClient(b)
	}
	report.Status = statusOf(err)
	if _, err := call[agent.Result](p.ctx, p.loadRPC, *params.Coordinator, "reportExecStatus", report); err != nil {
		p.log.Warn("cannot report a fragment's end", "error", err)
	}
}

// sinkToTable leaves it to the FE to judge the share of rejected rows.
func (e *execution) sinkToTable(b *batch, report *agent.ExecStatus) error {
	sink := e.params.Fragment.Sink.Table
	err := b.toSinkSlots(&e.params.Fragment)
	if err != nil {
		return err
	}
	report.CommitInfos, err = e.sink(e.query.ctx, sink, b, 1)
	report.TxnID, report.FirstError = sink.TxnID, b.firstError
	report.LoadCounters = map[string]string{"dpp.norm.ALL": strconv.Itoa(len(b.rows)), "dpp.abnorm.ALL": strconv.FormatInt(b.filtered, 10)}
	return err
}

// sinkToExchange sends all rows to the first destination, since any BE can write to any
// tablet. The others only learn that nothing is coming.
func (e *execution) sinkToExchange(b *batch) error {
	out := &parcel{QueryID: e.params.QueryID, Node: e.params.Fragment.Sink.Exchange.Value, Instances: int32(len(e.params.Instances)), Rows: b.rows}
	// The FE cancels a statement as soon as its rows are written, which can be before the receiver's answer is here.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e.query.ctx), callTimeout)
	defer cancel()
	sent := map[wire.Address]bool{}
	for _, destination := range e.params.Destinations {
		if sent[destination.Brpc] || destination.Brpc.Port <= 0 {
			continue
		}
		if err := e.postPeer(ctx, destination.Brpc.String(), "parcel", out, &struct{}{}); err != nil {
			return err
		}
		sent[destination.Brpc], out.Rows = true, nil
	}
	return nil
}

// sinkToClient waits until the FE fetches the rows.
func (e *execution) sinkToClient(b *batch) error {
	if output := e.params.Fragment.Output; len(output) > 0 {
		if err := b.project(output, make(eval.Fields, len(output))); err != nil {
			return err
		}
		for i, expr := range output {
			t := expr.Nodes[0].Type.ValueType()
			for _, row := range b.rows {
				row[i] = t.Show(row[i])
			}
		}
	}
	select {
	case e.query.results <- b.rows:
		return nil
	case <-e.query.ctx.Done():
		return errCancelled
	}
}

// finishValuesTxn ends a BEGIN whose INSERTs all have VALUES. Their rows have come as parcels.
func (p *process) finishValuesTxn(id wire.UniqueID, commit bool) error {
	q := p.query(id)
	defer q.cancel()
	fragments := q.takePrepared()
	if len(fragments) != 1 || fragments[0].Txn == nil || fragments[0].Fragment.Sink.Table == nil {
		return errors.New("the transaction is not open on this backend")
	}
	params, txn := &fragments[0], fragments[0].Txn
	var err error
	if commit {
		if err = p.commitValues(q, params); err == nil || statusOf(err).Code == wire.PublishTimeout {
			return err
		}
	}
	p.rollBack(q.ctx, &agent.LoadTxnRollbackRequest{
		Token: txn.Token, DB: txn.DB, DBID: txn.DBID, Table: txn.Table, TxnID: txn.TxnID,
		Reason: cmp.Or(statusOf(err).Text(), "rolled back by the user"),
	})
	return err
}

func (p *process) commitValues(q *query, params *agent.FragmentParams) error {
	rows, err := q.collect(0, 0)
	if err != nil {
		return err
	}
	b := &batch{rows: rows}
	read := func(names []string, _ []evalFunc) error {
		for _, row := range rows {
			if len(row) != len(names) {
				return errors.New("the rows of the transaction do not match its columns")
			}
		}
		return nil
	}
	if err := scanFile(params, false, read, b); err != nil {
		return err
	}
	infos, err := p.sink(q.ctx, params.Fragment.Sink.Table, b, 0)
	if err != nil {
		return err
	}
	txn := params.Txn
	return tellMaster(q.ctx, p, p.loadRPC, "loadTxnCommit", &agent.LoadTxnCommitRequest{
		Token: txn.Token, DB: txn.DB, DBID: txn.DBID, Table: txn.Table, TxnID: txn.TxnID,
		Sync: true, CommitInfos: infos, RPCTimeoutMS: callTimeout.Milliseconds(),
	})
}
