// Package realfe runs a real Doris FE, from a release's fe folder, with its state in a
// temporary directory.
package realfe

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

const (
	startTimeout = 10 * time.Minute
	startPoll    = 200 * time.Millisecond
	logTail      = 3000 // bytes
)

// Ports are an FE's ports. Zero picks a free one.
type Ports struct{ Query, RPC, HTTP int }

// Config describes an FE.
type Config struct {
	Home   string // the fe folder of a release
	Ports  Ports
	RTT    time.Duration // delays replies at Ports, behind which the FE then has ports of its own
	Logger *slog.Logger
}

// FE is a real FE, running or stopped.
type FE struct {
	config  Config
	release *release
	dir     string
	own     Ports

	mu   sync.Mutex
	stop func() // nil while it is stopped
}

// New prepares an FE. Close removes what it has written.
func New(ctx context.Context, config Config) (*FE, error) {
	r, err := openRelease(config.Home)
	if err != nil {
		return nil, err
	}
	fe := &FE{config: config, release: r}
	public, editLog := &fe.config.Ports, 0
	if err := reserve(ctx, &public.Query, &public.RPC, &public.HTTP, &editLog, &fe.own.Query, &fe.own.RPC, &fe.own.HTTP); err != nil {
		return nil, err
	}
	if config.RTT == 0 {
		fe.own = *public
	}
	if fe.dir, err = os.MkdirTemp("", "dorisync-fe-"); err != nil {
		return nil, err
	}
	conf := fmt.Sprintf("query_port = %d\nrpc_port = %d\nhttp_port = %d\nedit_log_port = %d\npriority_networks = %s/32%s",
		fe.own.Query, fe.own.RPC, fe.own.HTTP, editLog, loopback.Host, settings)
	if err := r.layOut(fe.dir, conf); err != nil {
		return nil, errors.Join(err, fe.Close())
	}
	return fe, nil
}

// reserve checks that the ports given are free, and picks the others.
func reserve(ctx context.Context, ports ...*int) error {
	for _, port := range ports {
		l, err := loopback.Listen(ctx, loopback.Host, *port)
		if err != nil {
			return err
		}
		defer l.Close()
		*port = loopback.Port(l)
	}
	return nil
}

// Ports returns the ports that clients use.
func (fe *FE) Ports() Ports { return fe.config.Ports }

// Start runs the FE, and returns once it is the master and takes SQL.
func (fe *FE) Start(ctx context.Context) error {
	fe.mu.Lock()
	defer fe.mu.Unlock()
	if fe.stop != nil {
		return nil
	}
	fe.config.Logger.Info("starting a real FE", "home", fe.release.home, "log", filepath.Join(fe.dir, "log"))
	life, cancel := context.WithCancelCause(context.Background())
	var wg sync.WaitGroup
	stop := func() {
		cancel(nil)
		wg.Wait()
	}
	wg.Go(func() { cancel(fe.run(life)) })
	err := fe.awaitReady(ctx, life)
	if err == nil {
		err = fe.relay(life, &wg)
	}
	if err != nil {
		stop()
		if ctx.Err() != nil {
			return fmt.Errorf("start the FE in %s: %w", fe.release.home, err)
		}
		return fmt.Errorf("start the FE in %s: %w%s", fe.release.home, err, fe.lastWords())
	}
	fe.stop = stop
	return nil
}

// run runs the JVM until ctx ends, or until it ends by itself.
func (fe *FE) run(ctx context.Context) error {
	output, err := os.Create(filepath.Join(fe.dir, "log", "fe.out"))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := fe.release.command(fe.dir)
	cmd.Stdout, cmd.Stderr = output, output
	runtime.LockOSThread() // see tie
	defer runtime.UnlockOSThread()
	tie(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	_ = cmd.Wait() // an FE has no good way to end
	err = fmt.Errorf("it ended with %s", cmd.ProcessState)
	if ctx.Err() == nil {
		fe.config.Logger.Error("the real FE has stopped by itself", "error", err, "log", filepath.Join(fe.dir, "log"))
	}
	return err
}

func (fe *FE) awaitReady(ctx, life context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.Logger = "root", "tcp", address(fe.own.Query), &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	for {
		err := setVariables(ctx, db)
		if err == nil {
			err = dial(ctx, fe.own.RPC, fe.own.HTTP)
		}
		if err == nil {
			return nil
		}
		select {
		case <-time.After(startPoll):
		case <-life.Done():
			return context.Cause(life)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

func setVariables(ctx context.Context, db *sql.DB) error {
	const unknownVariable = "Unknown system variable" // to an older FE
	for _, assignment := range variables {
		if _, err := db.ExecContext(ctx, "SET GLOBAL "+assignment); err != nil && !strings.Contains(err.Error(), unknownVariable) {
			return err
		}
	}
	return nil
}

func address(port int) string { return net.JoinHostPort(loopback.Host, strconv.Itoa(port)) }

func dial(ctx context.Context, ports ...int) error {
	for _, port := range ports {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(port))
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
	return nil
}

func (fe *FE) relay(ctx context.Context, wg *sync.WaitGroup) error {
	if fe.config.RTT == 0 {
		return nil
	}
	public := fe.config.Ports
	for from, to := range map[int]int{public.Query: fe.own.Query, public.RPC: fe.own.RPC, public.HTTP: fe.own.HTTP} {
		l, err := loopback.Listen(ctx, loopback.Host, from)
		if err != nil {
			return err
		}
		wg.Go(func() { loopback.Relay(ctx, loopback.Delay(l, fe.config.RTT), address(to)) })
	}
	return nil
}

// lastWords quotes the ends of the FE's logs, which Close is about to remove.
func (fe *FE) lastWords() string {
	var words strings.Builder
	for _, name := range []string{"fe.warn.log", "fe.out"} {
		if data, _ := os.ReadFile(filepath.Join(fe.dir, "log", name)); len(data) > 0 {
			fmt.Fprintf(&words, "\nthe end of %s:\n%s", name, data[max(0, len(data)-logTail):])
		}
	}
	return words.String()
}

// Stop kills the FE, and keeps its metadata.
func (fe *FE) Stop() {
	fe.mu.Lock()
	defer fe.mu.Unlock()
	if fe.stop != nil {
		fe.stop()
		fe.stop = nil
	}
}

// Close stops the FE and removes its metadata and its logs.
func (fe *FE) Close() error {
	fe.Stop()
	return os.RemoveAll(fe.dir)
}
