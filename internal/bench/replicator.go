package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

// A replicator is a program under measurement.
type replicator struct {
	name, binary string
	args         func(port string) []string
	backlog      int // loads
	// dozes says that a resumed job sleeps until its next tick. That wait would weigh too much
	// in a short backlog, so it is not counted.
	dozes bool
	// tableJobs is how many of them it gets, and recopy has it copy the spare table again.
	tableJobs int
	recopy    func(context.Context, *rig) error
}

func (c config) dorisync(binary string) replicator {
	recopy := func(ctx context.Context, r *rig) error { return r.job.Recopy(ctx, spareTable) }
	return replicator{name: "dorisync", binary: binary, backlog: c.loads, tableJobs: c.jobs, recopy: recopy, args: func(port string) []string {
		return []string{"serve", "--listen", net.JoinHostPort(loopback.Host, port)}
	}}
}

func (c config) peers() ([]replicator, error) {
	if c.peer == "" {
		return nil, nil
	}
	binary, err := filepath.Abs(c.peer)
	if err == nil {
		_, err = exec.LookPath(binary)
	}
	if err != nil {
		return nil, fmt.Errorf("--ccr-syncer takes the path of a ccr_syncer binary: %w", err)
	}
	// It takes no order for one table, but answers this change with a copy.
	recopy := func(ctx context.Context, r *rig) error {
		return r.pair.Exec(ctx, "ALTER TABLE "+spareTable+" MODIFY COLUMN load_id BIGINT")
	}
	return []replicator{{name: "ccr-syncer", binary: binary, backlog: c.peerLoads, dozes: true, tableJobs: c.peerJobs, recopy: recopy, args: func(port string) []string {
		return []string{"-host", loopback.Host, "-port", port, "-log_level", "info"}
	}}}, nil
}

// start returns once the replicator listens. If it ever exits, abort is called with the reason.
func (r replicator) start(ctx context.Context, abort context.CancelCauseFunc) (*process, error) {
	l, err := loopback.Listen(ctx, loopback.Host, 0)
	if err != nil {
		return nil, err
	}
	if err := l.Close(); err != nil {
		return nil, err
	}
	p, err := launch(r.name, exec.CommandContext(ctx, r.binary, r.args(strconv.Itoa(loopback.Port(l)))...), abort)
	if err != nil {
		return nil, err
	}
	p.addr = l.Addr().String()
	if err := p.awaitListening(ctx); err != nil {
		return nil, errors.Join(p.explain(err), p.close())
	}
	return p, nil
}
