package api_test

import (
	"encoding/json"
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

// A shop serves one paused job from MySQL, "shop", whose servers hang up on every caller.
type shop struct {
	t       *testing.T
	handler http.Handler
	store   *store.Store
	fill    *strings.Replacer // puts those servers' address in the place of HOST
}

func openShop(t *testing.T, options ...api.Option) shop {
	rude := httptest.NewUnstartedServer(nil)
	t.Cleanup(func() { _ = rude.Listener.Close() })
	go func() {
		for conn, err := rude.Listener.Accept(); err == nil; conn, err = rude.Listener.Accept() {
			_ = conn.Close()
		}
	}()
	s := shop{t: t, fill: strings.NewReplacer("HOST", rude.Listener.Addr().String())}
	at, err := job.ParseURL(s.fill.Replace("mysql://u:SECRET@HOST/shop"))
	if err != nil {
		t.Fatal(err)
	}
	if s.store, err = store.Open(t.Context(), filepath.Join(t.TempDir(), "a.db")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.store.Close() })
	j := job.New(job.Spec{Name: "shop", Source: at.Endpoint, Target: at.Endpoint, CDC: &job.CDC{Kind: job.MySQL}})
	j.Paused = true
	if _, err := s.store.Create(t.Context(), j); err != nil {
		t.Fatal(err)
	}
	node, err := fleet.Start(t.Context(), s.store, fleet.Config{Name: "a", Recycler: recycler.DefaultPolicy}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	s.handler = api.Handler(node, "v1", api.Guard{}, options...)
	return s
}

// expect makes a request such as "GET jobs", and wants a part of the answer or of its error.
func (s shop) expect(route, body string, status int, want string) {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, httptest.NewRequestWithContext(s.t.Context(), method, "/api/v1/"+path, strings.NewReader(s.fill.Replace(body))))
	got := struct{ Error string }{w.Body.String()}
	if w.Code >= http.StatusBadRequest {
		_ = json.Unmarshal(w.Body.Bytes(), &got) // or else it is compared as it is
	}
	if w.Code != status || !strings.Contains(got.Error, s.fill.Replace(want)) || strings.Contains(w.Body.String(), "SECRET") {
		s.t.Errorf("%s %.200s: got %d %s\nwant %d %s", route, body, w.Code, w.Body, status, want)
	}
}

func (s shop) source() job.Endpoint {
	j, err := s.store.Get(s.t.Context(), "shop")
	if err != nil {
		s.t.Fatal(err)
	}
	return j.Spec.Source
}

func TestADefinitionThatMakesNoJob(t *testing.T) {
	const sides = `"from":"mysql://u:SECRET@HOST/a","to":"doris://u:SECRET@HOST/a"`
	s := openShop(t)
	for more, want := range map[string]string{
		`"name":""`:                              "name is empty",
		`"from":""`:                              "from is missing",
		`"from":"mysql://u:SECRET/x@HOST/a"`:     "from: the URL cannot be read",
		`"from":"mysql://HOST/a"`:                "source: user is empty",
		`"from":"mysql://u@HOST/a/t"`:            "choose tables with include",
		`"to":"mysql://u:SECRET@HOST/a"`:         "a job writes to Doris",
		`"source":{"password":"SECRET"}`:         "source: a password is given both",
		`"source":{"tls":{"mode":"prefer"}}`:     "source: the TLS mode is invalid",
		`"target":{"tls":{"ca":"/ca.pem"}}`:      "target: the TLS ca holds no certificate",
		`"inclde":["a"]`:                         `line 1: unknown key "inclde"; did you mean "include"?`,
		`"tables":{"t":{"rename":"u"}}`:          `unknown key "rename"`,
		`"include":"a"`:                          "include must be a list",
		`"chunk_rows":1.5`:                       "chunk_rows must be a whole number",
		`"source":{"password":["SECRET"]}`:       "source.password must be text",
		`"batch_interval":500`:                   `write it like "5s"`,
		`"batch_interval":"500"`:                 `write it like "5s"`,
		`"on_drop":"Never"`:                      `on_drop is invalid: "never"`,
		`"replication_num":-2`:                   "replication_num is invalid",
		`"sub_transactions":false`:               "is for a Doris source",
		`"from":"doris://u@HOST/a","slot":"s"`:   "slot is for a MySQL or PostgreSQL source",
		`"source":{"password":"SECRET\q"}`:       "it goes wrong at column",
		`"start":"Latest"}{"name":"second"`:      "goes on after",
		`"start":"LATEST","batch_interval":"1s"`: "HOST", // all is well but the server
	} {
		s.expect("POST jobs", `{"name":"new",`+sides+","+more+"}", http.StatusBadRequest, want)
	}
	s.expect("POST jobs", "", http.StatusBadRequest, "empty")
	s.expect("POST jobs", "[]", http.StatusBadRequest, "the request must be an object")
	s.expect("POST jobs", `{"name":"shop",`+sides+"}", http.StatusConflict, `the job exists: "shop"`)
	s.expect("POST jobs", `{"name":"twin","from":"mysql://u@HOST/shop","to":"doris://u@HOST/shop"}`, http.StatusConflict, "job shop already writes")
	s.expect("GET jobs", "", http.StatusOK,
		`{"jobs":[{"name":"shop","kind":"mysql","state":"paused","health":"paused","lag_seconds":null,"tables":{}}]}`)
}

func TestAChangeKeepsWhatItDoesNotName(t *testing.T) {
	s := openShop(t)
	for _, step := range [][2]string{
		{`{"include":["a*"],"exclude":["ab","z*"],"on_unfit":"Clamp"}`, `"include":["a*"],"exclude":["ab","z*"]`},
		{`{"add_tables":["ab","b[1]"],"remove_tables":["ac","q"]}`, `"include":["a*","b\\[1]"],"exclude":["z*","ac"]`},
		{`{"tables":{"a":{"target":"x","key":["k"]},"b":{}},"properties":{"p":"1","q":"2"}}`, `"on_unfit":"clamp"`},
		{`{"tables":{"a":{"key":[],"text_columns":["c"]},"b":null},"properties":{"p":null}}`, `"tables":{"a":{"target":"x","text_columns":["c"]}},"properties":{"q":"2"}`},
		{"\ufeff{\"parallelism\": \"8\", // of 16\r\n\"on_drop\": \"DROP\",}", `"on_drop":"drop","chunk_rows":500000,"parallelism":8`},
		{`{"replication_num":2}`, `"replication_num":2`},
		{`{"replication_allocation":"tag.location.a: 1","batch_interval":"90s"}`, `"batch_interval":"1m30s"`},
		{`{"batch_interval":"","name":"shop","start":"initial"}`, `"batch_interval":"500ms"`},
		{`{"source":{"user":"w","tls":{"mode":"REQUIRED"}}}`, `"from":"mysql://w@HOST/shop?sslmode=require"`},
	} {
		s.expect("PATCH jobs/shop", step[0], http.StatusOK, `"state":"paused"`)
		s.expect("GET jobs/shop/settings", "", http.StatusOK, step[1])
	}
	if got := s.source().Password; got != "SECRET" {
		t.Errorf("the password has become %q", got)
	}
	for body, want := range map[string]string{
		`{"name":"other"}`:                  "cannot change its name",
		`{"start":"latest"}`:                "cannot change its start",
		`{"from":"mysql://u@HOST/other"}`:   "another database",
		`{"from":"postgres://u@HOST/shop"}`: "another database",
		`{"to":"doris://u@127.0.0.2/shop"}`: "another Doris FE",
		`{"add_tables":["zoo"]}`:            `exclude pattern "z*"`,
		`{"parallelism":-1}`:                "parallelism is invalid",
	} {
		s.expect("PATCH jobs/shop", body, http.StatusBadRequest, want)
	}
}

func TestAPasswordDoesNotFollowAJobToAnotherServer(t *testing.T) {
	s, other := openShop(t), openShop(t)
	s.expect("PATCH jobs/shop", `{"from":"mysql://w@HOST/shop"}`, http.StatusOK, "")
	if got := s.source(); got.User != "w" || got.Password != "SECRET" {
		t.Errorf("on the same server, got %+v", got)
	}
	s.expect("PATCH jobs/shop", other.fill.Replace(`{"from":"mysql://w@HOST/shop"}`), http.StatusOK, "")
	if got := s.source(); got.QueryPort != other.source().QueryPort || got.Password != "" {
		t.Errorf("on another, got %+v", got)
	}
	s.expect("PATCH jobs/shop", `{"source":{"password_base64":"/w=="}}`, http.StatusOK, "")
	if got := s.source().Password; got != "\xff" {
		t.Errorf("got the password %q", got)
	}
}

func TestCommandsOnAJob(t *testing.T) {
	s := openShop(t)
	for _, route := range []string{"GET jobs/x", "GET jobs/x/settings", "PATCH jobs/x", "DELETE jobs/x", "POST jobs/x/pause", "POST jobs/x/resume"} {
		s.expect(route, "{}", http.StatusNotFound, `no such job: "x"; 'dorisync list' shows the jobs`)
	}
	s.expect("POST jobs/shop", "{}", http.StatusMethodNotAllowed, "this route takes only DELETE, GET, HEAD, PATCH, PUT")
	s.expect("GET job", "", http.StatusNotFound, "no such route; /api/v1/openapi.json lists them")
	s.expect("PATCH jobs/shop", strings.Repeat(" ", 2<<20), http.StatusRequestEntityTooLarge, "larger than the limit")
	s.expect("GET jobs?lag=maybe", "", http.StatusBadRequest, "true or false")
	s.expect("POST jobs/shop/recopy", `{}`, http.StatusBadRequest, `{"all": true}`)
	s.expect("POST jobs/shop/recopy", `{"all":true,"table":"t"}`, http.StatusBadRequest, `{"all": true}`)
	s.expect("POST jobs/shop/recopy", `{"table":"t"}`, http.StatusBadRequest, "replicates no table")
	s.expect("POST jobs/shop/recopy", `{"all":true}`, http.StatusOK, `"state":"paused"`)
	s.expect("POST jobs/shop/resume", "", http.StatusOK, `"state":"running"`)
	s.expect("POST jobs/shop/pause", "", http.StatusOK, `"state":"paused"`)
	s.expect("DELETE jobs/shop", "", http.StatusOK, `{"deleted":"shop","warning":"target FE HOST: `) // which hangs up, so it could not be tidied
	s.expect("GET jobs", "", http.StatusOK, `{"jobs":[]}`)
}

func TestTheFirstRoutesStillPassOverUnknownKeys(t *testing.T) {
	s := openShop(t)
	s.expect("POST jobs/shop/recopy", `{"table":"t","reason":"x"}`, http.StatusBadRequest, "replicates no table")
	s.expect("POST jobs/shop/recopy", `{"tabel":"t"}`, http.StatusBadRequest, `did you mean "table"?`)
	s.expect("POST recycler/restore", `{"entry":"t","id":1}`, http.StatusNotFound, "holds nothing of that")
	s.expect("POST recycler/restore", `{"entry":"t","ass":"u"}`, http.StatusBadRequest, `did you mean "as"?`)
	s.expect("POST recycler/run", `{"expire":true,"reason":"x"}`, http.StatusOK, "")
	s.expect("POST recycler/run", `{"only":"shop","no_wait":true,"reason":"x"}`, http.StatusNotFound, "holds nothing of that")
	s.expect("POST recycler/run", `{"onli":"shop","no_wait":true}`, http.StatusBadRequest, `did you mean "only"?`)
}
