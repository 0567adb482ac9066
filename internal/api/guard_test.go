package api_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/api"
)

const adminToken, readToken = "admin-0123456789", "reader-123456789"

func guarded(t *testing.T) http.Handler {
	var guard api.Guard
	for role, token := range map[api.Role]string{api.Admin: adminToken, api.Reader: readToken} {
		if err := guard.Grant(role, token); err != nil {
			t.Fatal(err)
		}
	}
	return handlerBehind(t, guard)
}

// ask takes headers as "Name: value".
func ask(t *testing.T, h http.Handler, method, target string, headers ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(`{"name":"none"}`))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	h.ServeHTTP(w, r)
	return w
}

// routes finds the paths in the package's source, so that a new route is tested too.
func routes(t *testing.T) (paths []string) {
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`"(?:[A-Z]+ )?(/[a-z][\w/{}]*)"`).FindAllSubmatch(source, -1) {
			paths = append(paths, strings.ReplaceAll(string(match[1]), "{name}", "none"))
		}
	}
	return paths
}

func TestEveryRouteNeedsItsRole(t *testing.T) {
	h := guarded(t)
	reads := regexp.MustCompile(`^\w+ /(version|list_jobs|job_(status|progress|detail)|get_lag|features|metrics|view)$` +
		`|^(GET|HEAD) /api/v1/(openapi.json|overview|overview/job|nodes|recycler|jobs|jobs/none|jobs/none/(settings|pending|verify|repair|switchover|failover|failback))$`)
	for _, path := range append(routes(t), "/assets/", "/unknown", "/version/../delete", "//delete") {
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} {
			for _, wrong := range []string{"X: y", "Authorization: Bearer ", "Authorization: Bearer " + adminToken[1:], "Authorization: " + adminToken} {
				if w := ask(t, h, method, path, wrong); w.Code != http.StatusUnauthorized || w.Header().Get("WWW-Authenticate") == "" {
					t.Fatalf("%s %s with %q: got %d", method, path, wrong, w.Code)
				}
			}
			w := ask(t, h, method, path, "Authorization: bearer "+readToken)
			if refused := strings.Contains(w.Body.String(), "read-only"); refused == reads.MatchString(method+" "+path) || refused && w.Code != http.StatusForbidden {
				t.Errorf("%s %s as a reader: got %d %.200s", method, path, w.Code, w.Body)
			}
			if w := ask(t, h, method, path, "Authorization: Bearer "+adminToken); strings.Contains(w.Body.String(), "the token is") {
				t.Errorf("%s %s as an admin: got %d %s", method, path, w.Code, w.Body)
			}
		}
	}
	if w := ask(t, h, "GET", "/version", "Authorization: Basic OnJlYWRlci0xMjM0NTY3ODk="); w.Code != http.StatusOK {
		t.Errorf("with the token as a password: got %d", w.Code)
	}
}

func TestAWeakOrAmbiguousTokenIsRefused(t *testing.T) {
	var guard api.Guard
	if guard.Grant(api.Admin, "short") == nil || guard.Grant(api.Reader, readToken) != nil || guard.Grant(api.Admin, readToken) == nil {
		t.Error("a short token, or one with two roles, was taken")
	}
}

func TestBrowsersAreKeptToTheDaemonsOwnPages(t *testing.T) {
	open, closed := handlerBehind(t, api.Guard{Hosts: []string{"syncer.example"}}), guarded(t)
	const language, token = "Accept-Language: en", "Authorization: Bearer " + adminToken
	for _, c := range []struct {
		h       http.Handler
		request string
		headers []string
		passes  bool
	}{
		{open, "GET http://127.0.0.1/list_jobs", []string{"Sec-Fetch-Site: cross-site"}, false},
		{open, "POST http://127.0.0.1/pause", []string{"Sec-Fetch-Site: same-site"}, false},
		{open, "POST http://127.0.0.1/pause", []string{"Origin: http://127.0.0.1:81"}, false},
		{open, "GET http://127.0.0.1/list_jobs", []string{"Origin: null"}, false},
		{closed, "POST http://127.0.0.1/pause", []string{token, "Origin: http://other.example"}, false},
		{open, "POST http://127.0.0.1/pause", []string{"Origin: http://127.0.0.1"}, true},
		{open, "GET http://[::1]:9190/list_jobs", []string{"Sec-Fetch-Site: none"}, true},

		// An image on a foreign page, over plain HTTP.
		{open, "GET http://127.0.0.1/pause", []string{language}, false},
		{closed, "HEAD http://127.0.0.1/pause", []string{token, language}, false},

		// A foreign name that has been pointed at the daemon.
		{open, "POST http://other.example/pause", []string{"Origin: http://other.example"}, false},
		{open, "GET http://other.example/list_jobs", []string{"Accept-Language: "}, false},
		{open, "GET http://localhost.other.example/list_jobs", []string{"User-Agent: Mozilla/5.0 (KHTML, like Gecko)"}, false},
		{open, "GET http://localhost:9190/list_jobs", []string{language}, true},
		{open, "GET http://Syncer.example./list_jobs", []string{language}, true},
		{open, "GET https://other.example/list_jobs", []string{language}, true},
		{closed, "GET http://other.example/list_jobs", []string{token, language}, true},

		// Other clients may use any name and method.
		{open, "GET http://other.example/pause", []string{"User-Agent: curl/8.5.0"}, true},
		{open, "GET http://other.example/pause", []string{"User-Agent: Mozilla/5.0 (Windows NT) WindowsPowerShell/5.1"}, true},
		{open, "POST http://other.example/pause", []string{"User-Agent: node", "Accept-Language: *", "Sec-Fetch-Mode: cors"}, true},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		if w := ask(t, c.h, method, target, c.headers...); w.Code != map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[c.passes] {
			t.Errorf("%s %q: got %d %s", c.request, c.headers, w.Code, w.Body)
		}
	}
}

// pipeListener hands a server one connection in memory, on which synctest's clock can run.
type pipeListener struct {
	conns chan net.Conn
	close func()
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { l.close(); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestALargeOrSlowRequestIsCutOff(t *testing.T) {
	h := handler(t)
	const start = "POST /create_ccr HTTP/1.1\r\nHost: a\r\n"
	padded := func(n int) string { return start + "A: " + strings.Repeat("a", n) + "\r\n\r\n" }
	for name, c := range map[string]struct {
		sent, want string
		after      time.Duration
	}{
		"silence":                             {"", "unexpected EOF", 10 * time.Second},
		"half the header":                     {start, "unexpected EOF", 10 * time.Second},
		"half the body":                       {start + "Content-Length: 9\r\n\r\n{", "400 Bad Request", 30 * time.Second},
		"a large header":                      {padded(31 << 10), "400 Bad Request EOF", 0},
		"a larger header":                     {padded(32 << 10), "431", 0},
		"a large body that is only announced": {start + "Content-Length: 1048577\r\n\r\n", "larger than the limit", 0},
		"a large body in chunks": {
			fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s", start, 2<<20, strings.Repeat(" ", 2<<20)), "larger than the limit", 0,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, conn := net.Pipe()
			conns := make(chan net.Conn, 1)
			conns <- conn
			server := api.NewServer(h, slog.New(slog.DiscardHandler))
			defer time.Sleep(time.Minute) // the server lingers on a connection that it has refused
			defer server.Close()
			go func() { _ = server.Serve(pipeListener{conns, sync.OnceFunc(func() { close(conns) })}) }()
			go func() { _, _ = io.WriteString(client, c.sent) }() // the server need not take it all

			began := time.Now()
			res, err := http.ReadResponse(bufio.NewReader(client), nil)
			got, after := fmt.Sprint(err), time.Since(began)
			if err == nil {
				defer res.Body.Close()
				body, _ := io.ReadAll(res.Body)
				got = res.Status + " " + string(body)
			}
			if !strings.Contains(got, c.want) || after != c.after {
				t.Errorf("%s: got %q after %s", name, got, after)
			}
		})
	}
}
