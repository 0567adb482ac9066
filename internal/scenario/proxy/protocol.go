package proxy

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Protocol is what a listener's clients speak: Thrift, MySQL or HTTP.
type Protocol interface {
	read(context.Context, *bufio.Reader) (request, error)
	refuse(context.Context, io.Writer, request, wire.Status) error
	accepted(replyStart []byte) bool
}

type request struct {
	raw  []byte
	text string // empty for what is no call, such as a login
	seq  int32
}

// Thrift is the unframed binary protocol of FEs and BEs. A call's text is its method.
type Thrift struct{}

func binaryProtocol(t *thrift.StreamTransport) thrift.TProtocol {
	return thrift.NewTBinaryProtocolConf(t, &thrift.TConfiguration{MaxMessageSize: math.MaxInt32})
}

func (Thrift) read(ctx context.Context, r *bufio.Reader) (request, error) {
	var raw bytes.Buffer
	p := binaryProtocol(&thrift.StreamTransport{Reader: io.TeeReader(r, &raw)})
	method, _, seq, err := p.ReadMessageBegin(ctx)
	if err == nil {
		err = wire.Decode(ctx, p, &struct{}{})
	}
	return request{raw: raw.Bytes(), text: method, seq: seq}, err
}

func (Thrift) refuse(ctx context.Context, w io.Writer, req request, status wire.Status) error {
	return writeReply(ctx, w, req.text, req.seq, reply[wire.Result]{wire.Result{Status: status}})
}

type reply[T any] struct {
	Value T `thrift:"0"`
}

func writeReply(ctx context.Context, w io.Writer, method string, seq int32, body any) error {
	p := binaryProtocol(thrift.NewStreamTransportW(w))
	if err := p.WriteMessageBegin(ctx, method, thrift.REPLY, seq); err != nil {
		return err
	}
	if err := wire.Encode(ctx, p, body); err != nil {
		return err
	}
	return p.Flush(ctx)
}

func rewriteBinlogs(ctx context.Context, r io.Reader, edit func(*wire.Binlog)) ([]byte, error) {
	p := binaryProtocol(thrift.NewStreamTransportR(r))
	var body reply[wire.GetBinlogResult]
	method, _, seq, err := p.ReadMessageBegin(ctx)
	if err == nil {
		err = wire.Decode(ctx, p, &body)
	}
	if err != nil {
		return nil, err
	}
	for i := range body.Value.Binlogs {
		edit(&body.Value.Binlogs[i])
	}
	var out bytes.Buffer
	err = writeReply(ctx, &out, method, seq, body)
	return out.Bytes(), err
}

func (Thrift) accepted([]byte) bool { return true }

// MySQL is the protocol of an FE's query port. A call's text is its statement, without
// a leading comment.
type MySQL struct{}

const (
	headerSize  = 4 // three bytes of length, and a sequence number
	comQuery    = 0x03
	errorPacket = 0xff
)

func (MySQL) read(_ context.Context, r *bufio.Reader) (request, error) {
	header, err := r.Peek(headerSize)
	if err != nil {
		return request{}, err
	}
	req := request{raw: make([]byte, headerSize+int(header[0])+int(header[1])<<8+int(header[2])<<16)}
	if _, err := io.ReadFull(r, req.raw); err != nil {
		return request{}, err
	}
	if body := req.raw[headerSize:]; req.raw[3] == 0 && len(body) > 0 && body[0] == comQuery {
		req.text = strings.TrimSpace(string(body[1:]))
		if _, rest, ok := strings.Cut(req.text, "*/"); ok && strings.HasPrefix(req.text, "/*") {
			req.text = strings.TrimSpace(rest)
		}
	}
	return req, nil
}

func (MySQL) refuse(_ context.Context, w io.Writer, _ request, status wire.Status) error {
	// 0x0451 is error 1105, which Doris uses for nearly everything.
	body := append([]byte{errorPacket, 0x51, 0x04}, "#HY000errCode = 2, detailMessage = "+status.Text()...)
	n := len(body)
	_, err := w.Write(append([]byte{byte(n), byte(n >> 8), byte(n >> 16), 1}, body...))
	return err
}

func (MySQL) accepted(start []byte) bool {
	return len(start) <= headerSize || start[headerSize] != errorPacket
}

// HTTP is the protocol of a BE's download port. A call's text is its method and URL.
type HTTP struct{}

func (HTTP) read(_ context.Context, r *bufio.Reader) (request, error) {
	req, err := http.ReadRequest(r)
	if err != nil {
		return request{}, err
	}
	var raw bytes.Buffer
	err = req.Write(&raw)
	return request{raw: raw.Bytes(), text: req.Method + " " + req.RequestURI}, err
}

func (HTTP) refuse(_ context.Context, w io.Writer, _ request, status wire.Status) error {
	_, err := fmt.Fprintf(w, "HTTP/1.1 500 %s\r\nContent-Length: 0\r\n\r\n", status.Text())
	return err
}

func (HTTP) accepted([]byte) bool { return true }
