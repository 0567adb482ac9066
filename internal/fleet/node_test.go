package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// These tests need no Doris: their jobs' clusters hang up. The scenarios in the folder nodes
// have real processes and real replication.

var servers dbserver.Pool

func TestMain(m *testing.M) { goleak.VerifyTestMain(closing{m}) }

type closing struct{ *testing.M }

func (m closing) Run() int {
	defer servers.Close()
	return m.M.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) (*dbserver.Server, string) {
	t.Helper()
	server, err := servers.Get(t.Context(), dbserver.Postgres)
	dbserver.Require(t, err)
	return server, server.NewURL().String()
}

func open(t *testing.T, location string) *store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	return st
}

func start(t *testing.T, st *store.Store, name string) *Node {
	t.Helper()
	n, err := Start(t.Context(), st, Config{Name: name, Lease: time.Hour, Recycler: recycler.DefaultPolicy}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(n.Close)
	return n
}

// addJobs stores jobs named from "0" up, with that node.
func addJobs(t *testing.T, st *store.Store, count int, node string) {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	port := l.Addr().(*net.TCPAddr).Port
	at := job.Endpoint{Host: "127.0.0.1", QueryPort: port, RPCPort: port, User: "u", Database: "d"}
	for i := range count {
		j := job.New(job.Spec{Name: fmt.Sprint(i), Source: at, Target: at, StallAfter: time.Second})
		j.Node = node
		_, err := st.Create(t.Context(), j)
		must(t, err)
	}
}

func eventually(t *testing.T, want string, look func() string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if got := look(); strings.Contains(got, want) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func workerCounts(nodes ...*Node) func() string {
	return func() string {
		counts := make([]int, len(nodes))
		for i, n := range nodes {
			for _, w := range n.workers() {
				if !w.Ended() {
					counts[i]++
				}
			}
		}
		return fmt.Sprint(counts)
	}
}

func statusOf(t *testing.T, n *Node) func() string {
	return func() string {
		status, err := n.Status(t.Context(), "0")
		return fmt.Sprintf("%s on %q: %v, %v", status.Health, status.Node, status.Error, err)
	}
}

func TestNodesShareTheJobsAsTheyComeAndGo(t *testing.T) {
	_, location := newStore(t)
	st := open(t, location)
	addJobs(t, st, 12, "")
	a := start(t, st, "a")
	eventually(t, "[12]", workerCounts(a))
	b, c := start(t, open(t, location), "b"), start(t, open(t, location), "c")
	eventually(t, "[4 4 4]", workerCounts(a, b, c))
	a.Close()
	eventually(t, "[0 6 6]", workerCounts(a, b, c))
	for i := range 6 {
		must(t, b.Pause(t.Context(), fmt.Sprint(i)))
	}
	eventually(t, "[3 3]", workerCounts(b, c))
}

func TestAFilesJobsRunAtOnceUnderAnotherName(t *testing.T) {
	st := open(t, filepath.Join(t.TempDir(), "a.db"))
	addJobs(t, st, 3, "killed")
	must(t, st.Join(t.Context(), job.Node{Name: "killed"}, time.Hour, true))
	if got := workerCounts(start(t, st, "new"))(); got != "[3]" {
		t.Errorf("got %s workers", got)
	}
}

func TestNoCommandIsLostWhenNodesRace(t *testing.T) {
	_, location := newStore(t)
	st := open(t, location)
	addJobs(t, st, 1, "")
	nodes := []*Node{start(t, st, "a"), start(t, open(t, location), "b"), start(t, open(t, location), "c")}
	var wg sync.WaitGroup
	for _, n := range nodes {
		wg.Go(func() {
			for range 5 {
				if err := n.Order(t.Context(), "0", job.Order{Kind: job.CopyAll}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	j, err := st.Get(t.Context(), "0")
	if must(t, err); len(j.Orders) != 15 {
		t.Errorf("got %d orders", len(j.Orders))
	}
	eventually(t, "[1 0 0]", workerCounts(nodes...))
}

func TestAJobThatItsNodeDoesNotStartIsStalled(t *testing.T) {
	_, location := newStore(t)
	st := open(t, location)
	must(t, st.Join(t.Context(), job.Node{Name: "stuck"}, time.Hour, true))
	addJobs(t, st, 1, "stuck")
	eventually(t, `stalled on "": &{waiting for node stuck to start the job`, statusOf(t, start(t, st, "a")))
}

func TestANodeEndsWhenTheFormatRises(t *testing.T) {
	server, location := newStore(t)
	st := open(t, location)
	addJobs(t, st, 1, "")
	n := start(t, st, "a")
	must(t, server.Transact(t.Context(), location, "UPDATE dorisync_format SET version = version + 1"))
	eventually(t, store.ErrNewerFormat.Error(), func() string { return fmt.Sprint(context.Cause(n.Life())) })
	eventually(t, "[0]", workerCounts(n))
}
