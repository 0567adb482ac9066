package doris

import (
	"context"
	"fmt"
)

// TxnQuota returns how many transactions may run in a database at once. It takes ADMIN_PRIV.
func (c *Cluster) TxnQuota(ctx context.Context, databaseID int64) (int64, error) {
	rows, err := c.query(ctx, "SHOW PROC '/dbs'")
	if err != nil {
		return 0, err
	}
	for _, r := range rows {
		if r.int("DbId") == databaseID {
			return r.int("TransactionQuota"), nil
		}
	}
	return 0, refusal(c.config.Role+" cluster", "SHOW PROC '/dbs'", fmt.Sprintf("unknown database %d", databaseID))
}

// SetTxnQuota renders the statement that sets it. Doris refuses a quota of 0.
func SetTxnQuota(database string, quota int64) string {
	return fmt.Sprintf("ALTER DATABASE %s SET TRANSACTION QUOTA %d", Name(database), quota)
}

// RunningTxns lists the transactions that count against a database's quota: those that are
// neither visible nor aborted. It takes ADMIN_PRIV.
func (c *Cluster) RunningTxns(ctx context.Context, databaseID int64) ([]ListedTxn, error) {
	return c.listTxns(ctx, fmt.Sprintf("SHOW PROC '/transactions/%d/running'", databaseID))
}
