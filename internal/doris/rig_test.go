package doris_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// password has what a URL cannot hold as it is.
const password = "p@ss/w:rd %zz{x}#?"

// A target is one database of a sandbox, and a client that has only what a CDC job needs of it.
type target struct {
	*testing.T
	*doris.Cluster
	box    *sandbox.Cluster
	config doris.Config
	db     string
	labels int
}

// startSandbox runs the real FE in DORISYNC_FE_HOME, if that is set and the options allow it.
func startSandbox(t *testing.T, o sandbox.Options) *sandbox.Cluster {
	if o.Frontends == 0 && o.Version == "" {
		o.FEHome = os.Getenv("DORISYNC_FE_HOME")
	}
	box, err := sandbox.Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Error(err)
		}
	})
	return box
}

func newTarget(t *testing.T, box *sandbox.Cluster, db string) *target {
	fe := box.Frontends()[0]
	x := &target{T: t, box: box, db: db, config: doris.Config{
		Role: "target", Address: doris.Frontend{Host: fe.Host, QueryPort: fe.QueryPort}, User: "root",
	}}
	root := x.open(x.config)
	x.must(root.Exec(t.Context(), fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", db, password)))
	x.must(root.Exec(t.Context(), fmt.Sprintf("GRANT SELECT_PRIV, LOAD_PRIV, CREATE_PRIV, ALTER_PRIV, DROP_PRIV ON %[1]s.* TO %[1]s", db)))
	x.config.User, x.config.Password = db, password
	x.Cluster = x.open(x.config)
	x.exec("CREATE DATABASE IF NOT EXISTS " + db)
	return x
}

func (x *target) open(config doris.Config) *doris.Cluster {
	c := doris.Open(config)
	x.Cleanup(c.Close)
	return c
}

func (x *target) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

// fails checks an error's kind, whether it is Passing, and a part of its text.
func (x *target) fails(err, kind error, passing bool, text string) {
	x.Helper()
	if !errors.Is(err, kind) || doris.Passing(err) != passing || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "w:rd") {
		x.Fatalf("got %v (passing: %t), want %q (passing: %t) with %q", err, doris.Passing(err), kind, passing, text)
	}
}

// exec takes $ for the database.
func (x *target) exec(statement string) {
	x.Helper()
	x.must(x.Exec(x.Context(), strings.ReplaceAll(statement, "$.", x.db+".")))
}

// create makes a table whose key is k.
func (x *target) create(table, columns string, properties ...string) {
	x.Helper()
	properties = append(properties, `"enable_unique_key_merge_on_write" = "true"`, `"replication_num" = "1"`)
	x.exec(fmt.Sprintf("CREATE TABLE %s (k BIGINT, %s) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2 PROPERTIES (%s)",
		doris.Name(x.db, table), columns, strings.Join(properties, ", ")))
}

// body encodes rows whose fields are joined by "|". A row that starts with "~" is a delete.
func body(rows ...string) io.Reader {
	var lines []byte
	for _, row := range rows {
		row, deleted := strings.CutPrefix(row, "~")
		for field := range strings.SplitSeq(row, "|") {
			if field == "NULL" {
				lines = doris.AppendNull(lines)
			} else {
				lines = doris.AppendText(lines, []byte(field))
			}
		}
		lines = doris.EndRow(lines, deleted)
	}
	return strings.NewReader(string(lines))
}

// load describes a load of k and v into t.
func (x *target) load(rows ...string) doris.Load {
	x.labels++
	return doris.Load{Database: x.db, Table: "t", Label: fmt.Sprint("l_", x.labels), Columns: []string{"k", "v"}, Body: body(rows...)}
}

func (x *target) precommit(l doris.Load) int64 {
	x.Helper()
	loaded, err := x.StreamLoad(x.Context(), l)
	x.must(err)
	return loaded.TxnID
}

func (x *target) try(l doris.Load) error {
	_, err := x.StreamLoad(x.Context(), l)
	return err
}

// apply takes a load through both phases, until it is visible.
func (x *target) apply(l doris.Load) {
	x.Helper()
	x.must(x.CommitLoad(x.Context(), x.db, x.precommit(l)))
	x.must(x.AwaitLoad(x.Context(), x.db, l.Label))
}

// rows returns a table's rows in the form that body takes.
func (x *target) rows(table string) (rows []string) {
	x.Helper()
	fe := x.box.Frontends()[x.box.Master()]
	db, err := compare.Address{Host: fe.Host, QueryPort: fe.QueryPort}.SQL(x.db, nil)
	x.must(err)
	defer db.Close()
	records, err := compare.Query(x.Context(), db, "SELECT * FROM "+doris.Name(table)+" ORDER BY k")
	x.must(err)
	for _, r := range records {
		var cells []string
		for _, cell := range r.Values {
			if !cell.Valid {
				cell.String = "NULL"
			}
			cells = append(cells, cell.String)
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

func (x *target) expect(table string, want ...string) {
	x.Helper()
	if got := x.rows(table); !slices.Equal(got, want) {
		x.Fatalf("rows of %s:\n got %q\nwant %q", table, got, want)
	}
}

func (x *target) backend() agent.Client { return x.box.Backends()[0].Client() }

// arm sets a fault that strikes once, and returns what clears it.
func (x *target) arm(f agent.Fault) (release func()) {
	x.Helper()
	if f.Times = 1; f.Scope == (agent.Scope{}) {
		f.Database = x.db
	}
	id, err := x.backend().Arm(x.Context(), f)
	x.must(err)
	return func() { x.must(x.backend().Clear(x.Context(), id)) }
}

func (x *target) await(what string, done func() bool) {
	x.Helper()
	ctx, cancel := context.WithTimeout(x.Context(), 2*time.Minute)
	defer cancel()
	for !done() {
		if clock.Sleep(ctx, 10*time.Millisecond) != nil {
			x.Fatalf("still waiting for %s", what)
		}
	}
}

func (x *target) openLoads() map[int64]string {
	x.Helper()
	open, err := x.OpenLoads(x.Context(), x.db, "l_")
	x.must(err)
	return open
}

func (x *target) altering(table string) bool {
	x.Helper()
	altering, err := x.Altering(x.Context(), x.db, table)
	x.must(err)
	return altering
}

func (x *target) describe(table string) *doris.TableInfo {
	x.Helper()
	info, err := x.Describe(x.Context(), x.db, table)
	x.must(err)
	return info
}
