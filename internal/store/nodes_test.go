package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

func (f *fixture) survey() (digest [2]string, nodes []string) {
	f.t.Helper()
	survey, err := f.Survey(f.t.Context())
	must(f.t, err)
	for _, n := range survey.Nodes {
		nodes = append(nodes, fmt.Sprint(n.Name, n.Process, " ", n.Alive))
	}
	return survey.Digest, nodes
}

func (f *fixture) lists(want ...string) {
	f.t.Helper()
	_, nodes := f.survey()
	equal(f.t, want, nodes)
}

func TestANameHasOneProcess(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		first, second := job.Node{Name: "a", Process: "1"}, job.Node{Name: "a", Process: "2"}
		must(t, f.Join(ctx, job.Node{Name: "A"}, 0, false))
		must(t, f.Join(ctx, first, time.Hour, false))
		must(t, f.Join(ctx, first, time.Hour, false))
		refused(t, ErrNameTaken, f.Join(ctx, second, time.Hour, false))
		f.lists("A false", "a1 true")

		must(t, f.Join(ctx, second, time.Hour, true))
		refused(t, ErrLeaseLost, f.Beat(ctx, first, time.Hour, nil))
		must(t, f.Leave(ctx, first))
		f.lists("A false", "a2 true")

		must(t, f.Beat(ctx, second, 0, nil))
		refused(t, ErrLeaseLost, f.Beat(ctx, second, time.Hour, nil))
		must(t, f.Join(ctx, first, time.Hour, false))
		must(t, f.Leave(ctx, first))
		f.lists("A false")
	})
}

func TestABeatNoticesAStoreThatWentBack(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		n := job.Node{Name: "a", Beats: 5}
		must(t, f.Join(t.Context(), n, time.Hour, true))
		for range 2 { // as if the first reply were lost
			must(t, f.Beat(t.Context(), n, time.Hour, nil))
		}
		n.Beats++
		f.exec("UPDATE dorisync_nodes SET beats = 5")
		refused(t, ErrLeaseLost, f.Beat(t.Context(), n, time.Hour, nil))
	})
}

func TestTheNodeOfAFileIsItsOnlyOne(t *testing.T) {
	on(t, kinds[:1], func(t *testing.T, f *fixture) {
		f.lists()
		must(t, f.Join(t.Context(), job.Node{Name: "a"}, time.Hour, true))
		must(t, f.Join(t.Context(), job.Node{Name: "b"}, time.Hour, true))
		f.lists("b true")
	})
}

func TestTheDigestFollowsThePlacements(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		before, _ := f.survey()
		changed := func(want bool, placements ...Placement) {
			t.Helper()
			after, _ := f.survey()
			got, err := f.Placements(t.Context())
			must(t, err)
			equal(t, want, after != before)
			equal(t, placements, got)
			before = after
		}
		f.job.Node = "a"
		j, err := f.Claim(t.Context(), f.job)
		must(t, err)
		placed := Placement{Tenure: Tenure{j.ID, j.Epoch}, Name: j.Spec.Name, Node: "a"}
		changed(true, placed)
		must(t, f.Save(t.Context(), j, item("a", 1)))
		changed(false, placed)
		j.Spec.CDC = &job.CDC{Kind: job.MySQL}
		j, err = f.Claim(t.Context(), j)
		must(t, err)
		placed.Epoch, placed.Bound = j.Epoch, true
		changed(true, placed)
		j.Paused = true
		j, err = f.Claim(t.Context(), j)
		must(t, err)
		changed(true)
		must(t, f.Delete(t.Context(), j))
		changed(true)
	})
}

func TestAReportLastsForItsEpoch(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		ctx, node, report := t.Context(), job.Node{Name: "a"}, job.Report{Settled: 7, Failure: job.Failure{Message: "it's down"}}
		reports := map[Tenure]job.Report{{f.job.ID, f.job.Epoch}: report}
		attended := func(alive bool, want *job.Report) {
			t.Helper()
			a, err := f.Attendance(ctx, f.job)
			must(t, err)
			equal(t, []any{alive, want}, []any{a.Expires.After(a.Now), a.Report})
		}
		f.job.Node = node.Name
		refused(t, ErrLeaseLost, f.Beat(ctx, node, time.Hour, reports))
		attended(false, nil)
		must(t, f.Join(ctx, node, time.Hour, true))
		must(t, f.Beat(ctx, node, time.Hour, reports))
		attended(true, &report)

		must(t, errOf(f.Claim(ctx, f.job)))
		must(t, f.Beat(ctx, node, time.Hour, reports))
		attended(true, nil)
	})
}
