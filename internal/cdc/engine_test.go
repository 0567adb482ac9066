package cdc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
)

// A rig is an engine between a model and a sandbox.
type rig struct {
	*testing.T
	*model
	doris  *sandbox.Cluster
	sql    *sql.DB
	engine *Engine
	job    job.Job
	worker *Worker
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newRig gives the model the rows 1 to n.
func newRig(t *testing.T, n int, options job.CDC) *rig {
	t.Parallel()
	r := &rig{T: t, model: &model{rows: map[int]string{}}, doris: must(sandbox.Start(t.Context(), sandbox.Options{}))}
	for id := range n {
		r.commit(write{id + 1, "first"})
	}
	fe := r.doris.Frontends()[0]
	r.sql = must(sql.Open("mysql", fmt.Sprintf("root@tcp(%s:%d)/", fe.Host, fe.QueryPort)))
	st := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db")))
	r.engine = r.node(st)
	options.Kind, options.BatchInterval = job.MySQL, time.Millisecond
	r.job = must(st.Create(t.Context(), job.New(job.Spec{
		Name: "j", ReconcileInterval: 50 * time.Millisecond, StallAfter: time.Second, CDC: &options, Target: job.Endpoint{Host: fe.Host, QueryPort: fe.QueryPort, User: "root", Database: "db"},
	})))
	t.Cleanup(func() {
		r.worker.Stop()
		r.worker.Release()
		if err := errors.Join(st.Close(), r.sql.Close(), r.doris.Close()); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) node(st *store.Store) *Engine {
	e := NewEngine(st, time.Hour, secret.Resolver{}, slog.New(slog.NewTextHandler(r.Output(), nil)))
	e.open = func(source.Config) source.Source { return r.model }
	return e
}

// start runs the job under a new epoch, as every command does.
func (r *rig) start(orders ...job.Order) {
	if r.worker != nil {
		r.worker.Stop()
	}
	r.displace(orders...)
}

// displace is start with the old worker still at work.
func (r *rig) displace(orders ...job.Order) {
	r.job.Orders = orders
	for i := range orders {
		orders[i].Number = r.job.Epoch + 1
	}
	r.job = must(r.engine.store.Claim(r.Context(), r.job))
	r.worker = r.engine.Start(context.Background(), r.job)
}

func (r *rig) status() job.Status {
	return must(r.engine.Describe(r.Context(), r.job, r.worker.Report()))
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("still waiting for %s: %+v", what, r.status())
		}
	}
}

func (r *rig) held() map[int]string {
	rows := must(r.sql.QueryContext(r.Context(), "SELECT id, v FROM db.t"))
	defer rows.Close()
	held := map[int]string{}
	for rows.Next() {
		var w write
		if err := errors.Join(rows.Scan(&w.id, &w.value), rows.Err()); err != nil {
			r.Fatal(err)
		}
		held[w.id] = w.value
	}
	return held
}

// converge waits only for the job's word, and then holds it to that.
func (r *rig) converge() job.Status {
	r.Helper()
	var status job.Status
	r.await("a healthy job with no lag", func() bool {
		status = r.status()
		return status.Health == job.HealthStreaming && status.LagSeconds != nil && *status.LagSeconds == 0
	})
	if rows, _, _ := r.look(); !maps.Equal(rows, r.held()) {
		r.Fatalf("the source has %.20v, and Doris %.20v", rows, r.held())
	}
	return status
}

func TestChangesThatOvertakeAChunkWin(t *testing.T) {
	r := newRig(t, 3, job.CDC{})
	read, resume := make(chan struct{}), make(chan struct{})
	r.afterRead = func(context.Context, source.Chunk) { close(read); <-resume }
	r.start()
	<-read
	at := r.commit(write{1, ""}, write{2, "second"})
	r.await("the changes", func() bool { return r.status().Stream.Position == string(at) })
	close(resume)
	r.converge()
}

func TestACopyGoesOnFromItsLastChunk(t *testing.T) {
	r := newRig(t, 20, job.CDC{ChunkRows: 2, Parallelism: 1})
	var stuck atomic.Bool
	r.afterRead = func(ctx context.Context, chunk source.Chunk) {
		if chunk.After == "12" && stuck.CompareAndSwap(false, true) {
			<-ctx.Done()
		}
	}
	r.start()
	r.await("six chunks", func() bool { s := r.status(); return stuck.Load() && s.Tables[0].CopiedRows == 12 })
	r.start()
	r.converge()
	if _, chunks, _ := r.look(); chunks != 11 {
		t.Errorf("%d chunks were read, where one of ten was interrupted", chunks)
	}
}

func TestAHugeTransactionIsSplitAndResumed(t *testing.T) {
	const rows = 20
	r := newRig(t, 0, job.CDC{})
	var failed atomic.Bool
	r.atEvent = func(_ context.Context, _, event int) error {
		if event == rows-1 && failed.CompareAndSwap(false, true) {
			return errors.New("the connection is lost")
		}
		return nil
	}
	r.start()
	r.converge()
	var writes []write
	for id := range rows {
		writes = append(writes, write{id, strings.Repeat("x", batchBytes/16)})
	}
	r.commit(writes...)
	if s := r.converge().Stream; s.Rows != rows || s.Batches != 3 || s.Readers != 2 {
		t.Errorf("got %+v, want each row once, in three batches, from two readers", s)
	}
}

func TestAReaderLivesAcrossBatchesAndOrdersButNotAPause(t *testing.T) {
	r := newRig(t, 2, job.CDC{})
	r.engine.readers.patience = time.Hour
	r.start()
	for id := range 3 {
		r.converge()
		r.commit(write{id, "second"})
	}
	r.converge()
	r.start(job.Order{Kind: job.CopyTable, Table: "t"})
	if s := r.converge(); s.Stream.Readers != 1 || s.Copies.Table != 1 {
		t.Errorf("%d readers and %d recopies, want one of each", s.Stream.Readers, s.Copies.Table)
	}

	r.worker.Stop()
	r.worker.Release()
	if _, _, open := r.look(); open != 0 {
		t.Errorf("%d readers are left", open)
	}
	r.start()
	r.commit(write{1, ""})
	if s := r.converge().Stream; s.Readers != 2 {
		t.Errorf("%d readers, want two", s.Readers)
	}
}

func TestTheRowsOfADisplacedWorkerNeverShow(t *testing.T) {
	r := newRig(t, 0, job.CDC{})
	var frozen atomic.Bool
	thaw := make(chan struct{})
	r.atEvent = func(_ context.Context, _, event int) error {
		if event == 2 && frozen.CompareAndSwap(false, true) { // with the row in its lane
			<-thaw
		}
		return nil
	}
	r.start()
	r.converge()
	r.commit(write{1, "old"})
	r.await("the frozen reader", frozen.Load)

	zombie := r.worker
	r.engine = r.node(r.engine.store)
	r.displace()
	r.commit(write{1, "new"})
	before := r.converge().Stream
	close(thaw)
	r.await("the zombie's end", zombie.Ended)
	if after := r.converge().Stream; *after != *before {
		t.Errorf("the job has gone from %+v to %+v", before, after)
	}
	if open := must(r.worker.target.OpenLoads(t.Context(), "db", "")); len(open) > 0 {
		t.Errorf("loads are left open: %v", open)
	}
}

func TestCopiesUnderWritesAndRestartsConverge(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRig(t, 60, job.CDC{ChunkRows: 7, Parallelism: 3})
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			scribble := func() int {
				mu.Lock()
				defer mu.Unlock()
				values := []string{"", fmt.Sprint(random.Int())}
				r.commit(write{random.IntN(70), values[random.IntN(2)]}, write{random.IntN(70), values[random.IntN(2)]})
				return random.IntN(40)
			}
			r.afterRead = func(context.Context, source.Chunk) {
				for range 3 {
					time.Sleep(time.Duration(scribble()) * time.Millisecond / 4)
				}
			}
			for range 8 {
				if r.start(); scribble() < 10 {
					r.start(job.Order{Kind: job.CopyTable, Table: "t"})
				}
				time.Sleep(time.Duration(scribble()) * 4 * time.Millisecond)
			}
			r.converge()
		})
	}
}

func TestAnIdleTableThatIsDroppedOnTheTargetComesBack(t *testing.T) {
	r := newRig(t, 3, job.CDC{})
	r.start()
	for _, drop := range []string{"DROP TABLE db.t", "DROP DATABASE db"} {
		r.converge()
		must(r.sql.ExecContext(t.Context(), drop))
		r.await("the table", func() bool { return must(r.worker.target.Describe(t.Context(), "db", "t")) != nil })
	}
	r.converge()
}

func TestAChunkThatHangsDoesNotHoldTheStreamUp(t *testing.T) {
	r := newRig(t, 3, job.CDC{})
	var hung atomic.Bool
	r.afterRead = func(ctx context.Context, _ source.Chunk) {
		if hung.CompareAndSwap(false, true) {
			<-ctx.Done()
		}
	}
	r.start()
	r.await("the chunk", hung.Load)
	for range 17 {
		r.commit(write{1, strings.Repeat("x", batchBytes/16)})
	}
	r.converge()
}
