package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

// A tour calls a daemon, and holds each exchange to the OpenAPI document that the daemon serves.
type tour struct {
	*testing.T
	handler  http.Handler
	compiler *jsonschema.Compiler
	// operations are by method and path, as are the patterns of routes.
	operations map[string]map[string]any
	routes     *http.ServeMux
	seen       map[string]bool // a pattern and a status
}

func startTour(t *testing.T, h http.Handler) *tour {
	r := &tour{T: t, handler: h, compiler: jsonschema.NewCompiler(), operations: map[string]map[string]any{}, routes: http.NewServeMux(), seen: map[string]bool{}}
	described, err := jsonschema.UnmarshalJSON(ask(t, r.handler, http.MethodGet, "/api/v1/openapi.json").Body)
	r.check(err)
	r.compiler.AssertFormat()
	r.check(r.compiler.AddResource("urn:openapi", described))
	for path, methods := range described.(map[string]any)["paths"].(map[string]any) {
		for method, operation := range methods.(map[string]any) {
			pattern := strings.ToUpper(method) + " " + path
			r.operations[pattern] = operation.(map[string]any)
			r.routes.Handle(pattern, http.NotFoundHandler())
		}
	}
	return r
}

func (r *tour) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// conform validates a body against a part of an operation, such as its requestBody.
func (r *tour) conform(pattern, part, body string) {
	r.Helper()
	method, path, _ := strings.Cut(pattern, " ")
	pointer := url.PathEscape(strings.ReplaceAll(path, "/", "~1"))
	schema, err := r.compiler.Compile(fmt.Sprintf("urn:openapi#/paths/%s/%s/%s/content/application~1json/schema", pointer, strings.ToLower(method), part))
	r.check(err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	r.check(err)
	if err := schema.Validate(value); err != nil {
		r.Fatalf("%s, %s: %v\n%s", pattern, part, err, body)
	}
}

// call makes a request such as "GET jobs", which has to be answered with one of the statuses.
func (r *tour) call(route, body string, statuses ...int) string {
	r.Helper()
	method, path, _ := strings.Cut(route, " ")
	w, request := httptest.NewRecorder(), httptest.NewRequestWithContext(r.Context(), method, "/api/v1/"+path, strings.NewReader(body))
	_, pattern := r.routes.Handler(request)
	if r.handler.ServeHTTP(w, request); !slices.Contains(statuses, w.Code) || w.Header().Get("Content-Type") != "application/json" {
		r.Fatalf("%s: got %d %s, want %d", route, w.Code, w.Body, statuses)
	}
	for key := range request.URL.Query() {
		if !slices.ContainsFunc(r.operations[pattern]["parameters"].([]any), func(p any) bool { return p.(map[string]any)["name"] == key }) {
			r.Errorf("%s: the parameter %s is not described", pattern, key)
		}
	}
	if body != "" {
		r.conform(pattern, "requestBody", body)
	}
	response := strconv.Itoa(w.Code)
	if w.Code >= http.StatusBadRequest {
		response = "default"
	}
	r.conform(pattern, "responses/"+response, w.Body.String())
	r.seen[fmt.Sprint(pattern, " ", w.Code)] = true
	return w.Body.String()
}

// await gets a path until its answer matches, and returns the pattern's last group.
func (r *tour) await(path, pattern string) string {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Minute)
	defer cancel()
	for {
		got := r.call("GET "+path, "", 200)
		if match := regexp.MustCompile(pattern).FindStringSubmatch(got); match != nil {
			return match[len(match)-1]
		} else if clock.Sleep(ctx, 20*time.Millisecond) != nil {
			r.Fatalf("%s: got %s, want %s", path, got, pattern)
		}
	}
}

const caughtUp = `"health":"streaming".*"lag_seconds":0,`

func TestTheDaemonAnswersAsItsOpenAPIDocumentSays(t *testing.T) {
	t.Parallel()
	pair, err := trial.StartPair(t.Context(), sandbox.Options{}, "shop")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pair.Close() })
	r := startTour(t, handler(t))
	for _, table := range []string{"t", "dropped"} {
		r.check(pair.Exec(t.Context(), "CREATE TABLE "+table+` (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`, "INSERT INTO "+table+" VALUES (1)"))
	}
	r.define(pair)
	r.steer(pair)
	r.changeSides()

	// Only a race would have these succeed. They answer by the same code as their GET.
	racing := regexp.MustCompile(`^DELETE .*/(switchover|failover|failback)$`)
	for pattern, operation := range r.operations {
		for status := range operation["responses"].(map[string]any) {
			if status != "default" && !r.seen[pattern+" "+status] && !racing.MatchString(pattern) {
				t.Errorf("%s was never answered with %s; add it to this test", pattern, status)
			}
		}
	}
}

func TestTheOpenAPIDocumentFitsOtherKindsOfJob(t *testing.T) {
	r := startTour(t, openShop(t, api.WithStranded([]job.Stranded{{Name: "old"}})).handler)
	r.call("PATCH jobs/shop", `{"on_unfit":"null","tables":{"a":{"key":["k"]},"b":null},"source":{"tls":{"mode":"require"}}}`, 200)
	for _, path := range []string{"jobs", "jobs/shop", "jobs/shop/settings", "overview"} {
		r.call("GET "+path, "", 200)
	}
}

func (r *tour) define(pair *trial.Pair) {
	definition := func(name, database string) string {
		return fmt.Sprintf(`{"name":%q,"from":"doris://root@%s:%d/shop","to":"doris://root@%s:%d/%s","storage_medium":"hdd"}`,
			name, pair.Source.Host, pair.Source.QueryPort, pair.Target.Host, pair.Target.QueryPort, database)
	}
	r.call("GET openapi.json", "", 200)
	r.call("POST check?fix=true", definition("a", "shop"), 200)
	r.call("POST jobs", definition("a", "shop"), 201)
	r.call("POST jobs", definition("a", "shop"), 409)
	r.call("POST jobs", `{"name":"b"}`, 400)
	r.call("GET jobs/b", "", 404)
	r.call("PUT jobs/b?dry_run=true", definition("b", "other"), 200)
	r.call("PUT jobs/b", definition("b", "other"), 201)
	r.call("DELETE jobs/b", "", 200)
	r.call("PATCH jobs/a", `{"stall_after":"1m"}`, 200)
	r.call("GET jobs/a/settings", "", 200)
	r.await("jobs/a", caughtUp)
	r.call("POST jobs/a/check?fix=false", "", 200)
	r.call("GET jobs?lag=false", "", 200)
	r.call("GET nodes", "", 200)
	r.call("GET overview", "", 200)
	r.call("GET overview/job?name=a", "", 200)
}

func (r *tour) steer(pair *trial.Pair) {
	r.call("POST jobs/a/pause", "", 200)
	r.check(pair.Exec(r.Context(), "DROP TABLE dropped", "INSERT INTO t VALUES (2)"))
	load := r.await("jobs/a/pending?loads=true&after=0&limit=10", `.*"commit_seq":(\d+)`)
	r.call("POST jobs/a/skip", `{"commit_seq":`+load+`}`, 200)
	r.call("POST jobs/a/resume", "", 200)
	kept := r.await("recycler", `"id":"(\w+)"[^}]*"state":"(?:live|marked)","name":"dropped"`)
	r.call("POST recycler/run", `{"only":"a"}`, 200)
	r.call("POST recycler/restore", `{"entry":"`+kept+`","as":"found"}`, 200)
	_, err := pair.Target.Oracle.Query(r.Context(), "DROP TABLE shop.found")
	r.check(err)
	r.call("POST jobs/a/recopy", `{"table":"t"}`, 200)
	r.await("jobs/a", caughtUp)
	for _, operation := range []string{"verify", "repair"} {
		started := r.call("POST jobs/a/"+operation, `{"depth":"counts","tables":["t"]}`, 202)
		r.await("jobs/a/"+operation+"?number="+regexp.MustCompile(`"number":(\d+)`).FindStringSubmatch(started)[1], `"verdict":"equal"`)
		r.call("DELETE jobs/a/"+operation, "", 200)
	}
	r.call("POST jobs/a/desync", "", 200)
	r.call("POST jobs/a/sync", "", 200)
	r.await("jobs/a", caughtUp)
}

func (r *tour) changeSides() {
	r.call("POST jobs/a/switchover", `{"dry_run":true}`, 200)
	r.call("POST jobs/a/switchover", `{"verify":"none","keep_closed":"1h","max_pause":"2m","reverse_job":"back"}`, 202)
	r.await("jobs/a/switchover", `"step":"waiting"`)
	r.call("DELETE jobs/a/switchover", "", 409)
	r.call("PATCH jobs/a", `{"exclude":["t"]}`, 409)
	r.call("POST jobs/a/switchover/reopen", "", 200)
	r.await("jobs/a/switchover", `"step":"done"`)
	r.await("jobs/back", caughtUp)

	r.call("POST jobs/back/failover", `{"dry_run":true}`, 200)
	r.call("POST jobs/back/failover", `{}`, 202)
	r.await("jobs/back/failover", `"step":"done"`)
	r.call("DELETE jobs/back/failover", "", 409)
	r.call("POST jobs/back/failback", `{"dry_run":true}`, 200)
	r.call("POST jobs/back/failback", `{}`, 202)
	r.await("jobs/back/failback", `"step":"done"`)
	r.call("DELETE jobs/back/failback", "", 409)
}
