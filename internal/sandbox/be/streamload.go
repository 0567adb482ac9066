package be

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// loadReply is the JSON that answers a Stream Load. Its HTTP status is 200 also on failure.
type loadReply struct {
	TxnID                  int64 `json:"TxnId"`
	Label                  string
	Comment                string
	TwoPhaseCommit         string
	Status                 string
	ExistingJobStatus      string `json:",omitempty"`
	Message                string
	NumberTotalRows        int64
	NumberLoadedRows       int64
	NumberFilteredRows     int64
	NumberUnselectedRows   int64
	LoadBytes              int64
	LoadTimeMs             int64
	BeginTxnTimeMs         int64
	StreamLoadPutTimeMs    int64
	ReadDataTimeMs         int64
	WriteDataTimeMs        int64
	CommitAndPublishTimeMs int64
	ErrorURL               string `json:",omitempty"`
	FirstErrorMsg          string `json:",omitempty"`
}

// A streamLoad is one PUT of rows. The BE drives its transaction.
type streamLoad struct {
	*process
	header        http.Header
	put           agent.StreamLoadPutRequest
	body          io.Reader
	dbID, tableID int64
	reply         loadReply
}

func (l *streamLoad) scope() agent.LoadScope {
	return agent.LoadScope{Database: l.put.DB, Table: l.put.Table}
}

func (l *streamLoad) twoPhase() bool { return l.header.Get("two_phase_commit") == "true" }

func (p *process) serveStreamLoad(w http.ResponseWriter, r *http.Request) {
	user, password, ok := basicAuth(w, r)
	if !ok {
		return
	}
	id := wire.UniqueID{Hi: rand.Int64(), Lo: rand.Int64()}
	userIP, _, _ := net.SplitHostPort(r.RemoteAddr)
	l := &streamLoad{
		process: p, header: r.Header, body: r.Body,
		put: agent.StreamLoadPutRequest{
			User: user, Password: password, UserIP: userIP, DB: r.PathValue("db"), Table: r.PathValue("table"),
			LoadID: id, FileType: agent.FileStream, BackendID: p.ID(), RPCTimeoutMS: callTimeout.Milliseconds(),
		},
		reply: loadReply{
			TxnID: -1, Label: cmp.Or(r.Header.Get("label"), fmt.Sprintf("%016x-%016x", id.Hi, id.Lo)),
			Comment: r.Header.Get("comment"), Status: "Success", Message: "OK",
		},
	}
	l.reply.TwoPhaseCommit = strconv.FormatBool(l.twoPhase())
	stop := stopwatch(&l.reply.LoadTimeMs)
	err := l.run(p.ctx) // once it has all rows, it goes on if the client hangs up
	stop()
	if err == nil {
		p.mayLoseReply(agent.LoadReply, l.scope())
	} else {
		outcomes := map[wire.Code]string{wire.PublishTimeout: "Publish Timeout", wire.LabelAlreadyExists: "Label Already Exists"}
		l.reply.Status, l.reply.Message = cmp.Or(outcomes[statusOf(err).Code], "Fail"), tagged(err)
	}
	writeIndented(w, l.reply)
}

func basicAuth(w http.ResponseWriter, r *http.Request) (user, password string, ok bool) {
	if user, password, ok = r.BasicAuth(); !ok {
		w.Header().Set("WWW-Authenticate", `Basic realm=""`)
		http.Error(w, "no valid Basic authorization: with curl, give --location-trusted -u root:", http.StatusUnauthorized)
	}
	return user, password, ok
}

func stopwatch(ms *int64) func() {
	start := time.Now()
	return func() { *ms = time.Since(start).Milliseconds() }
}

func isTrue(h http.Header, name string) bool { return strings.EqualFold(h.Get(name), "true") }

func (l *streamLoad) run(ctx context.Context) error {
	options, err := l.readHeaders()
	if err != nil {
		return err
	}
	if err := l.begin(ctx, options.timeout); err != nil {
		return err
	}
	infos, err := l.store(ctx, options)
	committed := false
	if err == nil {
		committed, err = l.finish(ctx, infos)
	}
	if !committed {
		put := &l.put
		l.rollBack(ctx, &agent.LoadTxnRollbackRequest{
			User: put.User, Password: put.Password, UserIP: put.UserIP, DB: put.DB, Table: put.Table,
			TxnID: put.TxnID, DBID: l.dbID, Reason: tagged(err),
		})
	}
	return err
}

func (p *process) rollBack(ctx context.Context, req *agent.LoadTxnRollbackRequest) {
	if err := tellMaster(ctx, p, p.loadRPC, "loadTxnRollback", req); err != nil {
		p.log.Warn("a failed load is left to time out", "txn", req.TxnID, "error", err)
	}
}

func (l *streamLoad) begin(ctx context.Context, timeout int64) error {
	defer stopwatch(&l.reply.BeginTxnTimeMs)()
	put := &l.put
	req := &agent.LoadTxnBeginRequest{
		User: put.User, Password: put.Password, UserIP: put.UserIP, DB: put.DB, Table: put.Table,
		Label: l.reply.Label, Timeout: timeout, RequestID: &put.LoadID, BackendID: put.BackendID,
	}
	res, err := callMaster[agent.LoadTxnBeginResult](ctx, l.process, l.loadRPC, "loadTxnBegin", req)
	if err != nil {
		return err
	}
	if res.Status.Code == wire.OK {
		put.TxnID, l.reply.TxnID, l.dbID = res.TxnID, res.TxnID, res.DBID
	}
	l.reply.ExistingJobStatus = res.JobStatus
	return errorOf(res.Status)
}

func (l *streamLoad) plan(ctx context.Context) (*agent.FragmentParams, error) {
	defer stopwatch(&l.reply.StreamLoadPutTimeMs)()
	res, err := callMaster[agent.StreamLoadPutResult](ctx, l.process, l.loadRPC, "streamLoadPut", &l.put)
	switch {
	case err != nil:
		return nil, err
	case res.Status.Code != wire.OK:
		return nil, errorOf(res.Status)
	case res.Params == nil || res.Params.Fragment.Sink.Table == nil:
		return nil, errors.New("the FE's plan has no table sink")
	}
	return res.Params, nil
}

func (l *streamLoad) store(ctx context.Context, options loadOptions) ([]wire.TabletCommitInfo, error) {
	params, err := l.plan(ctx)
	if err != nil {
		return nil, err
	}
	sink := params.Fragment.Sink.Table
	l.tableID = sink.TableID
	if err := l.admit(ctx); err != nil {
		return nil, err
	}
	defer stopwatch(&l.reply.WriteDataTimeMs)()
	if l.settings.Load().DiscardLoads {
		l.reply.NumberTotalRows, err = options.format.count(l)
		l.reply.NumberLoadedRows = l.reply.NumberTotalRows
		return []wire.TabletCommitInfo{}, err
	}
	b := new(batch)
	read := func(names []string, defaults []evalFunc) error {
		body, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(l), maxBody))
		if err != nil {
			return err
		}
		return options.format.read(body, names, defaults, b)
	}
	if params.Fragment.Plan != nil {
		err = scanFile(params, l.put.Strict, read, b)
	} else {
		err = mapByHeaders(&l.put, &sink.Schema, read, b)
	}
	if err != nil {
		return nil, err
	}
	infos, err := l.sink(ctx, sink, b, options.maxFilterRatio)
	if l.account(b, err == nil); statusOf(err).Code == dataQualityError {
		err = failure(dataQualityError, "too many filtered rows") // the reason is in other fields
	}
	return infos, err
}

// admit takes the load past the faults that strike before its rows are read.
func (l *streamLoad) admit(ctx context.Context) error {
	if err := l.faults.passLoad(ctx, agent.Load, l.scope()); err != nil {
		return err
	}
	if l.twoPhase() && l.faults.passLoad(ctx, agent.NoTwoPhase, l.scope()) != nil {
		return failure(wire.NotImplemented, "stream load 2pc is unsupported for mow table")
	}
	if l.faults.passLoad(ctx, agent.TooManyVersions, l.scope()) != nil {
		return failure(tooManyVersions, "failed to init rowset builder. version count: 2001, exceed limit: 2000")
	}
	return nil
}

// Read reads the request's body.
func (l *streamLoad) Read(p []byte) (int, error) {
	n, err := l.body.Read(p)
	if l.reply.LoadBytes += int64(n); err != nil && !errors.Is(err, io.EOF) {
		err = failure(wire.Cancelled, "sender is gone: %v", err)
	}
	return n, err
}

func (l *streamLoad) account(b *batch, stored bool) {
	r := &l.reply
	r.NumberTotalRows, r.NumberFilteredRows, r.NumberUnselectedRows = int64(len(b.rows))+b.filtered+b.unselected, b.filtered, b.unselected
	if stored {
		r.NumberLoadedRows = int64(len(b.rows))
	}
	if b.filtered > 0 {
		r.ErrorURL = "http://" + l.HTTPAddr() + "/api/_load_error_log?file=" + l.errorLogs.add(r.TxnID, b.firstError)
	}
	if !stored && l.config.Version == "" {
		r.FirstErrorMsg = b.firstError
	}
}

// finish takes a load that has its rows past its commit, and the faults on either side of that.
func (l *streamLoad) finish(ctx context.Context, infos []wire.TabletCommitInfo) (committed bool, err error) {
	if err := l.faults.passLoad(ctx, agent.LoadCommit, l.scope()); err != nil {
		return false, err
	}
	if err = l.commit(ctx, infos); err != nil && statusOf(err).Code != wire.PublishTimeout {
		return false, err
	}
	l.counters.add(agent.Scope{TableID: l.tableID}, func(s *agent.Stats) {
		s.Loads, s.LoadedRows, s.LoadedBytes = s.Loads+1, s.LoadedRows+l.reply.NumberLoadedRows, s.LoadedBytes+l.reply.LoadBytes
	})
	if !l.twoPhase() && l.faults.passLoad(ctx, agent.PublishTimeout, l.scope()) != nil {
		err = failure(wire.PublishTimeout, "transaction commit successfully, BUT data will be visible later")
	}
	return true, cmp.Or(l.faults.passLoad(ctx, agent.LoadCommitted, l.scope()), err)
}

func (l *streamLoad) commit(ctx context.Context, infos []wire.TabletCommitInfo) error {
	defer stopwatch(&l.reply.CommitAndPublishTimeMs)()
	method, put := "loadTxnCommit", &l.put
	if l.twoPhase() {
		method = "loadTxnPreCommit"
	}
	return tellMaster(ctx, l.process, l.loadRPC, method, &agent.LoadTxnCommitRequest{
		User: put.User, Password: put.Password, UserIP: put.UserIP, DB: put.DB, Table: put.Table,
		TxnID: put.TxnID, DBID: l.dbID, Sync: true, CommitInfos: infos, RPCTimeoutMS: put.RPCTimeoutMS,
	})
}

// mayLoseReply ends the request by closing its connection, if a fault says so.
func (p *process) mayLoseReply(point agent.Point, of agent.LoadScope) {
	if p.faults.passLoad(p.ctx, point, of) != nil {
		panic(http.ErrAbortHandler)
	}
}
