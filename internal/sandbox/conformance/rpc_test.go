package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/be"
)

var methods = map[string]func(c *client, method, fields string) any{
	"getBinlog":        sender[wire.GetBinlogResult, wire.GetBinlogRequest],
	"getBinlogLag":     sender[wire.GetBinlogLagResult, wire.GetBinlogRequest],
	"lockBinlog":       sender[wire.LockBinlogResult, wire.LockBinlogRequest],
	"getMeta":          sender[wire.GetMetaResult, wire.GetMetaRequest],
	"getBackendMeta":   sender[wire.GetBackendMetaResult, wire.GetBackendMetaRequest],
	"getMasterToken":   sender[wire.GetMasterTokenResult, wire.GetMasterTokenRequest],
	"beginTxn":         sender[wire.BeginTxnResult, wire.BeginTxnRequest],
	"commitTxn":        sender[wire.Result, wire.CommitTxnRequest],
	"rollbackTxn":      sender[wire.Result, wire.RollbackTxnRequest],
	"waitingTxnStatus": sender[wire.WaitingTxnStatusResult, wire.WaitingTxnStatusRequest],
	"getSnapshot":      sender[wire.GetSnapshotResult, wire.GetSnapshotRequest],
	"restoreSnapshot":  sender[wire.Result, wire.RestoreSnapshotRequest],
}

func sender[Res, Req any](c *client, method, fields string) any {
	return send[Res](c, method, request[Req](c, new(Req), fields))
}

// request sets the user and the database, and then the fields that are given as JSON.
func request[Req any](c *client, req *Req, fields string) *Req {
	_ = json.Unmarshal(fmt.Appendf(nil, `{"User": "root", "DB": %q}`, c.database), req) // getMeta's DB is not a name
	decoder := json.NewDecoder(strings.NewReader("{" + fields + "}"))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(req); err != nil {
		c.t.Fatalf("%s: %v", fields, err)
	}
	return req
}

func send[Res, Req any](c *client, method string, req *Req) *Res {
	return must(wire.Call[Res](c.ctx, c.rpc, c.address(c.fe.RPCPort), method, req))(c.t)
}

func (c *client) show(reply any) []string { return c.names.json(must(json.Marshal(reply))(c.t)) }

// call is `call METHOD "Field": value, ...`, with the field names of package wire.
func (c *client) call(args string) []string {
	method, fields, _ := strings.Cut(args, " ")
	if methods[method] == nil {
		c.t.Fatalf("unknown method %s", method)
	}
	return c.show(methods[method](c, method, fields))
}

func (c *client) meta() *wire.DBMeta {
	res := send[wire.GetMetaResult](c, "getMeta", &wire.GetMetaRequest{User: "root", DB: &wire.GetMetaDB{Name: c.database}})
	if res.DB == nil {
		return &wire.DBMeta{}
	}
	return res.DB
}

// learn names the objects that are new.
func (c *client) learn() { c.names.learn(c.meta()) }

// records reads the database's or a table's binlog, from where it was last read.
func (c *client) records(table string) (all []wire.Binlog) {
	stream := c.database + "." + table
	for {
		req := &wire.GetBinlogRequest{User: "root", DB: c.database, PrevCommitSeq: new(c.read[stream]), NumAcquired: 100}
		if table != "" {
			req.Table = &table
		}
		res := send[wire.GetBinlogResult](c, "getBinlog", req)
		if len(res.Binlogs) == 0 || res.Status.Code != wire.OK {
			return all
		}
		all, c.read[stream] = append(all, res.Binlogs...), res.Binlogs[len(res.Binlogs)-1].CommitSeq
	}
}

// binlog is `binlog [TABLE]`: the new records.
func (c *client) binlog(table string) (lines []string) {
	for _, r := range c.records(table) {
		lines = append(lines, c.heading(r))
		for _, line := range c.names.json([]byte(r.Data)) {
			lines = append(lines, "  "+line)
		}
	}
	return append(lines, "end")
}

// types is binlog without the records' data.
func (c *client) types(table string) (lines []string) {
	for _, r := range c.records(table) {
		lines = append(lines, c.heading(r))
	}
	return append(lines, "end")
}

func (c *client) heading(r wire.Binlog) string {
	tables := make([]string, len(r.TableIDs))
	for i, id := range r.TableIDs {
		tables[i] = c.names.text(strconv.FormatInt(id, 10))
	}
	slices.Sort(tables)
	return fmt.Sprintf("%s %s %v", c.names.seqs.name(r.CommitSeq), r.Type, tables)
}

// ingest is `ingest TXN FROM TO VERSION NAME`: each replica of table TO downloads that version of
// its counterpart in table FROM. After it, <NAME> stands for the list that a commit needs.
func (c *client) ingest(args string) []string {
	var txn, version int64
	var from, to, name string
	must(fmt.Sscan(args, &txn, &from, &to, &version, &name))(c.t)
	partitions := map[string]wire.PartitionMeta{}
	for _, t := range c.meta().Tables {
		partitions[t.Name] = t.Partitions[0]
	}
	backend := func(id int64) *be.Backend {
		all := c.cluster.Backends()
		return all[slices.IndexFunc(all, func(b *be.Backend) bool { return b.ID() == id })]
	}
	var done []wire.TabletCommitInfo
	for bucket, tablet := range partitions[to].Indexes[0].Tablets {
		source := partitions[from].Indexes[0].Tablets[bucket]
		host, port, _ := net.SplitHostPort(backend(source.Replicas[0].BackendID).HTTPAddr())
		for _, r := range tablet.Replicas {
			res := must(wire.Call[wire.IngestBinlogResult](c.ctx, c.rpc, backend(r.BackendID).ThriftAddr(), "ingest_binlog", &wire.IngestBinlogRequest{
				TxnID: txn, RemoteTabletID: source.ID, BinlogVersion: version, RemoteHost: host, RemotePort: port,
				PartitionID: partitions[to].ID, LocalTabletID: tablet.ID, LoadID: &wire.UniqueID{Hi: txn, Lo: r.ID},
			}))(c.t)
			if res.Status.Code != wire.OK {
				return c.show(res)
			}
			done = append(done, wire.TabletCommitInfo{TabletID: tablet.ID, BackendID: r.BackendID})
		}
	}
	c.names.values["<"+name+">"] = string(must(json.Marshal(done))(c.t))
	return []string{"ok"}
}

func (c *client) fetch(label string) (*wire.GetSnapshotResult, []byte) {
	res := send[wire.GetSnapshotResult](c, "getSnapshot", &wire.GetSnapshotRequest{
		User: "root", DB: c.home, Table: new(""), Label: label, SnapshotType: wire.SnapshotLocal, EnableCompress: true,
	})
	if res.Status.Code != wire.OK || !res.Compressed {
		c.t.Fatalf("no compressed snapshot %s: %s", label, res.Status.Text())
	}
	unzip := func(data []byte) []byte {
		return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))(c.t)))(c.t)
	}
	res.Meta = unzip(res.Meta)
	return res, unzip(res.JobInfo)
}

// snapshot is `snapshot LABEL`: its job info. The other half is opaque.
func (c *client) snapshot(label string) []string {
	_, info := c.fetch(label)
	return c.names.json(info)
}

// restore is `restore LABEL "Field": value, ...`. It restores a snapshot into the database in
// use, and answers with how the job ended.
func (c *client) restore(args string) []string {
	label, fields, _ := strings.Cut(args, " ")
	snapshot, info := c.fetch(label)
	network := map[int64]any{}
	for _, b := range c.cluster.Backends() {
		host, port, _ := net.SplitHostPort(b.HTTPAddr())
		network[b.ID()] = map[string]any{"ip": host, "port": json.Number(port)}
	}
	token := send[wire.GetMasterTokenResult](c, "getMasterToken", &wire.GetMasterTokenRequest{User: "root"}).Token
	access := must(json.Marshal(map[string]any{"token": token, "be_network_map": network}))(c.t)
	res := send[wire.Result](c, "restoreSnapshot", request(c, &wire.RestoreSnapshotRequest{
		Label: label, RepoName: wire.LocalRepository, Properties: map[string]string{}, Meta: snapshot.Meta,
		JobInfo: fmt.Appendf(nil, `{"extra_info": %s, %s`, access, info[1:]),
	}, fields))
	if res.Status.Code != wire.OK {
		return c.show(res)
	}
	if len(c.held) > 0 {
		return []string{"started"}
	}
	c.settle()
	c.learn()
	return c.last("State,Status SHOW RESTORE FROM " + c.database)
}
