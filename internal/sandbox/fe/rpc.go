package fe

import (
	"context"
	"errors"
	"net"
	"reflect"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// failure is a status other than OK whose code is not ANALYSIS_ERROR.
type failure struct {
	code wire.Code
	text string
}

func (f failure) Error() string { return f.text }

func status(err error) wire.Status {
	var f failure
	switch {
	case errors.As(err, &f):
		return wire.Status{Code: f.code, Messages: []string{f.text}}
	case errors.As(err, new(labelTaken)):
		return wire.Status{Code: wire.LabelAlreadyExists, Messages: []string{catalog.Message(err)}}
	default:
		return wire.Status{Code: wire.AnalysisError, Messages: []string{catalog.Message(err)}}
	}
}

func notSet(field string) error { return refuse("%s is not set", field) }

func peerHost(ctx context.Context) string {
	host, _, _ := net.SplitHostPort(wire.Peer(ctx).String())
	return host
}

// audience says who makes a call, and which frontends serve it.
type audience int

const (
	backends     audience = iota // on the master, and not delayed
	clients                      // on the master
	clientsAnyFE                 // on any frontend
)

func (f *frontend) rpcServer() *wire.Server {
	s := &wire.Server{}
	serve(s, f, "getBinlog", clientsAnyFE, f.getBinlog)
	serve(s, f, "getBinlogLag", clients, f.getBinlogLag)
	serve(s, f, "getMeta", clients, f.getMeta)
	serve(s, f, "getMasterToken", clients, f.getMasterToken)
	serve(s, f, "beginTxn", clients, f.beginTxn)
	serve(s, f, "commitTxn", clients, f.commitTxn)
	serve(s, f, "rollbackTxn", clients, f.rollbackTxn)
	serve(s, f, "waitingTxnStatus", clientsAnyFE, f.waitingTxnStatus)
	serve(s, f, "getSnapshot", clients, f.getSnapshot)
	serve(s, f, "restoreSnapshot", clients, f.restoreSnapshot)
	if f.cluster.old() {
		serve(s, f, "getBackendMeta", clients, f.getBackendMeta)
	} else {
		serve(s, f, "getBackendMeta", clientsAnyFE, f.getBackendMeta)
		serve(s, f, "lockBinlog", clients, f.lockBinlog)
	}

	serve(s, f, "report", backends, f.report)
	serve(s, f, "finishTask", backends, f.finishTask)
	serve(s, f, "loadTxnBegin", backends, f.loadTxnBegin)
	serve(s, f, "streamLoadPut", backends, f.streamLoadPut)
	serve(s, f, "loadTxnPreCommit", backends, f.loadTxnPreCommit)
	serve(s, f, "loadTxnCommit", backends, f.loadTxnCommit)
	serve(s, f, "loadTxn2PC", backends, f.loadTxn2PC)
	serve(s, f, "loadTxnRollback", backends, f.loadTxnRollback)
	serve(s, f, "createPartition", backends, f.createPartition)
	serve(s, f, "getAutoIncrementRange", backends, f.getAutoIncrementRange)
	return s
}

var errNotMaster = failure{wire.NotMaster, "FE is not master"}

// serve registers a handler, which runs with the lock held. Its error becomes the Status
// that every reply has, and the reply that it returns with one may be nil.
func serve[Req, Res any](s *wire.Server, f *frontend, method string, to audience, handle func(context.Context, *Req) (*Res, error)) {
	c := f.cluster
	wire.Handle(s, method, func(ctx context.Context, req *Req) (*Res, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		res, err := (*Res)(nil), error(errNotMaster)
		if ctx.Err() == nil && (f.isMaster() || to == clientsAnyFE) {
			res, err = handle(ctx, req)
		}
		if res == nil {
			res = new(Res)
		}
		if err != nil {
			reply := reflect.ValueOf(res).Elem()
			reply.FieldByName("Status").Set(reflect.ValueOf(status(err)))
			if address := reply.FieldByName("MasterAddress"); errors.Is(err, errNotMaster) && address.IsValid() && (c.old() || method == "getBinlog") {
				address.Set(reflect.ValueOf(c.masterAddress()))
			}
		}
		if to != backends && c.config.RTT > 0 {
			c.awaitFor(ctx, c.config.RTT, nil)
		}
		return res, ctx.Err() // a frontend that has stopped sends no reply
	})
}

// callDatabase looks up the database of a call. A positive id wins over the name.
func (c *Cluster) callDatabase(name string, id int64) (*database, error) {
	db := c.databases[name]
	if id > 0 {
		db = c.byID[id]
	}
	switch {
	case name == "":
		return nil, notSet("db")
	case db == nil:
		return nil, refuse("unknown database, database=%s", name)
	}
	return db, nil
}
