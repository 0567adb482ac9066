package be

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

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
	id := r.Header.Get("txn_id")
	if id != "" || req.Label == "" {
		subject = "transaction [" + id + "]"
		req.TxnID, err = strconv.ParseInt(id, 10, 64)
	}
	switch of := (agent.LoadScope{Database: req.DB}); {
	case err != nil:
		err = fmt.Errorf("convert txn_id [%s] failed", id)
	case req.Operation == "commit":
		err = p.secondPhase(req, of, agent.Commit, agent.CommitReply)
	case req.Operation == "abort":
		err = p.secondPhase(req, of, agent.Abort, agent.AbortReply)
	default:
		err = errors.New("transaction operation should be 'commit' or 'abort'")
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

func (p *process) secondPhase(req *agent.LoadTxn2PCRequest, of agent.LoadScope, before, after agent.Point) error {
	if err := p.faults.passLoad(p.ctx, before, of); err != nil {
		return err
	}
	if err := tellMaster(p.ctx, p, p.loadRPC, "loadTxn2PC", req); err != nil {
		return err
	}
	p.mayLoseReply(after, of)
	return nil
}
