// Package mysql reads MySQL and MariaDB for the CDC engine: rows by the binary protocol, and
// changes from the binlog, which it decodes by the definitions that package schema tracks.
package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql/charset"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/clock"
)

// The servers' codes for the refusals that we tell apart.
const (
	databaseDenied  = 1044
	accessDenied    = 1045
	unknownDatabase = 1049
	tableDenied     = 1142
	columnDenied    = 1143
	unknownTable    = 1146
	privilegeDenied = 1227
	dumpFailed      = 1236
)

const (
	// patience is how long a server may take over an answer, and scanPatience over one
	// for which it may have to read a whole table.
	patience     = time.Minute
	scanPatience = time.Hour
)

type database struct {
	source.Config

	mu     sync.Mutex
	idle   []*session
	closed bool
}

// Open returns the source of a job. It does not connect yet.
func Open(config source.Config) source.Source { return &database{Config: config} }

// session is a connection, and what it has learnt of its server. After a failover the next
// one may lead to another.
type session struct {
	*wire.Conn
	schema.Scope
	// identity is MySQL's server_uuid.
	identity string
	// visible is a place up to which this server is known to show every transaction.
	visible place
}

func (d *database) connect(ctx context.Context) (*session, error) {
	conn, err := wire.Dial(ctx, d.Spec.Source)
	if err != nil {
		return nil, err
	}
	s := &session{Conn: conn, Scope: schema.Scope{Spec: d.Spec, Decodes: decodes}}
	if err := conn.During(ctx, s.prepare); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func decodes(name string) bool {
	_, ok := charset.Lookup(name)
	return ok
}

// prepare pins all that a server's defaults could change about what we read.
func (s *session) prepare() error {
	facts, err := s.Row("SELECT @@version, @@lower_case_table_names", 2)
	if err != nil {
		return err
	}
	folding, _ := strconv.Atoi(facts[1]) // it is 0, 1 or 2
	s.Server = schema.NewServer(facts[0], folding)
	unlimited := "max_statement_time = 0"
	switch {
	case s.Server.MariaDB && s.Server.Version < 100200, s.Server.Version < 50708:
		return fmt.Errorf("the source is version %s; upgrade it to MySQL 5.7 or MariaDB 10.2, or later", facts[0])
	case !s.Server.MariaDB:
		unlimited = "max_execution_time = 0"
		if s.identity, err = s.Value("SELECT @@server_uuid"); err != nil {
			return err
		}
	}
	return s.Exec(`SET NAMES utf8mb4, character_set_results = NULL, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES',
		autocommit = 1, completion_type = 0, sql_quote_show_create = 1, sql_auto_is_null = 0, sql_big_selects = 1,
		sql_select_limit = 18446744073709551615, sql_buffer_result = 0, lock_wait_timeout = 45, net_write_timeout = 3600, `+unlimited,
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY")
}

// with lends work a session. One that has failed is not used again.
func (d *database) with(ctx context.Context, work func(*session) error) error {
	s, err := d.borrow(ctx)
	if err != nil {
		return err
	}
	if err := s.During(ctx, func() error { return work(s) }); err != nil {
		s.Close()
		return err
	}
	s.Patience = patience
	if !d.keep(s) {
		s.Quit()
	}
	return nil
}

func (d *database) borrow(ctx context.Context) (*session, error) {
	if s := d.takeIdle(); s != nil {
		if s.During(ctx, s.Ping) == nil {
			return s, nil
		}
		s.Close()
	}
	return d.connect(ctx)
}

func (d *database) takeIdle() (s *session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.idle) - 1; last >= 0 {
		s, d.idle = d.idle[last], d.idle[:last]
	}
	return s
}

func (d *database) keep(s *session) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || len(d.idle) > d.Spec.CDC.Parallelism {
		return false
	}
	d.idle = append(d.idle, s)
	return true
}

func (d *database) Close() {
	d.mu.Lock()
	idle := d.idle
	d.idle, d.closed = nil, true
	d.mu.Unlock()
	for _, s := range idle {
		s.Quit()
	}
}

// Dismantle has nothing to do, as a job leaves nothing on the server.
func (*database) Dismantle(context.Context) error { return nil }

// Watch has nothing to do, as the binlog has all tables.
func (*database) Watch(context.Context, *source.Table) error { return nil }

func (*database) Relate(known, surveyed []*source.Table) []source.Change {
	return schema.Relate(known, surveyed)
}

func (s *session) streams() bool { return s.Spec.CDC.Start.Streams() }

func (s *session) owns(database []byte) bool {
	own := s.Spec.Source.Database
	return string(database) == own || s.Server.FoldsNames && strings.EqualFold(string(database), own)
}

func (s *session) lacks(privilege, on string) error {
	return fmt.Errorf("the source's user %s lacks a privilege; run GRANT %s ON %s for it", s.Spec.Source.User, privilege, on)
}

func (s *session) qualified(table string) string {
	return wire.Name(s.Spec.Source.Database) + "." + wire.Name(table)
}

// variables returns those of the global ones that the server has.
func (s *session) variables(names ...string) (map[string]string, error) {
	return s.pairs("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('" + strings.Join(names, "', '") + "')")
}

// pairs maps the first column of a result to its last.
func (s *session) pairs(query string) (map[string]string, error) {
	rows, err := s.Query(query)
	values := map[string]string{}
	for _, row := range rows {
		values[row[0]] = row[len(row)-1]
	}
	return values, err
}

var errImpatient = errors.New("the wait is over")

// poll asks until the answer is yes, or returns errImpatient.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 100*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errImpatient
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
