package scenario

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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
)

// Build compiles dorisync into dir, with the race detector if this program has it, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "dorisync")
	argv := []string{"build", "-o", binary}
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
}

var listening = regexp.MustCompile(`(?i)(?:listen|serving).*?(127\.0\.0\.1:[1-9]\d*)\D`)

// dorisync picks a free port at each start, and logs it.
func dorisync(binary string) subject {
	return subject{
		command: func(dir string) *exec.Cmd {
			return exec.CommandContext(context.Background(), binary, "serve", "--listen", "127.0.0.1:0", "--store", filepath.Join(dir, "store.db"))
		},
		address: func(log string) string {
			if m := listening.FindStringSubmatch(log); m != nil {
				return m[1]
			}
			return ""
		},
		verdict: verdict,
	}
}

// A daemon is a subject on one store, through all its restarts.
type daemon struct {
	subject
	dir      string
	patience time.Duration
	client   *http.Client
	log      logBuffer

	mu      sync.Mutex
	process *process // nil while it is meant to be down
	kills   int
	closed  bool
}

type process struct {
	cmd    *exec.Cmd
	addr   string
	exited chan struct{}
	err    error // set before exited is closed
}

func newDaemon(s subject, patience time.Duration) (*daemon, error) {
	dir, err := os.MkdirTemp("", "dorisync-scenario-")
	return &daemon{subject: s, dir: dir, patience: patience, client: &http.Client{Transport: new(http.Transport)}}, err
}

// restart kills the daemon if it runs, starts it, and waits until it listens.
func (d *daemon) restart() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.killLocked()
	if d.closed {
		return nil
	}
	offset := len(d.log.String())
	p := &process{cmd: d.command(d.dir), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = d.dir, &d.log, &d.log
	p.cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return err
	}
	d.process = p
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	for timeout := time.After(max(d.patience, time.Minute)); ; {
		if p.addr = d.address(d.log.String()[offset:]); p.addr != "" {
			return nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-p.exited:
			return fmt.Errorf("the daemon did not start: %s", d.log.String()[offset:])
		case <-timeout:
			return errors.New("the daemon did not log the address that it listens on")
		}
	}
}

// kill is kill -9, and returns once the process is gone.
func (d *daemon) kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.killLocked()
}

func (d *daemon) killLocked() {
	if p := d.process; p != nil {
		_ = p.cmd.Process.Kill() // fails only if it has exited
		<-p.exited
		d.process = nil
		d.kills++
		fmt.Fprintln(&d.log, "---- kill -9 ----")
	}
}

// stop ends the daemon as an operator would, and returns what was wrong with any of its lives.
func (d *daemon) stop() error {
	p, _ := d.current()
	if p != nil {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // if it has exited, p.err says how
		select {
		case <-p.exited:
		case <-time.After(d.patience):
			return errors.New("the daemon ignores SIGTERM")
		}
		if p.err != nil {
			return fmt.Errorf("the daemon ended with %w", p.err)
		}
	}
	for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if _, report, found := strings.Cut(d.log.String(), sign); found {
			return fmt.Errorf("the daemon logged %s%.4000s", sign, report)
		}
	}
	return nil
}

func (d *daemon) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.killLocked()
	d.closed = true
	d.client.CloseIdleConnections()
	return os.RemoveAll(d.dir)
}

// current waits for a restart that is under way.
func (d *daemon) current() (p *process, kills int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process, d.kills
}

// crashed returns an error if the daemon has ended without being told to.
func (d *daemon) crashed() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process == nil {
		return nil
	}
	select {
	case <-d.process.exited:
		return fmt.Errorf("the daemon ended by itself: %w", cmp.Or(d.process.err, errors.New("exit status 0")))
	default:
		return nil
	}
}

// request returns the body of the daemon's reply. A nil body makes it a GET. If a fault kills
// the daemon meanwhile, its successor is asked.
func (d *daemon) request(ctx context.Context, path string, body []byte) ([]byte, error) {
	for {
		p, _ := d.current()
		if p == nil {
			return nil, errors.New("the daemon is down")
		}
		reply, err := send(ctx, d.client, "http://"+p.addr+path, body)
		if next, _ := d.current(); err == nil || next == p {
			return reply, err
		}
	}
}

func send(ctx context.Context, client *http.Client, url string, body []byte) ([]byte, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return do(client, req)
}

func do(client *http.Client, req *http.Request) ([]byte, error) {
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("HTTP status %d: %s", res.StatusCode, reply)
	}
	return reply, err
}

// call posts JSON and decodes the reply into result, unless that is nil or the reply is a refusal.
func (d *daemon) call(ctx context.Context, path string, body, result any) error {
	data, err := json.Marshal(body)
	if err == nil {
		data, err = d.request(ctx, path, data)
	}
	if err == nil {
		err = refusal(data)
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}

var errRefused = errors.New("refused")

// refusal returns the error in a reply. ccr-syncer's routes send it with status 200.
func refusal(reply []byte) error {
	outcome := struct {
		Success bool
		Message string `json:"error_msg"`
	}{Success: true}
	if json.Unmarshal(reply, &outcome) == nil && !outcome.Success {
		return fmt.Errorf("%w: %s", errRefused, outcome.Message)
	}
	return nil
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
