package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// MySQL's error numbers.
const (
	unknownDatabase = 1049
	lockWaitTimeout = 1205
	deadlock        = 1213
)

// MySQL has no limit for idle transactions, so each lowers the limit for idle connections.
const mySQLAtRest = "SET wait_timeout = 600"

// mySQL serves MariaDB too.
var mySQL = server{
	dialect: &dialect{
		rewrite: rewriteMySQL,
		// READ COMMITTED takes no gap locks, by which one job's write would hold up another's.
		begin:  script(fmt.Sprint("SET wait_timeout = ", idleLimit.Seconds()), "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN"),
		commit: script("COMMIT", mySQLAtRest), rollback: script("ROLLBACK", mySQLAtRest),
		send:      sendMySQL,
		contended: func(err error) bool { return isMySQLError(err, lockWaitTimeout, deadlock) },
		bound:     boundRemote,
	},
	connector:  mySQLConnector,
	noDatabase: func(err error) bool { return isMySQLError(err, unknownDatabase) },
	createDatabase: func(name string) string {
		return "CREATE DATABASE IF NOT EXISTS `" + strings.ReplaceAll(name, "`", "``") + "`"
	},
}

var (
	onConflictUpdate = regexp.MustCompile(`ON CONFLICT \(.*?\) DO UPDATE SET`)
	onConflictIgnore = regexp.MustCompile(`^INSERT (.*) ON CONFLICT DO NOTHING$`)
	excludedColumn   = regexp.MustCompile(`excluded\.(\w+)`)
)

func rewriteMySQL(sql string) string {
	sql = onConflictUpdate.ReplaceAllString(sql, "ON DUPLICATE KEY UPDATE")
	sql = onConflictIgnore.ReplaceAllString(sql, "INSERT IGNORE $1")
	sql = excludedColumn.ReplaceAllString(sql, "VALUES($1)")
	// Two keys make an index, which holds 3,072 bytes.
	return strings.NewReplacer(
		clock, "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)", "{key}", "VARBINARY(1500)", "{text}", "LONGBLOB",
		"{options}", "ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
	).Replace(lockByUpdate(sql))
}

func isMySQLError(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}

func mySQLConnector(u *serverURL, database string) (driver.Connector, error) {
	host := cmp.Or(u.Hostname(), "127.0.0.1")
	secured, options, err := mySQLTLS(host, u.options)
	if err != nil {
		return nil, err
	}
	config, err := mysql.ParseDSN("tcp(" + net.JoinHostPort(host, cmp.Or(u.Port(), "3306")) + ")/?" + options.Encode())
	if err != nil {
		return nil, err
	}
	config.TLS = cmp.Or(secured, config.TLS)
	config.User, config.Passwd, config.DBName = u.User.Username(), u.password, database
	config.MultiStatements, config.InterpolateParams, config.ClientFoundRows = true, true, true
	config.MaxAllowedPacket = 0 // the server's
	config.Logger = &mysql.NopLogger{}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	config.Params["autocommit"] = "1"
	config.Params["sql_mode"] = "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"
	config.Params["time_zone"] = "'+00:00'" // where no hour comes twice
	config.Params["innodb_lock_wait_timeout"] = fmt.Sprint(lockLimit.Seconds())
	config.Params["net_read_timeout"] = fmt.Sprint(idleLimit.Seconds()) // for silence in mid-request
	return mysql.NewConnector(config)
}

func sendMySQL(ctx context.Context, conn *sql.Conn, b batch) (found []int64, err error) {
	var texts []string
	var args []driver.NamedValue
	for _, st := range b {
		texts = append(texts, st.sql)
		for _, arg := range st.args {
			value, err := driver.DefaultParameterConverter.ConvertValue(arg)
			if err != nil {
				return nil, err
			}
			args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: value})
		}
	}
	// Only the driver's own result has a count for each statement.
	err = conn.Raw(func(raw any) error {
		result, err := raw.(driver.ExecerContext).ExecContext(ctx, strings.Join(texts, ";"), args)
		if errors.Is(err, driver.ErrSkip) {
			return errors.New("an item is larger than the server's max_allowed_packet; raise that")
		} else if err == nil {
			found = result.(mysql.Result).AllRowsAffected()
		}
		return err
	})
	if err == nil && len(found) != len(b) {
		return nil, fmt.Errorf("the server answered %d of %d statements", len(found), len(b))
	}
	return found, err
}
