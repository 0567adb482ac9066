package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

// TestRunbook runs the blocks of docs/disaster-recovery.md as one script, with only the ports changed.
func TestRunbook(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts processes")
	} else if _, err := exec.LookPath("mysql"); err != nil {
		t.Skip("it needs a MySQL client")
	}
	t.Parallel()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile("../../docs/disaster-recovery.md")
	check(err)
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	ports := map[string]string{}
	script = regexp.MustCompile(`\b([12][89]0[23]0|9190)\b`).ReplaceAllStringFunc(script, func(port string) string {
		if ports[port] == "" {
			l, err := loopback.Listen(t.Context(), loopback.Host, 0)
			check(err)
			ports[port] = strconv.Itoa(loopback.Port(l))
			check(l.Close())
		}
		return ports[port]
	})
	// The commands find the daemon at its default address, which is not this one's.
	script = regexp.MustCompile(`dorisync (create|status|pause|failover|failback|switchover|verify|delete) `).
		ReplaceAllString(script, "dorisync $1 --server 127.0.0.1:"+ports["9190"]+" ")

	dir := t.TempDir()
	program, err := os.Executable()
	check(err)
	check(os.Symlink(program, filepath.Join(dir, "dorisync")))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-e", "-c", script)
	cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.CombinedOutput()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // what a failed script has left in the background
	}
	want := []string{
		"The target holds the source as of", "orders: .*recopy partition late", "101\t10\n102\t20\n",
		"Promoted: send the writes to 127.0.0.1:" + ports["19030"], "The job shop replicates", "5\t110\n",
	}
	if err != nil || !regexp.MustCompile("(?s)"+strings.Join(want, ".*")).Match(out) {
		t.Fatalf("%v; want %q in:\n%s", err, want, out)
	}
}
