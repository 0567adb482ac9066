package doris_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/sandbox"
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
