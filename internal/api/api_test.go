package api_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// handler serves one paused job, "old", which therefore touches no cluster.
func handler(t *testing.T) http.Handler { return handlerBehind(t, api.Guard{}) }

func handlerBehind(t *testing.T, guard api.Guard) http.Handler {
	t.Helper()
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "a.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	old := job.New(job.Spec{Name: "old"})
	old.Paused = true
	if _, err := st.Create(t.Context(), old); err != nil {
		t.Fatal(err)
	}
	node, err := fleet.Start(t.Context(), st, fleet.Config{Name: "a", Recycler: recycler.DefaultPolicy}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	return api.Handler(node, "v1:abc", guard)
}

func post(t *testing.T, h http.Handler, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(body)))
	return w
}

func TestRepliesHaveCCRSyncersShape(t *testing.T) {
	h := handler(t)
	for _, c := range []struct{ path, body, want string }{
		{"/version", "", `{"version":"v1:abc"}`},
		{"/list_jobs", "", `{"success":true,"jobs":["old"]}`},
		{"/pause", "", `{"success":false,"error_msg":"EOF"}`},
		{"/pause", "{}", `{"success":false,"error_msg":"name is empty"}`},
		{"/delete", `{"name":"x"}`, `{"success":false,"error_msg":"job x not exist"}`},
		{"/pause", "\ufeff" + `{"NAME":"old","src":{"port":1}}`, `{"success":true}`},
		{"/pause", "\xff\xfe{\x00\"\x00n\x00a\x00m\x00e\x00\"\x00:\x00\"\x00o\x00l\x00d\x00\"\x00}\x00", `{"success":true}`},
		{"/pause", "{\"name\":\"caf\xe9\"}", `{"success":false,"error_msg":"the request is not UTF-8; save it in that encoding"}`},
		{"/job_status", `{"name":"x"}`, `{"success":false,"error_msg":"job x not exist"}`},
		{"/job_status", `{"name":"old"}`, `{"success":true,"status":{"name":"old","state":"paused","progress_state":"DBFullSync","commit_seq":0,"health":"paused"}}`},
		{"/get_lag", `{}`, `{"success":false,"error_msg":"name is empty","lag":0,"first_commit_seq":0,"last_commit_seq":0,"first_binlog_timestamp":"",` +
			`"last_binlog_timestamp":"","time_interval_secs":0,"next_commit_seq":0,"next_binlog_timestamp":""}`},
		{"/force_fullsync", `{}`, `{"success":false,"error_msg":"job name is empty"}`},
		{"/job_skip_binlog", `{"name":"old","skip_by":"x"}`, `{"success":false,"error_msg":"[normal] invalid skip method: x"}`},
		{"/job_skip_binlog", `{"name":"old","skip_by":"SILENCE"}`, `{"success":false,"error_msg":"[normal] invalid skip commit seq: 0"}`},
	} {
		w := post(t, h, c.path, c.body)
		if w.Code != http.StatusOK || w.Body.String() != c.want || w.Header().Get("Content-Type") != "text/plain; charset=utf-8" {
			t.Errorf("%s %s: got %d %s\nwant %s", c.path, c.body, w.Code, w.Body, c.want)
		}
	}
}

func TestABadSpecNamesItsFieldAndMakesNoJob(t *testing.T) {
	const valid = `{"name":"new",` +
		`"src":{"host":"127.0.0.1","port":"1","thrift_port":"2","user":"u","password":"SECRET","database":"a"},` +
		`"dest":{"host":"127.0.0.2","port":"3","thrift_port":"4","user":"w","database":"b"}}`
	h := handler(t)
	with := func(option string) [2]string { return [2]string{`"name":"new"`, `"name":"new",` + option} }
	for edit, want := range map[[2]string]string{
		{`"new"`, `""`}:                          "job is invalid: [normal] name is empty",
		{`"new"`, `"old"`}:                       "job is invalid: [normal] job old already exist",
		{`new`, strings.Repeat("n", 513)}:        "name is too long",
		{`"127.0.0.1"`, `""`}:                    "job is invalid: src spec is invalid: [normal] host is empty",
		{`127.0.0.1`, `http://a/`}:               "host is invalid",
		{`"1"`, `"x"`}:                           "src spec is invalid: [normal] port is invalid: x",
		{`"4"`, `"70000"`}:                       "dest spec is invalid: [normal] thrift_port is invalid: 70000",
		{`"4"`, `70000`}:                         "dest spec is invalid: [normal] thrift_port is invalid: 70000",
		{`"b"}`, "\"\", // none\r\n}"}:           "dest spec is invalid: [normal] database is empty",
		{`"w"`, `""`}:                            "dest spec is invalid: [normal] user is empty",
		{`"a"`, `""`}:                            "src spec is invalid: [normal] database is empty",
		{`"a"`, `"a","table":"t"`}:               "src/dest are not both db or table sync",
		{`"a"`, `"a","host_mapping":{"h":"x:"}`}: "host_mapping is invalid",
		with(`"replication_num":0`):              "[normal] invalid replication_num: 0, must be -1 (inherit) or ",
		with(`"replication_num":"-2","note":1`):  "invalid replication_num: -2",
		with(`"replication_num":-3.0`):           "invalid replication_num: -3",
		{`"b"}`, `"b","tls":{"mode":"Require"}},"storage_medium":"SSD","copy_batch_tables":"-1"`}: "copy_batch_tables is invalid",
		with(`"replication_allocation":"3"`):                                                      "replication_allocation is invalid",
		with(`"storage_medium":"tape"`):                                                           "storage_medium is invalid",
		with(`"stall_after":"5"`):                                                                 "stall_after is invalid",
		with(`"exclude":["["]`):                                                                   "pattern",
		with(`"copy_batch_tables":-1`):                                                            "copy_batch_tables is invalid",
	} {
		got := post(t, h, "/create_ccr", strings.Replace(valid, edit[0], edit[1], 1)).Body.String()
		if !strings.HasPrefix(got, `{"success":false`) || !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%q: got %s, want %s", edit, got, want)
		}
	}
	for body, want := range map[string]string{
		"": "EOF", `{"name":`: "unexpected EOF", `{"src":{"host":[]}}`: "src.host", strings.Repeat(" ", 2<<20): "larger than the limit",
	} {
		if w := post(t, h, "/create_ccr", body); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%.20s: got %d %s", body, w.Code, w.Body)
		}
	}
	if got := post(t, h, "/list_jobs", "").Body.String(); got != `{"success":true,"jobs":["old"]}` {
		t.Errorf("got %s", got)
	}
}

func TestAWebPageCannotCommandTheDaemon(t *testing.T) {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/pause", strings.NewReader(`{"name":"old"}`))
	r.Header.Set("Sec-Fetch-Site", "cross-site")
	if handler(t).ServeHTTP(w, r); w.Code != http.StatusForbidden {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}
