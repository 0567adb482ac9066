package doris_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/scenario/proxy"
)

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// closedPort returns the address of a server that hangs up on everyone.
func closedPort(t *testing.T) string {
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
	return l.Addr().String()
}

func TestRedirects(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{Frontends: 1}), "db")
	x.create("t", "v STRING")
	var answer atomic.Value
	fe := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n > 0 {
			t.Errorf("the FE was sent %d bytes", n)
		}
		if text := answer.Load().(string); strings.HasPrefix(text, "http") {
			w.Header().Set("Location", text)
			w.WriteHeader(http.StatusTemporaryRedirect)
		} else {
			_, _ = io.WriteString(w, text)
		}
	}))
	defer fe.Close()
	x.config.HTTPPort = fe.Listener.Addr().(*net.TCPAddr).Port
	x.config.Hosts = doris.HostMap{"be_1.invalid:8040": x.box.Backends()[0].HTTPAddr(), "dead.invalid": closedPort(t)}
	x.Cluster = x.open(x.config)

	const login = "http://db:p%40ss%2Fw:rd%20%zz@"
	answer.Store(login + "be_1.invalid:8040/api/db/t/_stream_load?")
	x.precommit(x.load("1|a"))
	for _, test := range []struct {
		answer string
		kind   error
		text   string
	}{
		{login + "dead.invalid:8040/", doris.ErrUnreachable, "target BE"},
		{login + "no-port/", doris.ErrTemporary, "no HTTP address"},
		{`{"status":"FAILED","msg":"Illegal character in hostname: ` + login + `be_1:8040/api"}`, doris.ErrTemporary, "://***@be_1"},
		{`{"msg":"Unauthorized","code":401,"data":"Access denied for db","count":0}`, doris.ErrTemporary, "Access denied for db"},
		{`{"Status":"Success"}`, doris.ErrTemporary, "http_port"},
		{"<html>", doris.ErrTemporary, "http_port"},
	} {
		answer.Store(test.answer)
		x.fails(x.try(x.load("1|a")), test.kind, true, test.text)
	}
}

func TestAccountThatMayNotListFrontends(t *testing.T) {
	x := newTarget(t, startSandbox(t, sandbox.Options{Frontends: 1}), "db")
	x.create("t", "v STRING")
	fe, between := x.box.Frontends()[0], proxy.New()
	defer between.Close()
	port, err := between.Listen("sql", proxy.MySQL{}, address(fe.Host, fe.QueryPort))
	x.must(err)
	between.Inject(&proxy.Fault{
		Pattern: regexp.MustCompile("SHOW FRONTENDS"), Action: proxy.Answer, Times: proxy.Forever,
		Status: wire.Status{Messages: []string{"Access denied; you need the ADMIN privilege"}},
	})
	x.config.Address.QueryPort = port
	x.config.Hosts = doris.HostMap{address(fe.Host, 8030): address(fe.Host, fe.HTTPPort)} // the default leads to the sandbox
	x.Cluster = x.open(x.config)
	x.must(x.Refresh(t.Context()))
	x.apply(x.load("1|a"))
	if _, err := x.ThriftPort(t.Context()); !errors.Is(err, doris.ErrDenied) {
		t.Errorf("asked for the Thrift port: %v", err)
	}
	x.config.Hosts = nil
	x.config.HTTPPort = fe.HTTPPort
	x.Cluster = x.open(x.config)
	x.apply(x.load("1|a"))
	x.expect("t", "1|a")
}

func TestLoadsOverTLS(t *testing.T) {
	var redirect atomic.Value
	fe := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, redirect.Load().(string), http.StatusTemporaryRedirect)
	}))
	defer fe.Close()
	x := newTarget(t, startSandbox(t, sandbox.Options{Frontends: 1, TLS: &tls.Config{Certificates: fe.TLS.Certificates}}), "db")
	x.create("t", "v STRING")
	plain := &url.URL{Scheme: "http", Host: x.box.Backends()[0].HTTPAddr()}
	be := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(plain))
	defer be.Close()
	try := func(change func(*doris.Config)) error {
		change(&x.config)
		x.Cluster = x.open(x.config)
		return x.try(x.load("1|a"))
	}

	trusted := fe.Client().Transport.(*http.Transport).TLSClientConfig
	if err := try(func(c *doris.Config) { c.TLS = trusted }); err == nil || !strings.Contains(err.Error(), "http_port") {
		t.Errorf("without a port: %v", err)
	}
	x.must(try(func(c *doris.Config) { c.PlainHTTP = true }))
	redirect.Store(plain.String())
	err := try(func(c *doris.Config) { c.PlainHTTP, c.HTTPPort = false, fe.Listener.Addr().(*net.TCPAddr).Port })
	x.fails(err, doris.ErrTemporary, true, "plain_http")
	redirect.Store(be.URL)
	x.precommit(x.load("1|a"))
}

func BenchmarkAppendText(b *testing.B) {
	text, line := []byte(strings.Repeat("a line of ordinary text, ", 8)+`with a "quote"`), []byte(nil)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		line = doris.AppendText(line[:0], text)
	}
}
