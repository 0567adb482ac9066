package api

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
)

type createRequest struct {
	Name             string   `json:"name"`
	Src              endpoint `json:"src"`
	Dest             endpoint `json:"dest"`
	AllowTableExists bool     `json:"allow_table_exists"`
	ReuseBinlogLabel bool     `json:"reuse_binlog_label"`
	ReplicationNum   *int     `json:"replication_num"`

	// ccr-syncer has none of these.
	ReplicationAllocation string   `json:"replication_allocation"`
	StorageMedium         string   `json:"storage_medium"`
	Include               []string `json:"include"`
	Exclude               []string `json:"exclude"`
	CleanTarget           bool     `json:"clean_target"`
	RequireApproval       bool     `json:"require_approval"`
	SubTransactions       *bool    `json:"sub_transactions"`
	SingleReplicaIngest   bool     `json:"single_replica_ingest"`
	CopyBatchTables       int      `json:"copy_batch_tables"`
	ReconcileInterval     string   `json:"reconcile_interval"`
	StallAfter            string   `json:"stall_after"`
	holdback
	rates
	verifyOptions
}

type endpoint struct {
	Host        string            `json:"host"`
	Port        scalar            `json:"port"`
	ThriftPort  scalar            `json:"thrift_port"`
	User        string            `json:"user"`
	Password    string            `json:"password"`
	Database    string            `json:"database"`
	Table       string            `json:"table"`
	HostMapping map[string]string `json:"host_mapping"`
	access
}

// access is how the endpoint of a request logs in, beyond user and password.
type access struct {
	// PasswordBytes is for a password that is not UTF-8.
	PasswordBytes []byte        `json:"password_base64,omitempty"`
	PasswordFrom  job.Reference `json:"password_from,omitempty"`
	TLS           job.TLS       `json:"tls,omitzero"`
	PlainHTTP     bool          `json:"plain_http,omitempty"`
}

// applyTo completes an endpoint, which is the given side of its job.
func (a access) applyTo(e *job.Endpoint, side string) error {
	if len(a.PasswordBytes) > 0 {
		if e.Password != "" {
			return &job.InvalidError{Side: side, Problem: "password and password_base64 are both set; give one"}
		}
		e.Password = string(a.PasswordBytes)
	}
	e.PasswordFrom, e.TLS, e.PlainHTTP = a.PasswordFrom, a.TLS, a.PlainHTTP
	if mode, err := job.ParseTLSMode(string(a.TLS.Mode)); err == nil { // Validate reports any other
		e.TLS.Mode = mode
	}
	return nil
}

func (s *server) create(w http.ResponseWriter, r *http.Request) {
	var request createRequest
	if err := decode(r, &request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	spec, err := request.spec()
	if err == nil {
		err = s.node.Create(r.Context(), spec)
	}
	writeCompat(w, outcomeOf(request.Name, err))
}

func (r createRequest) spec() (spec job.Spec, err error) {
	spec = job.Spec{
		Name: r.Name, Include: r.Include, Exclude: r.Exclude, AllowTableExists: r.AllowTableExists, CleanTarget: r.CleanTarget,
		ReplicationAllocation: r.ReplicationAllocation, Medium: job.Medium(strings.ToLower(r.StorageMedium)),
		RequireApproval: r.RequireApproval, ReuseLabels: r.ReuseBinlogLabel, SingleReplicaIngest: r.SingleReplicaIngest,
		NoSubTransactions: r.SubTransactions != nil && !*r.SubTransactions, CopyBatchTables: r.CopyBatchTables,
	}
	r.limit(&spec)
	if n := r.ReplicationNum; n != nil && *n != -1 {
		if spec.ReplicationNum = *n; *n <= 0 {
			return spec, fmt.Errorf("invalid replication_num: %d, must be -1 (inherit) or > 0 (fixed)", *n)
		}
	}
	if r.Name == "" {
		return spec, spec.Validate()
	}
	if spec.Source, err = r.Src.parse("src"); err != nil {
		return spec, err
	}
	if spec.Target, err = r.Dest.parse("dest"); err != nil {
		return spec, err
	}
	if err := r.verifyOptions.applyTo(&spec.Verify); err != nil {
		return spec, err
	}
	if spec.ReconcileInterval, err = duration("reconcile_interval", r.ReconcileInterval); err != nil {
		return spec, err
	}
	spec.StallAfter, err = duration("stall_after", r.StallAfter)
	err = cmp.Or(err, r.holdback.applyTo(&spec))
	return spec, err
}

func (e endpoint) parse(side string) (job.Endpoint, error) {
	parsed := job.Endpoint{Host: e.Host, User: e.User, Password: e.Password, Database: e.Database, Table: e.Table, HostMapping: e.HostMapping}
	err := e.applyTo(&parsed, side)
	if err != nil {
		return parsed, err
	}
	if parsed.QueryPort, err = strconv.Atoi(string(e.Port)); err != nil && e.Host != "" {
		return parsed, &job.InvalidError{Side: side, Problem: "port is invalid: " + string(e.Port)}
	}
	if parsed.RPCPort, err = strconv.Atoi(string(e.ThriftPort)); err != nil && e.Host != "" {
		return parsed, &job.InvalidError{Side: side, Problem: "thrift_port is invalid: " + string(e.ThriftPort)}
	}
	return parsed, parsed.Validate(side)
}
