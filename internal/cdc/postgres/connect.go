package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// The SQLSTATEs that are acted on.
const (
	noPrivilege            = "42501"
	undefinedTable         = "42P01"
	undefinedObject        = "42704"
	duplicateObject        = "42710"
	undefinedDatabase      = "3D000"
	notInPrerequisiteState = "55000"
	objectInUse            = "55006"
	lockTimedOut           = "55P03"
)

func hasCode(err error, code string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == code
}

// pinned overrides what the server, the database or the role may have set.
var pinned = map[string]string{
	// The text of values.
	"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "IntervalStyle": "postgres", "TimeZone": "UTC", "bytea_output": "hex",
	"extra_float_digits": "3", "lc_monetary": "C", "search_path": "pg_catalog", "quote_all_identifiers": "off",
	// The meaning of statements.
	"standard_conforming_strings": "on", "row_security": "off", "default_transaction_isolation": "read committed",
	"default_transaction_read_only": "off", "synchronous_commit": "local", "jit": "off",
	// How long a frozen node can stand in the application's way.
	"lock_timeout": "10s", "statement_timeout": "1h", "idle_in_transaction_session_timeout": "2min", "wal_sender_timeout": "1min",
}

// blank gives each setting that pgx would otherwise take from the environment or from a file.
const blank = `host=localhost port=5432 user=none password=none dbname=none connect_timeout=15 target_session_attrs=any
	sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow sslnegotiation=postgres
	min_protocol_version=3.0 max_protocol_version=3.0 channel_binding=prefer require_auth=''`

func blankConfig() (*pgxpool.Config, error) {
	if os.Getenv("PGSERVICE") == "" {
		return pgxpool.ParseConfig(blank)
	}
	// Only another service overrides a service.
	file, err := os.CreateTemp("", "dorisync-service-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString("[none]\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return pgxpool.ParseConfig(blank + " service=none servicefile='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(file.Name()) + "'")
}

func (d *database) newPool() (*pgxpool.Pool, error) {
	config, err := blankConfig()
	if err != nil {
		return nil, err
	}
	c, from := config.ConnConfig, d.Spec.Source
	c.Host, c.Port, c.User, c.Password, c.Database = from.Host, uint16(from.QueryPort), from.User, from.Password, from.Database
	if c.TLSConfig, err = from.TLS.Config(from.Host); err != nil {
		return nil, err
	}
	c.RuntimeParams = maps.Clone(pinned)
	c.RuntimeParams["application_name"] = fmt.Sprint(d.ownName(), " ", d.Epoch)
	c.AfterConnect = pinLate
	config.MaxConns, config.MaxConnIdleTime = int32(2*d.Spec.CDC.Parallelism+4), time.Minute
	return pgxpool.NewWithConfig(context.Background(), config)
}

// pinLate sets what depends on the server.
func pinLate(ctx context.Context, conn *pgconn.PgConn) error {
	var settings string
	if major, _ := version(conn); major >= 17 {
		settings = "SET transaction_timeout = 0;"
	}
	if conn.ParameterStatus("server_encoding") == "SQL_ASCII" {
		// One stray byte would end the stream for good. This way it is one Invalid value.
		settings += "SET client_encoding = SQL_ASCII"
	}
	if settings == "" {
		return nil
	}
	return conn.Exec(ctx, settings).Close()
}

// with lends a connection for a bounded time. One that is left in a transaction is closed.
func (d *database) with(ctx context.Context, bound time.Duration, use func(context.Context, *pgx.Conn) error) error {
	pool, err := d.pool()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bound)
	defer cancel()
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return use(ctx, conn.Conn()) })
}

// ask is with for a call that has a result.
func ask[T any](ctx context.Context, d *database, use func(context.Context, *pgx.Conn) (T, error)) (result T, err error) {
	err = d.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		result, err = use(ctx, conn)
		return err
	})
	return result, err
}

func transact(ctx context.Context, conn *pgx.Conn, do func() error) error {
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error { return do() })
}

func column[T any](ctx context.Context, conn *pgx.Conn, query string, args ...any) ([]T, error) {
	rows, _ := conn.Query(ctx, query, args...) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

func version(conn *pgconn.PgConn) (major, minor int) {
	_, _ = fmt.Sscanf(conn.ParameterStatus("server_version"), "%d.%d", &major, &minor) // a beta has no minor
	return major, minor
}

func majorVersion(conn *pgx.Conn) int {
	major, _ := version(conn.PgConn())
	return major
}

func quote(name ...string) string { return pgx.Identifier(name).Sanitize() }
