package be

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	LoadBytes              int
	LoadTimeMs             int64
	BeginTxnTimeMs         int64
	StreamLoadPutTimeMs    int64
	ReadDataTimeMs         int64
	WriteDataTimeMs        int64
	CommitAndPublishTimeMs int64
	FirstErrorMsg          string `json:",omitempty"`
}

// A streamLoad is one PUT of rows. The BE drives its transaction.
type streamLoad struct {
	*process
	header http.Header
	put    agent.StreamLoadPutRequest
	dbID   int64
	reply  loadReply
}

func (p *process) serveStreamLoad(w http.ResponseWriter, r *http.Request) {
	user, password, ok := basicAuth(w, r)
	if !ok {
		return
	}
	id := wire.UniqueID{Hi: rand.Int64(), Lo: rand.Int64()}
	userIP, _, _ := net.SplitHostPort(r.RemoteAddr)
	l := &streamLoad{
		process: p, header: r.Header,
		put: agent.StreamLoadPutRequest{
			User: user, Password: password, UserIP: userIP, DB: r.PathValue("db"), Table: r.PathValue("table"),
			LoadID: id, FileType: agent.FileStream, BackendID: p.ID(), RPCTimeoutMS: callTimeout.Milliseconds(),
		},
		reply: loadReply{
			TxnID: -1, Label: cmp.Or(r.Header.Get("label"), fmt.Sprintf("%016x-%016x", id.Hi, id.Lo)),
			Comment: r.Header.Get("comment"), TwoPhaseCommit: strconv.FormatBool(isTrue(r.Header, "two_phase_commit")),
			Status: "Success", Message: "OK",
		},
	}
	stop := stopwatch(&l.reply.LoadTimeMs)
	body, err := readBody(w, r)
	if l.reply.LoadBytes = len(body); err == nil {
		err = l.run(p.ctx, body) // it goes on if the client hangs up
	}
	stop()
	if err != nil {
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

func (l *streamLoad) run(ctx context.Context, body []byte) error {
	options, err := l.readHeaders()
	if err != nil {
		return err
	}
	if err := l.begin(ctx, options.timeout); err != nil {
		return err
	}
	infos, err := l.store(ctx, options, body)
	if err == nil {
		err = l.commit(ctx, infos)
	}
	if err != nil && statusOf(err).Code != wire.PublishTimeout {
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

type loadOptions struct {
	format         fileFormat
	timeout        int64
	maxFilterRatio float64
}

func (l *streamLoad) readHeaders() (loadOptions, error) {
	h, put := l.header, &l.put
	format, err := formatOf(h)
	if err != nil {
		return loadOptions{}, err
	}
	options := loadOptions{format: format}
	if options.timeout, err = strconv.ParseInt(cmp.Or(h.Get("timeout"), "0"), 10, 32); err != nil || options.timeout < 0 {
		return options, failure(invalidArgument, "Invalid timeout format: give seconds")
	}
	options.maxFilterRatio, err = strconv.ParseFloat(cmp.Or(h.Get("max_filter_ratio"), "0"), 64)
	if err != nil || !(options.maxFilterRatio >= 0 && options.maxFilterRatio <= 1) {
		return options, failure(invalidArgument, "Invalid max_filter_ratio: give 0 to 1")
	}
	if format.json {
		put.Format = agent.FormatJSON
	}
	put.Columns, put.Where, put.JSONPaths = h.Get("columns"), h.Get("where"), h.Get("jsonpaths")
	put.DeleteCondition, put.HiddenColumns = h.Get("delete"), h.Get("hidden_columns")
	put.SequenceColumn, put.Strict = h.Get("function_column.sequence_col"), isTrue(h, "strict_mode")
	put.Partitions = cmp.Or(h.Get("partitions"), h.Get("temporary_partitions"))
	put.TempPartitions = h.Get("temporary_partitions") != ""
	if isTrue(h, "partial_columns") || strings.EqualFold(h.Get("unique_key_update_mode"), "UPDATE_FIXED_COLUMNS") {
		put.PartialUpdate, put.UpdateMode = true, agent.UpdateFixedColumns
	}
	mergeTypes := map[string]int32{"": agent.MergeAppend, "APPEND": agent.MergeAppend, "MERGE": agent.MergeMerge, "DELETE": agent.MergeDelete}
	var known bool
	switch put.MergeType, known = mergeTypes[strings.ToUpper(h.Get("merge_type"))]; {
	case !known:
		err = failure(invalidArgument, "Invalid merge type %s", h.Get("merge_type"))
	case put.MergeType == agent.MergeMerge && put.DeleteCondition == "":
		err = failure(invalidArgument, "Excepted DELETE ON clause when merge type is MERGE.")
	case put.MergeType != agent.MergeMerge && put.DeleteCondition != "":
		err = failure(invalidArgument, "Not support DELETE ON clause when merge type is not MERGE.")
	case put.TempPartitions && h.Get("partitions") != "":
		err = failure(invalidArgument, "Can not specify both partitions and temporary partitions")
	}
	return options, err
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

func (l *streamLoad) store(ctx context.Context, options loadOptions, body []byte) ([]wire.TabletCommitInfo, error) {
	params, err := l.plan(ctx)
	if err != nil {
		return nil, err
	}
	defer stopwatch(&l.reply.WriteDataTimeMs)()
	b := new(batch)
	read := func(names []string, defaults []evalFunc) error { return options.format.read(body, names, defaults, b) }
	sink := params.Fragment.Sink.Table
	if params.Fragment.Plan != nil {
		err = scanFile(params, l.put.Strict, read, b)
	} else {
		err = mapByHeaders(&l.put, &sink.Schema, read, b)
	}
	if err != nil {
		return nil, err
	}
	infos, err := l.sink(ctx, sink, b, options.maxFilterRatio)
	r := &l.reply
	r.NumberLoadedRows, r.NumberFilteredRows, r.NumberUnselectedRows = int64(len(b.rows)), b.filtered, b.unselected
	r.NumberTotalRows, r.FirstErrorMsg = r.NumberLoadedRows+b.filtered+b.unselected, b.firstError
	return infos, err
}

func (l *streamLoad) commit(ctx context.Context, infos []wire.TabletCommitInfo) error {
	defer stopwatch(&l.reply.CommitAndPublishTimeMs)()
	method, put := "loadTxnCommit", &l.put
	if isTrue(l.header, "two_phase_commit") {
		method = "loadTxnPreCommit"
	}
	return tellMaster(ctx, l.process, l.loadRPC, method, &agent.LoadTxnCommitRequest{
		User: put.User, Password: put.Password, UserIP: put.UserIP, DB: put.DB, Table: put.Table,
		TxnID: put.TxnID, DBID: l.dbID, Sync: true, CommitInfos: infos, RPCTimeoutMS: put.RPCTimeoutMS,
	})
}

// serveTwoPhase commits or aborts a load that was pre-committed.
func (p *process) serveTwoPhase(w http.ResponseWriter, r *http.Request) {
	user, password, ok := basicAuth(w, r)
	if !ok {
		return
	}
	req := &agent.LoadTxn2PCRequest{
		User: user, Password: password, DB: r.PathValue("db"), RPCTimeoutMS: callTimeout.Milliseconds(),
		Label: r.Header.Get("label"), Operation: r.Header.Get("txn_operation"),
	}
	req.UserIP, _, _ = net.SplitHostPort(r.RemoteAddr)
	subject := "label [" + req.Label + "]"
	var err error
	if id := r.Header.Get("txn_id"); id != "" || req.Label == "" {
		subject = "transaction [" + id + "]"
		req.TxnID, err = strconv.ParseInt(id, 10, 64)
	}
	switch {
	case err != nil:
		err = errors.New("give a txn_id that is a number, or a label")
	case req.Operation != "commit" && req.Operation != "abort":
		err = errors.New("transaction operation should be 'commit' or 'abort'")
	default:
		err = tellMaster(p.ctx, p, p.loadRPC, "loadTxn2PC", req)
	}
	reply := struct {
		Status  string `json:"status"`
		Message string `json:"msg"`
	}{"Success", subject + " " + req.Operation + " successfully."}
	if err != nil {
		reply.Status, reply.Message = cmp.Or(codeNames[statusOf(err).Code], "Fail"), err.Error()
	}
	writeIndented(w, reply)
}
