package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

const (
	caseTimeout  = 10 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// A client plays one case on one cluster, in a database named after the case.
type client struct {
	t       *testing.T
	ctx     context.Context
	cluster *sandbox.Cluster
	fe      sandbox.Frontend
	conn    *sql.Conn // the case's own session
	watcher *sql.DB   // for what the client asks besides
	rpc     *wire.Client
	names   *names

	home, database string                 // the case's, and the one in use
	read           map[string]int64       // how far each binlog has been shown
	held           map[agent.Client]int64 // the fault on each BE
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func connect(t *testing.T, cluster *sandbox.Cluster, name string) *client {
	ctx, cancel := context.WithTimeout(t.Context(), caseTimeout)
	c := &client{
		t: t, ctx: ctx, cluster: cluster, fe: cluster.Frontends()[0], rpc: wire.NewClient(2), names: newNames(),
		home: strings.ReplaceAll(name, "-", "_"), read: map[string]int64{}, held: map[agent.Client]int64{},
	}
	c.watcher = c.open("root")
	c.conn = must(c.watcher.Conn(ctx))(t)
	t.Cleanup(func() {
		_ = c.conn.Close()
		c.rpc.Close()
		cancel()
	})
	for _, b := range cluster.Backends() {
		c.names.byID[b.ID()] = "<be>" // which one gets a replica is chance
	}
	must(c.conn.ExecContext(ctx, "CREATE DATABASE "+c.home+` PROPERTIES ("binlog.enable" = "true")`))(t)
	c.answer("USE $db")
	return c
}

func (c *client) address(port int) string { return net.JoinHostPort(c.fe.Host, strconv.Itoa(port)) }

func (c *client) open(user string) *sql.DB {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.Logger = user, "tcp", c.address(c.fe.QueryPort), &mysql.NopLogger{}
	db := sql.OpenDB(must(mysql.NewConnector(config))(c.t))
	c.t.Cleanup(func() { _ = db.Close() })
	return db
}

var commands = map[string]func(*client, string) []string{
	"as": (*client).as, "call": (*client).call, "binlog": (*client).binlog, "types": (*client).types, "ingest": (*client).ingest,
	"snapshot": (*client).snapshot, "restore": (*client).restore, "put": (*client).put, "get": (*client).get,
	"hold": (*client).hold, "await": (*client).await, "release": (*client).release, "last": (*client).last,
}

// answer sends a request, and returns what comes back once it is normalised.
func (c *client) answer(request string) (lines []string) {
	request = c.names.expand(strings.ReplaceAll(request, "$db", c.home))
	if word, rest, _ := strings.Cut(request, " "); commands[word] != nil {
		lines = commands[word](c, rest)
	} else {
		lines = c.sql(request)
	}
	lines = strings.Split(strings.Join(lines, "\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(c.names.text(line), " \t\r")
	}
	return lines
}

var startsJob = regexp.MustCompile(`^(ALTER TABLE|BUILD|BACKUP|(CREATE|DROP) (INDEX|MATERIALIZED))`)

func (c *client) sql(statement string) []string {
	columns, rows, err := query(c.ctx, c.conn, statement)
	if name, ok := strings.CutPrefix(statement, "USE "); ok && err == nil {
		c.database = name
	}
	if startsJob.MatchString(statement) {
		c.settle()
	}
	if columns == nil {
		c.learn()
	}
	return c.table(columns, rows, err)
}

// as runs a statement for another user, who has no password.
func (c *client) as(args string) []string {
	user, statement, _ := strings.Cut(args, " ")
	return c.table(query(c.ctx, c.open(user), statement))
}

func (c *client) table(columns []string, rows [][]string, err error) []string {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return []string{fmt.Sprintf("error %d: %s", refusal.Number, refusal.Message)}
	} else if err != nil {
		c.t.Fatal(err)
	}
	if len(columns) == 0 {
		return []string{"ok"}
	}
	lines := []string{strings.Join(columns, " | ")}
	for _, row := range rows {
		for i := range row {
			row[i] = c.names.field(columns[i], row[i])
		}
		lines = append(lines, strings.Join(row, " | "))
	}
	if unordered[columns[0]] {
		for i := range lines {
			lines[i] = c.names.text(lines[i])
		}
		slices.Sort(lines[1:])
	}
	if columns[0] == "IndexName" { // after the base index, DESC ALL lists them by a hash of their ids
		gap := "\n" + strings.Repeat(" | ", len(columns)-1) + "\n"
		indexes := strings.Split(strings.Join(lines, "\n"), gap)
		slices.Sort(indexes[1:])
		lines = strings.Split(strings.Join(indexes, gap), "\n")
	}
	return lines
}

type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

func query(ctx context.Context, q querier, statement string) (columns []string, table [][]string, err error) {
	rows, err := q.QueryContext(ctx, statement)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	if columns, err = rows.Columns(); err != nil || len(columns) == 0 {
		return nil, nil, err
	}
	for rows.Next() {
		cells, row := make([]any, len(columns)), make([]string, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, nil, err
		}
		for i, cell := range cells {
			if row[i] = "NULL"; cell.(*sql.NullString).Valid {
				row[i] = cell.(*sql.NullString).String
			}
		}
		table = append(table, row)
	}
	return columns, table, rows.Err()
}

// settle waits for the database's jobs to end, and for them to let go of their tables.
func (c *client) settle() {
	if len(c.held) > 0 {
		return
	}
	shows := []string{fmt.Sprintf("SHOW PROC '/dbs/%d'", c.meta().ID)}
	for _, jobs := range []string{"ALTER TABLE COLUMN", "ALTER TABLE ROLLUP", "BUILD INDEX", "BACKUP", "RESTORE"} {
		shows = append(shows, "SHOW "+jobs+" FROM "+c.database)
	}
	for _, show := range shows {
		for c.busy(show) {
			time.Sleep(pollInterval) // the next query fails once the case is out of time
		}
	}
}

func (c *client) busy(show string) bool {
	columns, rows, err := query(c.ctx, c.watcher, show)
	if err != nil {
		c.t.Fatalf("%s: %v", show, err)
	}
	return slices.ContainsFunc(rows, func(row []string) bool {
		return !slices.Contains([]string{"FINISHED", "CANCELLED", "NORMAL", "NULL"}, row[slices.Index(columns, "State")])
	})
}

// put is `put PATH header=value... | line line...`. It follows the FE's redirect to a BE.
func (c *client) put(args string) []string {
	head, body, _ := strings.Cut(args, " | ")
	return c.http(http.MethodPut, strings.Fields(head), strings.Join(strings.Fields(body), "\n"))
}

// get is `get PATH header=value...`.
func (c *client) get(args string) []string { return c.http(http.MethodGet, strings.Fields(args), "") }

func (c *client) http(method string, words []string, body string) []string {
	req := must(http.NewRequestWithContext(c.ctx, method, "http://"+c.address(c.fe.HTTPPort)+words[0], strings.NewReader(body)))(c.t)
	req.SetBasicAuth("root", "")
	req.Header.Set("Expect", "100-continue")
	for _, header := range words[1:] {
		key, value, _ := strings.Cut(header, "=")
		req.Header.Set(key, value)
	}
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer res.Body.Close()
	content := must(io.ReadAll(res.Body))(c.t)
	c.learn()
	return append([]string{strconv.Itoa(res.StatusCode)}, c.names.json(content)...)
}
