package api_test

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// pausedNode has jobs between Doris clusters, whose source hangs up on every caller.
func pausedNode(t testing.TB, jobs int) *fleet.Node {
	rude := httptest.NewUnstartedServer(nil).Listener
	t.Cleanup(func() { _ = rude.Close() })
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			_ = conn.Close()
		}
	}()
	at, err := job.ParseURL(fmt.Sprintf("doris://u@%s/shop?rpc_port=%d", rude.Addr(), rude.Addr().(*net.TCPAddr).Port))
	if err != nil {
		t.Fatal(err)
	}
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "a.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = st.Close() })
	for i := range jobs {
		j := job.New(job.Spec{Name: fmt.Sprint("job", i), Source: at.Endpoint, Target: at.Endpoint})
		j.Paused, j.Node, j.Spec.Target.Database = true, "a", j.Spec.Name
		if _, err := st.Create(t.Context(), j); err != nil {
			t.Fatal(err)
		}
	}
	node, err := fleet.Start(t.Context(), st, fleet.Config{Name: "a", Recycler: recycler.DefaultPolicy}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	return node
}

func scrape(t testing.TB, h http.Handler) string {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatal(w.Code, w.Body)
	}
	return w.Body.String()
}

func TestManyJobsAskTheirSourcesInTurns(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes many jobs")
	}
	t.Parallel()
	h := api.Handler(pausedNode(t, 210), "v1", api.Guard{})
	for _, asked := range []int{200, 210} {
		got := scrape(t, h)
		for series, want := range map[string]int{
			"dorisync_job_health": 210, "dorisync_job_asked_timestamp_seconds": asked, "ccr_job_running_lag_total": asked, "dorisync_job_lag_seconds": 0,
		} {
			if n := strings.Count(got, "\n"+series+"{"); n != want {
				t.Errorf("%d of %s, want %d", n, series, want)
			}
		}
	}
}

func TestProbesNeedNoToken(t *testing.T) {
	var guard api.Guard
	if err := guard.Grant(api.Admin, adminToken); err != nil {
		t.Fatal(err)
	}
	node := pausedNode(t, 0)
	h := api.WithProbes(node, api.Handler(node, "v1", guard))
	expect := func(want string) {
		t.Helper()
		var got []int
		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/readyz/../metrics"} {
			got = append(got, ask(t, h, http.MethodGet, path).Code)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	expect("[200 200 401 401]")
	node.Close()
	expect("[200 503 401 401]")
}

func BenchmarkScrape(b *testing.B) {
	h := api.Handler(pausedNode(b, 1000), "v1", api.Guard{})
	for b.Loop() {
		b.ReportMetric(float64(len(scrape(b, h))), "bytes/scrape")
	}
}
