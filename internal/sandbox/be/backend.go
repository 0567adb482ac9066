// Package be is a stand-in for a Doris backend.
package be

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// Config describes a backend.
type Config struct {
	Host    string
	Media   []agent.Medium
	RTT     time.Duration
	Version string
	Logger  *slog.Logger
}

// Backend is one BE.
type Backend struct{}

// New returns a backend that is not yet started.
func New(Config) *Backend { return &Backend{} }

// Start opens the backend's ports.
func (b *Backend) Start(context.Context) error { return errors.New("the backend is not built yet") }

// Stop closes the backend's ports, and keeps its data.
func (b *Backend) Stop() {}

// HeartbeatAddr is the address to give ALTER SYSTEM ADD BACKEND.
func (b *Backend) HeartbeatAddr() string { return "" }

// HTTPAddr is the address of Stream Load and of downloads.
func (b *Backend) HTTPAddr() string { return "" }

// ThriftAddr is the address of tasks and of ingest_binlog.
func (b *Backend) ThriftAddr() string { return "" }

// ID is the id that the FE gave the backend.
func (b *Backend) ID() int64 { return 0 }

// Client reaches the backend's /sandbox/ interface.
func (b *Backend) Client() agent.Client { return agent.Client(b.HTTPAddr()) }

// Running reports whether the backend is started.
func (b *Backend) Running() bool { return false }
