package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	statusInterval = 400 * time.Millisecond
	silenceLimit   = 2 * time.Minute // the server speaks within half of wal_sender_timeout
	linkBuffer     = 256 << 10
	maxMessage     = 1<<30 + 1<<10 // the server allocates no more
)

// link is a replication connection. It does its own framing, because pgconn cannot write
// during a read, nor tell whether a message is at hand.
type link struct {
	conn net.Conn
	in   *bufio.Reader

	confirmed atomic.Uint64
	// waiting asks for keepalives, and pings counts those that are still to come.
	waiting atomic.Bool
	pings   atomic.Int64
	// due has the status sent before its time.
	due chan struct{}
}

func newLink(ctx context.Context, conn *pgconn.PgConn) (*link, error) {
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	raw, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	return &link{conn: raw.Conn, in: bufio.NewReaderSize(raw.Conn, linkBuffer), due: make(chan struct{}, 1)}, nil
}

// start sends START_REPLICATION. After the server's refusal it can be tried again.
func (l *link) start(ctx context.Context, command string) (refusal error) {
	if err := l.send(&pgproto3.Query{String: command}); err != nil {
		return err
	}
	for {
		kind, body, err := l.receive(ctx)
		switch {
		case err != nil:
			return errors.Join(refusal, err)
		case kind == 'E':
			refusal = serverError(body)
		case kind == 'W', kind == 'Z': // CopyBothResponse, ReadyForQuery
			return refusal
		}
	}
}

// atHand reports whether a whole message can be had without waiting.
func (l *link) atHand() bool {
	if l.in.Buffered() < 5 {
		return false
	}
	header, _ := l.in.Peek(5) // it is buffered
	return l.in.Buffered() > int(binary.BigEndian.Uint32(header[1:]))
}

// receive returns a message, which is valid until the next.
func (l *link) receive(ctx context.Context) (kind byte, body []byte, err error) {
	if l.atHand() {
		return l.frame()
	}
	if err := l.conn.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = l.conn.SetReadDeadline(time.Now()) })() // it fails only if the read does
	l.waiting.Store(true)
	defer l.waiting.Store(false)
	switch kind, body, err = l.frame(); {
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the source has been silent for %v", silenceLimit)
	case err != nil:
		err = fmt.Errorf("reading the replication stream: %w", err)
	}
	return kind, body, err
}

func (l *link) frame() (kind byte, body []byte, err error) {
	header, err := l.in.Peek(5)
	if err != nil {
		return 0, nil, err
	}
	size := 1 + int(binary.BigEndian.Uint32(header[1:]))
	var message []byte
	switch {
	case size < 5 || size > maxMessage:
		return 0, nil, fmt.Errorf("a message claims %d bytes", size)
	case size > linkBuffer:
		message = make([]byte, size)
		_, err = io.ReadFull(l.in, message)
	default:
		if message, err = l.in.Peek(size); err == nil {
			_, err = l.in.Discard(size)
		}
	}
	if err != nil {
		return 0, nil, err
	}
	return message[0], message[5:], nil
}

func serverError(body []byte) error {
	var response pgproto3.ErrorResponse
	if err := response.Decode(body); err != nil {
		return err
	}
	return pgconn.ErrorResponseToPgError(&response)
}

func (l *link) send(message pgproto3.FrontendMessage) error {
	data, err := message.Encode(nil)
	if err == nil {
		err = l.conn.SetWriteDeadline(time.Now().Add(silenceLimit))
	}
	if err == nil {
		_, err = l.conn.Write(data)
	}
	return err
}

func (l *link) confirm(through lsn) {
	for {
		old := l.confirmed.Load()
		if old >= uint64(through) || l.confirmed.CompareAndSwap(old, uint64(through)) {
			return
		}
	}
}

func (l *link) hurry() {
	select {
	case l.due <- struct{}{}:
	default:
	}
}

// report sends the status until the link fails, which the next read will find; and once more at the end.
func (l *link) report(ctx context.Context) {
	ticker := time.NewTicker(statusInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		ping := false
		select {
		case <-ctx.Done():
		case <-l.due:
		case <-ticker.C:
			ping = l.waiting.Load()
		}
		if l.send(l.status(ping)) != nil {
			return
		}
	}
	_ = l.send(&pgproto3.Terminate{}) // a courtesy
}

func (l *link) status(ping bool) *pgproto3.CopyData {
	data, confirmed := []byte{'r'}, l.confirmed.Load()
	for _, n := range []uint64{confirmed, confirmed, confirmed, uint64(time.Now().UnixMicro() - epochMicros)} {
		data = binary.BigEndian.AppendUint64(data, n)
	}
	if !ping {
		return &pgproto3.CopyData{Data: append(data, 0)}
	}
	l.pings.Add(1)
	return &pgproto3.CopyData{Data: append(data, 1)}
}
