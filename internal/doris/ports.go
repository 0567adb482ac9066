package doris

import (
	"context"
	"slices"
)

// defaultHTTPPort is taken for an FE that may not be asked for its own.
const defaultHTTPPort = 8030

// ThriftPort asks the configured FE for that port by SQL. It returns 0 if no FE has the configured
// query port: then a proxy stands between, whose ports no FE knows.
func (c *Cluster) ThriftPort(ctx context.Context) (int, error) {
	if err := c.renewLogin(); err != nil {
		return 0, err
	}
	rows, err := c.queryAt(ctx, c.config.Address, "SHOW FRONTENDS")
	port := func(r row, column string) int {
		_, mapped := c.config.Hosts.resolve(r["Host"], int(r.int(column)))
		return mapped
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return port(r, "QueryPort") != c.config.Address.QueryPort })
	if self := connected(rows); self != nil {
		return port(self, "RpcPort"), nil
	} else if len(rows) > 0 {
		return port(rows[0], "RpcPort"), nil
	}
	return 0, err
}
