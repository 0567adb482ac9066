// Package dbserver runs real MySQL, MariaDB and PostgreSQL servers for tests, each on a
// loopback port and in a temporary folder.
package dbserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Kind is a kind of server.
type Kind string

// The kinds of server.
const (
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	Postgres Kind = "postgres"
)

// Scheme is that of the server's URLs.
func (k Kind) Scheme() string {
	if k == MariaDB {
		return string(MySQL)
	}
	return string(k)
}

// User may do everything on a server.
const User = "tester"

// Server is a running server.
type Server struct {
	Kind     Kind
	Addr     string
	Password string

	dir      string
	settings []string
	run      []string
	process  *exec.Cmd
	stop     os.Signal
	exited   chan struct{}
}

// A recipe is how one kind of server is set up, started and stopped.
type recipe struct {
	files      map[string]string
	setUp, run []string
	stop       os.Signal
}

// ErrStart marks each error of Start, which says nothing about what is being tested.
var ErrStart = errors.New("no database server")

// Start returns once the server answers. If its programs are not installed, the error is a Missing.
// Settings are arguments for the server, such as --gtid-mode=OFF. Without any it logs rows,
// and has GTIDs.
func Start(ctx context.Context, kind Kind, settings ...string) (*Server, error) {
	return startOnFreePort(ctx, kind, settings, net.Listener.Close)
}

// startOnFreePort tries again if another process takes the port between its release and the server's bind.
func startOnFreePort(ctx context.Context, kind Kind, settings []string, release func(net.Listener) error) (*Server, error) {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		s, err := startOnce(ctx, kind, settings, release)
		if err == nil {
			return s, nil
		} else if attempt == attempts || !strings.Contains(err.Error(), "Address already in use") {
			return nil, fmt.Errorf("%w: %w", ErrStart, err)
		}
	}
}

func startOnce(ctx context.Context, kind Kind, settings []string, release func(net.Listener) error) (*Server, error) {
	dir, err := os.MkdirTemp("", "dorisync-"+string(kind)+"-")
	if err != nil {
		return nil, err
	}
	s := &Server{Kind: kind, Password: rand.Text(), dir: dir, settings: settings}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := s.start(ctx, release); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, release func(net.Listener) error) error {
	// The port is held until the server is about to take it.
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer l.Close()
	s.Addr = l.Addr().String()
	r, err := recipes[s.Kind](ctx, s, l.Addr().(*net.TCPAddr).Port)
	if err != nil {
		return err
	}
	for name, text := range r.files {
		if err := os.WriteFile(s.path(name), []byte(text), 0o644); err != nil { // the folder is private
			return err
		}
	}
	setUp, err := s.command(ctx, r.setUp)
	if err != nil {
		return err
	}
	if out, err := setUp.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", r.setUp[0], err, out)
	}

	s.run, s.stop = slices.Concat(r.run, s.settings), r.stop
	if err := release(l); err != nil {
		return err
	}
	return s.Revive(ctx)
}

// Revive starts a server again after Crash, with its data and on its port.
func (s *Server) Revive(ctx context.Context) error {
	process, err := s.command(context.WithoutCancel(ctx), s.run)
	if err != nil {
		return err
	}
	var log strings.Builder
	process.Stdout, process.Stderr = &log, &log
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait() // the log says why
	}()
	for {
		err := s.Transact(ctx, "/"+s.Kind.Scheme()) // each has a database of its own name
		if err == nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-s.exited:
			return fmt.Errorf("%s did not start:\n%s", s.run[0], &log)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) command(ctx context.Context, argv []string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = s.dir, 5*time.Second
	return cmd, confine(cmd)
}

// NewURL returns the URL of a database that does not exist yet.
func (s *Server) NewURL() *url.URL {
	return &url.URL{Scheme: s.Kind.Scheme(), User: url.UserPassword(User, s.Password), Host: s.Addr, Path: "/test_" + strings.ToLower(rand.Text()[:10])}
}

// Close stops the server and removes its files.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// Crash stops the server without a shutdown.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.stop) // fails only if it has exited
		select {
		case <-s.exited:
		case <-time.After(time.Minute):
			_ = s.process.Process.Kill()
			<-s.exited
		}
	}
}
