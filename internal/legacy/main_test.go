package legacy

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

var servers dbserver.Pool

func TestMain(m *testing.M) {
	defer servers.Close()
	defer closeClusters()
	m.Run()
}

var kinds = []string{"sqlite", "mysql", "postgres"}

// stores is one database with ccr-syncer's tables and dorisync's. The tests read and write the
// former with SQL and JSON of their own.
type stores struct {
	t        *testing.T
	location string
	st       *store.Store
	old      *store.Database
	log      *slog.Logger
}

func onEachKind(t *testing.T, test func(*testing.T, *stores)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newStores(t, kind))
		})
	}
}

func server(t *testing.T, kind string) *dbserver.Server {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a server")
	}
	s, err := servers.Get(t.Context(), dbserver.Kind(kind))
	dbserver.Require(t, err)
	return s
}

func newStores(t *testing.T, kind string) *stores {
	t.Helper()
	s := &stores{t: t, location: filepath.Join(t.TempDir(), "ccr.db"), log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	if kind != "sqlite" {
		s.location = server(t, kind).NewURL().String()
	}
	s.st = openStore(t, s.location)
	s.old = need(store.Connect(t.Context(), s.location, false))(t)
	t.Cleanup(func() { _ = s.old.Close() })
	must(t, s.old.Define(t.Context(),
		"CREATE TABLE jobs (job_name VARCHAR(512) PRIMARY KEY, job_info TEXT, belong_to VARCHAR(96))",
		"CREATE TABLE progresses (job_name VARCHAR(512) PRIMARY KEY, progress TEXT)",
		"CREATE TABLE syncers (host_info VARCHAR(96) PRIMARY KEY, timestamp BIGINT)"))
	return s
}

func openStore(t *testing.T, location string) *store.Store {
	t.Helper()
	st := need(store.Open(t.Context(), location))(t)
	t.Cleanup(func() { _ = st.Close() })
	return st
}

func (s *stores) exec(sql string, args ...any) {
	s.t.Helper()
	must(s.t, s.old.Write(s.t.Context(), store.Statement{SQL: sql, Args: args}))
}

// put stores a job as ccr-syncer does, which on a server is by pasting it into the SQL.
func (s *stores) put(name, info string, progress fields) {
	s.t.Helper()
	if s.old.Shared() {
		s.exec(fmt.Sprintf("INSERT INTO jobs VALUES ('%s', '%s', '10.0.0.1:9190')", name, info))
	} else {
		s.exec("INSERT INTO jobs VALUES (?, ?, '10.0.0.1:9190')", name, info)
	}
	if progress == nil {
		return
	}
	text := toJSON(progress)
	if s.old.Shared() {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	s.exec("INSERT INTO progresses VALUES (?, ?)", name, text)
}

// row returns a job's job_info or its progress, or nil.
func (s *stores) row(column, name string) (object fields) {
	s.t.Helper()
	table := map[string]string{"job_info": "jobs", "progress": "progresses"}[column]
	must(s.t, s.old.Read(s.t.Context(), func(rows *sql.Rows) (err error) {
		var text []byte
		if err = rows.Scan(&text); err == nil && column == "progress" && s.old.Shared() {
			text, err = base64.StdEncoding.DecodeString(string(text))
		}
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		return errors.Join(err, decoder.Decode(&object))
	}, "SELECT "+column+" FROM "+table+" WHERE job_name = ?", name))
	return object
}

func (s *stores) takeover() Takeover {
	return Takeover{From: s.old, To: s.st, Silence: time.Millisecond, Log: s.log}
}

func (s *stores) handback() Handback {
	return Handback{From: s.st, Engine: ccr.NewEngine(s.st, time.Minute, s.log), To: s.old, Silence: time.Millisecond, Log: s.log}
}

func (s *stores) takeOver() []job.Stranded {
	s.t.Helper()
	return need(s.takeover().Run(s.t.Context()))(s.t)
}

func (s *stores) job(name string) job.Job {
	s.t.Helper()
	return need(s.st.Get(s.t.Context(), name))(s.t)
}

func (s *stores) names() string {
	s.t.Helper()
	var names []string
	for _, j := range need(s.st.List(s.t.Context()))(s.t) {
		names = append(names, j.Spec.Name)
	}
	return strings.Join(names, " ")
}

// endpointJSON has ccr-syncer's order of keys.
func endpointJSON(e job.Endpoint, databaseID, tableID int64) string {
	return fmt.Sprintf(`{"host":%q,"port":"%d","thrift_port":"%d","is_master":false,"frontends":null,"user":"root","password":%s,"cluster":"",`+
		`"database":%q,"db_id":%d,"table":%q,"table_id":%d,"host_mapping":%s}`,
		e.Host, e.QueryPort, e.RPCPort, toJSON(e.Password), e.Database, databaseID, e.Table, tableID, toJSON(e.HostMapping))
}

func infoJSON(name, src, dest string, state int, extra fields) string {
	return fmt.Sprintf(`{"name":%q,"id":"0123abcd","sync_type":0,"src":%s,"dest":%s,"state":%d,"extra":%s}`, name, src, dest, state, toJSON(extra))
}

func progressAt(state int, seq int64) fields {
	return fields{
		"sync_state": state, "sub_sync_state": subState(-1), "job_sync_id": 1700000001, "created_at": 1700000000, "full_sync_start_at": 1700000002,
		"prev_commit_seq": seq, "commit_seq": seq, "last_commit_seq": seq, "table_mapping": nil, "table_commit_seq_map": nil, "data": "stale",
	}
}

func subState(state int) fields { return fields{"state": state, "binlog_type": -1} }

func toJSON(value any) string {
	text, _ := json.Marshal(value) // the tests give plain data
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func need[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

// same compares values as they print, so that a JSON number equals an int.
func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %q, want %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func says(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %q, which lacks %q", fmt.Sprint(got), want)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	for err := check(); err != nil; err = check() {
		select {
		case <-ctx.Done():
			t.Fatal(err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
