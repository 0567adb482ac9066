package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/pidfile"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

// TestMain lets the test binary stand in for ccr_syncer and for dorisync.
func TestMain(m *testing.M) {
	if name := filepath.Base(os.Args[0]); name == syncerProgram || name == "dorisync" {
		os.Exit(Main(Args(os.Args), os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// An unpacked is a release's folder, whose scripts are run by one shell.
type unpacked struct {
	*testing.T
	shell, home string
}

func unpack(t *testing.T, shell string) unpacked {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts processes")
	}
	t.Parallel()
	u := unpacked{t, shell, filepath.Join(t.TempDir(), "it's a [home]")}
	program, err := os.Executable()
	u.check(err)
	u.check(os.CopyFS(u.path("bin"), os.DirFS("../../packaging/bin")))
	u.check(os.Symlink(program, u.path("bin/ccr_syncer")))
	t.Cleanup(func() { _, _ = u.command(context.Background(), "stop_syncer.sh").Output() })
	return u
}

func underEachShell(t *testing.T, test func(unpacked)) {
	t.Parallel()
	for _, shell := range []string{"sh", "bash"} {
		t.Run(shell, func(t *testing.T) { test(unpack(t, shell)) })
	}
}

func (u unpacked) check(err error) {
	if u.Helper(); err != nil {
		u.Fatal(err)
	}
}

func (u unpacked) path(name string) string { return filepath.Join(u.home, name) }

func (u unpacked) read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (u unpacked) command(ctx context.Context, script string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, u.shell, append([]string{u.path("bin/" + script)}, args...)...)
}

// run wants a script to end with that status, and to print something that matches.
func (u unpacked) run(status int, pattern, script string, args ...string) {
	u.Helper()
	cmd := u.command(u.Context(), script, args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).Match(out) {
		u.Fatalf("%s %q: %s, want status %d and %s in:\n%s", script, args, cmd.ProcessState, status, pattern, out)
	}
}

var listening = regexp.MustCompile(`listening on (\S+)`)

// start starts a daemon whose port, 1, only names its files.
func (u unpacked) start(args ...string) (pid int, address string) {
	u.Helper()
	u.run(0, "Syncer started", "start_syncer.sh", append([]string{"--daemon", "--port", "1", "--listen=127.0.0.1:0"}, args...)...)
	pid, err := strconv.Atoi(strings.TrimSpace(u.read(u.path("bin/127.0.0.1_1.pid"))))
	u.check(err)
	starts := listening.FindAllStringSubmatch(u.read(u.path("log/127.0.0.1_1.log")), -1)
	return pid, starts[len(starts)-1][1]
}

func (u unpacked) ask(address, route, body string) string {
	u.Helper()
	req, err := http.NewRequestWithContext(u.Context(), http.MethodPost, "http://"+address+route, strings.NewReader(body))
	u.check(err)
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	u.check(err)
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	u.check(err)
	return string(reply)
}

// await polls until what is read matches all the patterns.
func (u unpacked) await(read func() string, patterns ...string) {
	u.Helper()
	for _, pattern := range patterns {
		for began := time.Now(); !regexp.MustCompile(pattern).MatchString(read()); time.Sleep(20 * time.Millisecond) {
			if time.Since(began) > time.Minute {
				u.Fatalf("no %s in:\n%s", pattern, read())
			}
		}
	}
}

func TestScriptsStartAndStop(t *testing.T) {
	underEachShell(t, func(u unpacked) {
		pid, address := u.start("--db_password", "SECRET 'a'", "--pprof", "false", "--rpc_timeout=5s", "--", "-feature_txn_insert=false", "-db_password=SECRET $b")
		log := func() string { return u.read(u.path("log/127.0.0.1_1.log")) }
		if line := u.read(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(line+log(), "SECRET") || !strings.Contains(line, "\x00-rpc_timeout=5s\x00") {
			u.Errorf("the command line is %q, and the log\n%s", line, log())
		}
		u.await(func() string { return u.read(fmt.Sprintf("/proc/%d/environ", pid)) }, "DORISYNC_STORE_PASSWORD=SECRET \\$b\x00")
		u.await(func() string { return u.ask(address, "/features", "") }, `"feature_txn_insert","value":false,"default":"true"`)
		u.check(syscall.Kill(pid, syscall.SIGHUP))
		u.await(log, "^start time: ", "receive signal: hangup")

		u.run(1, fmt.Sprintf("Syncer running as process %d. Stop it first.", pid), "start_syncer.sh", "--daemon", "--port", "1", "--listen=127.0.0.1:0")
		u.run(1, "did not start: .*another dorisync is using it", "start_syncer.sh", "--daemon", "--port", "2", "--listen=127.0.0.1:0")
		u.run(1, "127.0.0.1_2.pid does not exist", "stop_syncer.sh", "--port", "2")
		u.run(0, "remove pid file", "stop_syncer.sh", "--host", "127.0.0.1", "--port", "1", "--", "--grace")
		if strings.Contains(log(), "WARN") || !strings.Contains(log(), "INFO stopping") {
			u.Errorf("the stop was not clean:\n%s", log())
		}
		u.run(1, `\*\.pid does not exist`, "stop_syncer.sh")

		u.run(1, "sqlite3 is only for local for now", "start_syncer.sh", "--db_user", "u", "--listen=127.0.0.1:0")
		u.run(0, `^\S+:\S+\n$`, "start_syncer.sh", "--version", "--log_level", "", "--listen=127.0.0.1:0")
		u.run(1, "-pid_dir", "start_syncer.sh", "-h")
		u.run(1, "--files", "stop_syncer.sh", "--help")
		u.run(1, "db is empty", "enable_db_binlog.sh")
		u.run(1, "name is empty", "desync.sh")
	})
}

func TestAPidFileIsNotTrusted(t *testing.T) {
	u := unpack(t, "sh")
	pid, address := u.start()
	for name, content := range map[string]int{"127.0.0.1_2.pid": pid, "other.pid": os.Getpid(), "none.pid": 0} {
		u.check(pidfile.Write(u.path("bin/"+name), content))
	}
	u.run(1, "(?s)may not be syncer.*may not be syncer.*invalid pid", "stop_syncer.sh", "--files", "127.0.0.1_2.pid other.pid none.pid")
	u.await(func() string { return u.ask(address, "/list_jobs", "") }, `"success":true`)
	u.run(1, "other.pid does not exist", "stop_syncer.sh", "--files", "other.pid")

	u.check(syscall.Kill(pid, syscall.SIGSTOP))
	u.run(0, "was killed", "stop_syncer.sh", "--timeout=100ms")
	u.check(pidfile.Write(u.path("bin/127.0.0.1_1.pid"), pid))
	u.start()
}

func TestTheForegroundCopiesItsLogAndEndsOnQuit(t *testing.T) {
	u := unpack(t, "sh")
	var out strings.Builder
	cmd := u.command(t.Context(), "start_syncer.sh", "--listen=127.0.0.1:0", "--log_dir", u.path("my log"))
	cmd.Stdout = &out
	u.check(cmd.Start())
	u.await(func() string { return u.read(u.path("my log")) }, "listening on")
	u.run(1, "does not exist", "stop_syncer.sh")
	u.check(cmd.Process.Signal(syscall.SIGQUIT))
	if u.check(cmd.Wait()); !strings.Contains(out.String(), "INFO stopping") {
		t.Errorf("got\n%s", &out)
	}
}

func TestAnOperatorsDayWithTheScripts(t *testing.T) {
	underEachShell(t, func(u unpacked) {
		ctx := u.Context()
		pair, err := trial.StartPair(ctx, sandbox.Options{Backends: 3}, "shop")
		u.check(err)
		defer pair.Close()
		u.check(pair.Exec(ctx, `ALTER DATABASE shop SET PROPERTIES ("binlog.enable" = "false")`,
			"CREATE TABLE `a b` (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1", "CREATE VIEW v AS SELECT k FROM `a b`",
			`CREATE TABLE c (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("binlog.enable" = "true")`))
		_, err = pair.Target.Oracle.Query(ctx, "CREATE DATABASE shop")
		u.check(err)
		_, err = pair.Target.Oracle.Query(ctx, "CREATE TABLE shop.stray (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1")
		u.check(err)
		enable := []string{"-h", pair.Source.Host, "-p", strconv.Itoa(pair.Source.QueryPort), "-u", "root", "-d", "shop", "-P"}
		u.run(1, "Access denied", "enable_db_binlog.sh", append(enable, "wrong")...)
		u.run(0, "^enable table a b binlog\ntable c binlog is enable\nenable db shop binlog\n$", "enable_db_binlog.sh", append(enable, "")...)
		u.run(0, "^db shop binlog is enable\n$", "enable_db_binlog.sh", append(enable, "")...)

		_, address := u.start("--", "-feature_clean_table_and_partitions=true", "-max_backup_restore_concurrency_per_target=1")
		const name = `{"name":"my \"job\""}`
		u.check(trial.Job{Daemon: address, Name: `my "job"`}.Create(ctx, pair))
		u.await(func() string { return u.ask(address, "/job_status", name) }, `"health":"streaming"`)
		u.await(func() string { return u.read(u.path("log/127.0.0.1_1.log")) }, `snapshot response meta size: \d+, job info size: \d+`)
		u.await(func() string { return fmt.Sprint(pair.Target.Oracle.Query(ctx, "SHOW TABLES FROM shop")) }, "__dorisync_kept_stray")
		u.check(pair.Exec(ctx, "INSERT INTO c VALUES (1)"))
		const label = `\{name="my \\"job\\""\} `
		u.await(func() string { return u.ask(address, "/metrics", "") }, "ccr_handle_binlog_total"+label+"[1-9]", "ccr_job_running_lag_total"+label+"0",
			"ccr_job_running_sync_state"+label+"3", "ccr_job_progress_persist_total"+label, "ccr_job_running_total 1", "ccr_metrics_job_handledBinlogNum_my__job_ [1-9]",
			`ccr_fe_rpc_total\{addr=".*",method="commitTxn"\} 1`, `ccr_be_rpc_duration_seconds_bucket\{addr=".*",method="ingest_binlog",le="50"\} 1`, `ccr_sql_exec_total\{`)
		u.await(func() string { return u.ask(address, "/view?type=raw", "") }, "\nmy \"job\"\tdb_sync\t0\t0\tDBIncrementalSync\tDone\t1\\d+\t")

		u.await(func() string { return u.ask(address, "/job_detail", name) }, `"src":[^}]*"frontends":\[\{"host":"127.0.0.1".*"db_id":[1-9].*"dest"`,
			`"is_master":true.*"dest".*"is_master":true.*"db_id":[1-9]`)

		host, port, _ := strings.Cut(address, ":")
		u.run(1, "job other not exist", "desync.sh", "-h", host, "-p", port, "-j", "other")
		u.run(0, "desync my .job.: success", "desync.sh", "-h", host, "-p", port, "-j", `my "job"`)
		u.await(func() string { return u.ask(address, "/job_status", name) }, `"state":"paused".*"health":"stopped"`)
		u.run(0, "remove pid file", "stop_syncer.sh", "--pid_dir", u.path("bin"))
	})
}
