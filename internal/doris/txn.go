package doris

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// TxnState is where a transaction stands.
type TxnState string

// A transaction goes from PREPARE to COMMITTED and VISIBLE, or to ABORTED. A load in two
// phases is PRECOMMITTED between the first two.
const (
	TxnPrepare      TxnState = "PREPARE"
	TxnPrecommitted TxnState = "PRECOMMITTED"
	TxnCommitted    TxnState = "COMMITTED"
	TxnVisible      TxnState = "VISIBLE"
	TxnAborted      TxnState = "ABORTED"
	// TxnUnknown is either: never committed and lost with a master, or finished and forgotten.
	TxnUnknown TxnState = "UNKNOWN"
)

// Txn is an open transaction. SubIDs is nil for a plain one.
type Txn struct {
	Database string
	ID       int64
	SubIDs   []int64
}

// ErrNoSubTxns is returned by an FE that ignores the request for sub-transactions.
var ErrNoSubTxns = errors.New("the target does not have sub-transactions")

// Begin opens a transaction on tables, with as many sub-transactions as asked for.
func (c *Cluster) Begin(ctx context.Context, database, label string, tables []int64, subTxns int, timeout time.Duration) (Txn, error) {
	req := &wire.BeginTxnRequest{
		User: c.config.User, Password: c.password(), DB: database,
		TableIDs: tables, Label: label, Timeout: new(int64(timeout.Seconds())), SubTxnNum: int64(subTxns),
	}
	res, err := call(ctx, c, c.config.CallTimeout, "beginTxn", req, func(r *wire.BeginTxnResult) wire.Status { return r.Status })
	switch {
	case err != nil:
		return Txn{}, err
	case subTxns == 0:
		return Txn{Database: database, ID: res.TxnID}, nil
	case len(res.SubTxnIDs) != subTxns:
		return Txn{}, ErrNoSubTxns
	}
	return Txn{Database: database, ID: res.TxnID, SubIDs: res.SubTxnIDs}, nil
}

// Share lists the replicas of one table that hold a (sub-)transaction's rowsets.
type Share struct {
	TableID  int64
	Replicas []wire.TabletCommitInfo
}

// Commit commits txn and waits a while for it to become visible. With sub-transactions,
// shares stand in the order of txn.SubIDs, which is the order of their versions.
// After an error the outcome is unknown until TxnState has been asked.
func (c *Cluster) Commit(ctx context.Context, txn Txn, shares []Share) (visible bool, err error) {
	wait := min(10*time.Second, c.config.CommitTimeout) // the FE spends half of it on locks and the publish
	req := &wire.CommitTxnRequest{
		User: c.config.User, Password: c.password(), DB: txn.Database,
		TxnID: txn.ID, RPCTimeoutMS: wait.Milliseconds(), TxnInsert: txn.SubIDs != nil,
	}
	for i, share := range shares {
		if req.TxnInsert {
			req.SubTxnInfos = append(req.SubTxnInfos, wire.SubTxnInfo{SubTxnID: txn.SubIDs[i], TableID: share.TableID, CommitInfos: share.Replicas})
		} else {
			req.CommitInfos = append(req.CommitInfos, share.Replicas...)
		}
	}
	_, err = call(ctx, c, c.config.CommitTimeout, "commitTxn", req, resultStatus)
	if codeOf(err) == wire.PublishTimeout {
		return false, nil
	}
	return err == nil, err
}

func resultStatus(r *wire.Result) wire.Status { return r.Status }

// Rollback asks the FE to abort a transaction. Its error proves nothing: a VISIBLE
// transaction is "not found" too. Ask TxnState.
func (c *Cluster) Rollback(ctx context.Context, database string, id int64, reason string) error {
	req := &wire.RollbackTxnRequest{User: c.config.User, Password: c.password(), DB: database, TxnID: id, Reason: reason}
	_, err := call(ctx, c, c.config.CallTimeout, "rollbackTxn", req, resultStatus)
	return err
}

// TxnState returns a transaction's state, and what keeps a committed one from publishing.
func (c *Cluster) TxnState(ctx context.Context, database string, id int64) (TxnState, string, error) {
	rows, err := c.query(ctx, fmt.Sprintf("SHOW TRANSACTION FROM %s WHERE id = %d", Name(database), id))
	if errors.Is(err, ErrNoTransaction) || (err == nil && len(rows) == 0) {
		return TxnUnknown, "", nil
	} else if err != nil {
		return "", "", err
	}
	return TxnState(rows[0]["TransactionStatus"]), tidy(rows[0]["ErrMsg"]), nil
}

// ListedTxn is a transaction that the FE remembers.
type ListedTxn struct {
	ID    int64
	Label string
	State TxnState
}

// TxnsLike lists the transactions, in any state, whose labels match a LIKE pattern.
func (c *Cluster) TxnsLike(ctx context.Context, database, pattern string) ([]ListedTxn, error) {
	return c.listTxns(ctx, fmt.Sprintf("SHOW TRANSACTION FROM %s WHERE label LIKE %s", Name(database), Escaped(pattern)))
}

func (c *Cluster) listTxns(ctx context.Context, statement string) (txns []ListedTxn, _ error) {
	rows, err := c.query(ctx, statement)
	for _, r := range rows {
		txns = append(txns, ListedTxn{ID: r.int("TransactionId"), Label: r["Label"], State: TxnState(r["TransactionStatus"])})
	}
	return txns, err
}

// OpenTxns returns, by id, the labels of the uncommitted transactions whose labels start with prefix.
func (c *Cluster) OpenTxns(ctx context.Context, database, prefix string) (map[int64]string, error) {
	return c.txnsIn(ctx, database, prefix, TxnPrepare)
}

// txnsIn asks by label, since Doris refuses the condition on status that it offers.
func (c *Cluster) txnsIn(ctx context.Context, database, prefix string, states ...TxnState) (map[int64]string, error) {
	txns, err := c.TxnsLike(ctx, database, prefix+"%")
	open := map[int64]string{}
	for _, txn := range txns {
		if slices.Contains(states, txn.State) && strings.HasPrefix(txn.Label, prefix) { // to LIKE, _ is any character
			open[txn.ID] = txn.Label
		}
	}
	return open, err
}
