package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// PostgreSQL's error codes.
const (
	invalidCatalogName = "3D000"
	lockNotAvailable   = "55P03"
	deadlockDetected   = "40P01"
)

// createSchema serves a URL whose search_path names one schema, which may not exist yet.
const createSchema = `DO $$ BEGIN
	IF current_schema() IS NULL AND current_setting('search_path') NOT LIKE '%,%' THEN
		EXECUTE format('CREATE SCHEMA %I', (parse_ident(current_setting('search_path')))[1]);
	END IF;
END $$`

var postgres = server{
	dialect: &dialect{
		rewrite: rewritePostgres,
		begin: script("BEGIN ISOLATION LEVEL READ COMMITTED",
			fmt.Sprint("SET LOCAL idle_in_transaction_session_timeout = ", idleLimit.Milliseconds()),
			fmt.Sprint("SET LOCAL lock_timeout = ", lockLimit.Milliseconds())),
		commit: script("COMMIT"), rollback: script("ROLLBACK"),
		creating:  script("SELECT pg_advisory_xact_lock(hashtext('dorisync'))", createSchema),
		send:      sendPostgres,
		contended: func(err error) bool { return isPostgresError(err, lockNotAvailable, deadlockDetected) },
		bound:     boundRemote,
	},
	connector:  postgresConnector,
	noDatabase: func(err error) bool { return isPostgresError(err, invalidCatalogName) },
	createDatabase: func(name string) string {
		return "CREATE DATABASE " + pgx.Identifier{name}.Sanitize() + " TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C'"
	},
	lobby: "postgres",
}

func rewritePostgres(sql string) string {
	sql = lockStatement.ReplaceAllString(sql, "SELECT 1 FROM $1 $2 FOR UPDATE")
	for n := 1; strings.Contains(sql, "?"); n++ {
		sql = strings.Replace(sql, "?", fmt.Sprint("$", n), 1)
	}
	return strings.NewReplacer(
		clock, "CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS BIGINT)", "{key}", `TEXT COLLATE "C"`, "{text}", "TEXT", "{options}", "",
	).Replace(sql)
}

func isPostgresError(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, refusal.Code)
}

func postgresConnector(u *serverURL, database string) (driver.Connector, error) {
	full := u.URL
	full.Path, full.RawQuery = "/"+database, strings.ReplaceAll(u.options.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(full.String())
	if err != nil {
		_, reason, _ := strings.Cut(err.Error(), "`: ") // after the quoted URL, whose options can be secret
		return nil, fmt.Errorf("the URL's options are invalid: %s", reason)
	}
	if u.password != "" {
		config.Password = u.password
	}
	// In the simple protocol a batch is one message. In the extended one, a client that
	// froze halfway through would hold its locks with no timeout running.
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	config.RuntimeParams["client_encoding"], config.RuntimeParams["standard_conforming_strings"] = "UTF8", "on"
	return stdlib.GetConnector(*config), nil
}

func sendPostgres(ctx context.Context, conn *sql.Conn, b batch) (found []int64, err error) {
	var queue pgx.Batch
	for _, st := range b {
		queue.Queue(st.sql, st.args...).Exec(func(tag pgconn.CommandTag) error {
			found = append(found, tag.RowsAffected())
			return nil
		})
	}
	err = conn.Raw(func(raw any) error { return raw.(*stdlib.Conn).Conn().SendBatch(ctx, &queue).Close() })
	return found, err
}
