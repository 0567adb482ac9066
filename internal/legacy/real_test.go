package legacy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
	"github.com/dorisync/dorisync/internal/store"
)

// TestWithCCRSyncer goes from the real ccr-syncer to dorisync and back, and back again, by the
// commands that an operator types. ccr-syncer listens on all interfaces, so run it on a
// machine, or in a network namespace, that nobody else can reach.
func TestWithCCRSyncer(t *testing.T) {
	syncer := os.Getenv("DORISYNC_CCR_SYNCER")
	if syncer == "" {
		t.Skip("set DORISYNC_CCR_SYNCER to the path of ccr_syncer")
	}
	binary := filepath.Join(t.TempDir(), "dorisync")
	run(t, "go", "build", "-o", binary, "../../cmd/dorisync")
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			newInstallation(t, kind, syncer, binary).goBackAndForth()
		})
	}
}

func (in *installation) goBackAndForth() {
	t := in.t
	database, aliased, later := newRig(t, in.stores), newRig(t, in.stores), newRig(t, in.stores)
	aliased.spec.Source.Table, aliased.spec.Target.Table = "a", "alias"
	rigs := []*rig{database, aliased}
	database.sql("CREATE VIEW v AS SELECT k FROM b")
	in.startOld()
	for _, r := range rigs {
		in.create(r)
		r.sql("INSERT INTO a VALUES (2, 2)")
	}
	in.awaitEqual(rigs)
	database.sql("INSERT OVERWRITE TABLE u VALUES (4, 4)", table("c")) // ccr-syncer's own ways to copy and to make a table
	in.awaitEqual(rigs)

	refusal, _ := exec.CommandContext(t.Context(), in.path("bin/ccr_syncer"), append(in.flags, "-port="+freePort(t))...).CombinedOutput()
	says(t, string(refusal), "is still running")

	// It is killed with one load committed but not visible, and one half ingested.
	release := []func(){in.holdLoad(database, "a", agent.Publish, committing), in.holdLoad(aliased, "alias", agent.Ingest, ingesting)}
	in.killOld()
	for _, f := range release {
		f()
	}
	database.sql("INSERT INTO b VALUES (5, 5)", "ALTER TABLE b RENAME was_b", "ALTER TABLE c RENAME b", "INSERT INTO b VALUES (6, 6)",
		"TRUNCATE TABLE a PARTITION (p2)", "INSERT OVERWRITE TABLE was_b PARTITION (p1) VALUES (7, 7)", "DROP VIEW v", table("d"), "INSERT INTO d VALUES (8, 8)")
	aliased.sql("ALTER TABLE a ADD COLUMN w INT", "INSERT INTO a VALUES (5, 5, 5)")
	backups := in.backups(rigs)
	in.startNew()
	in.awaitStreaming(rigs)
	in.load(rigs)
	in.awaitStreaming(rigs)
	same(t, "backups after the takeover", in.backups(rigs), backups)
	later.sql("CREATE VIEW altered AS SELECT k FROM a", "CREATE VIEW dropped AS SELECT k FROM a")
	in.create(later)
	rigs = append(rigs, later)
	in.awaitStreaming(rigs)
	in.stopNew()

	in.load(rigs)
	in.startOld() // by mistake
	time.Sleep(4 * time.Second)
	in.killOld()
	says(t, database.compare(), "differ")

	backups = in.backups(rigs)
	t.Log(run(t, in.path("bin/ccr_syncer"), "handback", "--store", in.location))
	in.startOld()
	later.sql("ALTER TABLE b RENAME z", "INSERT INTO z VALUES (5, 5)", "DROP TABLE u", "TRUNCATE TABLE a", "DROP VIEW dropped", "ALTER VIEW altered AS SELECT v FROM a")
	in.load(rigs)
	in.awaitEqual(rigs)
	same(t, "backups after the handback", in.backups(rigs), backups)

	in.killOld()
	in.load(rigs)
	in.startNew()
	in.awaitStreaming(rigs)
	same(t, "backups after the second takeover", in.backups(rigs), backups)
}

// An installation is a folder in ccr-syncer's layout, with dorisync in bin, and one store.
type installation struct {
	*stores
	home, syncer, port string
	flags              []string
	process            *exec.Cmd // ccr-syncer's
}

func newInstallation(t *testing.T, kind, syncer, binary string) *installation {
	in := &installation{stores: &stores{t: t}, home: t.TempDir(), syncer: syncer, port: freePort(t)}
	must(t, errors.Join(os.CopyFS(in.path("bin"), os.DirFS("../../packaging/bin")), os.Link(binary, in.path("bin/ccr_syncer")), os.Mkdir(in.path("db"), 0o700)))
	in.location = in.path("db/ccr.db")
	in.flags = []string{"--db_dir=" + in.location}
	if kind != "sqlite" {
		s := server(t, kind)
		u := s.NewURL()
		host, port, _ := net.SplitHostPort(s.Addr)
		name := strings.TrimPrefix(u.Path, "/")
		if kind == "postgres" {
			kind, u.Path, u.RawQuery = "postgresql", "/postgres", "search_path="+name
		}
		in.location = u.String()
		in.flags = []string{"--db_type=" + kind, "--db_host=" + host, "--db_port=" + port, "--db_user=" + dbserver.User, "--db_password=" + s.Password, "--db_name=" + name}
	}
	in.flags = slices.Clip(append(in.flags, "--port="+in.port, "--log_level=info"))
	t.Cleanup(func() {
		in.killOld()
		_ = exec.CommandContext(context.WithoutCancel(t.Context()), "sh", in.path("bin/stop_syncer.sh")).Run() // it may not be running
		if logs, _ := filepath.Glob(in.path("log/*")); t.Failed() {
			for _, path := range append(logs, in.path("old.log")) {
				text, _ := os.ReadFile(path)
				t.Logf("%s:\n%s", path, text[max(0, len(text)-6000):])
			}
		}
	})
	return in
}

func (in *installation) path(name string) string { return filepath.Join(in.home, name) }

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", program, err, out)
	}
	return string(out)
}

func freePort(t *testing.T) string {
	l := need(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer l.Close()
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

func (in *installation) startOld() {
	t := in.t
	in.process = exec.CommandContext(t.Context(), in.syncer, append(in.flags, "-log_filename="+in.path("old.log"))...)
	must(t, in.process.Start())
	eventually(t, func() error { return trial.Job{Daemon: "127.0.0.1:" + in.port}.Command(t.Context(), "/list_jobs") })
	if in.old == nil {
		in.old = need(store.Connect(t.Context(), in.location, false))(t)
		t.Cleanup(func() { _ = in.old.Close() })
	}
}

func (in *installation) killOld() {
	if in.process != nil {
		_ = in.process.Process.Kill() // it may have ended with the test
		_ = in.process.Wait()
		in.process = nil
	}
}

func (in *installation) startNew() {
	started := time.Now()
	run(in.t, "sh", append([]string{in.path("bin/start_syncer.sh"), "--daemon"}, in.flags...)...)
	in.t.Log("start_syncer.sh took", time.Since(started))
}

func (in *installation) stopNew() { run(in.t, "sh", in.path("bin/stop_syncer.sh")) }

func (in *installation) job(r *rig) trial.Job {
	return trial.Job{Daemon: "127.0.0.1:" + in.port, Name: r.spec.Name}
}

func (in *installation) create(r *rig) {
	in.t.Helper()
	body := fmt.Sprintf(`{"name":%q,"src":%s,"dest":%s}`, r.spec.Name, endpointJSON(r.spec.Source, 0, 0), endpointJSON(r.spec.Target, 0, 0))
	req := need(http.NewRequestWithContext(in.t.Context(), http.MethodPost, "http://127.0.0.1:"+in.port+"/create_ccr", strings.NewReader(body)))(in.t)
	res, err := http.DefaultClient.Do(req)
	must(in.t, err)
	defer res.Body.Close()
	same(in.t, "/create_ccr", string(need(io.ReadAll(res.Body))(in.t)), `{"success":true}`)
}

func (in *installation) load(rigs []*rig) {
	for _, r := range rigs {
		r.sql("INSERT INTO a (k, v) VALUES (9, 9), (19, 9)")
	}
}

// holdLoad returns once ccr-syncer is stuck in a load, and has stored that sub-state.
func (in *installation) holdLoad(r *rig, table string, point agent.Point, sub int) (release func()) {
	t, ctx := in.t, in.t.Context()
	id := need(r.target.TablesByName(ctx, r.spec.Target.Database, table))(t).Named(table).ID
	be := compare.Agent(need(r.pair.Target.Oracle.Backends(ctx))(t)[0])
	fault := need(be.Arm(ctx, agent.Fault{Point: point, Hold: true, Scope: agent.Scope{TableID: id}}))(t)
	r.sql("INSERT INTO a VALUES (3, 3), (13, 3)")
	eventually(t, func() error {
		faults, err := be.Faults(ctx)
		if !slices.ContainsFunc(faults, func(f agent.FaultState) bool { return f.ID == fault && f.Waiting > 0 }) {
			return errors.Join(errors.New("the load has not reached the fault"), err)
		}
		return nil
	})
	same(t, "the stored sub-state", in.row("progress", r.spec.Name)["sub_sync_state"].(fields)["state"], sub)
	return func() { must(t, be.Clear(ctx, fault)) }
}

func (in *installation) awaitEqual(rigs []*rig) {
	in.t.Helper()
	for _, r := range rigs {
		eventually(in.t, func() error {
			if lag, err := in.job(r).Lag(in.t.Context()); lag > 0 || err != nil {
				return errors.Join(fmt.Errorf("the lag of %s is %d", r.spec.Name, lag), err)
			}
			return r.compare()
		})
	}
}

func (in *installation) awaitStreaming(rigs []*rig) {
	in.t.Helper()
	in.awaitEqual(rigs)
	for _, r := range rigs {
		same(in.t, "health", need(in.job(r).Status(in.t.Context()))(in.t).Health, job.HealthStreaming)
	}
}

func (in *installation) backups(rigs []*rig) (labels []string) {
	for _, r := range rigs {
		for _, b := range need(r.source.Transfers(in.t.Context(), doris.Backup, r.spec.Source.Database, ""))(in.t) {
			labels = append(labels, b.Label)
		}
	}
	if labels == nil {
		in.t.Error("the source lists no backup, so a new one would not show")
	}
	return labels
}
