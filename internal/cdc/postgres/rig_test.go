package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// Tests that hold a transaction open or change the server do not run in parallel: a new slot
// waits for every transaction.
var (
	servers dbserver.Pool
	// The role has the least that a job with its own slot and publication needs.
	roleOnce sync.Once
)

const role, rolePassword = "syncer", "s3cret-of-syncer"

func TestMain(m *testing.M) {
	code := m.Run()
	if err := servers.Close(); err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

// rig is a schema, and a job that reads it.
type rig struct {
	testing.TB
	server *dbserver.Server
	config source.Config
	conn   *pgx.Conn // as the role, which so owns the tables
}

func newRig(t testing.TB, setUp ...string) *rig {
	t.Helper()
	return rigOn(t, shared(t), "postgres", setUp...)
}

// shared returns the tests' server, or else skips.
func shared(t testing.TB) *dbserver.Server {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a server")
	}
	server, err := servers.Get(t.Context(), dbserver.Postgres)
	dbserver.Require(t, err)
	roleOnce.Do(func() { makeRole(t, server) })
	return server
}

func makeRole(t testing.TB, server *dbserver.Server) {
	must(t, server.Transact(t.Context(), "/postgres", "CREATE ROLE "+role+" LOGIN REPLICATION PASSWORD '"+rolePassword+"'", "GRANT CREATE ON DATABASE postgres TO "+role,
		// None of these may show.
		"ALTER ROLE "+role+" SET DateStyle = 'German'", "ALTER ROLE "+role+" SET TimeZone = 'Asia/Kathmandu'", "ALTER ROLE "+role+" SET bytea_output = 'escape'",
		"ALTER ROLE "+role+" SET IntervalStyle = 'iso_8601'", "ALTER ROLE "+role+" SET extra_float_digits = -3", "ALTER ROLE "+role+" SET client_encoding = 'LATIN1'"))
}

func rigOn(t testing.TB, server *dbserver.Server, database string, setUp ...string) *rig {
	id, address := strings.ToLower(rand.Text()[:10]), netip.MustParseAddrPort(server.Addr)
	r := &rig{TB: t, server: server, config: source.Config{JobID: id, Epoch: 10, Spec: job.Spec{
		Source: job.Endpoint{Host: address.Addr().String(), QueryPort: int(address.Port()), User: role, Password: rolePassword, Database: database},
		CDC:    &job.CDC{Kind: job.Postgres, Schema: "s_" + id},
	}.WithDefaults()}}
	r.conn = r.connect(role, rolePassword)
	r.exec("CREATE SCHEMA s_" + id)
	r.exec(setUp...)
	t.Cleanup(func() {
		last := r.config
		last.Epoch, last.Spec.Source.User, last.Spec.Source.Password = 0, role, rolePassword
		d := open(last)
		defer d.Close()
		must(t, d.Dismantle(context.Background()))
	})
	return r
}

func (r *rig) connect(user, password string) *pgx.Conn {
	r.Helper()
	conn, err := pgx.Connect(r.Context(), fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable&client_encoding=UTF8&search_path=%s",
		user, password, r.server.Addr, r.config.Spec.Source.Database, r.config.Spec.CDC.Schema))
	must(r, err)
	r.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// session is the same rig on another connection.
func (r *rig) session() *rig {
	return &rig{r.TB, r.server, r.config, r.connect(role, rolePassword)}
}

func (r *rig) admin() *rig {
	return &rig{r.TB, r.server, r.config, r.connect(dbserver.User, r.server.Password)}
}

// exec runs each text by itself, with {job} for the job's id.
func (r *rig) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		if _, err := r.conn.Exec(context.Background(), strings.ReplaceAll(statement, "{job}", r.config.JobID)); err != nil {
			r.Fatalf("%s: %v", statement, err)
		}
	}
}

func (r *rig) value(query string) (text string) {
	r.Helper()
	must(r, r.conn.QueryRow(r.Context(), "SELECT coalesce(("+strings.ReplaceAll(query, "{job}", r.config.JobID)+")::text, 'NULL')").Scan(&text))
	return text
}

func (r *rig) await(condition string) {
	r.Helper()
	if poll(r.Context(), time.Minute, func() (bool, error) { return r.value(condition) == "true", nil }) != nil {
		r.Fatalf("never true: %s", condition)
	}
}

func (r *rig) open() *database {
	d := open(r.config)
	r.Cleanup(d.Close)
	return d
}

func (r *rig) options(table string, options job.TableOptions) {
	r.config.Spec.CDC.Tables = map[string]job.TableOptions{table: options}
}

// table surveys one table.
func (r *rig) table(d *database, name string) *source.Table {
	r.Helper()
	tables, _, err := d.Survey(r.Context())
	must(r, err)
	for _, t := range tables {
		if t.Name == name {
			return t
		}
	}
	r.Fatalf("the survey has no table %s", name)
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) || strings.Contains(text, rolePassword) {
			t.Errorf("got %q, want %q in it, and no password", text, part)
		}
	}
}

func wantGap(t testing.TB, err error, cause string) {
	t.Helper()
	if !errors.Is(err, source.ErrGap) {
		t.Fatalf("got %v, want a gap", err)
	}
	wantText(t, err, cause)
}
