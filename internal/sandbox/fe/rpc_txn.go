package fe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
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
