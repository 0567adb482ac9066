// Package loopback opens the sandbox's ports, and makes them seem far away.
package loopback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// Host is the address of the FEs and of the first BE.
const Host = "127.0.0.1"

// Free ports are picked below the range that the system gives to connections. So none of those
// takes a port while its server is down, or has yet to start.
const (
	firstPort    = 12000
	lastPort     = 32000
	portAttempts = 100
)

// They are drawn in turn, so that no other server of this process takes such a port either.
var (
	offset = rand.IntN(lastPort - firstPort)
	drawn  atomic.Int32
)

// Listen opens a TCP port, or a free one if port is zero.
func Listen(ctx context.Context, host string, port int) (net.Listener, error) {
	for attempt := 1; ; attempt++ {
		try := cmp.Or(port, firstPort+(offset+int(drawn.Add(1)))%(lastPort-firstPort))
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(try)))
		if err == nil {
			return l, nil
		}
		if attempt == portAttempts || port != 0 && !errors.Is(err, syscall.EADDRINUSE) || ctx.Err() != nil {
			return nil, fmt.Errorf("cannot open port %d on %s: %w", try, host, err)
		}
		if port != 0 {
			// A port that was just closed stays open in a child process that has yet to exec.
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// Port returns the port that l listens on.
func Port(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// Delay makes each reply on l's connections wait for rtt. A reply starts with the first write
// after a read, so a long one is delayed only once.
func Delay(l net.Listener, rtt time.Duration) net.Listener {
	if rtt <= 0 {
		return l
	}
	return &farListener{Listener: l, rtt: rtt}
}

type farListener struct {
	net.Listener
	rtt time.Duration
}

func (l *farListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &farConn{Conn: c, rtt: l.rtt}, nil
}

type farConn struct {
	net.Conn
	rtt      time.Duration
	replying atomic.Bool
}

func (c *farConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.replying.Store(false)
	}
	return n, err
}

func (c *farConn) Write(p []byte) (int, error) {
	if !c.replying.Swap(true) {
		time.Sleep(c.rtt)
	}
	return c.Conn.Write(p)
}
