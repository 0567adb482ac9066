package fe

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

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

// checkLoadMode refuses a load whose sequence column or partial update does not suit its table.
func checkLoadMode(t *catalog.Table, req *agent.StreamLoadPutRequest) error {
	sequenced := t.Columns().Find(catalog.SequenceColumn) != nil
	switch {
	case sequenced && req.SequenceColumn == "" && t.Props[catalog.PropSequenceColumn] == "":
		return refuse("Table %s has sequence column, need to specify the sequence column", t.Name)
	case !sequenced && req.SequenceColumn != "":
		return refuse("There is no sequence column in the table %s", t.Name)
	case req.PartialUpdate && !t.MergeOnWrite():
		return refuse("Only unique key merge on write support partial update")
	case !req.PartialUpdate || req.Columns == "":
		return nil
	}
	tokens, _ := sqllex.Split(req.Columns) // the backend refuses what does not parse
	for _, key := range t.Columns().Keys() {
		if !key.AutoIncrement && !slices.ContainsFunc(tokens, func(token sqllex.Token) bool { return token.Value() == key.Name }) {
			return refuse("Partial update should include all key columns, missing: %s", key.Name)
		}
	}
	return nil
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

func (f *frontend) loadTxnRollback(ctx context.Context, req *agent.LoadTxnRollbackRequest) (*wire.Result, error) {
	return f.rollbackTxn(ctx, &wire.RollbackTxnRequest{
		User: req.User, Password: req.Password, UserIP: req.UserIP, DB: req.DB, DBID: req.DBID, TxnID: req.TxnID, Reason: req.Reason,
	})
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

func notPrecommitted(tx *txn) error {
	switch tx.state {
	case aborted:
		return refuse("transaction [%d] is already aborted. abort reason: %s", tx.id, tx.reason)
	case prepared:
		return refuse("transaction [%d] is prepare, not pre-committed.", tx.id)
	default:
		return refuse("transaction [%d] is already %s, not pre-committed.", tx.id, strings.ToLower(tx.state.String()))
	}
}

func (f *frontend) loadTxn2PC(_ context.Context, req *agent.LoadTxn2PCRequest) (*agent.Result, error) {
	c := f.cluster
	db, err := c.callDatabase(req.DB, 0)
	if err != nil {
		return nil, err
	}
	tx, err := db.txns.secondPhase(req)
	if err != nil {
		return nil, err
	}
	// A load can be aborted after its table was dropped. There is then no privilege to check.
	if dropped := tx.checkTables(); dropped == nil {
		err = c.login(credentials{req.User, req.Password, req.UserIP}, privLoad, db.Name, tableNames(tx.tables)...)
	} else if req.Operation != "abort" {
		err = dropped
	}
	switch {
	case err != nil:
		return nil, err
	case req.Operation == "abort":
		return nil, cmp.Or(notAbortable(tx), c.abort(tx, "User Abort"))
	case req.Operation != "commit":
		return nil, refuse("transaction operation should be 'commit' or 'abort'")
	case tx.state != precommitted:
		return nil, notPrecommitted(tx)
	}
	if err = tx.checkSchema(); err == nil {
		c.startPublishing(tx)
	}
	return nil, err
}

// secondPhase finds the transaction of a call. A label finds only one that the call can act on.
func (l *txnLog) secondPhase(req *agent.LoadTxn2PCRequest) (*txn, error) {
	if req.TxnID != 0 {
		if tx := l.byID[req.TxnID]; tx != nil {
			return tx, nil
		}
		return nil, refuse("transaction [%d] not found", req.TxnID)
	}
	switch tx := l.newest(req.Label); {
	case tx == nil:
		return nil, refuse("transaction not found, label=%s", req.Label)
	case tx.state == precommitted || tx.state == prepared && req.Operation == "abort":
		return tx, nil
	}
	return nil, refuse("running transaction not found, label=%s", req.Label)
}

func notAbortable(tx *txn) error {
	switch tx.state {
	case visible:
		return refuse("transaction [%d] is already VISIBLE, could not abort.", tx.id)
	case aborted:
		return refuse("transaction [%d] is already aborted, abort reason: %s", tx.id, tx.reason)
	}
	return nil
}
