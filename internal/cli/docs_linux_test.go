package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

// A reader types a page's commands into a shell, with servers of its own in place of the examples:
// fe1 and fe2 are sandboxes, of which fe1 has the database shop, and any other host is a database server.
type reader struct {
	*testing.T
	ctx       context.Context
	pool      *dbserver.Pool
	pair      *trial.Pair
	dir       string
	exports   string
	daemon    string            // the address of the last one started
	log       string            // and its log's file
	password  string            // of the last database server
	databases map[string]string // URLs, by their examples
}

var (
	exampleURL = regexp.MustCompile(`\b(\w+)://(?:\w+@)?([\w.-]+)(:\d+)?(/[\w/]*)?`)
	serves     = regexp.MustCompile(`^(dorisync serve[^&#]*)`)
	notOurs    = regexp.MustCompile(`--server|--host|"host": |localhost|dorisync (sandbox|ccr-syncer)|&\s*(#|$)`)
	unwell     = regexp.MustCompile(`"health":"(copying|repairing|degraded|stalled)"`)
	exits      = regexp.MustCompile(`# .*exits (\d)`)
	announced  = regexp.MustCompile(`listening on ([\d.:]+)`)
)

func TestDocsCommandsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts processes")
	}
	t.Parallel()
	pool := new(dbserver.Pool)
	t.Cleanup(func() { _ = pool.Close() })
	for _, p := range manual(t) {
		var lines []string
		for _, b := range p.blocks() {
			if !b.notRun {
				lines = append(lines, slices.DeleteFunc(b.lines, forBuilders.MatchString)...) // which would run this test again
			}
		}
		if len(lines) == 0 {
			continue
		}
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			r := newReader(t, pool)
			for _, line := range lines {
				r.enter(line)
			}
		})
	}
	t.Run("a daemon tells of a job from PostgreSQL in metrics, and logs no rows", func(t *testing.T) { watchAJob(newReader(t, pool)) })
}

func watchAJob(r *reader) {
	const source = "postgres://app@db2/shop"
	r.enter("dorisync serve --log-format json &")
	r.enter("dorisync create pg --from " + source + " --to doris://root@fe2/pg --on-unfit null")
	r.enter("dorisync create standby --from doris://root@fe1/shop --to doris://root@fe2/shop")
	r.enter("dorisync resync pg orders --yes")
	r.enter("dorisync resync standby orders --yes")
	scraped := func(patterns ...string) {
		r.await(fmt.Sprint("the series ", patterns), func() bool {
			got := r.get("/metrics")
			return !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(`(?m)^dorisync_job_` + p).MatchString(got) })
		})
	}
	for _, name := range []string{"pg", "standby"} {
		scraped(`recopies_total{cause="ordered",name="`+name+`"} 1$`, `health{health="streaming".*"`+name+`"} 1`, `lag_seconds{name="`+name+`"} 0$`)
	}
	server, err := r.pool.Get(r.ctx, dbserver.Postgres)
	r.check(err)
	r.check(server.Transact(r.ctx, r.databases[source], "INSERT INTO orders VALUES (2, 'infinity')"))
	r.check(r.pair.Exec(r.ctx, "INSERT INTO orders VALUES (2, NULL)"))
	scraped(`unfit_values{name="pg"} 1$`, `rows_total{name="pg"} 1$`, `retained_wal_bytes{name="pg"} `, `binlog_left_seconds{name="standby"} 86400`, `lag_seconds{name="standby"} 0$`)

	before := r.logged()
	for id := 10; id < 20; id++ {
		r.check(server.Transact(r.ctx, r.databases[source], fmt.Sprintf("INSERT INTO orders VALUES (%d, NULL)", id)))
		r.check(r.pair.Exec(r.ctx, fmt.Sprintf("INSERT INTO orders VALUES (%d, NULL)", id)))
	}
	scraped(`rows_total{name="pg"} 11$`, `lag_seconds{name="standby"} 0$`, `source_timestamp_seconds{name="standby"} 1`)
	// A recopy's old table may be set aside a moment after the job streams again.
	if more := regexp.MustCompile(`.*"event":"set_aside".*\n`).ReplaceAllString(r.logged()[len(before):], ""); more != "" {
		r.Errorf("the loads were logged:\n%s", more)
	}
	for line := range strings.Lines(before) {
		if !json.Valid([]byte(line)) {
			r.Errorf("not JSON: %s", line)
		}
	}
}

func newReader(t *testing.T, pool *dbserver.Pool) *reader {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	r := &reader{T: t, ctx: ctx, pool: pool, dir: t.TempDir(), databases: map[string]string{}}
	program, err := os.Executable()
	r.check(err)
	r.check(os.Symlink(program, filepath.Join(r.dir, "dorisync")))
	r.pair, err = trial.StartPair(ctx, sandbox.Options{}, "shop")
	r.check(err)
	t.Cleanup(func() { _ = r.pair.Close() })
	r.check(r.pair.Exec(ctx, `CREATE TABLE orders (id INT, day DATE) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")`,
		"INSERT INTO orders VALUES (1, NULL)"))
	return r
}

func (r *reader) check(err error) {
	r.Helper()
	dbserver.Require(r, err)
}

// enter runs a line, which has to exit with 0 or as its comment says, and to leave every job well.
func (r *reader) enter(shown string) {
	line := strings.NewReplacer("=... dorisync", "='"+r.password+"' dorisync", "=...", "=", `{"password": "..."}`, "{}").Replace(shown)
	for host, side := range r.sides() {
		line = strings.ReplaceAll(line, `"host": "`+host+`", "port": "9030", "thrift_port": "9020"`,
			fmt.Sprintf(`"host":%q, "port": "%d", "thrift_port": "%d"`, side.Host, side.QueryPort, side.RPCPort))
	}
	switch {
	case strings.HasPrefix(line, "export "):
		r.exports += line + "\n"
		return
	case strings.HasPrefix(line, "cat > "):
		r.check(r.command(line).Run())
		return
	case serves.MatchString(line):
		r.serve(serves.FindString(line))
		return
	case !regexp.MustCompile(`^(\w+=\S* )*(dorisync|curl) `).MatchString(line) || notOurs.MatchString(line):
		r.Fatalf("%s\nis nothing that this test can run; put <!-- not run: REASON --> above its block", shown)
	}
	command := shownCommand.FindStringSubmatch(line)
	isClient := command != nil && strings.Contains(helpOf(strings.Fields(command[1]+command[2])...), " --server ")
	if r.daemon == "" && (isClient || command == nil) {
		r.serve("dorisync serve")
	}
	if isClient {
		line = `dorisync() { command dorisync "$@" --server ` + r.daemon + "; }\n" + line
	}
	cmd, want := r.command(line), 0
	if match := exits.FindStringSubmatch(shown); match != nil {
		want, _ = strconv.Atoi(match[1]) // the pattern has only a digit there
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != want || strings.Contains(line, "curl ") && regexp.MustCompile(`\{"(error"|success":false)`).Match(out) {
		r.Fatalf("%s\n%v\n%s", shown, err, out)
	}
	r.Logf("$ %s\n%s", shown, out)
	r.await("every job to be well after "+shown, func() bool { return r.daemon == "" || !unwell.MatchString(r.get("/api/v1/jobs")) })
}

func (r *reader) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, "bash", "-eo", "pipefail", "-c", r.exports+exampleURL.ReplaceAllStringFunc(line, r.replace))
	cmd.Dir, cmd.WaitDelay = r.dir, time.Minute
	cmd.Env = []string{"PATH=" + r.dir + ":" + os.Getenv("PATH"), "TMPDIR=" + r.dir}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func (r *reader) sides() map[string]trial.Side {
	return map[string]trial.Side{"fe1": r.pair.Source, "fe2": r.pair.Target}
}

// replace leaves no URL as it is, so that no command reaches a server that is not the test's.
func (r *reader) replace(example string) string {
	part := exampleURL.FindStringSubmatch(example)
	scheme, host, path := part[1], part[2], part[4]
	switch side, ok := r.sides()[host]; {
	case scheme == "doris" && ok:
		return fmt.Sprintf("doris://root@%s:%d%s?rpc_port=%d", side.Host, side.QueryPort, path, side.RPCPort)
	case scheme == "http" && host+part[3] == defaultListen:
		return "http://" + r.daemon + path
	case scheme != "mysql" && scheme != "postgres":
		r.Fatalf("%s is no example address: use fe1, fe2 or %s", example, defaultListen)
	case r.databases[example] == "":
		r.databases[example] = r.newShop(map[string]dbserver.Kind{"mysql": dbserver.MariaDB, "postgres": dbserver.Postgres}[scheme])
	}
	return r.databases[example]
}

func (r *reader) newShop(kind dbserver.Kind) string {
	server, err := r.pool.Get(r.ctx, kind)
	r.check(err)
	at := server.NewURL()
	r.password = server.Password
	r.check(server.CreateDatabase(r.ctx, at.Path[1:]))
	for _, table := range []string{"orders", "people", "invoices"} {
		r.check(server.Transact(r.ctx, at.String(), "CREATE TABLE "+table+" (id int PRIMARY KEY, day date)", "INSERT INTO "+table+" VALUES (1, NULL)"))
	}
	return at.String()
}

func (r *reader) serve(line string) {
	log, err := os.CreateTemp(r.dir, "log")
	r.check(err)
	defer log.Close()
	cmd := r.command("exec " + line + " --listen 127.0.0.1:0")
	cmd.Stderr, r.log = log, log.Name()
	r.check(cmd.Start())
	r.Cleanup(func() { _ = cmd.Wait() }) // the test's context has stopped it
	r.await("the daemon", func() bool { return announced.MatchString(r.logged()) || strings.HasPrefix(r.logged(), "dorisync:") })
	address := announced.FindStringSubmatch(r.logged())
	if address == nil {
		r.Fatalf("%s\n%s", line, r.logged())
	}
	r.daemon = address[1]
}

func (r *reader) logged() string {
	text, err := os.ReadFile(r.log)
	r.check(err)
	return string(text)
}

func (r *reader) get(path string) string {
	req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+r.daemon+path, nil)
	r.check(err)
	res, err := http.DefaultClient.Do(req)
	r.check(err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	r.check(err)
	return string(body)
}

func (r *reader) await(what string, done func() bool) {
	ctx, cancel := context.WithTimeout(r.ctx, 2*time.Minute)
	defer cancel()
	for !done() {
		if clock.Sleep(ctx, 50*time.Millisecond) != nil {
			r.Fatalf("waited in vain for %s; the log:\n%s", what, r.logged())
		}
	}
}
