package scenario

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// TestCCRSyncer shows that the sandbox speaks Doris and not a dialect of ours: another
// replicator, unmodified, copies a database and follows its binlog.
func TestCCRSyncer(t *testing.T) {
	path := os.Getenv("DORISYNC_CCR_SYNCER")
	if path == "" {
		t.Skip("set DORISYNC_CCR_SYNCER to the path of ccr_syncer")
	}
	rig := openRig(t, must(ConfigFromEnv())(t))
	script := must(Parse("ccr-syncer", `
jobs database table
table x sum partitions=2
table y unique
load x y 3 p1 p2
create
expect rows x 6
load x y 2 p1 p2
ALTER TABLE x ADD PARTITION p3 VALUES [("3000"), ("4000"))
load x 2 p3
DELETE FROM x WHERE k = 1001
expect rows x 11
[database] expect rows y 10
`))(t)
	for _, c := range must(script.Cases())(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			report(t, rig.run(t.Context(), c, ccrSyncer(t, path)))
		})
	}
}

// ccrSyncer has none of our status routes, so only the oracle judges it.
func ccrSyncer(t *testing.T, path string) subject {
	// It cannot pick its own port.
	l := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	addr, port := l.Addr().String(), strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	t.Cleanup(func() { _ = l.Close() })
	return subject{
		command: func(dir string) *exec.Cmd {
			_ = l.Close()
			return exec.CommandContext(t.Context(), path, "-port", port, "-db_dir", filepath.Join(dir, "ccr.db"), "-log_level", "info")
		},
		address: func(string) string {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
			if err != nil || conn.Close() != nil {
				return ""
			}
			return addr
		},
		verdict: func(ctx context.Context, r *run) error {
			if len(r.jobs) != 1 {
				return errors.New("want one job")
			}
			return r.eventually(ctx, func() error { return r.compare(ctx, r.job) })
		},
	}
}
