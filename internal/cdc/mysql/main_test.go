package mysql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// The tests share one server of each kind. Those that change a server's settings, or log
// what concerns every reader, do not call t.Parallel, and so have it to themselves.
var servers dbserver.Pool

func TestMain(m *testing.M) {
	time.Local = time.FixedZone("far east", 13*3600)
	defer servers.Close()
	m.Run()
}

var both = []dbserver.Kind{dbserver.MySQL, dbserver.MariaDB}

// A fixture is a new database, and a job on it whose user has only the grants that it needs.
type fixture struct {
	source.Source
	t      testing.TB
	server *dbserver.Server
	admin  *sql.Conn
	config source.Config
	name   string // of the database, and of the user
	maria  bool

	reader source.Reader
	at     source.Position
	tables []*source.Table
	// ahead is what has been read and not yet taken.
	ahead []source.Event
}

func on(t *testing.T, test func(*testing.T, *fixture), kinds ...dbserver.Kind) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, shared(t, kind)))
		})
	}
}

func alone(t *testing.T, test func(*testing.T, *fixture), kinds ...dbserver.Kind) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) { test(t, newFixture(t, shared(t, kind))) })
	}
}

func shared(t testing.TB, kind dbserver.Kind) *dbserver.Server {
	if testing.Short() {
		t.Skip("needs a server")
	}
	server, err := servers.Get(t.Context(), kind)
	dbserver.Require(t, err)
	return server
}

func newFixture(t testing.TB, server *dbserver.Server) *fixture {
	f := &fixture{t: t, server: server, name: server.NewURL().Path[1:], maria: server.Kind == dbserver.MariaDB}
	password, address := rand.Text(), netip.MustParseAddrPort(server.Addr)
	f.admin = f.connect("")
	f.exec("CREATE DATABASE {db} CHARACTER SET utf8mb4", "USE {db}", "CREATE USER {db} IDENTIFIED BY '"+password+"'",
		"GRANT SELECT ON {db}.* TO {db}", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {db}")
	from := job.Endpoint{Host: address.Addr().String(), QueryPort: int(address.Port()), User: f.name, Password: password, Database: f.name}
	f.config = source.Config{Spec: job.Spec{Source: from, CDC: &job.CDC{Kind: job.MySQL}}.WithDefaults(), JobID: f.name, Epoch: 1}
	f.open()
	t.Cleanup(f.stop)
	return f
}

// open makes a source of the fixture's config as it is now.
func (f *fixture) open() {
	f.Source = Open(f.config)
	f.t.Cleanup(f.Close)
}

func (f *fixture) connect(database string) *sql.Conn {
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?time_zone=%%27%%2B00:00%%27", dbserver.User, f.server.Password, f.server.Addr, database))
	must(f.t, err)
	conn, err := db.Conn(f.t.Context())
	must(f.t, err)
	f.t.Cleanup(func() { _, _ = conn.Close(), db.Close() })
	return conn
}

// ctx also serves cleanups.
func (f *fixture) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *fixture) exec(statements ...string) {
	f.t.Helper()
	f.execOn(f.admin, statements...)
}

func (f *fixture) execOn(conn *sql.Conn, statements ...string) {
	f.t.Helper()
	for _, statement := range statements {
		if _, err := conn.ExecContext(f.ctx(), strings.ReplaceAll(statement, "{db}", f.name)); err != nil {
			f.t.Fatalf("%.300s: %v", statement, err)
		}
	}
}

// global changes a setting until the test ends.
func (f *fixture) global(name, value string) {
	f.exec("SET @old_"+name+" = @@GLOBAL."+name, "SET GLOBAL "+name+" = "+value)
	f.t.Cleanup(func() { f.exec("SET GLOBAL " + name + " = @old_" + name) })
}

func (f *fixture) version() int { return schema.NewServer(f.query("SELECT @@version")[0], 0).Version }

func (f *fixture) needs(version int) {
	if f.version() < version {
		f.t.Skip("needs version ", version)
	}
}

// query returns rows as show does.
func (f *fixture) query(query string) (lines []string) {
	f.t.Helper()
	rows, err := f.admin.QueryContext(f.ctx(), strings.ReplaceAll(query, "{db}", f.name))
	must(f.t, err)
	defer rows.Close()
	names, _ := rows.Columns()
	for rows.Next() {
		cells, into := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range into {
			into[i] = &cells[i]
		}
		must(f.t, rows.Scan(into...))
		var row source.Row
		for _, cell := range cells {
			row = append(row, source.Value{Text: []byte(cell.String), Null: !cell.Valid})
		}
		lines = append(lines, show(row))
	}
	must(f.t, rows.Err())
	return lines
}

func show(row source.Row) string {
	texts := make([]string, len(row))
	for i, v := range row {
		if texts[i] = string(v.Text); v.Null {
			texts[i] = "NULL"
		} else if v.Invalid {
			texts[i] = fmt.Sprintf("invalid %x", v.Text)
		}
	}
	return strings.Join(texts, "|")
}

// numbers is a table expression with a column n, from 0 up to a power of ten.
func numbers(digits int) string {
	const ten = "(SELECT 0 d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	sum, from := "t0.d", ten+" t0"
	for i := 1; i < digits; i++ {
		sum, from = fmt.Sprintf("(%s) * 10 + t%d.d", sum, i), fmt.Sprintf("%s, %s t%d", from, ten, i)
	}
	return fmt.Sprintf("(SELECT %s n FROM %s) numbers", sum, from)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%.3000s", diff)
	}
}

func mentions(t testing.TB, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(got), word) {
			t.Errorf("%q is not in: %v", word, got)
		}
	}
}

func refused(t testing.TB, want, got error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }
