// Package be is a stand-in for a Doris backend, which serves a real FE and the stand-in FE alike.
//
// It speaks Doris's protocols on the four ports of a BE, and keeps real rows in memory. What is
// its own is under /sandbox/ on its HTTP port: see package agent.
package be

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

const (
	callTimeout    = 60 * time.Second
	maxConnections = 64
)

// Config describes a backend.
type Config struct {
	Host     string         // a loopback address; default 127.0.0.1
	Media    []agent.Medium // a disk for each; default HDD
	RTT      time.Duration  // delays the replies to ingests, downloads and Stream Loads
	Version  string         // the Doris release to act as; empty is current
	Settings agent.Settings // until they are configured
	Logger   *slog.Logger
}

// The ports of a BE.
const (
	heartbeatPort = iota
	thriftPort
	httpPort
	brpcPort
	portCount
)

// Backend is one BE. Its data outlasts Stop and Start.
type Backend struct {
	config Config
	log    *slog.Logger
	ports  [portCount]int // chosen by the first Start

	master        atomic.Pointer[agent.MasterInfo] // from the last heartbeat
	settings      atomic.Pointer[agent.Settings]
	reportVersion atomic.Int64
	lastID        atomic.Int64

	tablets   catalog
	txns      txnTable
	snapshots snapshotStore
	files     downloadedFiles
	faults    faults
	counters  counters
	errorLogs errorLogs

	lifecycle sync.Mutex
	running   atomic.Pointer[process]
}

// A process is a backend from one Start to the next Stop: all that a crash would lose.
type process struct {
	*Backend
	ctx     context.Context
	cancel  context.CancelFunc
	started time.Time

	workMu sync.RWMutex // keeps work from growing while Stop waits for it
	work   sync.WaitGroup

	// A load's commit waits for finishTask, so the two must not queue for one pool.
	agentRPC, loadRPC *wire.Client
	http              *http.Client

	newMaster chan struct{}
	tasks     taskSet
	queries   queryTable
}

// New returns a backend that is not yet started.
func New(config Config) *Backend {
	if config.Host == "" {
		config.Host = loopback.Host
	}
	if len(config.Media) == 0 {
		config.Media = []agent.Medium{agent.HDD}
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	b := &Backend{config: config, log: config.Logger}
	b.master.Store(&agent.MasterInfo{})
	b.settings.Store(&config.Settings)
	b.reportVersion.Store(time.Now().Unix() * 100_000)
	return b
}

// Start opens the backend's ports, the same ones each time. It runs until Stop.
func (b *Backend) Start(ctx context.Context) error {
	b.lifecycle.Lock()
	defer b.lifecycle.Unlock()
	if b.Running() {
		return nil
	}
	listeners, err := b.listen(ctx)
	if err != nil {
		return err
	}
	p := &process{
		Backend: b, started: time.Now(), newMaster: make(chan struct{}, 1),
		agentRPC: wire.NewClient(maxConnections), loadRPC: wire.NewClient(maxConnections),
		http: &http.Client{Timeout: callTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 4 * maxConnections}},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.serveThrift(listeners[heartbeatPort], p.heartbeatService())
	p.serveThrift(listeners[thriftPort], p.backendService())
	p.serveHTTP(listeners[httpPort], p.httpRoutes())
	p.serveHTTP(listeners[brpcPort], p.brpcRoutes())
	p.spawn(p.reportLoop)
	b.running.Store(p)
	return nil
}

func (b *Backend) listen(ctx context.Context) ([]net.Listener, error) {
	var listeners []net.Listener
	for i, port := range b.ports {
		l, err := loopback.Listen(ctx, b.config.Host, port)
		if err != nil {
			for _, l := range listeners {
				_ = l.Close()
			}
			return nil, fmt.Errorf("start a backend: %w", err)
		}
		if listeners = append(listeners, l); port == 0 {
			b.ports[i] = loopback.Port(l)
		}
	}
	return listeners, nil
}

// Stop ends the backend as a crash would. Rowsets that were stored, published or not, are kept.
func (b *Backend) Stop() {
	b.lifecycle.Lock()
	defer b.lifecycle.Unlock()
	p := b.running.Swap(nil)
	if p == nil {
		return
	}
	p.workMu.Lock()
	p.cancel()
	p.workMu.Unlock()
	p.work.Wait()
	p.agentRPC.Close()
	p.loadRPC.Close()
	p.http.CloseIdleConnections()
	b.txns.forgetUnfinished()
}

// Running reports whether the backend is started.
func (b *Backend) Running() bool { return b.running.Load() != nil }

// ID is the id that the FE gave the backend, or zero before the first heartbeat.
func (b *Backend) ID() int64 { return b.master.Load().BackendID }

// HeartbeatAddr is the address to give ALTER SYSTEM ADD BACKEND.
func (b *Backend) HeartbeatAddr() string { return b.addr(heartbeatPort) }

// ThriftAddr is the address of tasks and of ingest_binlog.
func (b *Backend) ThriftAddr() string { return b.addr(thriftPort) }

// HTTPAddr is the address of Stream Load and of downloads.
func (b *Backend) HTTPAddr() string { return b.addr(httpPort) }

// Client reaches the backend's /sandbox/ interface.
func (b *Backend) Client() agent.Client { return agent.Client(b.HTTPAddr()) }

func (b *Backend) addr(port int) string {
	return net.JoinHostPort(b.config.Host, strconv.Itoa(b.ports[port]))
}

// enter counts one more piece of work for Stop to wait for, unless that has begun.
func (p *process) enter() bool {
	p.workMu.RLock()
	defer p.workMu.RUnlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.work.Add(1)
	return true
}

func (p *process) spawn(f func()) {
	if p.enter() {
		go func() {
			defer p.work.Done()
			f()
		}()
	}
}

func (p *process) serveThrift(l net.Listener, s *wire.Server) {
	p.spawn(func() {
		defer l.Close() // Serve closes it too, but may return before the port is free
		if err := s.Serve(p.ctx, l); err != nil {
			p.log.Error("a Thrift port stopped", "addr", l.Addr(), "error", err)
		}
	})
}

func (p *process) serveHTTP(l net.Listener, routes http.Handler) {
	server := &http.Server{
		ReadHeaderTimeout: callTimeout,
		Protocols:         new(http.Protocols),
		BaseContext:       func(net.Listener) context.Context { return p.ctx },
		ErrorLog:          slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !p.enter() {
				panic(http.ErrAbortHandler)
			}
			defer p.work.Done()
			routes.ServeHTTP(w, r)
		}),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // gRPC
	p.spawn(func() {
		<-p.ctx.Done()
		_ = server.Close()
	})
	p.spawn(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error("an HTTP port stopped", "addr", l.Addr(), "error", err)
		}
	})
}

func (p *process) backendService() *wire.Server {
	s := new(wire.Server)
	wire.Handle(s, "submit_tasks", p.submitTasks)
	wire.Handle(s, "get_tablet_stat", p.tabletStats)
	wire.Handle(s, "make_snapshot", p.makeSnapshotCall)
	wire.Handle(s, "release_snapshot", p.releaseSnapshotCall)
	wire.Handle(s, "ingest_binlog", p.ingestBinlog)
	wire.Handle(s, "query_ingest_binlog", p.queryIngestBinlog)
	handleIdleCalls(s)
	return s
}

func (p *process) httpRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/_binlog/_download", p.far(p.serveBinlog))
	mux.HandleFunc("GET /api/_tablet/_download", p.far(p.serveSnapshot))
	mux.HandleFunc("GET /api/show_config", p.far(p.showConfig))
	mux.HandleFunc("GET /api/compaction/show", p.far(p.showCompaction))
	mux.HandleFunc("GET /api/health", p.far(health))
	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load", p.far(p.serveStreamLoad))
	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load_2pc", p.far(p.serveTwoPhase))
	mux.HandleFunc("PUT /api/{db}/_stream_load_2pc", p.far(p.serveTwoPhase))
	mux.HandleFunc("GET /api/_load_error_log", p.far(p.errorLogs.serve))
	p.handleControl(mux)
	return mux
}

// far delays a handler by the round-trip time.
func (p *process) far(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		clock.Slept(r.Context(), p.config.RTT)
		handle(w, r)
	}
}
