package doris

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Load is one Stream Load into a Unique Key table. It is strict: a value that does not fit
// its column fails all of it. Times are in UTC.
type Load struct {
	Database, Table, Label string
	// Columns name the fields of each line, up to the delete sign.
	Columns []string
	// Partial keeps the values of the table's other columns, which otherwise get their defaults.
	Partial bool
	// OnePhase commits at once. Otherwise the load awaits CommitLoad or AbortLoad.
	OnePhase bool
	// Sequence, if set, is a LARGEINT for the hidden sequence column of every row.
	Sequence string
	// Timeout is when Doris gives up on the load. The default is ten minutes.
	Timeout time.Duration
	// Body holds lines that end with EndRow. It is streamed, and not read after StreamLoad has
	// returned. It must not block for long, unless it is an io.PipeReader: that is closed
	// with the load's error, for its writer to see.
	Body io.Reader
}

// Loaded is a load that Doris has precommitted or, in one phase, committed.
type Loaded struct{ TxnID, Rows int64 }

// StreamLoad sends a load. After an error that is Passing its transaction may be in any state.
func (c *Cluster) StreamLoad(ctx context.Context, l Load) (_ Loaded, err error) {
	l.Timeout = cmp.Or(l.Timeout, bulkTimeout)
	ctx, cancel := bound(ctx, l.Timeout+callTimeout)
	defer cancel()
	body := &loadBody{from: l.Body}
	stop := context.AfterFunc(ctx, func() { body.end(context.Cause(ctx)) })
	defer func() { stop(); body.end(err) }()

	header, err := c.loadHeader(ctx, l)
	if err != nil {
		return Loaded{}, err
	}
	r := request{op: l.op(), method: http.MethodPut, path: apiPath(l.Database, routable.Replace(l.Table), "_stream_load")}
	be, err := c.backendFor(ctx, r, map[string]string{"Expect": "100-continue"})
	if err != nil {
		return Loaded{}, err
	}
	r.path, r.header, r.body = apiPath(l.Database, l.Table, "_stream_load"), header, body
	var result loadResult
	if err := c.ask(ctx, be, r, &result); err != nil {
		if cause := body.failure(); cause != nil && ctx.Err() == nil {
			return Loaded{}, fmt.Errorf("%s: reading its rows: %w", r.op, cause)
		}
		return Loaded{}, err
	}
	if result.Status != "Success" && result.Status != "Publish Timeout" { // which is committed too
		return Loaded{}, c.loadError(ctx, be, r.op, result)
	}
	return Loaded{TxnID: result.TxnID, Rows: result.NumberLoadedRows}, nil
}

// routable takes out of a table's name what an FE's web server refuses in a path, however
// it is escaped. The FE only picks a BE, which checks the table and the privilege anew.
var routable = strings.NewReplacer("%", "_", "/", "_", `\`, "_", ";", "_", "\t", "_", "\n", "_")

func (l Load) op() string { return "load into " + Name(l.Database, l.Table) }

// backendFor asks an FE which BE is to serve a request.
func (c *Cluster) backendFor(ctx context.Context, r request, header map[string]string) (site, error) {
	r.header = header
	at, answer, err := c.askFrontend(ctx, r)
	if err != nil || at.node == "BE" {
		return at, err
	}
	message := cmp.Or(answer.text(), "it names no BE; http_port must be that of an FE")
	return at, loadRefusal(c.hop(at.node, at.addr), r.op, message)
}

type loadResult struct {
	TxnID             int64
	Status            string
	ExistingJobStatus string
	Message           string
	NumberLoadedRows  int64
	ErrorURL          string
	FirstErrorMsg     string
}

func (c *Cluster) loadError(ctx context.Context, be site, op string, result loadResult) error {
	e := loadRefusal(c.hop(be.node, be.addr), op, cmp.Or(result.Message, "the answer gives no reason"))
	if result.Status == "Label Already Exists" {
		if e.kinds = []error{ErrLabelTaken}; result.ExistingJobStatus == "RUNNING" {
			e.kinds = append(e.kinds, ErrTemporary)
		}
	}
	if first := c.firstError(ctx, be, result); first != "" {
		e.Message += ": " + tidy(first)
	}
	return e
}

// firstError returns why the first filtered row was refused. Older versions tell it only in a file on the BE.
func (c *Cluster) firstError(ctx context.Context, be site, result loadResult) string {
	log, err := url.Parse(result.ErrorURL)
	if result.FirstErrorMsg != "" || err != nil || log.Path != "/api/_load_error_log" {
		return result.FirstErrorMsg
	}
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	res, _ := c.send(ctx, be, request{method: http.MethodGet, path: log.RequestURI()}) // the load's own error matters more
	first, _, _ := bytes.Cut(res.body, []byte("\n"))
	return string(first)
}

// rejections are the texts, in lower case, of refusals that a load would meet again.
var rejections = []string{
	"data_quality_error", "too many filtered rows", "[e-217]", "[e-238]", "label format error",
	"column has no default value", "should have default value", "unknown column", "duplicate column", "parse expression failed",
	"sequence column", "partial update", "is not olap", "only supported in unique",
}

// loadRefusal classifies what Doris says of a load. Its texts for overload and for sick
// nodes are too many to list, so whatever is not known to last is taken to pass.
func loadRefusal(hop, op, message string) *Error {
	e := refusal(hop, op, message)
	lower := strings.ToLower(message)
	switch {
	case errors.Is(e, ErrNoTwoPhase):
	case strings.Contains(lower, "check schema compatibility failed"):
		e.kinds = []error{ErrTemporary} // an ALTER overtook a partial load
	case containsAny(lower, rejections):
		e.kinds = []error{ErrRejected}
	case errors.Is(e, ErrNoDatabase):
		e.kinds = append(e.kinds, ErrNoTable)
	case !errors.Is(e, ErrNoTable):
		e.kinds = append(e.kinds, ErrTemporary)
	}
	return e
}

// loadBody stands between a caller's reader and net/http, which goes on reading after an
// early answer, and does not tell a reader's error from the network's.
type loadBody struct {
	from io.Reader

	mu    sync.Mutex // held during a read
	ended bool
	err   error
}

func (b *loadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return 0, io.ErrClosedPipe
	}
	if b.from == nil {
		return 0, io.EOF
	}
	n, err := b.from.Read(p)
	if err != io.EOF {
		b.err = err
	}
	return n, err
}

func (b *loadBody) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *loadBody) end(cause error) {
	if pipe, ok := b.from.(*io.PipeReader); ok {
		pipe.CloseWithError(cause)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = true
}
