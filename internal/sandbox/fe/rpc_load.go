package fe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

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

// checkSchema refuses to commit a partial update once a text column has another length.
func (tx *txn) checkSchema() error {
	for _, old := range tx.partial {
		resized := func(c catalog.Column) bool {
			return c.UniqueID == old.UniqueID && c.Type.IsText() && c.Type.Len != old.Type.Len
		}
		if old.Type.IsText() && slices.ContainsFunc(tx.tables[0].Columns(), resized) {
			return refuse("transaction [%d] check schema compatibility failed, partial update can't commit with old schema sucessfully .", tx.id) //nolint:misspell // Doris's words
		}
	}
	return nil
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
