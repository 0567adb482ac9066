package wire

import (
	"bufio"
	"context"
	"math"
	"net"

	"github.com/apache/thrift/lib/go/thrift"
)

// A conn carries one call at a time.
type conn struct {
	net.Conn
	proto thrift.TProtocol
	calls int32 // a reply names its call by number, so that none is taken for a later one's
}

func newConn(c net.Conn) *conn {
	// A snapshot's metadata can come close to 2 GiB.
	config := &thrift.TConfiguration{MaxMessageSize: math.MaxInt32, TBinaryStrictRead: new(true)}
	transport := thrift.NewStreamTransport(bufio.NewReader(c), bufio.NewWriter(c))
	return &conn{Conn: c, proto: thrift.NewTBinaryProtocolConf(transport, config)}
}

func (c *conn) send(ctx context.Context, method string, kind thrift.TMessageType, seq int32, body any) error {
	if err := c.proto.WriteMessageBegin(ctx, method, kind, seq); err != nil {
		return err
	}
	if err := Encode(ctx, c.proto, body); err != nil {
		return err
	}
	return c.proto.Flush(ctx)
}

// Every method of Doris takes at most one argument, as field 1, and answers in field 0.
type (
	arguments[T any] struct {
		Value *T `thrift:"1"`
	}
	result[T any] struct {
		Value *T `thrift:"0"`
	}
)

// Exception is a peer's refusal to run a method at all.
type Exception struct {
	Message string `thrift:"1"`
	Type    int32  `thrift:"2"`
}

func (e *Exception) Error() string { return e.Message }

// UnknownMethod reports whether the peer lacks the method that was called.
func (e *Exception) UnknownMethod() bool { return e.Type == thrift.UNKNOWN_METHOD }
