package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

// A process is a running replicator. Its store and its log are in a folder of its own.
type process struct {
	addr, dir string
	cmd       *exec.Cmd
	exited    chan struct{}
}

func launch(name string, cmd *exec.Cmd, abort context.CancelCauseFunc) (p *process, err error) {
	p = &process{cmd: cmd, exited: make(chan struct{})}
	if p.dir, err = os.MkdirTemp("", "dorisync-bench-"); err != nil {
		return nil, err
	}
	log, err := os.Create(p.logPath())
	if err == nil {
		defer log.Close()
		cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	go func() {
		_ = cmd.Wait() // ProcessState tells how it ended
		abort(fmt.Errorf("%s ended: %s", name, cmd.ProcessState))
		close(p.exited)
	}()
	return p, nil
}

func (p *process) logPath() string { return filepath.Join(p.dir, "log") }

func (p *process) awaitListening(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.addr); err == nil {
			return conn.Close()
		}
		if err := clock.Sleep(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("wait for %s to open: %w", p.addr, err)
		}
	}
}

// explain adds the end of the log to an error.
func (p *process) explain(err error) error {
	const shown = 15
	text, _ := os.ReadFile(p.logPath()) // err stands without it
	if len(text) == 0 {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return fmt.Errorf("%w\nits log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-shown):], "\n"))
}

func (p *process) close() error {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
	return os.RemoveAll(p.dir)
}
