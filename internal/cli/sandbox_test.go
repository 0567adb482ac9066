package cli

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
)

// startSandbox runs the command until the test ends, and returns the ports on its ready line.
func startSandbox(t *testing.T, flags ...string) (queryPort, httpPort int) {
	t.Helper()
	out, printed := io.Pipe()
	cmd := sandboxCommand()
	cmd.SetArgs(append([]string{"--query-port=0", "--rpc-port=0", "--http-port=0"}, flags...))
	cmd.SetOut(printed)
	cmd.SetErr(t.Output())
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.ExecuteContext(ctx)
		_ = printed.Close()
	}()
	t.Cleanup(func() {
		interrupt()
		_, _ = io.Copy(io.Discard, out)
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if _, err := fmt.Sscanf(lines.Text(), "ready host=127.0.0.1 query_port=%d rpc_port=%d http_port=%d", &queryPort, new(int), &httpPort); err == nil {
			return queryPort, httpPort
		}
	}
	t.Fatal("the sandbox ended without a ready line")
	return 0, 0
}

// TestSandbox follows the example in docs/sandbox.md.
func TestSandbox(t *testing.T) {
	queryPort, httpPort := startSandbox(t, "--backends=3", "--frontends=2")
	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(127.0.0.1:%d)/?multiStatements=true", queryPort))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), `
		CREATE DATABASE shop;
		CREATE TABLE shop.orders (id INT, total INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2;
		INSERT INTO shop.orders VALUES (1, 10), (2, 5)`); err != nil {
		t.Fatal(err)
	}

	url := fmt.Sprintf("http://root:@127.0.0.1:%d/api/shop/orders/_stream_load", httpPort)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url, strings.NewReader("2,20\n3,30\n"))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Expect", "100-continue")
	req.Header.Set("column_separator", ",")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	reply, _ := io.ReadAll(res.Body)

	var total int
	err = db.QueryRowContext(t.Context(), "SELECT sum(total) FROM shop.orders WHERE id < ?", 3).Scan(&total)
	if err != nil || total != 30 {
		t.Errorf("the total is %d, %v; want 30. The Stream Load said %s", total, err, reply)
	}
}

func TestSandboxRefuses(t *testing.T) {
	taken, _ := startSandbox(t)
	for flags, want := range map[string]string{
		"--backends=0":                     "must be at least 1",
		"--rtt=soon":                       "see 'dorisync sandbox --help'",
		"--doris-version=9":                "give 2.1 or 3.0",
		fmt.Sprint("--query-port=", taken): fmt.Sprint("cannot open port ", taken),
	} {
		var stdout, stderr strings.Builder
		status := Main([]string{"sandbox", "--rpc-port=0", "--http-port=0", flags}, &stdout, &stderr)
		if status != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want %s", flags, status, &stdout, &stderr, want)
		}
	}
}
