// Package wire is a connection to MySQL or MariaDB whose packets are read in place.
// The login is go-mysql's.
package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/dorisync/dorisync/internal/job"
)

const (
	loginTimeout = 30 * time.Second
	bufferBytes  = 256 << 10
	maxFrame     = 1<<24 - 1
)

// The first bytes of replies.
const (
	okHeader    = 0x00
	eofHeader   = 0xfe
	errorHeader = 0xff
)

var errMalformed = errors.New("the source has sent a malformed packet")

// Error is a server's refusal. The connection is still good after it.
type Error struct {
	Code    uint16
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Code) }

// Is reports whether err is a refusal with one of these codes.
func Is(err error, codes ...uint16) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// Conn is a connection. Only Close may be called concurrently.
type Conn struct {
	// Patience is how long the server may stay silent.
	Patience time.Duration

	socket net.Conn
	stream net.Conn // the socket, or TLS over it
	in     *bufio.Reader
	large  []byte // holds what does not fit the buffer
}

// Dial connects and logs in, with no default database.
func Dial(ctx context.Context, to job.Endpoint) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	address := net.JoinHostPort(to.Host, strconv.Itoa(to.QueryPort))
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("connect to the source: %w", err)
	}
	c := &Conn{Patience: time.Minute, socket: socket}
	if err := c.During(ctx, func() error { return c.login(ctx, to) }); err != nil {
		c.Close()
		return nil, fmt.Errorf("log in to %s as %s: %w", address, to.User, err)
	}
	c.in = bufio.NewReaderSize(patient{c}, bufferBytes)
	return c, nil
}

func (c *Conn) login(ctx context.Context, to job.Endpoint) (err error) {
	secure, err := to.TLS.Config(to.Host)
	if err != nil {
		return err
	}
	defer func() {
		if recover() != nil { // the library trusts the lengths in a greeting
			err = errors.New("the server does not speak MySQL's protocol; check the port")
		}
	}()
	dialed := func(context.Context, string, string) (net.Conn, error) { return c.socket, nil }
	session, err := client.ConnectWithDialer(ctx, "tcp", "", to.User, to.Password, "", dialed, func(session *client.Conn) error {
		session.BufferSize = 4 << 10
		session.SetTLSConfig(secure)
		session.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
		session.SetAttributes(map[string]string{"program_name": "dorisync"})
		return session.SetCollation("utf8mb4_general_ci")
	})
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return &Error{refusal.Code, refusal.Message}
	} else if err != nil {
		return err
	}
	c.stream = session.Conn.Conn
	return nil
}

// During runs work, and closes the connection if ctx ends first.
func (c *Conn) During(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, c.Close)
	err := work()
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

// Close hangs up.
func (c *Conn) Close() { _ = c.socket.Close() }

// Quit says goodbye first, which keeps an aborted connection out of the server's log.
func (c *Conn) Quit() {
	c.Patience = time.Second
	_ = c.Send(mysql.COM_QUIT, nil) // it may have gone already
	c.Close()
}

// patient gives each read its own deadline, so time in which nobody reads does not count.
type patient struct{ *Conn }

func (p patient) Read(b []byte) (int, error) {
	if err := p.stream.SetReadDeadline(time.Now().Add(p.Patience)); err != nil {
		return 0, err
	}
	return p.stream.Read(b)
}

// Send starts a command.
func (c *Conn) Send(command byte, body []byte) error {
	if len(body)+1 >= maxFrame {
		return fmt.Errorf("a request of %d bytes is too long for the source", len(body))
	}
	packet := binary.LittleEndian.AppendUint32(make([]byte, 0, 5+len(body)), uint32(1+len(body)))
	err := c.stream.SetWriteDeadline(time.Now().Add(c.Patience))
	if err == nil {
		_, err = c.stream.Write(append(append(packet, command), body...))
	}
	return lost(err)
}

func lost(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the connection to the source is lost: %w", err)
}

// Buffered reports whether more has arrived than has been read.
func (c *Conn) Buffered() bool { return c.in.Buffered() > 0 }

// Frame returns up to 16 MB of a packet, and whether it goes on in the next frame.
// Like all that a Conn returns as bytes, they are valid until it reads again.
func (c *Conn) Frame() (data []byte, more bool, err error) { return c.frameAfter(0) }

// frameAfter reads a frame, and returns it behind the first bytes of c.large.
func (c *Conn) frameAfter(keep int) (data []byte, more bool, err error) {
	header, err := c.take(4)
	if err != nil {
		return nil, false, err
	}
	size := int(binary.LittleEndian.Uint32(header) & maxFrame)
	if keep == 0 && size <= bufferBytes {
		if cap(c.large) > 4*bufferBytes {
			c.large = nil
		}
		data, err = c.take(size)
		return data, false, err
	}
	c.large = slices.Grow(c.large[:keep], size)[:keep+size]
	_, err = io.ReadFull(c.in, c.large[keep:])
	return c.large, size == maxFrame, lost(err)
}

func (c *Conn) take(n int) ([]byte, error) {
	data, err := c.in.Peek(n)
	if err == nil {
		_, err = c.in.Discard(n)
	}
	return data, lost(err)
}

// Rest returns the whole of a packet whose first frame has said that there is more.
func (c *Conn) Rest() (data []byte, err error) {
	for more := true; more && err == nil; {
		data, more, err = c.frameAfter(len(c.large))
	}
	return data, err
}

// First returns a packet's first frame, which is not empty. It turns a refusal into an
// Error, and the end of a list into io.EOF.
func (c *Conn) First() (data []byte, more bool, err error) {
	switch data, more, err = c.Frame(); {
	case err != nil:
		return nil, false, err
	case len(data) == 0 || data[0] == errorHeader && len(data) < 9:
		return nil, false, errMalformed
	case data[0] == errorHeader: // the code, the SQL state, the message
		return nil, false, &Error{binary.LittleEndian.Uint16(data[1:]), string(data[9:])}
	case data[0] == eofHeader && len(data) < 9:
		return nil, false, io.EOF
	}
	return data, more, nil
}

func (c *Conn) packet() ([]byte, error) {
	data, more, err := c.First()
	if more {
		return c.Rest()
	}
	return data, err
}
