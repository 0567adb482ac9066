package sandbox

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

const (
	backendTimeout = 2 * time.Minute
	backendPoll    = 20 * time.Millisecond
)

func (c *Cluster) addBackends(ctx context.Context, n int) ([]*be.Backend, error) {
	var added []*be.Backend
	for range n {
		b, err := c.startBackend(ctx)
		if err != nil {
			return nil, err
		}
		added = append(added, b)
	}
	if err := c.register(ctx, added); err != nil {
		return nil, err
	}
	return added, c.awaitBackends(ctx)
}

func (c *Cluster) startBackend(ctx context.Context) (*be.Backend, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	host := fmt.Sprintf("127.0.0.%d", len(c.backends)+1)
	o := c.options
	b := be.New(be.Config{
		Host: host, Media: c.media, RTT: o.RTT, Version: o.Version, Logger: o.Logger.With("backend", host),
		Settings: agent.Settings{DiscardLoads: o.DiscardLoads},
	})
	if err := b.Start(ctx); err != nil {
		return nil, err
	}
	c.backends = append(c.backends, b)
	return b, nil
}

// register tells the master of new BEs. It answers with heartbeats, and they with reports.
func (c *Cluster) register(ctx context.Context, backends []*be.Backend) error {
	db, err := c.Frontends()[c.Master()].open()
	if err != nil {
		return err
	}
	defer db.Close()
	for _, b := range backends {
		if _, err := db.ExecContext(ctx, fmt.Sprintf("ALTER SYSTEM ADD BACKEND %q", b.HeartbeatAddr())); err != nil {
			return fmt.Errorf("add backend %s: %w", b.HeartbeatAddr(), err)
		}
	}
	return nil
}

// awaitBackends waits until the master counts as usable just those BEs that are running.
func (c *Cluster) awaitBackends(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, backendTimeout)
	defer cancel()
	db, err := c.Frontends()[c.Master()].open()
	if err != nil {
		return err
	}
	defer db.Close()
	for {
		if err = c.checkBackends(ctx, db); err == nil {
			return nil
		}
		select {
		case <-time.After(backendPoll):
		case <-ctx.Done():
			return fmt.Errorf("wait for the backends: %w: %w", ctx.Err(), err)
		}
	}
}

func (c *Cluster) checkBackends(ctx context.Context, db *sql.DB) error {
	usable, err := usableBackends(ctx, db)
	if err != nil {
		return err
	}
	for _, b := range c.Backends() {
		if is, listed := usable[b.HeartbeatAddr()]; listed && is != b.Running() {
			return fmt.Errorf("the master has not noticed the state of backend %s", b.HeartbeatAddr())
		}
	}
	return nil
}

// usableBackends tells, by heartbeat address, whether each BE is alive and has reported a disk.
func usableBackends(ctx context.Context, db *sql.DB) (map[string]bool, error) {
	rows, err := compare.Query(ctx, db, "SHOW BACKENDS")
	usable := map[string]bool{}
	for _, row := range rows {
		hasDisk := !strings.HasPrefix(row.Get("TotalCapacity"), "0")
		usable[net.JoinHostPort(row.Get("Host"), row.Get("HeartbeatPort"))] = hasDisk && row.Get("Alive") == "true"
	}
	return usable, err
}

// query runs a statement on the master.
func (c *Cluster) query(ctx context.Context, statement string) ([]compare.Record, error) {
	db, err := c.Frontends()[c.Master()].open()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return compare.Query(ctx, db, statement)
}

func (f Frontend) open() (*sql.DB, error) {
	return compare.Address{Host: f.Host, QueryPort: f.QueryPort}.SQL("", nil)
}
