package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/metrics"
	"github.com/dorisync/dorisync/internal/store"
)

func TestAJobsSeriesComeAndGo(t *testing.T) {
	scrape := func() string {
		w := httptest.NewRecorder()
		metrics.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		return w.Body.String()
	}
	defer metrics.KeepJobs(func(string) bool { return false })
	for _, err := range []error{errors.New("x"), store.ErrUnavailable, &doris.Error{Hop: "target BE h:1"}, &doris.Error{Hop: "target FE h:1"}} {
		metrics.Job("a-b").Failed(fmt.Errorf("a step: %w", err))
	}
	metrics.Job("a-b").Handled(2, time.Now())
	metrics.Job("a.b").Handled(3, time.Now())
	got := scrape()
	for _, want := range []string{
		`ccr_error_total{error="normal",name="a-b",type="recoverable"} 1`, `ccr_error_total{error="db",name="a-b",type="recoverable"} 1`,
		"ccr_metrics_error_be_recoverable 1", "ccr_metrics_error_fe_recoverable 1",
		`ccr_handle_binlog_duration_seconds_count{name="a.b"} 3`, "ccr_metrics_job_handledBinlogNum_a_b 5",
	} {
		if !strings.Contains(got, "\n"+want+"\n") {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
	metrics.KeepJobs(func(name string) bool { return name == "a.b" })
	if got := scrape(); strings.Contains(got, "a-b") || !strings.Contains(got, "a.b") {
		t.Errorf("got\n%s", got)
	}
}
