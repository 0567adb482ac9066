package api_test

import (
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// pausedJobs serves a table job, "<表>", and a MySQL job, "cdc", on servers that hang up at once.
func pausedJobs(t *testing.T) (h http.Handler, port string) {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	n := l.Addr().(*net.TCPAddr).Port
	at := func(database, table string) job.Endpoint {
		return job.Endpoint{Host: "127.0.0.1", QueryPort: n, RPCPort: n, User: "u", Password: "SECRET", Database: database, Table: table}
	}
	cdc := job.Spec{Name: "cdc", Source: at("c", ""), Target: at("d", ""), CDC: &job.CDC{Kind: job.MySQL}}
	cdc.Source.RPCPort = 0

	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "a.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	for _, spec := range []job.Spec{{Name: "<表>", Source: at("a", "t"), Target: at("b", "u"), ReuseLabels: true}, cdc} {
		j := job.New(spec)
		j.Paused, j.Node = true, "a"
		if _, err := st.Create(t.Context(), j); err != nil {
			t.Fatal(err)
		}
	}
	node, err := fleet.Start(t.Context(), st, fleet.Config{Name: "a", Recycler: recycler.DefaultPolicy}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	return api.Handler(node, "v1:abc", api.Guard{}), strconv.Itoa(n)
}

// Each step wants a reply in which … stands for anything.
func TestCCRSyncersOtherRoutes(t *testing.T) {
	h, port := pausedJobs(t)
	const table, ok = `{"name":"<表>"`, `{"success":true}`
	for _, c := range []struct{ path, body, want string }{
		{"/job_detail", `{}`, `{"success":false,"error_msg":"name is empty","job_detail":null}`},
		{"/job_detail", `{"name":"x"}`, `{"success":false,"error_msg":"job x not exist"}`},
		{"/job_progress", `{"name":"x"}`, `{"success":false,"error_msg":"job x not exist"}`},
		{"/update_host_mapping", table + `}`, `{"success":false,"error_msg":"host_mapping is empty"}`},
		{"/update_host_mapping", `{"name":"x","src_host_mapping":{"a":"b"}}`, `{"success":false,"error_msg":"[normal] job not exist: x"}`},
		{"/update_host_mapping", table + `,"src_host_mapping":{"a":"b:"}}`, `{"success":false,…host_mapping is invalid…`},
		{"/update_host_mapping", table + `,"src_host_mapping":{"a":"b","c":"d"},"dest_host_mapping":{"e":"f"}}`, ok},
		{"/update_host_mapping", table + `,"src_host_mapping":{"a":"","g":"h"},"dest_host_mapping":{"e":""}}`, ok},
		{"/job_skip_binlog", table + `,"skip_by":"silence","skip_commit_seq":7}`, ok},
		{"/job_detail", table + `}`, `{"success":true,"job_detail":{"name":"\u003c表\u003e","id":"00000000000000000000…","sync_type":1,` +
			`"src":{"host":"127.0.0.1","port":"PORT","thrift_port":"PORT","is_master":false,"frontends":null,"user":"u","password":"******",` +
			`"cluster":"","database":"a","db_id":0,"table":"t","table_id":0,"host_mapping":{"c":"d","g":"h"}},"dest":{…"table":"u","table_id":0},"state":1,` +
			`"extra":{"reuse_binlog_label":true,"skip_binlog":true,"skip_commit_seq":7,"skip_by":"silence","DroppedIndexes":null}}}`},

		{"/job_detail", `{"name":"cdc"}`, `{"success":true,…"thrift_port":"",…"kind":"mysql"}}`},
		{"/job_status", `{"name":"cdc"}`, `{"success":true,"status":{"name":"cdc","state":"paused","progress_state":"DBFullSync",…`},
		{"/job_skip_binlog", `{"name":"cdc","skip_by":"silence","skip_commit_seq":7}`, `{"success":false,…a mysql job has no commit seqs…`},
		{"/update_host_mapping", `{"name":"cdc","src_host_mapping":{"a":"b"}}`, `{"success":false,…give only dest_host_mapping"}`},
		{"/update_host_mapping", `{"name":"cdc","dest_host_mapping":{"a":"b"}}`, ok},

		{"/features", "", `{"success":true,"flags":[{"feature":"feature_atomic_restore","value":true,"default":"true"},…"feature_txn_insert",…}]}`},
		{"/failpoint", `{}`, `{"success":false,"error_msg":"job name is empty"}`},
		{"/failpoint", `{"name":"x","failpoint":"handle_binlog_failed","value":1}`, `{"success":false,"error_msg":"failpoints are off…`},
		{"/failpoint", `{"name":"x","failpoint":"handle_binlog_failed"}`, ok},

		{"/view", "", `<!DOCTYPE html>…<th>Job Name</th>…<td>&lt;表&gt;</td><td>table_sync_with_alias</td><td>unknown</td>…`},
		{"/view?type=table", "", "+----------+…+\n| Job Name | Type …\n| <表>     | table_sync_with_alias | unknown |…\n| cdc      | db_sync …+\n"},
		{"/view?type=raw", "", "Job Name\tType\tLag\tLag(Secs)\t…\n<表>\ttable_sync_with_alias\tunknown\tunknown\tTableFullSync\tBeginCreateSnapshot\t0\t\ttrue\tsource FE …"},
		{"/view?type=json", "", "show job state with unknow type: type=json"}, // ccr-syncer's spelling

		// A lag that cannot be known is not zero, and grows.
		{"/metrics", "", "…\nccr_job_running_lag_seconds{name=\"<表>\"} 0\n…ccr_job_running_lag_total{name=\"<表>\"} 1\n…ccr_job_running_total 0\n…\ngo_goroutines …"},
	} {
		got := post(t, h, c.path, c.body).Body.String()
		pattern := strings.NewReplacer("…", ".*", "PORT", port).Replace(regexp.QuoteMeta(c.want))
		if !regexp.MustCompile("(?s)^"+pattern+"$").MatchString(got) || strings.Contains(got, "SECRET") {
			t.Errorf("%s %s: got %.3000s\nwant %s", c.path, c.body, got, c.want)
		}
	}
	if got := post(t, h, "/metrics", "").Body.String(); !regexp.MustCompile(`lag_seconds\{name="<表>"\} [0.]*[1-9]`).MatchString(got) {
		t.Errorf("the lag stands still:\n%s", got)
	}
	post(t, h, "/delete", table+"}")
	if got := post(t, h, "/metrics", "").Body.String(); strings.Contains(got, "表") {
		t.Errorf("a deleted job has series:\n%s", got)
	}
}
