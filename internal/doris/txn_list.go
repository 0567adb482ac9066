package doris

import (
	"context"
	"fmt"
)

// ListedTxn is a transaction that the FE remembers.
type ListedTxn struct {
	ID    int64
	Label string
	State TxnState
}

// TxnsLike lists the transactions, in any state, whose labels match a LIKE pattern.
func (c *Cluster) TxnsLike(ctx context.Context, database, pattern string) ([]ListedTxn, error) {
	rows, err := c.query(ctx, fmt.Sprintf("SHOW TRANSACTION FROM %s WHERE label LIKE %s", Name(database), Escaped(pattern)))
	var txns []ListedTxn
	for _, r := range rows {
		txns = append(txns, ListedTxn{ID: r.int("TransactionId"), Label: r["Label"], State: TxnState(r["TransactionStatus"])})
	}
	return txns, err
}
