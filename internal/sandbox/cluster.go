// Package sandbox runs a Doris cluster on loopback: stand-in BEs that hold real rows, behind
// either stand-in FEs or a real one.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be"
)

// Frontend is where an FE listens. It takes root with no password.
type Frontend struct {
	Host                         string
	QueryPort, RPCPort, HTTPPort int
}

// frontends is a cluster's FEs, real or stand-in. The cluster checks indexes, and adds its BEs
// as an operator would: see register.
type frontends interface {
	Frontends() []Frontend
	Master() int
	Failover(ctx context.Context) error
	Stop(ctx context.Context, i int) error
	Start(ctx context.Context, i int) error
	Close() error
}

// Cluster is a running sandbox.
type Cluster struct {
	options Options
	media   []agent.Medium
	fes     frontends

	mu       sync.Mutex
	backends []*be.Backend
}

// Start returns a cluster once loads can run on it. It runs until Close: ctx bounds only its start.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	o = o.withDefaults()
	media, err := o.media()
	if err = errors.Join(err, o.check()); err != nil {
		return nil, err
	}
	start := startStandIn
	if o.FEHome != "" {
		start = startReal
	}
	fes, err := start(ctx, o)
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: o, media: media, fes: fes}
	if _, err := c.addBackends(ctx, o.Backends); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Frontends lists the FEs, stopped ones too.
func (c *Cluster) Frontends() []Frontend { return c.fes.Frontends() }

// Master returns the master's index in Frontends.
func (c *Cluster) Master() int { return c.fes.Master() }

// Failover makes another FE the master, or restarts the only one. What the old master held
// only in memory is forgotten, such as transactions in PREPARE.
func (c *Cluster) Failover(ctx context.Context) error {
	if err := c.fes.Failover(ctx); err != nil {
		return err
	}
	return c.awaitBackends(ctx)
}

// StopFrontend makes an FE refuse connections. If it was the master, another takes over.
func (c *Cluster) StopFrontend(ctx context.Context, i int) error {
	if err := checkIndex("frontend", i, len(c.Frontends())); err != nil {
		return err
	}
	return c.fes.Stop(ctx, i)
}

// StartFrontend brings a stopped FE back, on the same ports.
func (c *Cluster) StartFrontend(ctx context.Context, i int) error {
	if err := checkIndex("frontend", i, len(c.Frontends())); err != nil {
		return err
	}
	return c.fes.Start(ctx, i)
}

// Backends lists the BEs, stopped ones too.
func (c *Cluster) Backends() []*be.Backend {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.backends)
}

// AddBackend starts one more BE, and returns once the master can place tablets on it.
func (c *Cluster) AddBackend(ctx context.Context) (*be.Backend, error) {
	added, err := c.addBackends(ctx, 1)
	if err != nil {
		return nil, err
	}
	return added[0], nil
}

// StopBackend stops a BE as a crash would, and returns once the master has noticed.
func (c *Cluster) StopBackend(ctx context.Context, i int) error {
	backends := c.Backends()
	if err := checkIndex("backend", i, len(backends)); err != nil {
		return err
	}
	backends[i].Stop()
	return c.awaitBackends(ctx)
}

// StartBackend brings a stopped BE back with its data, and returns once the master has noticed.
func (c *Cluster) StartBackend(ctx context.Context, i int) error {
	backends := c.Backends()
	if err := checkIndex("backend", i, len(backends)); err != nil {
		return err
	}
	if err := backends[i].Start(ctx); err != nil {
		return err
	}
	return c.awaitBackends(ctx)
}

// Close stops everything and discards the data.
func (c *Cluster) Close() error {
	for _, b := range c.Backends() {
		b.Stop()
	}
	defer agent.CloseIdle()
	return c.fes.Close()
}

func checkIndex(what string, i, n int) error {
	if i < 0 || i >= n {
		return fmt.Errorf("there is no %s %d: give 0 to %d", what, i, n-1)
	}
	return nil
}
