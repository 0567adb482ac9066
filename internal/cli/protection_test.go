package cli

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/testcert"
)

func secretFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// protectedDaemon serves a new store until the test ends, and returns its address.
func protectedDaemon(t *testing.T, args ...string) string {
	ready, ended := make(chan struct{}), make(chan error, 1)
	d := daemon{store: filepath.Join(t.TempDir(), "a.db"), ready: func() { close(ready) }}
	flags := pflag.NewFlagSet("", pflag.PanicOnError)
	d.flags(flags)
	_ = flags.Parse(args)
	if err := d.protect(); err != nil {
		t.Fatal(err)
	}
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	log := slog.New(slog.DiscardHandler)
	go func() { ended <- d.serve(ctx, d.protection.secure(l, log), log) }()
	select {
	case <-ready:
		t.Cleanup(func() { stop(); <-ended })
	case err := <-ended:
		stop()
		t.Fatal(err)
	}
	return l.Addr().String()
}

func says(t *testing.T, want string, args ...string) {
	t.Helper()
	var out strings.Builder
	if Main(args, io.Discard, &out); !strings.Contains(out.String(), want) || want == "" && out.Len() > 0 || strings.Contains(out.String(), "HIDDEN") {
		t.Errorf("%v: got %q, want %q", args, &out, want)
	}
}

func TestCommandsSendATokenAndTrustACA(t *testing.T) {
	const admin, second, reader = "HIDDEN-admin-0123", "HIDDEN-admin-4567", "HIDDEN-reader-0123"
	id, renewed := testcert.New(t), testcert.New(t)
	t.Setenv("DORISYNC_READ_TOKEN", reader)
	address := protectedDaemon(t, "--tls-cert", id.CertificateFile, "--tls-key", id.KeyFile, "--admin-token-file", secretFile(t, admin+"\r\n"+second+"\n"))
	server := "--server=https://" + address

	says(t, "--ca-file", "list", server)
	says(t, "give one with --token-file", "list", server, "--ca-file", id.CAFile)
	t.Setenv(caVariable, id.CAFile)
	t.Setenv("DORISYNC_TOKEN", reader)
	says(t, "", "list", server)
	says(t, "read-only", "pause", "a", server)
	says(t, "no such job", "pause", "a", server, "--token-file", secretFile(t, second))
	t.Setenv("DORISYNC_TOKEN_FILE", secretFile(t, admin))
	says(t, "job a not exist", "desync-job", "--job=a", "--server", address) // as the script calls it

	for i, file := range [][2]string{{renewed.CertificateFile, id.CertificateFile}, {renewed.KeyFile, id.KeyFile}} {
		if err := os.Rename(file[0], file[1]); err != nil {
			t.Fatal(err)
		}
		says(t, "", "list", server, "--ca-file", []string{id.CAFile, renewed.CAFile}[i])
	}
}

func TestABadSettingKeepsTheDaemonFromStarting(t *testing.T) {
	serve := []string{"serve", "--listen=127.0.0.1:-1", "--store", filepath.Join(t.TempDir(), "a.db")} // which could not listen either
	for want, args := range map[string][]string{
		"fewer than 16":      {"--admin-token-file", secretFile(t, "HIDDEN")},
		"fewer than 32":      {"--store-key-file", secretFile(t, "HIDDEN")},
		"is empty":           {"--read-token-file", secretFile(t, "\n")},
		"not a regular file": {"--store-key-file", t.TempDir()},
		"give both":          {"--tls-cert", "a"},
		"--tls-key: ":        {"--tls-cert", secretFile(t, "HIDDEN"), "--tls-key", secretFile(t, "HIDDEN")},
		"such as":            {"--allow-password-env", "["},
		"an empty path":      {"--allow-password-file", "a,"},
		"this one is a file": {"--store-sslmode", "require"},
	} {
		says(t, want, append(serve, args...)...)
	}
	t.Setenv("DORISYNC_ADMIN_TOKEN", "")
	says(t, "DORISYNC_ADMIN_TOKEN is set, but empty", serve...)
}

func TestTheStoresCommandsTakeItsKey(t *testing.T) {
	t.Setenv(storeVariable, filepath.Join(t.TempDir(), "a.db"))
	says(t, "Jobs imported: 1", "store", "import", "../store/testdata/format-1.jsonl", "--store-key-file", secretFile(t, strings.Repeat("HIDDEN", 6)))
	says(t, "no key is given", "serve", "--listen=127.0.0.1:0")
	t.Setenv("DORISYNC_STORE_KEY", strings.Repeat("HIDDEN", 7))
	says(t, "wrong or missing key", "store", "export", "-")
}

// farListener only claims an address beyond loopback.
type farListener struct{ net.Listener }

func (farListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified} }

func TestAnOpenPortIsWarnedOf(t *testing.T) {
	var p protection
	var out strings.Builder
	log := slog.New(slog.NewTextHandler(&out, nil))
	p.secure(farListener{}, log)
	t.Setenv("A", "0123456789abcdef")
	p.adminTokens.variable = "A"
	if err := p.load(nil); err != nil {
		t.Fatal(err)
	}
	p.secure(farListener{}, log)
	p.tls = testcert.New(t).Server
	p.secure(farListener{}, log)
	if lines := strings.Split(strings.TrimSpace(out.String()), "\n"); len(lines) != 2 || !strings.Contains(lines[0], "no tokens") || !strings.Contains(lines[1], "in the clear") {
		t.Errorf("got %s", &out)
	}
}
