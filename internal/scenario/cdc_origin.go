package scenario

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// An origin is a run's database on a MySQL, MariaDB or PostgreSQL server. The job logs in
// through a relay, to an account of the database's name that may do no more than a job needs.
type origin struct {
	server   *dbserver.Server
	database string
	secret   string // is in the account's password
	relay    *dbserver.Relay
	pool     *sql.DB // an administrator's
	conn     *sql.Conn
}

func newOrigin(server *dbserver.Server, database string) *origin {
	return &origin{server: server, database: database, secret: rand.Text()[:12]}
}

func (o *origin) isPostgres() bool { return o.server.Kind == dbserver.Postgres }

// password holds what a URL or a DSN would take for its own.
func (o *origin) password() string { return o.secret + " @:/?#%" }

func (o *origin) url() string {
	direct := url.URL{Scheme: string(o.server.Kind), User: url.User(o.database), Host: o.server.Addr, Path: "/" + o.database}
	return o.relay.URL(direct.String())
}

func (o *origin) open(database string) (*sql.DB, error) {
	if o.isPostgres() {
		return sql.Open("pgx", fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable&timezone=UTC&default_query_exec_mode=simple_protocol",
			dbserver.User, o.server.Password, o.server.Addr, database))
	}
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = dbserver.User, o.server.Password, "tcp", o.server.Addr, database
	config.Params, config.Logger = map[string]string{"time_zone": "'+00:00'"}, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// administer runs statements outside the database, in which %[1]s is its name and %[2]s the password.
func (o *origin) administer(ctx context.Context, statements ...string) error {
	db, err := o.open(o.server.Kind.Scheme())
	if err != nil {
		return err
	}
	defer db.Close()
	fill := strings.NewReplacer("%[1]s", o.database, "%[2]s", o.password())
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, fill.Replace(statement)); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func (o *origin) create(ctx context.Context) (err error) {
	statements := []string{
		"CREATE DATABASE %[1]s CHARACTER SET utf8mb4", "CREATE USER %[1]s IDENTIFIED BY '%[2]s'",
		"GRANT SELECT ON %[1]s.* TO %[1]s", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s",
	}
	if o.isPostgres() {
		statements = []string{"CREATE ROLE %[1]s LOGIN REPLICATION PASSWORD '%[2]s'", "CREATE DATABASE %[1]s OWNER %[1]s STRATEGY file_copy"}
	}
	if err := o.administer(ctx, statements...); err != nil {
		return err
	}
	if o.relay, err = o.server.Relay(); err != nil {
		return err
	}
	o.pool, err = o.open(o.database)
	return err
}

func (o *origin) changePassword(ctx context.Context) error {
	if o.secret = rand.Text()[:12]; o.isPostgres() {
		return o.administer(ctx, "ALTER ROLE %[1]s PASSWORD '%[2]s'")
	}
	return o.administer(ctx, "ALTER USER %[1]s IDENTIFIED BY '%[2]s'")
}

// session returns the script's one connection. On PostgreSQL it makes tables that the job's account owns.
func (o *origin) session(ctx context.Context) (_ *sql.Conn, err error) {
	if o.conn == nil {
		if o.conn, err = o.pool.Conn(ctx); err == nil && o.isPostgres() {
			_, err = o.conn.ExecContext(ctx, "SET ROLE "+o.database)
		}
	}
	return o.conn, err
}

func (o *origin) exec(ctx context.Context, statement string) error {
	conn, err := o.session(ctx)
	if err == nil {
		_, err = conn.ExecContext(ctx, statement)
	}
	return err
}

func (o *origin) hangUp() {
	if o.conn != nil {
		_ = o.conn.Close()
	}
	if o.pool != nil {
		_ = o.pool.Close()
	}
	o.conn, o.pool = nil, nil
}

// restart crashes the server, and starts it again.
func (o *origin) restart(ctx context.Context) (err error) {
	o.hangUp()
	o.server.Crash()
	if err := o.server.Revive(ctx); err != nil {
		return err
	}
	o.pool, err = o.open(o.database)
	return err
}

// close takes a failed case's slots with the database, since they would hold the server's WAL.
func (o *origin) close(ctx context.Context) error {
	if o.relay != nil {
		o.relay.Close()
	}
	if o.hangUp(); !o.isPostgres() {
		return o.administer(ctx, "DROP DATABASE IF EXISTS %[1]s")
	}
	return o.administer(ctx,
		"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '%[1]s'", "DROP DATABASE IF EXISTS %[1]s WITH (FORCE)")
}

// column returns the first column of an answer.
func (o *origin) column(ctx context.Context, statement string) (values []string, err error) {
	records, err := compare.Query(ctx, o.pool, statement)
	for _, record := range records {
		values = append(values, record.Values[0].String)
	}
	return values, err
}

// readers lists the job's connections to the log.
func (o *origin) readers(ctx context.Context) ([]string, error) {
	if o.isPostgres() {
		return o.column(ctx, "SELECT active_pid FROM pg_replication_slots WHERE database = current_database() AND active")
	}
	return o.column(ctx, "SELECT id FROM information_schema.processlist WHERE user = database() AND command LIKE 'Binlog Dump%'")
}

func (o *origin) slots(ctx context.Context) ([]string, error) {
	if !o.isPostgres() {
		return nil, nil
	}
	return o.column(ctx, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
}

func (o *origin) publications(ctx context.Context) ([]string, error) {
	if !o.isPostgres() {
		return nil, nil
	}
	return o.column(ctx, "SELECT pubname FROM pg_publication")
}

// position returns the head of the log, as an operator would look it up.
func (o *origin) position(ctx context.Context) (string, error) {
	values, err := o.column(ctx, map[dbserver.Kind]string{
		dbserver.MySQL: "SELECT @@global.gtid_executed", dbserver.MariaDB: "SELECT @@global.gtid_binlog_pos", dbserver.Postgres: "SELECT pg_current_wal_lsn()",
	}[o.server.Kind])
	return strings.Join(values, ""), err
}

// purge has the server give up the log that the job needs.
func (o *origin) purge(ctx context.Context) error {
	if o.isPostgres() {
		return o.exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()")
	}
	if err := o.exec(ctx, "FLUSH BINARY LOGS"); err != nil {
		return err
	}
	files, err := o.column(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return err
	}
	newest := files[len(files)-1]
	if err := o.exec(ctx, "PURGE BINARY LOGS TO "+strconv.Quote(newest)); err != nil {
		return err
	}
	if files, err = o.column(ctx, "SHOW BINARY LOGS"); err == nil && len(files) > 1 {
		return errors.New("the server still needs " + files[0])
	}
	return err
}
