package compare

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// Address is where a cluster's master listens, and an account that may read everything there.
type Address struct {
	Host               string
	QueryPort, RPCPort int
	User, Password     string // the user is root by default
}

// SQL returns a pool of connections to the query port, each with these session variables set.
func (a Address) SQL(database string, variables map[string]string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = a.user(), a.Password, database
	config.Net, config.Addr = "tcp", net.JoinHostPort(a.Host, strconv.Itoa(a.QueryPort))
	config.Params, config.Logger = variables, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (a Address) user() string { return cmp.Or(a.User, "root") }

// Cluster reads one Doris cluster.
type Cluster struct {
	// Select is set when rows are read by SELECT, as they are when the BEs are not the sandbox's.
	Select bool

	addr    Address
	catalog *sql.DB // shows hidden columns
	data    *sql.DB
	rpc     *wire.Client
}

// Open connects to a cluster, and finds out what kind of BEs it has.
func Open(ctx context.Context, a Address) (*Cluster, error) {
	c := &Cluster{addr: a, rpc: wire.NewClient(4)}
	var err error
	if c.catalog, err = a.SQL("", map[string]string{"show_hidden_columns": "true"}); err != nil {
		return nil, err
	}
	if c.data, err = a.SQL("", nil); err != nil {
		return nil, errors.Join(err, c.catalog.Close())
	}
	backends, err := c.Backends(ctx)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	for _, b := range backends {
		if b.Alive {
			_, err := Agent(b).Faults(ctx)
			c.Select = err != nil
			return c, nil
		}
	}
	c.Select = true // with no BE to ask, the way that works on any
	return c, nil
}

// Close closes the connections.
func (c *Cluster) Close() error {
	c.rpc.Close()
	return errors.Join(c.catalog.Close(), c.data.Close())
}

// Agent returns a client of a sandbox BE's own interface.
func Agent(b wire.Backend) agent.Client {
	return agent.Client(wire.Address{Host: b.Host, Port: b.HTTPPort}.String())
}

// Backends lists the BEs, dead ones too.
func (c *Cluster) Backends(ctx context.Context) ([]wire.Backend, error) {
	req := &wire.GetBackendMetaRequest{User: c.addr.user(), Password: c.addr.Password}
	res, err := wire.Call[wire.GetBackendMetaResult](ctx, c.rpc, c.rpcAddr(), "getBackendMeta", req)
	if err == nil {
		err = refusal(res.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("getBackendMeta at %s: %w", c.rpcAddr(), err)
	}
	return res.Backends, nil
}

// Meta returns a database's tables, partitions and tablets, or nil if there is no such database.
func (c *Cluster) Meta(ctx context.Context, database string) (*wire.DBMeta, error) {
	req := &wire.GetMetaRequest{User: c.addr.user(), Password: c.addr.Password, DB: &wire.GetMetaDB{Name: database}}
	res, err := wire.Call[wire.GetMetaResult](ctx, c.rpc, c.rpcAddr(), "getMeta", req)
	if err == nil {
		err = refusal(res.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("getMeta at %s: %w", c.rpcAddr(), err)
	}
	return res.DB, nil
}

func (c *Cluster) rpcAddr() string {
	return net.JoinHostPort(c.addr.Host, strconv.Itoa(c.addr.RPCPort))
}

func refusal(s wire.Status) error {
	if s.Code == wire.OK {
		return nil
	}
	return fmt.Errorf("status %d: %s", s.Code, s.Text())
}

// Record is one row of a statement's answer.
type Record struct {
	Columns []string
	Values  []sql.NullString
}

// Get returns the value in the named column. NULL and a missing column are empty.
func (r Record) Get(column string) string {
	for i, name := range r.Columns {
		if name == column {
			return r.Values[i].String
		}
	}
	return ""
}

// Query runs a statement, such as a SHOW, and returns all of its answer.
func (c *Cluster) Query(ctx context.Context, statement string) ([]Record, error) {
	return Query(ctx, c.catalog, statement)
}

// Rows runs a SELECT as an application would, which sees no hidden column and no deleted row.
func (c *Cluster) Rows(ctx context.Context, statement string) ([]Record, error) {
	return Query(ctx, c.data, statement)
}

// Querier is a pool of connections, or one of them.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Query runs a statement and returns all of its answer.
func Query(ctx context.Context, q Querier, statement string) ([]Record, error) {
	rows, err := q.QueryContext(ctx, statement)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", statement, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var records []Record
	for rows.Next() {
		record := Record{columns, make([]sql.NullString, len(columns))}
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = &record.Values[i]
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, rows.Err()
}

// Quote makes a name safe to put in a statement.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
