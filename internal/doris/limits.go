package doris

import (
	"cmp"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/metrics"
)

// Limits bound what a client asks of its cluster. Zero stands for the default.
type Limits struct {
	// ConnectTimeout, CallTimeout and CommitTimeout are for Thrift.
	ConnectTimeout, CallTimeout, CommitTimeout time.Duration
	// SQLConns is per FE.
	SQLConns        int
	SQLConnLifetime time.Duration
	// BackendConns is per BE, and bounds the ingests in flight there.
	BackendConns int
}

func (l Limits) withDefaults() Limits {
	const fewestSQLConns = 4 // a DDL pins one, and reads the catalog over others
	l.CallTimeout, l.CommitTimeout = cmp.Or(l.CallTimeout, callTimeout), cmp.Or(l.CommitTimeout, callTimeout)
	l.SQLConns = max(cmp.Or(l.SQLConns, frontendConns), fewestSQLConns)
	l.BackendConns = cmp.Or(l.BackendConns, backendConns)
	return l
}

func (l Limits) thriftClient(conns int, calls metrics.Timer) *wire.Client {
	client := wire.NewClient(conns)
	client.DialTimeout = cmp.Or(l.ConnectTimeout, client.DialTimeout)
	client.Called = func(start time.Time, method, addr string) { calls.Since(start, method, addr) }
	return client
}
