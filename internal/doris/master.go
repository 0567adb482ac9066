package doris

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// The configured address may be a proxy, and the only one we can reach. So it is used
// for as long as it leads to the master, and the FEs' own addresses only when it does not.

// onMaster runs do against the master. If do finds that it was talking to a follower or
// to nobody, it runs once more on the new master.
func (c *Cluster) onMaster(ctx context.Context, do func(Frontend) error) (err error) {
	end := watch(ctx, c.config.Role)
	defer func() { end(err) }()
	if err := c.renewLogin(); err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		fe, err := c.findMaster(ctx)
		if err != nil {
			return err
		}
		err = do(fe)
		harmless := errors.Is(err, errNotMaster) || errors.Is(err, errNotSent)
		if ctx.Err() == nil && (harmless || errors.Is(err, ErrUnreachable)) {
			c.distrust(fe)
		}
		if !harmless || attempt > 0 {
			return err
		}
	}
}

func (c *Cluster) distrust(fe Frontend) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.master == fe {
		c.trusted = false
	}
}

func (c *Cluster) currentMaster() (Frontend, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.master, c.trusted
}

func (c *Cluster) trust(fe Frontend) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.master, c.trusted = fe, true
}

func (c *Cluster) findMaster(ctx context.Context) (Frontend, error) {
	if fe, ok := c.currentMaster(); ok {
		return fe, nil
	}
	select {
	case c.searching <- struct{}{}:
		defer func() { <-c.searching }()
	case <-ctx.Done():
		return Frontend{}, context.Cause(ctx)
	}
	if fe, ok := c.currentMaster(); ok {
		return fe, nil // another caller has found it meanwhile
	}

	return c.search(ctx)
}

func (c *Cluster) search(ctx context.Context) (Frontend, error) {
	var failures []error
	var followers []Frontend
	tried := map[Frontend]bool{}
	for {
		candidates := slices.DeleteFunc(append([]Frontend{c.config.Address}, c.Frontends()...),
			func(fe Frontend) bool { return tried[fe] })
		if len(candidates) == 0 && len(followers) > 0 {
			c.trust(followers[0])
			return followers[0], nil
		} else if len(candidates) == 0 {
			return Frontend{}, noMaster(failures)
		}
		fe := candidates[0]
		tried[fe] = true
		err := c.probe(ctx, fe)
		if err == nil {
			c.trust(fe)
			return fe, nil
		}
		failures = append(failures, err)
		if errors.Is(err, errNotMaster) && c.sqlOnly() {
			followers = append(followers, fe)
		} else if errors.Is(err, errNotMaster) {
			// NOT_MASTER may carry no address, but a follower can list its peers.
			if err := c.listFrontends(ctx, fe); err != nil {
				failures = append(failures, err)
			}
		}
	}
}

func noMaster(failures []error) error {
	err := failures[0]
	for _, next := range failures[1:] {
		err = fmt.Errorf("%w; %w", err, next)
	}
	return err
}

// probe returns nil if fe is the master. getBinlog checks the FE's role before anything
// else, so an empty request needs neither an account nor a database.
func (c *Cluster) probe(ctx context.Context, fe Frontend) error {
	if c.sqlOnly() {
		return c.probeBySQL(ctx, fe)
	}
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	c.frontends.Forget(fe.rpcAddr()) // behind a proxy, old connections lead to the old master
	hop := c.hop("FE", fe.rpcAddr())
	res, err := wire.Call[wire.GetBinlogResult](ctx, c.frontends, fe.rpcAddr(), "getBinlog", &wire.GetBinlogRequest{})
	switch {
	case err != nil:
		return transportError(hop, "Thrift port", err, true)
	case res.Status.Code == wire.NotMaster:
		return statusError(hop, "Thrift port", res.Status)
	}
	return nil
}

func (c *Cluster) listFrontends(ctx context.Context, fe Frontend) error {
	rows, err := c.queryAt(ctx, fe, "SHOW FRONTENDS")
	if err == nil {
		c.know(rows)
	} else if c.sqlOnly() && errors.Is(err, ErrDenied) {
		return nil
	}
	return err
}

func (c *Cluster) know(frontends []row) {
	var known []Frontend
	var leader Frontend
	for _, row := range frontends {
		host, rpcPort := c.config.Hosts.resolve(row["Host"], int(row.int("RpcPort")))
		_, queryPort := c.config.Hosts.resolve(row["Host"], int(row.int("QueryPort")))
		if c.sqlOnly() {
			host, _ = c.config.Hosts.resolve(row["Host"], int(row.int("QueryPort")))
			rpcPort = 0
		}
		known = append(known, Frontend{Host: host, QueryPort: queryPort, RPCPort: rpcPort})
		if row["IsMaster"] == "true" {
			leader = known[len(known)-1]
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known, c.leader = known, leader
}

// Refresh lists the cluster's FEs anew, and returns to the configured address if that
// leads to the master again.
func (c *Cluster) Refresh(ctx context.Context) error {
	if fe, _ := c.currentMaster(); fe != c.config.Address && c.probe(ctx, c.config.Address) == nil {
		c.trust(c.config.Address)
	}
	return c.onMaster(ctx, func(fe Frontend) error { return c.listFrontends(ctx, fe) })
}

// Frontends returns the FEs that the cluster last listed. Callers store them, and pass
// them to Remember after a restart, when the configured FE may be dead.
func (c *Cluster) Frontends() []Frontend {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known
}

// ListedMaster returns the one of Frontends that the cluster last listed as its master, if any.
func (c *Cluster) ListedMaster() Frontend {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leader
}

// Remember supplies FEs to try until the cluster has listed its own.
func (c *Cluster) Remember(frontends []Frontend) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = frontends
	}
}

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
