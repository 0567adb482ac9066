package scenario

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
	"github.com/dorisync/dorisync/internal/scenario/proxy"
)

// A link is a run's hold on one cluster. The daemon is given the proxy's ports, which lead to
// the first FE. The runner itself goes straight to the master.
type link struct {
	*cluster
	proxy              *proxy.Proxy
	queryPort, rpcPort int
	hostMapping        map[string]string
	counted            int // calls that were made before the last recount
	reader             atomic.Pointer[compare.Cluster]
}

func (r *run) connect(ctx context.Context, c *cluster) (*link, error) {
	l := &link{cluster: c, proxy: proxy.New()}
	r.onClose(func(context.Context) error { l.proxy.Close(); return nil })
	first := c.frontend(0)
	var queryErr, rpcErr error
	l.queryPort, queryErr = l.proxy.Listen("sql", proxy.MySQL{}, hostPort(first.Host, first.QueryPort))
	l.rpcPort, rpcErr = l.proxy.Listen("rpc", proxy.Thrift{}, hostPort(first.Host, first.RPCPort))
	if err := errors.Join(queryErr, rpcErr, l.findMaster(ctx)); err != nil {
		return nil, err
	}
	r.onClose(func(context.Context) error { return l.oracle().Close() })
	return l, nil
}

// mapFrontend has the jobs to come find the proxy, on that host, at the first FE's own address too.
func (l *link) mapFrontend(host string) {
	fe := l.frontend(0)
	l.hostMapping = map[string]string{
		hostPort(fe.Host, fe.QueryPort): hostPort(host, l.queryPort),
		hostPort(fe.Host, fe.RPCPort):   hostPort(host, l.rpcPort),
	}
}

func (l *link) findMaster(ctx context.Context) error {
	oracle, err := compare.Open(ctx, l.master())
	if err != nil {
		return err
	}
	if old := l.reader.Swap(oracle); old != nil {
		_ = old.Close() // its connections may be broken
	}
	return nil
}

func (l *link) oracle() *compare.Cluster { return l.reader.Load() }

func (l *link) calls(pattern *regexp.Regexp, from int, acceptedOnly bool) (n int) {
	for _, call := range l.proxy.Calls()[from:] {
		if pattern.MatchString(call.Text) && (call.Accepted || !acceptedOnly) {
			n++
		}
	}
	return n
}

// backends returns the live BEs, or only the n-th of all, counting from 1.
func (l *link) backends(ctx context.Context, n int) ([]wire.Backend, error) {
	all, err := l.oracle().Backends(ctx)
	slices.SortFunc(all, func(a, b wire.Backend) int { return cmp.Compare(a.Host, b.Host) })
	switch {
	case err != nil:
		return nil, err
	case n > len(all):
		return nil, fmt.Errorf("the cluster has only %d backends", len(all))
	case n > 0:
		return all[n-1 : n], nil
	}
	return slices.DeleteFunc(all, func(b wire.Backend) bool { return !b.Alive }), nil
}

// A side is a run's database on one cluster, and its SQL session there.
type side struct {
	*link
	database       string
	user, password string // of the jobs
	pool           *sql.DB
	conn           *sql.Conn
	cancelled      bool // the script has cancelled an alter job
}

func (s *side) session(ctx context.Context) (*sql.Conn, error) {
	if s.conn != nil {
		return s.conn, nil
	}
	s.hangUp()
	_, err := s.oracle().Query(ctx, "CREATE DATABASE IF NOT EXISTS "+compare.Quote(s.database))
	if err == nil {
		s.pool, err = s.master().SQL(s.database, nil)
	}
	if err == nil {
		s.conn, err = s.pool.Conn(ctx)
	}
	return s.conn, err
}

func (s *side) hangUp() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	if s.pool != nil {
		_ = s.pool.Close()
	}
	s.conn, s.pool = nil, nil
}

func (s *side) close(ctx context.Context) error {
	s.hangUp()
	if !s.lasting {
		return nil
	}
	_, err := s.oracle().Query(ctx, "DROP DATABASE IF EXISTS "+compare.Quote(s.database)+" FORCE")
	return err
}

func (s *side) show(ctx context.Context, what, where string) ([]compare.Record, error) {
	return s.oracle().Query(ctx, "SHOW "+what+" FROM "+compare.Quote(s.database)+where)
}

// scope picks the tablets of a table, or of one of its partitions. No table picks all.
func (s *side) scope(ctx context.Context, table, partition string) (agent.Scope, error) {
	if table == "" {
		return agent.Scope{}, nil
	}
	meta, err := s.oracle().Meta(ctx, s.database)
	if err != nil || meta == nil {
		return agent.Scope{}, cmp.Or(err, errAbsent)
	}
	for _, t := range meta.Tables {
		if t.Name == table && partition == "" {
			return agent.Scope{TableID: t.ID}, nil
		}
		for _, p := range t.Partitions {
			if t.Name == table && p.Name == partition {
				return agent.Scope{TableID: t.ID, PartitionID: p.ID}, nil
			}
		}
	}
	return agent.Scope{}, fmt.Errorf("%s %s: %w", table, partition, errAbsent)
}
