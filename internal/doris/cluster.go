// Package doris is the only code that speaks to Doris: Thrift, SQL and Stream Load, finding
// the master, quoting. Doris's error texts become typed errors here and nowhere else.
package doris

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/metrics"
)

const (
	callTimeout  = 30 * time.Second // any call that only reads or records metadata
	probeTimeout = 3 * time.Second  // asking an FE whether it is the master
	bulkTimeout  = 10 * time.Minute // DDL, and calls that carry a snapshot's metadata

	frontendConns = 16 // per FE, for Thrift and again for SQL
	backendConns  = 48 // per BE, which bounds the ingests in flight there
)

// Frontend is where one FE listens. Without an RPCPort a Cluster works by SQL and HTTP alone.
type Frontend struct {
	Host      string `json:"host"`
	QueryPort int    `json:"query_port"`
	RPCPort   int    `json:"rpc_port"`
}

func (f Frontend) queryAddr() string { return net.JoinHostPort(f.Host, strconv.Itoa(f.QueryPort)) }
func (f Frontend) rpcAddr() string   { return net.JoinHostPort(f.Host, strconv.Itoa(f.RPCPort)) }

// Config says how to reach a cluster.
type Config struct {
	Role     string // "source" or "target", for error messages
	Address  Frontend
	User     string
	Password string
	Hosts    HostMap
	// HTTPPort goes with Address. If it is zero the FE is asked.
	HTTPPort int
	// Login, if set, is asked for the password as the client goes, and Password is not used.
	Login func() (string, error)
	// TLS, if set, secures the SQL port, and the HTTP ports too unless PlainHTTP is set. Without
	// a ServerName, each server is checked under the host at which it is reached.
	TLS       *tls.Config
	PlainHTTP bool
	Limits
}

// Cluster is a client of one Doris cluster, safe for concurrent use.
// It connects on demand and follows the master from one FE to the next.
type Cluster struct {
	config    Config
	login     login
	frontends *wire.Client
	backends  *wire.Client
	web       *http.Transport
	sites     sync.Map      // the site of each Frontend that has told it
	searching chan struct{} // held while looking for the master

	mu      sync.Mutex
	master  Frontend
	trusted bool       // false once master has failed or denied being the master
	known   []Frontend // as last listed by the cluster, after host mapping
	leader  Frontend   // the one of them that was listed as the master
	pools   map[string]*sql.DB
}

// Open returns a client without touching the network.
func Open(config Config) *Cluster {
	config.Limits = config.withDefaults()
	return &Cluster{
		config:    config,
		frontends: config.thriftClient(frontendConns, metrics.FrontendCalls),
		backends:  config.thriftClient(config.BackendConns, metrics.BackendCalls),
		web:       newWebTransport(config.TLS),
		searching: make(chan struct{}, 1),
		master:    config.Address,
		pools:     map[string]*sql.DB{},
	}
}

// Close drops all connections.
func (c *Cluster) Close() {
	c.frontends.Close()
	c.backends.Close()
	c.web.CloseIdleConnections()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pool := range c.pools {
		_ = pool.Close() // only sockets: nothing is lost if one fails to close
	}
}

// call runs a Thrift method on the master and turns a status other than OK into an
// error, which comes with the reply. Only a call that surely did nothing is repeated.
func call[Res, Req any](ctx context.Context, c *Cluster, timeout time.Duration, method string, req *Req, status func(*Res) wire.Status) (*Res, error) {
	var res *Res
	err := c.onMaster(ctx, func(fe Frontend) (err error) {
		ctx, cancel := bound(ctx, timeout)
		defer cancel()
		hop := c.hop("FE", fe.rpcAddr())
		if res, err = wire.Call[Res](ctx, c.frontends, fe.rpcAddr(), method, req); err != nil {
			return transportError(hop, method, err, errors.Is(err, wire.ErrNotSent))
		}
		return statusError(hop, method, status(res))
	})
	return res, err
}

func (c *Cluster) hop(node, addr string) string {
	return fmt.Sprintf("%s %s %s", c.config.Role, node, addr)
}

func bound(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, fmt.Errorf("no answer within %s", d))
}
