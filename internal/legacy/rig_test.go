package legacy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
	"github.com/dorisync/dorisync/internal/store"
)

var (
	closeClusters = func() {}
	clusters      = sync.OnceValues(func() (*trial.Pair, error) {
		p, err := trial.StartPair(context.Background(), sandbox.Options{FEHome: os.Getenv("DORISYNC_FE_HOME")}, "unused")
		if err == nil {
			closeClusters = func() { _ = p.Close() }
		}
		return p, err
	})
)

// A rig is one job, with a database of its own on each of the shared clusters.
type rig struct {
	*stores
	pair           *trial.Pair
	spec           job.Spec
	source, target *doris.Cluster
	node           *fleet.Node

	// These make the job's old record.
	state       int
	extra       fields
	progress    fields
	ids         map[string][2]int64 // of the tables by name, at the source and on the target
	databaseIDs [2]int64
}

func newRig(t *testing.T, s *stores) *rig {
	t.Helper()
	r := &rig{stores: s, pair: need(clusters())(t), extra: fields{}, ids: map[string][2]int64{}}
	database := "d" + strings.ToLower(rand.Text()[:8])
	open := func(side trial.Side) (job.Endpoint, *doris.Cluster) {
		c := doris.Open(doris.Config{Role: "test", User: "root", Address: doris.Frontend{Host: side.Host, QueryPort: side.QueryPort, RPCPort: side.RPCPort}})
		t.Cleanup(c.Close)
		return job.Endpoint{Host: side.Host, QueryPort: side.QueryPort, RPCPort: side.RPCPort, User: "root", Database: database}, c
	}
	r.spec.Name = "job_" + database
	r.spec.Source, r.source = open(r.pair.Source)
	r.spec.Target, r.target = open(r.pair.Target)
	must(t, r.source.Exec(t.Context(), "CREATE DATABASE "+database+` PROPERTIES ("binlog.enable" = "true")`))
	r.sql(table("a"), table("b"), plainTable("u"), "INSERT INTO a VALUES (1, 1), (11, 1)", "INSERT INTO b VALUES (2, 2), (12, 2)", "INSERT INTO u VALUES (3, 3)")
	return r
}

func table(name string) string {
	return "CREATE TABLE " + name + ` (k INT, v INT) DUPLICATE KEY (k) PARTITION BY RANGE (k)
		(PARTITION p1 VALUES [("0"), ("10")), PARTITION p2 VALUES [("10"), ("20"))) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`
}

func plainTable(name string) string {
	return "CREATE TABLE " + name + ` (k INT, v INT) DUPLICATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`
}

func (r *rig) sql(statements ...string) { r.t.Helper(); r.sqlOn(r.pair.Source, statements...) }

func (r *rig) onTarget(statements ...string) { r.t.Helper(); r.sqlOn(r.pair.Target, statements...) }

func (r *rig) sqlOn(side trial.Side, statements ...string) {
	r.t.Helper()
	db := need(side.SQL(r.spec.Source.Database, nil))(r.t)
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(r.t.Context(), statement); err != nil {
			r.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// alter runs a statement that starts a job at the source, and waits until that has logged its end.
func (r *rig) alter(statement string) {
	r.t.Helper()
	before := r.tip()
	r.sql(statement)
	eventually(r.t, func() error {
		records, err := r.source.Binlogs(r.t.Context(), doris.Stream{Database: r.spec.Source.Database}, before)
		if !strings.Contains(fmt.Sprint(records), "FINISHED") {
			return errors.Join(errors.New("the job has not finished"), err)
		}
		return nil
	})
}

// tip is the source's newest record.
func (r *rig) tip() int64 {
	return need(r.source.Tip(r.t.Context(), r.spec.Source.Database, 0))(r.t)
}

func (r *rig) startOn(st *store.Store) *fleet.Node {
	r.t.Helper()
	n := need(fleet.Start(r.t.Context(), st, fleet.Config{Name: "node", Lease: time.Hour, Recycler: recycler.DefaultPolicy}, r.log))(r.t)
	r.t.Cleanup(n.Close)
	return n
}

// standIn does ccr-syncer's work up to now with a job in a store of its own, and returns the
// function that has it catch up again.
func (r *rig) standIn(spec job.Spec) (catchUp func()) {
	r.t.Helper()
	ctx, n := r.t.Context(), r.startOn(openStore(r.t, filepath.Join(r.t.TempDir(), "stand-in.db")))
	eventually(r.t, func() error { return n.Create(ctx, spec) }) // its checks give a busy FE little time
	catchUp = func() {
		r.t.Helper()
		must(r.t, n.Resume(ctx, spec.Name))
		r.awaitStreaming(n)
		must(r.t, n.Pause(ctx, spec.Name))
	}
	catchUp()
	return catchUp
}

// replicate brings the target up to date, and makes the record of a job that rests there.
func (r *rig) replicate() (catchUp func()) {
	r.t.Helper()
	catchUp = r.standIn(r.spec)
	r.rest()
	return catchUp
}

func (r *rig) rest() {
	r.t.Helper()
	source := need(r.source.Catalog(r.t.Context(), r.spec.Source.Database))(r.t)
	target := need(r.target.Catalog(r.t.Context(), r.spec.Target.Database))(r.t)
	r.databaseIDs = [2]int64{source.DatabaseID, target.DatabaseID}
	mapping, names := map[int64]int64{}, map[int64]string{}
	for id, t := range source.Tables {
		name := t.Name
		if name == r.spec.Source.Table {
			name = r.spec.Target.Table
		}
		if mirror := target.Named(name); mirror != nil {
			r.ids[t.Name], mapping[id], names[id] = [2]int64{id, mirror.ID}, mirror.ID, t.Name
		}
	}
	if r.progress = progressAt(501, r.tip()); !r.spec.IsTableJob() {
		r.set(fields{"sync_state": 3, "table_mapping": mapping, "table_name_mapping": names})
	}
}

func (r *rig) set(changes fields) { maps.Copy(r.progress, changes) }

// start stores the old record, takes it over and starts a node.
func (r *rig) start() {
	r.t.Helper()
	ids := r.ids[r.spec.Source.Table]
	src, dest := endpointJSON(r.spec.Source, r.databaseIDs[0], ids[0]), endpointJSON(r.spec.Target, r.databaseIDs[1], ids[1])
	r.put(r.spec.Name, infoJSON(r.spec.Name, src, dest, r.state, r.extra), r.progress)
	r.takeOver()
	r.node = r.startOn(r.st)
}

func (r *rig) await(n *fleet.Node, want func(job.Status) bool) (status job.Status) {
	r.t.Helper()
	eventually(r.t, func() (err error) {
		if status, err = n.Status(r.t.Context(), r.spec.Name); err == nil && !want(status) {
			err = fmt.Errorf("the status is still %s", toJSON(status))
		}
		return err
	})
	return status
}

func (r *rig) awaitStreaming(n *fleet.Node) job.Status {
	r.t.Helper()
	return r.await(n, func(s job.Status) bool { return s.Health == job.HealthStreaming && s.CommitSeq >= r.tip() })
}

func (r *rig) compare() error {
	source := compare.Side{Cluster: r.pair.Source.Oracle, Database: r.spec.Source.Database, Table: r.spec.Source.Table}
	target := compare.Side{Cluster: r.pair.Target.Oracle, Database: r.spec.Target.Database, Table: r.spec.Target.Table}
	report, err := compare.Compare(r.t.Context(), source, target, compare.Options{})
	if err == nil && !report.Equal() {
		err = errors.New(report.String())
	}
	return err
}

// converges checks that the target becomes the source at the cost of just these copies, and
// that audits then find nothing more.
func (r *rig) converges(want job.Copies) {
	r.t.Helper()
	ctx := r.t.Context()
	r.awaitStreaming(r.node)
	must(r.t, r.node.Update(ctx, r.spec.Name, func(s *job.Spec) error {
		s.ReconcileInterval = 20 * time.Millisecond
		return nil
	}))
	time.Sleep(600 * time.Millisecond) // room for a finding and its confirmation; a slow machine only finds less
	eventually(r.t, r.compare)
	got := r.awaitStreaming(r.node).Copies
	got.Snapshots = 0
	same(r.t, "copies", toJSON(got), toJSON(want))
}

func (r *rig) awaitHalt(name string) (cause string) {
	r.t.Helper()
	r.await(r.node, func(s job.Status) bool {
		for _, t := range s.Tables {
			if t.Name == name && t.State == job.TableHalted {
				cause = t.Cause
			}
		}
		return cause != "" && s.Health == job.HealthDegraded
	})
	return cause
}

// begin opens a transaction on the target, under a label of ccr-syncer's.
func (r *rig) begin(table string, seq int64) int64 {
	r.t.Helper()
	label := fmt.Sprintf("ccrj-%x:db_sync:%d:%d:%d", rand.Text()[:2], r.databaseIDs[0], r.databaseIDs[1], seq)
	return need(r.target.Begin(r.t.Context(), r.spec.Target.Database, label, []int64{r.ids[table][1]}, 0, time.Hour))(r.t).ID
}

// lastTxn is the stand-in's newest transaction.
func (r *rig) lastTxn() (id int64) {
	r.t.Helper()
	for _, txn := range need(r.target.TxnsLike(r.t.Context(), r.spec.Target.Database, "dorisync%"))(r.t) {
		id = max(id, txn.ID)
	}
	return id
}

func (r *rig) txnState(id int64) doris.TxnState {
	r.t.Helper()
	state, _, err := r.target.TxnState(r.t.Context(), r.spec.Target.Database, id)
	must(r.t, err)
	return state
}

// expireBinlog has the source remove every record that it has now.
func (r *rig) expireBinlog() {
	r.t.Helper()
	database, tip := r.spec.Source.Database, r.tip()
	r.sql("ALTER DATABASE " + database + ` SET PROPERTIES ("binlog.max_history_nums" = "1")`)
	eventually(r.t, func() error {
		_, err := r.source.Binlogs(r.t.Context(), doris.Stream{Database: database}, tip)
		if _, expired := errors.AsType[*doris.ExpiredError](err); !expired {
			return errors.Join(errors.New("the source still has the records"), err)
		}
		return nil
	})
	r.sql("ALTER DATABASE " + database + ` SET PROPERTIES ("binlog.max_history_nums" = "1000000")`)
}
