package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/metrics"
)

const monitoring = "../../packaging/monitoring/"

// exposition is what a scrape gives for these sightings.
func exposition(t *testing.T, seen ...sighting) string {
	w := httptest.NewRecorder()
	metrics.Handler(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.MustNewConstMetric(nodeInfo, prometheus.GaugeValue, 1, "a", "v1")
		out <- prometheus.MustNewConstMetric(notTakenOver, prometheus.GaugeValue, 1, "old")
		for _, one := range seen {
			for _, s := range allSeries {
				s.collect(one, out)
			}
		}
	})).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

// allKnown is a job of which every series has a value.
func allKnown() sighting {
	at := time.UnixMilli(1500)
	return sighting{
		job: job.Job{Spec: job.Spec{Name: "j", Delay: time.Minute}},
		status: job.Status{
			Kind: job.Postgres, Health: job.HealthDegraded, SourceTime: at, Stream: &job.Stream{Rows: 7}, Recopies: job.Recopies{Drift: 2},
			Tables:   []job.TableStatus{{State: job.TableHalted, UnfitValues: 1}, {State: job.TableHalted, UnfitValues: 2}},
			Verified: &job.Verified{At: at, EqualAt: at, AuditedAt: at},
		},
		sounding: sounding{asked: at, lag: new(0.0), binlogLeft: new(9.0), retained: new(int64(8))},
	}
}

func TestAnUnknownValueIsAbsent(t *testing.T) {
	blank := sighting{job: job.Job{Spec: job.Spec{Name: "blank"}}, status: job.Status{Verified: &job.Verified{}}}
	got := exposition(t, allKnown(), blank)
	for want := range strings.SplitSeq(`job_health{health="degraded",kind="postgres",name="j"} 1
job_tables{name="j",state="halted"} 2
job_tables{name="j",state="streaming"} 0
job_source_timestamp_seconds{name="j"} 1.5
job_delay_seconds{name="j"} 60
job_recopies_total{cause="drift",name="j"} 2
job_recopies_total{cause="verify",name="j"} 0
job_lag_seconds{name="j"} 0
job_binlog_left_seconds{name="j"} 9
job_retained_wal_bytes{name="j"} 8
job_rows_total{name="j"} 7
job_unfit_values{name="j"} 3
verify_differences{name="j"} 0`, "\n") {
		if !strings.Contains(got, "\ndorisync_"+want+"\n") {
			t.Errorf("no dorisync_%s", want)
		}
	}
	alwaysKnown := regexp.MustCompile(`^dorisync_job_(health|tables|delay_seconds|recopies_total)\{`)
	for _, line := range regexp.MustCompile(`(?m)^dorisync_.*"blank".*`).FindAllString(got, -1) {
		if !alwaysKnown.MatchString(line) {
			t.Errorf("%s is not known", line)
		}
	}
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func grafanaQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readFile(t, monitoring+"grafana.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels: ", err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	return queries
}

func TestQueriesAndDocsNameTheSeriesThatExist(t *testing.T) {
	metrics.Job("j").Handled(1, time.Now())
	metrics.Job("j").Failed(os.ErrClosed)
	scraped, page := exposition(t, allKnown()), readFile(t, "../../docs/monitoring.md")
	alerts := readFile(t, monitoring+"alerts.yml")
	users := strings.Join(append(grafanaQueries(t), alerts, page), "\n")
	for _, use := range regexp.MustCompile(`\b((?:dorisync|ccr)_\w*[a-z])\b(\{[^}]*\})?`).FindAllStringSubmatch(users, -1) {
		sample := regexp.MustCompile(`(?m)^` + use[1] + `\{.*`).FindString(scraped)
		if sample == "" {
			t.Errorf("there is no series %s", use[1])
		}
		for _, label := range regexp.MustCompile(`(\w+)[=!]`).FindAllStringSubmatch(use[2], -1) {
			if !strings.Contains(sample, label[1]+`="`) {
				t.Errorf("%s has no label %s", use[1], label[1])
			}
		}
	}
	for _, name := range regexp.MustCompile(`(?:# TYPE|alert:) (?i:(dorisync\w+))`).FindAllStringSubmatch(scraped+alerts, -1) {
		if !strings.Contains(page, "`"+name[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name[1])
		}
	}
}

func TestPromtool(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts processes")
	}
	t.Setenv("PATH", os.Getenv("DORISYNC_SERVERS")+string(os.PathListSeparator)+os.Getenv("PATH"))
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("DORISYNC_NO_SKIP") == "" {
		t.Skip("promtool is not installed; run 'make servers'")
	}
	promtool := func(stdin string, args ...string) {
		cmd := exec.CommandContext(t.Context(), "promtool", args...)
		cmd.Stdin = strings.NewReader(stdin)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %q: %v\n%s", args, err, out)
		}
	}
	promtool("", "test", "rules", monitoring+"alerts_test.yml")
	tests := readFile(t, monitoring+"alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, monitoring+"alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") {
			t.Errorf("no test has %s fire", alert[1])
		}
	}

	rules, path := "groups:\n- name: grafana\n  rules:\n", filepath.Join(t.TempDir(), "grafana.yml")
	for i, query := range grafanaQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool("", "check", "rules", path)

	own := regexp.MustCompile(`(?m)^(# \w+ )?dorisync_.*\n`).FindAllString(exposition(t, allKnown()), -1)
	promtool(strings.Join(own, ""), "check", "metrics")
}
