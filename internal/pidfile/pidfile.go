// Package pidfile keeps ccr-syncer's pid files, <host>_<port>.pid, and finds their processes.
//
// A file outlives a crash or a reboot, after which its number may be anybody's. So a process
// counts only if its command line is a syncer's, and not that of another host or port.
package pidfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// ErrStale marks a file that names no running syncer.
var ErrStale = errors.New("the pid file is stale")

// Name is the name of a syncer's file.
func Name(host, port string) string { return host + "_" + port + ".pid" }

var named = regexp.MustCompile(`^(.+)_(\d+)\.pid$`)

// Lock keeps other starts and stops out of a folder of pid files, until unlock.
func Lock(ctx context.Context, dir string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another start or stop holds %s; try again", dir)
	} else if err != nil {
		return func() {}, ctx.Err() // not every file system has locks
	}
	return func() { _ = lock.Unlock() }, nil
}

// Write stores a pid.
func Write(path string, pid int) error { return os.WriteFile(path, fmt.Appendln(nil, pid), 0o644) }

// Syncer is the process that a file names.
type Syncer struct {
	Pid     int
	path    string
	process *os.Process // on Linux a handle, which no later process can inherit
}

// Find returns the syncer of a file, or an error that wraps fs.ErrNotExist or ErrStale if there is none.
func Find(path string) (*Syncer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s := &Syncer{path: path}
	if s.Pid, err = strconv.Atoi(strings.TrimSpace(string(text))); err != nil || s.Pid <= 0 {
		return nil, fmt.Errorf("invalid pid: %w", ErrStale)
	}
	if s.process, err = os.FindProcess(s.Pid); err != nil {
		return nil, err
	}
	switch args, err := s.commandLine(); {
	case err != nil:
		return nil, err
	case args == nil:
		return nil, fmt.Errorf("process %d does not exist: %w", s.Pid, ErrStale)
	case !isSyncerOf(filepath.Base(path), args):
		return nil, fmt.Errorf("pid process may not be syncer, so %d is left alone: %w", s.Pid, ErrStale)
	}
	return s, nil
}

// commandLine is nil for a process that has ended, even if nobody has waited for it.
func (s *Syncer) commandLine() ([]string, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.Pid))
	switch {
	case errors.Is(s.process.Signal(syscall.Signal(0)), os.ErrProcessDone), err == nil && len(text) == 0:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot tell what process %d is without its entry in Linux's /proc; run this as its user", s.Pid)
	}
	return strings.Split(string(text), "\x00"), nil
}

func isSyncerOf(name string, args []string) bool {
	agrees := func(flag, value string) bool {
		return slices.Contains(args, flag+value) || !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
	}
	m := named.FindStringSubmatch(name)
	return filepath.Base(args[0]) == "ccr_syncer" && (m == nil || agrees("-host=", m[1]) && agrees("-port=", m[2]))
}

// Stop asks the syncer to end, kills it if patience runs out, and removes its file.
func (s *Syncer) Stop(ctx context.Context, patience time.Duration) (killed bool, err error) {
	const afterKill = 30 * time.Second
	err = s.signal(ctx, syscall.SIGTERM, patience)
	if killed = errors.Is(err, context.DeadlineExceeded); killed {
		err = s.signal(ctx, syscall.SIGKILL, afterKill)
	}
	if err != nil {
		return killed, fmt.Errorf("failed to stop %d: %w", s.Pid, err)
	}
	return killed, Clear(ctx, s.path)
}

func (s *Syncer) signal(ctx context.Context, signal os.Signal, patience time.Duration) error {
	if err := s.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !s.ended() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// ended waits for more than an empty command line: a process loses that before it lets go of
// its port and its locks, which its last thread does.
func (s *Syncer) ended() bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid))
	return errors.Is(s.process.Signal(syscall.Signal(0)), os.ErrProcessDone) ||
		strings.Contains(string(status), "\nState:\tZ") && strings.Contains(string(status), "\nThreads:\t1\n")
}

// Clear removes a file if it is stale, and not if a new syncer has it by now.
func Clear(ctx context.Context, path string) error {
	unlock, err := Lock(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	switch _, err = Find(path); {
	case errors.Is(err, ErrStale):
		return os.Remove(path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}
