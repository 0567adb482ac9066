package doris

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dorisync/dorisync/internal/metrics"
)

// A row maps column names to text. Columns come and go between versions of Doris, so
// they are read by name. NULL is absent, and so reads as the empty string.
type row map[string]string

func (r row) int(column string) int64 {
	n, _ := strconv.ParseInt(r[column], 10, 64) // an absent column is zero
	return n
}

func (c *Cluster) pool(addr string) (*sql.DB, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pool := c.pools[addr]; pool != nil {
		return pool, nil
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", addr
	config.User, config.TLS = c.config.User, c.config.TLS
	config.Logger = &mysql.NopLogger{} // whatever it would log is also returned
	err := config.Apply(mysql.BeforeConnect(func(_ context.Context, next *mysql.Config) error {
		next.Passwd = c.password()
		return c.renewLogin()
	}))
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(c.config.SQLConns)
	pool.SetMaxIdleConns(c.config.SQLConns / 2)
	pool.SetConnMaxLifetime(c.config.SQLConnLifetime)
	pool.SetConnMaxIdleTime(time.Minute)
	c.pools[addr] = pool
	return pool, nil
}

func (c *Cluster) connect(ctx context.Context, addr string) (*sql.Conn, error) {
	pool, err := c.pool(addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := bound(ctx, 3*probeTimeout)
	defer cancel()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, c.sqlError(ctx, addr, "query port", err, true)
	}
	return conn, nil
}

// query runs a statement on the master and returns its rows, if any. A statement that
// may have reached the FE is never sent again.
func (c *Cluster) query(ctx context.Context, statement string) (rows []row, err error) {
	err = c.onMaster(ctx, func(fe Frontend) error {
		rows, err = c.queryAt(ctx, fe, statement)
		return err
	})
	return rows, err
}

func (c *Cluster) queryAt(ctx context.Context, fe Frontend, statement string) ([]row, error) {
	conn, err := c.connect(ctx, fe.queryAddr())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return c.queryOn(ctx, conn, fe.queryAddr(), callTimeout, statement)
}

func (c *Cluster) queryOn(ctx context.Context, conn *sql.Conn, addr string, timeout time.Duration, statement string) ([]row, error) {
	ctx, cancel := bound(ctx, timeout)
	defer cancel()
	defer metrics.Statements.Since(time.Now(), addr, "") // a connection serves every database
	rows, err := readRows(ctx, conn, statement)
	if err != nil {
		return nil, c.sqlError(ctx, addr, summary(statement), err, false)
	}
	return rows, nil
}

func readRows(ctx context.Context, conn *sql.Conn, statement string) ([]row, error) {
	result, err := conn.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, err := result.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var rows []row
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		r := make(row, len(columns))
		for i, column := range columns {
			if values[i].Valid {
				r[column] = values[i].String
			}
		}
		rows = append(rows, r)
	}
	return rows, result.Err()
}

func (c *Cluster) sqlError(ctx context.Context, addr, op string, err error, notSent bool) error {
	if refused, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal(c.hop("FE", addr), op, refused.Message)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return transportError(c.hop("FE", addr), op, err, notSent)
}

// summary is enough of a statement to recognise it in an error.
func summary(statement string) string {
	const limit = 120
	line, _, _ := strings.Cut(statement, "\n")
	if len(line) > limit {
		return strings.ToValidUTF8(line[:limit], "") + "..."
	}
	return strings.TrimSuffix(line, " (")
}

// Exec sends a statement that needs no fence because repeating it is harmless.
func (c *Cluster) Exec(ctx context.Context, statement string) error {
	return c.onMaster(ctx, func(fe Frontend) error {
		conn, err := c.connect(ctx, fe.queryAddr())
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = c.queryOn(ctx, conn, fe.queryAddr(), bulkTimeout, statement)
		return err
	})
}
