package store

import (
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/testcert"
)

func TestTLSToTheStore(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		id, stranger := testcert.New(t), testcert.New(t)
		server, encrypted := f.server, "SELECT LENGTH(VARIABLE_VALUE) > 0 FROM performance_schema.session_status WHERE VARIABLE_NAME = 'Ssl_cipher'"
		var err error
		if server.Kind == dbserver.Postgres { // one of its own, since the other tests' connections would switch to TLS
			server, err = dbserver.Start(t.Context(), dbserver.Postgres)
			must(t, err)
			t.Cleanup(func() { must(t, server.Close()) })
			encrypted = "SELECT ssl AND client_dn IS NOT NULL FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
		}
		must(t, server.Secure(t.Context(), id.CA, id.Certificate, id.Key))
		with := func(host, mode, ca string) string {
			location, err := WithOptions(strings.Replace(server.NewURL().String(), "127.0.0.1", host, 1),
				url.Values{"sslmode": {mode}, "sslrootcert": {ca}, "sslcert": {id.CertificateFile}, "sslkey": {id.KeyFile}})
			must(t, err)
			return location
		}
		for _, location := range []string{with("127.0.0.1", "verify-full", id.CAFile), with("localhost", "verify-ca", id.CAFile)} {
			var got bool
			must(t, mustOpen(t, location).read(t.Context(), func(rows *sql.Rows) error { return rows.Scan(&got) }, encrypted))
			equal(t, true, got)
		}
		for location, want := range map[string]string{
			with("127.0.0.1", "verify-ca", stranger.CAFile): "unknown authority",
			with("localhost", "verify-full", id.CAFile):     "localhost",
			with("127.0.0.1", "verify-full", id.CAFile+"x"): "no such file",
			with("127.0.0.1", "maybe", id.CAFile):           "mode",
		} {
			if _, err := Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), server.Password) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}
