package cdc

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
	"github.com/dorisync/dorisync/internal/verify"
)

var (
	verifyRuns = flag.Int("verify-runs", 3, "how often a job is verified under writes")

	servers   dbserver.Pool
	databases atomic.Int64

	// target has the real FE in DORISYNC_FE_HOME, if that is set.
	target = sync.OnceValues(func() (*sandbox.Cluster, error) {
		box, err := sandbox.Start(context.Background(), sandbox.Options{Backends: 2, FEHome: os.Getenv("DORISYNC_FE_HOME")})
		if err == nil {
			closeTarget = box.Close
		}
		return box, err
	})
	closeTarget = func() error { return nil }
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := errors.Join(servers.Close(), closeTarget()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// A realRig is a rig with a real server in place of the model.
type realRig struct {
	*rig
	kind     dbserver.Kind
	pool     *sql.DB
	conn     *sql.Conn
	endpoint job.Endpoint
	unitRows int64
}

// onEachServer keeps other tests off the servers, since a job is slow to pass what they write.
func onEachServer(t *testing.T, test func(*realRig)) {
	if testing.Short() {
		t.Skip("starts servers")
	}
	for _, kind := range []dbserver.Kind{dbserver.MySQL, dbserver.MariaDB, dbserver.Postgres} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(newRealRig(t, kind))
		})
	}
}

func newRealRig(t *testing.T, kind dbserver.Kind) *realRig {
	server, err := servers.Get(context.Background(), kind)
	dbserver.Require(t, err)
	name := fmt.Sprint("verify", databases.Add(1))
	if err := server.CreateDatabase(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(server.Addr)
	r := &realRig{
		rig: &rig{T: t, doris: must(target())}, kind: kind, pool: must(server.Open(name)), unitRows: unitRows,
		endpoint: job.Endpoint{Host: host, QueryPort: must(strconv.Atoi(port)), User: dbserver.User, Password: server.Password, Database: name},
	}
	fe := r.doris.Frontends()[0]
	r.conn, r.sql = must(r.pool.Conn(t.Context())), must(sql.Open("mysql", fmt.Sprintf("root@tcp(%s:%d)/", fe.Host, fe.QueryPort)))
	r.onTarget("CREATE DATABASE db")
	st := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db")))
	r.engine = NewEngine(st, time.Hour, secret.Resolver{}, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	t.Cleanup(func() {
		var dismantled error
		if r.worker != nil {
			r.worker.Stop()
			r.worker.Release()
			dismantled = r.engine.Dismantle(context.Background(), r.job)
		}
		if err := errors.Join(dismantled, r.conn.Close(), r.pool.Close(), st.Close(), r.sql.Close()); err != nil {
			t.Error(err)
		}
	})
	if !r.postgres() {
		r.onSource("ALTER DATABASE CHARACTER SET utf8mb4", "SET sql_mode = 'ALLOW_INVALID_DATES'")
	}
	return r
}

func (r *realRig) postgres() bool { return r.kind == dbserver.Postgres }

// either picks by the server.
func (r *realRig) either(mySQL, postgres string) string {
	if r.postgres() {
		return postgres
	}
	return mySQL
}

func (r *realRig) onSource(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		if _, err := r.conn.ExecContext(r.Context(), statement); err != nil {
			r.Fatalf("%.300s: %v", statement, err)
		}
	}
}

// onTarget takes db for the name of the database.
func (r *realRig) onTarget(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		if _, err := r.sql.ExecContext(r.Context(), strings.Replace(statement, " db", " "+r.endpoint.Database, 1)); err != nil {
			r.Fatalf("%s: %v", statement, err)
		}
	}
}

// begin starts the job, and waits for its copy.
func (r *realRig) begin(options job.CDC) {
	r.Helper()
	if options.Kind, options.BatchInterval = job.MySQL, cmp.Or(options.BatchInterval, 20*time.Millisecond); r.postgres() {
		options.Kind = job.Postgres
	}
	fe := r.doris.Frontends()[0]
	r.job = must(r.engine.store.Create(r.Context(), job.New(job.Spec{
		Name: "j", CDC: &options, Source: r.endpoint, Target: job.Endpoint{Host: fe.Host, QueryPort: fe.QueryPort, User: "root", Database: r.endpoint.Database},
	})))
	r.start()
	r.awaitCopies()
}

func (r *realRig) awaitCopies() {
	r.Helper()
	r.await("the copies", func() bool {
		health := must(r.engine.Status(r.Context(), r.job, job.Report{})).Health
		return health != job.HealthCopying && health != job.HealthRepairing
	})
}

func (r *realRig) comparer() *comparer {
	c, _ := r.engine.Comparer(r.job).(*comparer)
	c.unitRows = r.unitRows
	return c
}

// expect verifies, and wants exactly these findings. Each has to start as it is given.
func (r *realRig) expect(depth job.Depth, want ...string) job.Verification {
	r.Helper()
	v := verify.Once(r.Context(), r.comparer(), job.VerifyRequest{Depth: depth}, nil)
	got := findings(v)
	if slices.Sort(want); !slices.EqualFunc(got, want, strings.HasPrefix) {
		r.Fatalf("a verify of %s finds\n%s\nand not\n%s", depth, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return v
}

func findings(v job.Verification) (found []string) {
	if v.Error != "" {
		found = append(found, v.Error)
	}
	for _, d := range v.Differences {
		if d.Samples == nil {
			found = append(found, d.String())
		}
		for _, s := range d.Samples {
			found = append(found, d.Table+" "+s.Key+" "+s.Problem)
		}
	}
	for _, o := range v.NotVerified {
		found = append(found, "not verified: "+o.String())
	}
	slices.Sort(found)
	return found
}

// repair has the tables copied again that a verify has found to differ.
func (r *realRig) repair(v job.Verification) {
	r.Helper()
	c := r.comparer()
	defer c.Close()
	var orders []job.Order
	for _, d := range v.Differences {
		order, ok := c.Remedy([]job.Difference{d}, true)
		if !ok {
			r.Fatalf("no remedy for %s", d)
		}
		orders = append(orders, order)
	}
	r.worker.Stop()
	for i, order := range slices.CompactFunc(orders, func(a, b job.Order) bool { return a.Table == b.Table }) {
		order.Number = r.job.Epoch*100 + int64(i)
		r.job.Orders = append(r.job.Orders, order)
	}
	r.job = must(r.engine.store.Claim(r.Context(), r.job))
	r.worker = r.engine.Start(context.Background(), r.job)
	r.awaitCopies()
}

// double stores a row twice on the second BE.
func (r *realRig) double(column, value string) {
	r.Helper()
	if must(r.doris.Backends()[1].Client().Tamper(r.Context(), agent.Tampering{Column: column, Value: value, Copies: new(2)})) != 1 {
		r.Fatal("there is no one row to double")
	}
}

// rows returns the VALUES for the numbers 1 to n, each of which stands for every # in a row.
func rows(n int, row string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = "(" + strings.ReplaceAll(row, "#", strconv.Itoa(i+1)) + ")"
	}
	return " VALUES " + strings.Join(list, ", ")
}
