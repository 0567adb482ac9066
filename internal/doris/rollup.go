package doris

import (
	"context"
	"errors"
	"strings"
)

// RollupDigests works out the Digest of each index of a table, by its name: of the rollups, of the
// synchronous materialized views, and of the base index, which has the table's.
func (c *Cluster) RollupDigests(ctx context.Context, database, table string, mixed bool) (map[string]Digest, error) {
	rows, err := c.query(ctx, "DESC "+Name(database, table)+" ALL")
	digests := map[string]Digest{}
	var index string
	for _, r := range rows {
		if r["IndexName"] != "" { // only in its first row
			index = r["IndexName"]
		}
		if r["Visible"] != "true" { // a hidden column, or the gap between two indexes
			continue
		}
		d, column := digests[index], columnInfo(r)
		column.Key = r["Key"] == "true"
		d.add(column, strings.Contains(r["Extra"], "SUM"), mixed)
		digests[index] = d
	}
	return digests, err
}

// CheckRollup returns nil if Doris would run a scan on the rollup that it names. It reads no row.
func (c *Cluster) CheckRollup(ctx context.Context, scan Scan) error {
	if _, err := c.query(ctx, "SELECT "+Names(scan.Digest.Columns)+" FROM "+scan.from()+" LIMIT 0"); err != nil || scan.Partition == "" {
		return err
	}
	// A Doris that lets PARTITION override INDEX would read the table, and pass it off as the rollup.
	scan.Rollup = "dorisync has no such rollup"
	_, err := c.query(ctx, "SELECT 1 FROM "+scan.from()+" LIMIT 0")
	if err == nil {
		return errors.New("this version of Doris ignores INDEX in a query of one partition")
	} else if Passing(err) {
		return err
	}
	return ctx.Err()
}
