package legacy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// hangUp returns a port at which no Doris answers.
func hangUp(t *testing.T) int {
	t.Helper()
	l := need(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}

// putIdle stores a job at rest, whose clusters are down.
func (s *stores) putIdle(name string, state int, password string) job.Endpoint {
	s.t.Helper()
	port := hangUp(s.t)
	e := job.Endpoint{Host: "127.0.0.1", QueryPort: port, RPCPort: port, User: "root", Password: password, Database: name, HostMapping: map[string]string{"inner": "127.0.0.1"}}
	side := endpointJSON(e, 1<<60+1, 0)
	s.put(name, infoJSON(name, side, side, state, fields{"reuse_binlog_label": true}), progressAt(3, 1<<60+7))
	return e
}

func TestTakeoverNeedsNoCluster(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *stores) {
		const password = "a&b<c>\"d\\e\\\\%_ 表\n\","
		want := s.putIdle("running", 0, password)
		s.putIdle("paused", 1, "")
		s.put("damaged", `{"src":`, nil)
		for range 2 {
			says(t, s.takeOver(), "[{damaged its job_info is not the JSON")
			same(t, "jobs", s.names(), "paused running")
			j := s.job("running")
			same(t, "source", toJSON(j.Spec.Source), toJSON(want))
			same(t, "states", []any{j.State(), s.job("paused").State(), j.Spec.ReuseLabels}, "[running paused true]")
			status := need(s.handback().Engine.Status(t.Context(), j, job.Report{}))(t)
			same(t, "position", []any{status.CommitSeq, status.Progress.InFullCopy, status.Progress.FullCopy.Unix()}, []any{1<<60 + 7, false, 1700000002})

			info := s.row("job_info", "running")
			src := info["src"].(fields)
			same(t, "the old record", []any{info["state"], info["id"], src["db_id"], src["password"]}, []any{1, "0123abcd", 1<<60 + 1, password})
			s.exec("UPDATE jobs SET job_info = REPLACE(job_info, ?, ?)", `"state":1`, `"state":0`) // an old syncer has resumed them
		}
	})
}

func TestAJobIsAdoptedOnce(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *stores) {
		ctx := t.Context()
		for _, name := range []string{"a", "b", "c"} {
			s.putIdle(name, 0, "")
		}
		var nodes sync.WaitGroup
		errs := make([]error, 4)
		for i := range errs {
			nodes.Go(func() { _, errs[i] = s.takeover().Run(ctx) })
		}
		nodes.Wait()
		must(t, errors.Join(errs...))
		same(t, "jobs", s.names(), "a b c")
		same(t, "states", []job.State{s.job("a").State(), s.job("b").State(), s.job("c").State()}, "[running running running]")

		must(t, s.st.Delete(ctx, s.job("a")))
		must(t, s.st.Delete(ctx, s.job("b")))
		s.exec("UPDATE dorisync_takeovers SET phase = 'claimed' WHERE job_name = 'b'") // as after a crash
		s.takeOver()
		same(t, "jobs after their deletion", s.names(), "c")

		second := s.takeover()
		second.To = openStore(t, filepath.Join(t.TempDir(), "second.db"))
		need(second.Run(ctx))(t)
		same(t, "jobs in a second store", len(need(second.To.List(ctx))(t)), 0)
	})
}

func TestATakeoverThatIsCutShortGoesOn(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *stores) {
		s.putIdle("a", 0, "")
		old := oldStore{s.old}
		must(t, old.define(t.Context()))
		must(t, old.each(t.Context(), s.takeover().claim))
		same(t, "the old state", s.row("job_info", "a")["state"], 1)
		s.takeOver()
		same(t, "state", s.job("a").State(), job.Running)
	})
}

func TestAJobOfDorisyncsKeepsItsName(t *testing.T) {
	t.Parallel()
	s := newStores(t, "sqlite")
	e := s.putIdle("a", 0, "")
	own := need(s.st.Create(t.Context(), job.New(job.Spec{Name: "a", Source: e, Target: e})))(t)
	s.putIdle("elsewhere", 0, "")
	s.put("made anew", "{", nil)
	for _, name := range []string{"elsewhere", "made anew"} {
		need(s.st.Create(t.Context(), job.New(job.Spec{Name: name, Source: e, Target: e})))(t)
	}
	same(t, "stranded", s.takeOver(), "[{elsewhere dorisync has another job of that name; delete one of the two, and start again true}]")
	same(t, "the job and the old states", []any{s.job("a").ID, s.row("job_info", "a")["state"], s.row("job_info", "elsewhere")["state"]}, []any{own.ID, 1, 0})
	says(t, need(s.handback().Run(t.Context(), "a"))(t)[0].Err, "another job of that name")
}

func TestALiveSyncerIsRefused(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *stores) {
		s.putIdle("a", 0, "")
		stamp := time.Now()
		if s.old.Shared() {
			stamp = stamp.Add(-time.Hour) // its machine has another time
		}
		s.exec("INSERT INTO syncers VALUES ('10.0.0.1:9190', ?)", stamp.UnixNano())
		beating, kill := context.WithCancel(t.Context())
		var syncer sync.WaitGroup
		syncer.Go(func() {
			for ; beating.Err() == nil; time.Sleep(20 * time.Millisecond) {
				_ = s.old.Write(beating, store.Statement{SQL: "UPDATE syncers SET timestamp = timestamp + 1"})
			}
		})
		patient := s.takeover()
		patient.Silence = time.Minute
		_, err := patient.Run(t.Context())
		kill()
		syncer.Wait()
		says(t, err, "the ccr-syncer 10.0.0.1:9190 is still running")
		same(t, "jobs, and the old state", fmt.Sprintf("%q %v", s.names(), s.row("job_info", "a")["state"]), `"" 0`)

		s.takeOver()
		same(t, "jobs", s.names(), "a")
		s.exec("UPDATE syncers SET timestamp = ?", time.Now().Add(-2*time.Hour).UnixNano())
		patient.Silence = time.Hour
		need(patient.Run(t.Context()))(t) // a restart does not wait
	})
}
