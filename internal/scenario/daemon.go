package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// Build compiles dorisync into dir, with the race detector if this program has it, and returns its path.
func Build(ctx context.Context, dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "dorisync")
	argv := append([]string{"build", "-o", binary}, flags...)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		argv = append(argv, "-race")
	}
	out, err := exec.CommandContext(ctx, "go", append(argv, "github.com/dorisync/dorisync/cmd/dorisync")...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build the daemon: %w\n%s", err, out)
	}
	return binary, nil
}

// A subject is a replicator to test.
type subject struct {
	command func(dir string) *exec.Cmd
	address func(log string) string // empty until it listens
	verdict action
	// unprivileged gives its jobs the least privileges, and not the runner's own account.
	unprivileged bool
}

const storeFile = "store.db"

var listening = regexp.MustCompile(`(?i)(?:listen|serving).*?(127\.0\.0\.1:[1-9]\d*)\D`)

// dorisync picks a free port at each start, and logs it.
func dorisync(binary string) subject {
	return subject{
		command: func(dir string) *exec.Cmd {
			return exec.CommandContext(context.Background(), binary, "serve", "--listen", "127.0.0.1:0", "--store", filepath.Join(dir, storeFile))
		},
		address: func(log string) string {
			if m := listening.FindStringSubmatch(log); m != nil {
				return m[1]
			}
			return ""
		},
		verdict: verdict, unprivileged: true,
	}
}

// A daemon is a subject on one store, through all its restarts. It is one process, unless
// the script asks for more nodes.
type daemon struct {
	subject
	dir      string
	patience time.Duration
	client   *http.Client
	log      logBuffer

	mu      sync.Mutex
	members []*member
	asked   *member // gets the requests, while it can answer
	kills   int
	closed  bool
}

// A member is one node of a daemon, through all its restarts.
type member struct {
	number  int
	flags   []string
	process *process        // nil while it is meant to be down
	relay   *dbserver.Relay // its way to the store; nil for SQLite

	suspended, cutOff bool
}

type process struct {
	cmd    *exec.Cmd
	addr   string
	exited chan struct{}
	err    error // set before exited is closed
}

func newDaemon(s subject, patience time.Duration) (*daemon, error) {
	dir, err := os.MkdirTemp("", "dorisync-scenario-")
	only := &member{number: 1}
	return &daemon{
		subject: s, dir: dir, patience: patience, client: &http.Client{Transport: new(http.Transport)}, members: []*member{only}, asked: only,
	}, err
}

// each runs do for all nodes, under the lock that the methods on one node need.
func (d *daemon) each(do func(*member) error) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		err = errors.Join(err, do(m))
	}
	return err
}

// restart kills the nodes that run, starts all, and waits until they listen.
func (d *daemon) restart() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		d.killNode(m)
	}
	for _, m := range d.members {
		err = errors.Join(err, d.startNode(m))
	}
	return err
}

func (d *daemon) startNode(m *member) error {
	d.killNode(m)
	if d.closed {
		return nil
	}
	var own logBuffer
	p := &process{cmd: d.command(d.dir), exited: make(chan struct{})}
	out := io.MultiWriter(&own, &d.log)
	if len(d.members) > 1 {
		out = io.MultiWriter(&own, prefixed{fmt.Sprintf("[%d] ", m.number), &d.log})
	}
	p.cmd.Args = append(p.cmd.Args, m.flags...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = d.dir, out, out
	p.cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return err
	}
	m.process = p
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	for timeout := time.After(max(d.patience, time.Minute)); ; {
		if p.addr = d.address(own.String()); p.addr != "" {
			return nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-p.exited:
			return fmt.Errorf("the daemon did not start: %s", &own)
		case <-timeout:
			return errors.New("the daemon did not log the address that it listens on")
		}
	}
}

// kill is kill -9, and returns once the processes are gone.
func (d *daemon) kill() {
	_ = d.each(func(m *member) error { d.killNode(m); return nil })
}

func (d *daemon) killNode(m *member) {
	if p := m.process; p != nil {
		_ = p.cmd.Process.Kill() // fails only if it has exited
		<-p.exited
		m.process, m.suspended = nil, false
		d.kills++
		fmt.Fprintf(&d.log, "---- kill -9, node %d ----\n", m.number)
	}
}

// stop ends the daemon as an operator would, and returns what was wrong with any of its lives.
func (d *daemon) stop() error {
	if err := d.each(d.stopNode); err != nil {
		return err
	}
	for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: ", "goroutines are left", plantedPassword} {
		if _, report, found := strings.Cut(d.log.String(), sign); found {
			return fmt.Errorf("the daemon logged %s%.4000s", sign, report)
		}
	}
	return nil
}

func (d *daemon) stopNode(m *member) error {
	p := m.process
	if p == nil {
		return nil
	}
	_ = errors.Join(p.cmd.Process.Signal(syscall.SIGTERM), m.suspend(false)) // if it has exited, p.err says how
	select {
	case <-p.exited:
	case <-time.After(d.patience):
		return errors.New("the daemon ignores SIGTERM")
	}
	if m.process = nil; p.err != nil {
		return fmt.Errorf("the daemon ended with %w", p.err)
	}
	return nil
}

func (m *member) suspend(suspended bool) error {
	if m.process == nil || m.suspended == suspended {
		return nil
	}
	m.suspended = suspended
	return suspend(m.process.cmd.Process, suspended)
}

// answers reports whether a node can answer a request.
func (m *member) answers() bool { return m.process != nil && !m.suspended && !m.cutOff }

func (d *daemon) close() error {
	_ = d.each(func(m *member) error {
		d.killNode(m)
		d.closed = true
		return nil
	})
	d.client.CloseIdleConnections()
	return os.RemoveAll(d.dir)
}

// current returns the process to send requests to. It waits for a restart that is under way.
func (d *daemon) current() (p *process, kills int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range append([]*member{d.asked}, d.members...) {
		if m.answers() {
			return m.process, d.kills
		}
	}
	return nil, d.kills
}

// crashed returns an error if a node has ended without being told to.
func (d *daemon) crashed() error {
	return d.each(func(m *member) error {
		if m.process == nil {
			return nil
		}
		select {
		case <-m.process.exited:
			return fmt.Errorf("the daemon ended by itself: %w", cmp.Or(m.process.err, errors.New("exit status 0")))
		default:
			return nil
		}
	})
}

// prefixed marks a node's lines in the log that all share.
type prefixed struct {
	prefix string
	io.Writer
}

func (w prefixed) Write(p []byte) (int, error) {
	var marked strings.Builder
	for line := range strings.Lines(string(p)) {
		marked.WriteString(w.prefix + line)
	}
	_, err := io.WriteString(w.Writer, marked.String())
	return len(p), err
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
