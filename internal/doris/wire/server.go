package wire

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"
)

// Server answers Thrift calls. Its zero value is ready for Handle.
type Server struct {
	methods map[string]method
}

// A method reads its arguments and returns the body of its reply.
type method func(context.Context, thrift.TProtocol) (any, error)

// Handle registers a method; call it before Serve. An error from handle closes the
// connection without a reply, as an uncaught exception does in Doris.
func Handle[Req, Res any](s *Server, name string, handle func(context.Context, *Req) (*Res, error)) {
	if s.methods == nil {
		s.methods = map[string]method{}
	}
	s.methods[name] = func(ctx context.Context, p thrift.TProtocol) (any, error) {
		args := arguments[Req]{Value: new(Req)}
		if err := Decode(ctx, p, &args); err != nil {
			return nil, err
		}
		res, err := handle(ctx, args.Value)
		return result[Res]{res}, err
	}
}

type peerKey struct{}

// Peer returns the address of the client whose call a handler is serving.
func Peer(ctx context.Context) net.Addr {
	addr, _ := ctx.Value(peerKey{}).(net.Addr)
	return addr
}

// Serve answers calls until ctx ends, then closes l and waits for its handlers.
// A handler runs on when its client hangs up.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		nc, err := l.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		wg.Go(func() {
			defer func() { _ = nc.Close() }()
			defer context.AfterFunc(ctx, func() { _ = nc.Close() })()
			ctx, c := context.WithValue(ctx, peerKey{}, nc.RemoteAddr()), newConn(nc)
			for {
				if s.answer(ctx, c) != nil {
					return
				}
			}
		})
	}
}

func (s *Server) answer(ctx context.Context, c *conn) error {
	name, _, seq, err := c.proto.ReadMessageBegin(ctx)
	if err != nil {
		return err
	}
	run, ok := s.methods[name]
	if !ok {
		if err := Decode(ctx, c.proto, &struct{}{}); err != nil {
			return err
		}
		refusal := Exception{Message: fmt.Sprintf("Invalid method name: '%s'", name), Type: thrift.UNKNOWN_METHOD}
		return c.send(ctx, name, thrift.EXCEPTION, seq, refusal)
	}
	body, err := run(ctx, c.proto)
	if err != nil {
		return err
	}
	return c.send(ctx, name, thrift.REPLY, seq, body)
}
