package fe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

func (f *frontend) beginTxn(ctx context.Context, req *wire.BeginTxnRequest) (*wire.BeginTxnResult, error) {
	c := f.cluster
	tx := &txn{db: c.databases[req.DB], label: req.Label, requestID: req.RequestID, client: peerHost(ctx), timeout: c.settings.Int("stream_load_default_timeout_second")}
	switch {
	case req.TableIDs == nil:
		return nil, notSet("table ids")
	case tx.db == nil:
		return nil, refuse("can't find db named: %s", req.DB)
	case req.Timeout != nil:
		tx.timeout = *req.Timeout
	}
	for _, id := range req.TableIDs {
		if tx.tables = append(tx.tables, tx.db.TableByID(id)); tx.db.TableByID(id) == nil {
			return nil, refuse("can't find table id: %d in db: %s", id, req.DB)
		}
	}
	if err := c.login(credentials{req.User, req.Password, req.UserIP}, privLoad, req.DB, tableNames(tx.tables)...); err != nil {
		return nil, err
	}
	res, err := c.beginFor(tx)
	if res.DBID != 0 && req.SubTxnNum > 0 && c.hasSubTxns() {
		for res.SubTxnIDs = []int64{tx.id}; int64(len(res.SubTxnIDs)) < req.SubTxnNum; {
			res.SubTxnIDs = append(res.SubTxnIDs, c.nextTxnID())
		}
	}
	return res, err
}

// beginFor opens a transaction for a caller. The answer to a repeated request has no database id.
func (c *Cluster) beginFor(tx *txn) (*wire.BeginTxnResult, error) {
	opened, err := c.begin(tx)
	var taken labelTaken
	switch {
	case errors.As(err, &taken):
		return &wire.BeginTxnResult{JobStatus: taken.jobStatus()}, err
	case err != nil:
		return &wire.BeginTxnResult{}, err
	case opened != tx:
		return &wire.BeginTxnResult{TxnID: opened.id}, nil
	default:
		return &wire.BeginTxnResult{TxnID: tx.id, DBID: tx.db.ID}, nil
	}
}

// callTxn finds the transaction that a call is about, and checks the caller's right to it.
func (c *Cluster) callTxn(who credentials, dbName string, dbID, id int64) (*txn, error) {
	db, err := c.callDatabase(dbName, dbID)
	if err != nil {
		return nil, err
	}
	tx := db.txns.byID[id]
	if tx == nil {
		return nil, refuse("transaction [%d] not found", id)
	}
	return tx, cmp.Or(tx.checkTables(), c.login(who, privLoad, db.Name, tableNames(tx.tables)...))
}

// awaitVisible waits for half of a call's timeout.
func (c *Cluster) awaitVisible(ctx context.Context, tx *txn, timeoutMS int64) error {
	if !c.awaitFor(ctx, time.Duration(cmp.Or(timeoutMS, 10000))*time.Millisecond/2, tx.done) {
		return failure{wire.PublishTimeout, "transaction commit successfully, BUT data will be visible later"}
	}
	return nil
}

func (f *frontend) commitTxn(ctx context.Context, req *wire.CommitTxnRequest) (*wire.Result, error) {
	c, subs := f.cluster, req.SubTxnInfos
	req.TxnInsert = req.TxnInsert && c.hasSubTxns()
	switch {
	case req.TxnInsert && subs == nil:
		return nil, notSet("sub_txn_infos")
	case !req.TxnInsert && req.CommitInfos == nil:
		return nil, notSet("commit_infos")
	}
	tx, err := c.callTxn(credentials{req.User, req.Password, req.UserIP}, req.DB, req.DBID, req.TxnID)
	if err != nil {
		return nil, err
	}
	if !req.TxnInsert {
		subs = tx.whole(req.CommitInfos)
	}
	if err := c.commit(tx, subs, req.TxnInsert); err != nil || req.OnlyCommit && !req.TxnInsert && !c.old() {
		return nil, err
	}
	return nil, c.awaitVisible(ctx, tx, req.RPCTimeoutMS)
}

func (f *frontend) rollbackTxn(_ context.Context, req *wire.RollbackTxnRequest) (*wire.Result, error) {
	tx, err := f.cluster.callTxn(credentials{req.User, req.Password, req.UserIP}, req.DB, req.DBID, req.TxnID)
	if err != nil {
		return nil, err
	}
	return nil, f.cluster.abort(tx, cmp.Or(req.Reason, "system cancel"))
}

func (f *frontend) waitingTxnStatus(ctx context.Context, req *wire.WaitingTxnStatusRequest) (*wire.WaitingTxnStatusResult, error) {
	var tx *txn
	if db := f.cluster.byID[req.DBID]; db != nil && req.TxnID != 0 {
		tx = db.txns.byID[req.TxnID]
	} else if db != nil {
		tx = db.txns.newest(req.Label)
	}
	res := &wire.WaitingTxnStatusResult{TxnStatusID: new(int32)}
	if tx == nil || tx.state == prepared && !f.isMaster() {
		if req.TxnID != 0 {
			return nil, failure{wire.InternalError, fmt.Sprintf("%stxn does not exist: %d", catalog.Prefix, req.TxnID)}
		}
		return res, nil
	}
	if !f.cluster.awaitFor(ctx, f.cluster.seconds("commit_timeout_second"), tx.done) && tx.state != committed {
		return nil, failure{wire.Incomplete, "Operation is timeout, txn status is " + tx.state.String()}
	}
	if *res.TxnStatusID = int32(tx.state); tx.reason != "" && req.TxnID != 0 {
		res.Status.Messages = []string{tx.reason}
	}
	return res, nil
}

// loadTable finds the table of a backend's load.
func (c *Cluster) loadTable(who credentials, dbName, name string) (*database, *catalog.Table, error) {
	if err := c.login(who, privLoad, dbName, name); err != nil {
		return nil, nil, err
	}
	db := c.databases[dbName]
	if db == nil {
		return nil, nil, failure{wire.NotFound, catalog.NotFound("unknown database, database=%s", dbName).Error()}
	}
	t, err := db.Stored(name)
	if err != nil {
		return nil, nil, failure{wire.NotFound, err.Error()}
	}
	return db, t, nil
}

func (f *frontend) loadTxnBegin(ctx context.Context, req *agent.LoadTxnBeginRequest) (*agent.LoadTxnBeginResult, error) {
	c := f.cluster
	db, t, err := c.loadTable(credentials{req.User, req.Password, req.UserIP}, req.DB, req.Table)
	if err != nil {
		return nil, err
	}
	res, err := c.beginFor(&txn{
		db: db, tables: []*catalog.Table{t}, label: req.Label, requestID: req.RequestID, client: peerHost(ctx), backend: req.BackendID,
		timeout: cmp.Or(req.Timeout, c.settings.Int("stream_load_default_timeout_second")),
	})
	return &agent.LoadTxnBeginResult{TxnID: res.TxnID, DBID: res.DBID, JobStatus: res.JobStatus}, err
}

func (f *frontend) streamLoadPut(_ context.Context, req *agent.StreamLoadPutRequest) (*agent.StreamLoadPutResult, error) {
	c := f.cluster
	db, t, err := c.loadTable(credentials{req.User, req.Password, req.UserIP}, req.DB, req.Table)
	if err != nil {
		return nil, err
	}
	named := syntax.Partitions{Temp: req.TempPartitions}
	if req.Partitions != "" {
		named.Names = catalog.Map(strings.Split(req.Partitions, ","), strings.TrimSpace)
	}
	parts, err := loadTargets(t, named)
	tx := db.txns.byID[req.TxnID]
	if err != nil || tx == nil {
		return nil, cmp.Or(err, refuse("txn does not exist: %d", req.TxnID))
	}
	if err := checkLoadMode(t, req); err != nil {
		return nil, err
	}
	if req.PartialUpdate {
		tx.partial = slices.Clone(t.Columns())
	}
	params := &agent.FragmentParams{}
	if params.Fragment.Sink.Table, err = c.planLoad(tx, tx.id, t, parts, named.Names == nil); err != nil {
		return nil, err
	}
	return &agent.StreamLoadPutResult{Params: params}, nil
}

func (f *frontend) loadTxnCommit(ctx context.Context, req *agent.LoadTxnCommitRequest) (*agent.Result, error) {
	c := f.cluster
	tx, err := c.callTxn(credentials{req.User, req.Password, req.UserIP}, req.DB, req.DBID, req.TxnID)
	if err == nil {
		err = c.commit(tx, tx.whole(req.CommitInfos), false)
	}
	if err != nil {
		return nil, err
	}
	return nil, c.awaitVisible(ctx, tx, req.RPCTimeoutMS)
}

func (f *frontend) loadTxnPreCommit(_ context.Context, req *agent.LoadTxnCommitRequest) (*agent.Result, error) {
	c := f.cluster
	tx, err := c.callTxn(credentials{req.User, req.Password, req.UserIP}, req.DB, req.DBID, req.TxnID)
	if err != nil || tx.state == precommitted {
		return nil, err
	}
	if tx.state == aborted {
		return nil, refuse("%s", tx.reason)
	} else if tx.state != prepared {
		return nil, notPrecommitted(tx)
	}
	if err = c.stage(tx, tx.whole(req.CommitInfos)); err == nil {
		c.journal()
		tx.state, tx.precommittedAt = precommitted, time.Now()
	}
	return nil, err
}

func (f *frontend) loadTxnRollback(ctx context.Context, req *agent.LoadTxnRollbackRequest) (*wire.Result, error) {
	return f.rollbackTxn(ctx, &wire.RollbackTxnRequest{
		User: req.User, Password: req.Password, UserIP: req.UserIP, DB: req.DB, DBID: req.DBID, TxnID: req.TxnID, Reason: req.Reason,
	})
}

func (c *Cluster) tableByID(dbID, id int64) (*database, *catalog.Table, error) {
	if db := c.byID[dbID]; db != nil && db.TableByID(id) != nil {
		return db, db.TableByID(id), nil
	}
	return nil, nil, catalog.NotFound("table not found, tableId=%d", id)
}

func (f *frontend) createPartition(ctx context.Context, req *agent.CreatePartitionRequest) (*agent.CreatePartitionResult, error) {
	db, t, err := f.cluster.tableByID(req.DBID, req.TableID)
	if err != nil {
		return nil, err
	}
	keys := catalog.Map(req.Values, func(values []agent.NullableText) catalog.Key {
		return catalog.Map(values, func(v agent.NullableText) catalog.Value { return catalog.Value{Text: v.Value, Null: v.IsNull} })
	})
	parts, err := f.cluster.growPartitions(ctx, db, t, keys)
	if err != nil {
		return nil, err
	}
	return f.cluster.layout(t, parts)
}

func (f *frontend) getAutoIncrementRange(_ context.Context, req *agent.AutoIncrementRequest) (*agent.AutoIncrementResult, error) {
	_, t, err := f.cluster.tableByID(req.DBID, req.TableID)
	if err != nil {
		return nil, err
	}
	for _, column := range t.Columns() {
		t.NextAutoID = max(t.NextAutoID, column.AutoStart)
	}
	t.NextAutoID += req.Length
	return &agent.AutoIncrementResult{Start: t.NextAutoID - req.Length, Length: req.Length}, nil
}
