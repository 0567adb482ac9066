package secret_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/testcert"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster returns a sandbox with the table d.t, and root's way to it.
func cluster(t *testing.T, o sandbox.Options) (*sandbox.Cluster, job.Endpoint) {
	box, err := sandbox.Start(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	fe := box.Frontends()[0]
	at := job.Endpoint{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort, HTTPPort: fe.HTTPPort, User: "root"}
	c := connect(t, secret.Resolver{}, at)
	must(t, c.Exec(t.Context(), "CREATE DATABASE d"))
	must(t, c.Exec(t.Context(), `CREATE TABLE d.t (k INT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`))
	return box, at
}

func connect(t *testing.T, r secret.Resolver, at job.Endpoint) *doris.Cluster {
	c := doris.Open(r.Doris("target", at))
	t.Cleanup(c.Close)
	return c
}

// front puts TLS before an HTTP port. As an FE with enable_https does, it redirects to HTTPS.
func front(t *testing.T, id testcert.Identity, address string) *net.TCPAddr {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ModifyResponse = func(res *http.Response) error {
		res.Header.Set("Location", strings.Replace(res.Header.Get("Location"), "http:", "https:", 1))
		return nil
	}
	server := httptest.NewUnstartedServer(proxy)
	server.TLS, server.Config.ErrorLog = id.Server, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr)
}

func TestTLSToDoris(t *testing.T) {
	id, stranger := testcert.New(t), testcert.New(t)
	box, plain := cluster(t, sandbox.Options{TLS: id.Server})
	_, without := cluster(t, sandbox.Options{})
	fe, be := fmt.Sprint(plain.Host, ":", plain.HTTPPort), box.Backends()[0].HTTPAddr()
	secured := plain
	secured.RPCPort, secured.TLS = 0, job.TLS{CA: id.CA}
	secured.HTTPPort, secured.HostMapping = front(t, id, fe).Port, map[string]string{be: front(t, id, be).String()}

	for name, c := range map[string]struct {
		change func(*job.Endpoint)
		want   string
	}{
		"on both ports":         {func(*job.Endpoint) {}, "<nil>"},
		"on the SQL port alone": {func(e *job.Endpoint) { e.PlainHTTP, e.HTTPPort, e.HostMapping = true, 0, nil }, "<nil>"},
		"another CA":            {func(e *job.Endpoint) { e.TLS.CA = stranger.CA }, "query port: tls: failed to verify"},
		"another name":          {func(e *job.Endpoint) { e.TLS.ServerName = "other" }, "query port: tls: failed to verify"},
		"a damaged CA":          {func(e *job.Endpoint) { e.TLS.CA = "x" }, "holds no certificate"},
		"a plain SQL port":      {func(e *job.Endpoint) { e.QueryPort = without.QueryPort }, "does not support TLS"},
		"a plain FE":            {func(e *job.Endpoint) { e.HTTPPort = plain.HTTPPort }, "TLS handshake"},
		"a plain BE":            {func(e *job.Endpoint) { e.HostMapping = nil }, "TLS handshake"},
		"a stranger for an FE":  {func(e *job.Endpoint) { e.HTTPPort = front(t, stranger, fe).Port }, "unknown authority"},
		"a stranger for a BE":   {func(e *job.Endpoint) { e.HostMapping = map[string]string{be: front(t, stranger, be).String()} }, "unknown authority"},
	} {
		at := secured
		c.change(&at)
		_, err := connect(t, secret.Resolver{}, at).StreamLoad(t.Context(), doris.Load{
			Database: "d", Table: "t", Label: strings.ReplaceAll(name, " ", "_"), Columns: []string{"k"}, OnePhase: true,
			Body: strings.NewReader(string(doris.EndRow(doris.AppendPlain(nil, []byte("1")), false))),
		})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAClientFollowsARotatedFile(t *testing.T) {
	_, at := cluster(t, sandbox.Options{})
	root, file := connect(t, secret.Resolver{}, at), filepath.Join(t.TempDir(), "password")
	at.User, at.PasswordFrom = "u", job.Reference("file:"+file)
	c := connect(t, secret.Resolver{Paths: []string{file}}, at)
	use := func() error {
		session, err := c.OpenSession(t.Context()) // a new connection each time
		if err == nil {
			session.Close()
		}
		_, thrift := c.Backends(t.Context())
		return cmp.Or(err, thrift)
	}
	if err := use(); !errors.Is(err, doris.ErrTemporary) || !strings.Contains(err.Error(), "gives no password") {
		t.Errorf("without the file: got %v", err)
	}
	for i, verb := range []string{"CREATE", "ALTER"} {
		must(t, root.Exec(t.Context(), fmt.Sprintf("%s USER u IDENTIFIED BY 'p%d'", verb, i)))
		must(t, os.WriteFile(file, fmt.Append(nil, "p", i), 0o600))
		for deadline := time.Now().Add(time.Minute); use() != nil; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal(use())
			}
		}
	}
}
