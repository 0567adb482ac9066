package doris

import (
	"context"
	"errors"
	"slices"
)

// A Cluster without a Thrift port works by SQL and HTTP alone. It prefers the master, which
// is never behind, but any FE will do: the others pass on what only the master can answer.

func (c *Cluster) sqlOnly() bool { return c.config.Address.RPCPort == 0 }

// probeBySQL returns nil if fe is the master, or answers but does not let us know.
func (c *Cluster) probeBySQL(ctx context.Context, fe Frontend) error {
	conn, err := c.connect(ctx, fe.queryAddr())
	if err != nil {
		return err
	}
	defer conn.Close()
	rows, err := c.queryOn(ctx, conn, fe.queryAddr(), probeTimeout, "SHOW FRONTENDS")
	switch {
	case errors.Is(err, ErrDenied):
		return nil
	case err != nil:
		return err
	}
	c.know(rows)
	if self := connected(rows); self != nil && self["IsMaster"] != "true" {
		return refusal(c.hop("FE", fe.queryAddr()), "query port", "not the master").also(errNotMaster, ErrTemporary)
	}
	return nil
}

// connected picks, from SHOW FRONTENDS, the FE that was asked. Some versions mark every
// FE on its host, and then the master is taken.
func connected(frontends []row) row {
	marked := slices.DeleteFunc(slices.Clone(frontends), func(r row) bool { return r["CurrentConnected"] != "Yes" })
	if len(marked) == 0 {
		return nil
	}
	return marked[max(0, slices.IndexFunc(marked, func(r row) bool { return r["IsMaster"] == "true" }))]
}

// queryFresh runs statements on an FE that has caught up with the master, and returns the rows of each.
func (c *Cluster) queryFresh(ctx context.Context, statements ...string) ([][]row, error) {
	results := make([][]row, 1+len(statements))
	err := c.onMaster(ctx, func(fe Frontend) error {
		conn, err := c.connect(ctx, fe.queryAddr())
		if err != nil {
			return err
		}
		defer conn.Close()
		for i, statement := range slices.Concat([]string{"SYNC"}, statements) {
			if results[i], err = c.queryOn(ctx, conn, fe.queryAddr(), callTimeout, statement); err != nil {
				return err
			}
		}
		return nil
	})
	return results[1:], err
}
