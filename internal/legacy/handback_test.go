package legacy

import (
	"fmt"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

func (s *stores) handBack(names ...string) string {
	s.t.Helper()
	text := ""
	for _, o := range need(s.handback().Run(s.t.Context(), names...))(s.t) {
		text += fmt.Sprintf("%s: %s%v %v; ", o.Job, o.Done, o.Err, o.Notes)
	}
	return text
}

func TestHandbackNeedsNoClusterForAJobThatHasNotRun(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *stores) {
		ctx := t.Context()
		e := s.putIdle("running", 0, `u0026"`)
		s.putIdle("paused", 1, "")
		s.putIdle("deleted", 0, "")
		s.takeOver()
		before, password := s.row("progress", "running"), s.job("running").Spec.Source.Password
		must(t, s.st.Delete(ctx, s.job("deleted")))
		need(s.st.Create(ctx, job.New(job.Spec{Name: "some", Source: e, Target: e, Exclude: []string{"x"}})))(t)
		need(s.st.Create(ctx, job.New(job.Spec{Name: "cdc", Source: e, Target: e, CDC: &job.CDC{Kind: job.MySQL}})))(t)
		need(s.st.Create(ctx, job.New(job.Spec{Name: "new", Source: e, Target: e})))(t)

		said := s.handBack()
		for _, want := range []string{
			"running: handed back as ccr-syncer left it", "deleted: was deleted in dorisync", "some: ccr-syncer has no include or exclude",
			"cdc: ccr-syncer reads only from Doris", "new: it has yet to make its first copy",
		} {
			says(t, said, want)
		}
		same(t, "jobs", s.names(), "cdc new some")
		same(t, "the state of a job that stays", s.job("new").State(), job.Running)
		same(t, "old states", []any{s.row("job_info", "running")["state"], s.row("job_info", "paused")["state"], s.row("job_info", "deleted")["state"]}, "[0 1 <nil>]")
		same(t, "progress", s.row("progress", "running"), before)
		says(t, s.handBack("running", "unknown"), "running: is ccr-syncer's already<nil> []; unknown: no such job")

		s.takeOver()
		same(t, "jobs", s.names(), "cdc new paused running some")
		same(t, "password", s.job("running").Spec.Source.Password, password)
	})
}

func TestAHandbackThatIsCutShortGoesOn(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *stores) {
		ctx := t.Context()
		s.putIdle("stopped", 0, "")
		s.putIdle("written", 0, "")
		s.takeOver()
		for name, r := range need(oldStore{s.old}.records(ctx))(t) {
			need(s.handback().stop(ctx, s.job(name), r))(t)
		}
		s.exec("UPDATE dorisync_takeovers SET phase = 'written' WHERE job_name = 'written'")
		must(t, s.st.Delete(ctx, s.job("written")))
		same(t, "stranded", s.takeOver(), "[{written its handback was cut short; run that again false}]")
		same(t, "jobs", s.names(), "stopped")
		s.handBack()
		same(t, "jobs, and the old states", []any{s.names(), s.row("job_info", "stopped")["state"], s.row("job_info", "written")["state"]}, "[ 0 0]")
	})
}

// Its old record would stay at the old position, from which ccr-syncer would load everything again.
func TestHandbackGoesToTheStoreThatAJobCameFrom(t *testing.T) {
	t.Parallel()
	old, own := newStores(t, "sqlite"), newStores(t, "sqlite")
	old.putIdle("a", 0, "")
	old.st = own.st
	old.takeOver()
	says(t, own.handBack(), "it was taken over from another store")
	same(t, "state", own.job("a").State(), job.Running)

	told := own.handback()
	told.Elsewhere = true
	outcome := need(told.Run(t.Context()))(t)[0]
	says(t, outcome.Notes, "never resume it there")
	says(t, outcome.Err, "its old record is not in this store") // the next obstacle, for a job that has not run
}

// A cutover stores its reverse job as a takeover does, but that job has no old record anywhere.
func TestAReverseJobCameFromNoOtherStore(t *testing.T) {
	t.Parallel()
	s := newStores(t, "sqlite")
	e := s.putIdle("other", 0, "")
	back := job.New(job.Spec{Name: "back", Source: e, Target: e})
	back.Reverses = "forth"
	must(t, s.st.Adopt(t.Context(), back, store.Change{}))
	says(t, s.handBack("back"), "it has yet to make its first copy") // the next obstacle
}

// Only the job knows the quota that its switchover has to give back to the source.
func TestAJobThatIsChangingSidesStays(t *testing.T) {
	t.Parallel()
	s := newStores(t, "sqlite")
	s.putIdle("a", 0, "")
	s.takeOver()
	j := s.job("a")
	j.Cutover = &job.CutoverOrder{CutoverRequest: job.CutoverRequest{Kind: job.Switchover}, Number: 1}
	need(s.st.Claim(t.Context(), j))(t)
	says(t, s.handBack(), "a switchover of it is under way")
	same(t, "state", s.job("a").State(), job.Running)
}

func TestAPromotedJobStays(t *testing.T) {
	t.Parallel()
	s := newStores(t, "sqlite")
	s.putIdle("a", 0, "")
	s.takeOver()
	j := s.job("a")
	j.Promoted, j.Desynced = true, true
	need(s.st.Claim(t.Context(), j))(t)
	says(t, s.handBack(), "its target was promoted")
}

func TestHandback(t *testing.T) {
	// roundTrip hands a running job back, checks its record, and takes it over again.
	roundTrip := func(t *testing.T, r *rig, check func(info, progress fields)) {
		r.sql("INSERT INTO a VALUES (5, 5)", table("c"))
		r.awaitStreaming(r.node)
		if !r.st.Shared() {
			r.node.Close()
		} else {
			eventually(t, func() error { // the position is stored a moment after it is shown
				status, err := r.handback().Engine.Status(t.Context(), r.job(r.spec.Name), job.Report{})
				if err == nil && status.CommitSeq != r.tip() {
					err = fmt.Errorf("the stored position is %d", status.CommitSeq)
				}
				return err
			})
		}
		says(t, r.handBack(), fmt.Sprint("handed back at commit seq ", r.tip()))
		r.node.Close()
		r.rest()
		info, progress := r.row("job_info", r.spec.Name), r.row("progress", r.spec.Name)
		for _, key := range []string{"sync_state", "sub_sync_state", "prev_commit_seq", "commit_seq", "table_mapping", "table_name_mapping"} {
			same(t, key, toJSON(progress[key]), toJSON(r.progress[key]))
		}
		same(t, "state and databases", []any{info["state"], info["src"].(fields)["db_id"], info["dest"].(fields)["db_id"]}, []any{0, r.databaseIDs[0], r.databaseIDs[1]})
		check(info, progress)

		r.sql("INSERT INTO a VALUES (6, 6)")
		r.takeOver()
		r.node = r.startOn(r.st)
		r.converges(none)
	}
	onClusters(t, map[string]func(*testing.T, *rig){
		"of a job that was taken over": func(t *testing.T, r *rig) {
			r.replicate()
			r.start()
			roundTrip(t, r, func(info, progress fields) {
				same(t, "what the job had", []any{info["id"], progress["created_at"], progress["full_sync_start_at"]}, "[0123abcd 1700000000 1700000002]")
			})
		},
		"of a table job that was made since": func(t *testing.T, r *rig) {
			r.spec.Source.Table, r.spec.Target.Table = "a", "alias"
			r.node = r.startOn(r.st)
			must(t, r.node.Create(t.Context(), r.spec))
			roundTrip(t, r, func(info, _ fields) {
				same(t, "type and tables", []any{info["sync_type"], info["src"].(fields)["table_id"], info["dest"].(fields)["table_id"]}, []any{1, r.ids["a"][0], r.ids["a"][1]})
			})
		},
		"of a table that someone wrote to": func(t *testing.T, r *rig) {
			r.replicate()
			r.start()
			r.awaitStreaming(r.node)
			r.node.Close()
			r.onTarget("INSERT INTO b VALUES (1, 1)")
			says(t, r.handBack(), "table b is halted (on the target, someone else wrote to partition p1")
			same(t, "states", []any{r.job(r.spec.Name).State(), r.row("job_info", r.spec.Name)["state"]}, "[running 1]")

			h := r.handback()
			h.Recopy = true
			says(t, need(h.Run(t.Context()))(t)[0].Done, "handed back for a full copy")
			same(t, "state and progress", []any{r.row("job_info", r.spec.Name)["state"], r.row("progress", r.spec.Name)}, "[0 map[]]")
		},
	})
}
