package be

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// maxBody bounds a request, since all of it is held in memory.
const maxBody = 1 << 30

// A statusError is a failure with the code that Doris gives it.
type statusError struct {
	code wire.Code
	text string
}

func (e *statusError) Error() string { return e.text }

func failure(code wire.Code, format string, args ...any) error {
	return &statusError{code: code, text: fmt.Sprintf(format, args...)}
}

func statusOf(err error) wire.Status {
	if err == nil {
		return wire.Status{}
	}
	status := wire.Status{Code: wire.InternalError, Messages: []string{err.Error()}}
	if known, ok := errors.AsType[*statusError](err); ok {
		status.Code = known.code
	}
	return status
}

func errorOf(status wire.Status) error {
	if status.Code == wire.OK {
		return nil
	}
	return &statusError{code: status.Code, text: status.Text()}
}

var codeNames = map[wire.Code]string{
	wire.Cancelled: "CANCELLED", wire.AnalysisError: "ANALYSIS_ERROR", wire.NotImplemented: "NOT_IMPLEMENTED_ERROR",
	wire.RuntimeError: "RUNTIME_ERROR", wire.InternalError: "INTERNAL_ERROR", wire.PublishTimeout: "PUBLISH_TIMEOUT",
	wire.LabelAlreadyExists: "LABEL_ALREADY_EXISTS", wire.NotFound: "NOT_FOUND", wire.NotAuthorized: "NOT_AUTHORIZED",
	wire.HTTPError: "HTTP_ERROR", wire.TabletMissing: "TABLET_MISSING", wire.NotMaster: "NOT_MASTER",
	invalidArgument: "INVALID_ARGUMENT", dataQualityError: "DATA_QUALITY_ERROR",
}

const (
	invalidArgument  wire.Code = 33
	dataQualityError wire.Code = 46
	tooManyVersions  wire.Code = -235
)

// tagged puts the name of its code before an error's text, as Doris does.
func tagged(err error) string {
	code := statusOf(err).Code
	if name, ok := codeNames[code]; ok {
		return fmt.Sprintf("[%s]%v", name, err)
	}
	return fmt.Sprintf("[E%d]%v", code, err)
}

// callMaster calls the FE that sent the last heartbeat.
func callMaster[Res, Req any](ctx context.Context, p *process, pool *wire.Client, method string, req *Req) (*Res, error) {
	master := p.master.Load()
	if master.Address.Port == 0 {
		return nil, errors.New("the backend has had no heartbeat from a master FE yet")
	}
	return call[Res](ctx, pool, master.Address, method, req)
}

// call tries twice, as a BE of Doris does: a pooled connection may be from before the peer restarted.
func call[Res, Req any](ctx context.Context, pool *wire.Client, addr wire.Address, method string, req *Req) (*Res, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	res, err := wire.Call[Res](ctx, pool, addr.String(), method, req)
	if err != nil && ctx.Err() == nil {
		res, err = wire.Call[Res](ctx, pool, addr.String(), method, req)
	}
	if err != nil {
		return nil, fmt.Errorf("%s at %s: %w", method, addr, err)
	}
	return res, nil
}

// tellMaster makes a call that returns only a status, and makes an error of a bad one.
func tellMaster[Req any](ctx context.Context, p *process, pool *wire.Client, method string, req *Req) error {
	res, err := callMaster[agent.Result](ctx, p, pool, method, req)
	if err != nil {
		return err
	}
	return errorOf(res.Status)
}

var thriftConfig = &thrift.TConfiguration{MaxMessageSize: math.MaxInt32}

// marshal encodes the sandbox's own files and messages, in Thrift's compact protocol.
func marshal(v any) []byte {
	buffer := thrift.NewTMemoryBuffer()
	_ = wire.Encode(context.Background(), thrift.NewTCompactProtocolConf(buffer, thriftConfig), v) // memory takes any write
	return buffer.Bytes()
}

func unmarshal(data []byte, v any) error {
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
	return wire.Decode(context.Background(), thrift.NewTCompactProtocolConf(buffer, thriftConfig), v)
}

// A refusal is an HTTP reply other than 200.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.body) }

// request makes one HTTP call to another BE. Its errors leave out the URL, which may hold a token.
func (p *process) request(ctx context.Context, method, target string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	reply, err := p.http.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = &refusal{status: reply.StatusCode, body: string(bytes.TrimSpace(data))}
	}
	return data, err
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	return io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
}

func writeFile(w http.ResponseWriter, data []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data)
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

// writeIndented writes JSON as Doris does for people.
func writeIndented(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "    ")
	_ = encoder.Encode(v)
}

// postPeer calls another BE of the cluster at its brpc port. How BEs pass rows is their own affair.
func (p *process) postPeer(ctx context.Context, addr, route string, req, res any) error {
	data, err := p.request(ctx, http.MethodPost, "http://"+addr+"/peer/"+route, marshal(req))
	if err != nil {
		return fmt.Errorf("backend %s: %w", addr, err)
	}
	return unmarshal(data, res)
}

func handlePeer[Req, Res any](mux *http.ServeMux, route string, handle func(context.Context, *Req) *Res) {
	mux.HandleFunc("POST /peer/"+route, func(w http.ResponseWriter, r *http.Request) {
		req := new(Req)
		data, err := readBody(w, r)
		if err = errors.Join(err, unmarshal(data, req)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writeFile(w, marshal(handle(r.Context(), req)))
	})
}
