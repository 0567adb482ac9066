package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/dashboard"
	"github.com/dorisync/dorisync/internal/job"
)

// canned serves the page below a prefix, as a proxy might, with replies that a test makes up.
type canned struct {
	url     string
	replies sync.Map // by method and path below /api/v1
	posted  chan string
}

func serveCanned(t *testing.T, statuses ...job.Status) *canned {
	c := &canned{posted: make(chan string, 1)}
	c.list(0, statuses...)
	server := httptest.NewServer(http.StripPrefix("/sync", dashboard.Before(c)))
	t.Cleanup(server.Close)
	c.url = server.URL + "/sync/"
	return c
}

func (c *canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api/v1/")
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body) // the test compares it
		c.posted <- route + " " + string(body)
	}
	reply, ok := c.replies.Load(route)
	if !ok {
		w.WriteHeader(http.StatusNotFound)
		reply = map[string]string{"error": "no reply to " + route}
	} else if build, ok := reply.(func() any); ok {
		reply = build()
	}
	_ = json.NewEncoder(w).Encode(reply) // the tab may have closed
}

// list makes these the jobs, as they were read that long ago.
func (c *canned) list(age time.Duration, statuses ...job.Status) {
	lines := []dashboard.Line{}
	for _, s := range statuses {
		lines = append(lines, dashboard.LineOf(s, time.Now()))
	}
	c.replies.Store("GET overview", func() any {
		return map[string]any{"jobs": lines, "now": time.Now(), "as_of": time.Now().Add(-age), "node": "syncer-1", "version": "v1"}
	})
}

// describe gives a job a page, with a history in which the source was silent for a minute.
func (c *canned) describe(s job.Status) {
	detail := dashboard.Detail{Line: dashboard.LineOf(s, time.Now()), Status: s}
	for i, applied := 0, int64(0); i < 180; i++ {
		sample := dashboard.Sample{Time: time.Now().Add(time.Duration(i-179) * 5 * time.Second), Applied: applied}
		if i/12 != 5 {
			sample.LagSeconds = new(0.6 + 0.3*math.Sin(float64(i)) + 14*math.Exp(-math.Pow(float64(i-120)/9, 2)))
		}
		applied += int64(60_000 + 25_000*math.Sin(float64(i)/11) + 4000*math.Sin(float64(i)))
		detail.History = append(detail.History, sample)
	}
	c.replies.Store("GET overview/job", detail)
}

func streaming(name string, kind job.Kind, lag float64) job.Status {
	return job.Status{
		Name: name, Kind: kind, State: job.Running, Health: job.HealthStreaming, Node: fmt.Sprint("syncer-", 1+len(name)%2),
		LagSeconds: &lag, SourceTime: time.Now().Add(-time.Duration(lag+1) * time.Second),
	}
}

func testFleet(browser context.Context, t *testing.T) {
	halted, copying := streaming("billing", job.Doris, 0.4), streaming("orders", job.MySQL, 0.8)
	halted.Health, halted.Tables = job.HealthDegraded, []job.TableStatus{{Name: "invoices", State: job.TableHalted, Cause: "someone else changed the table on the target"}}
	copying.Health, copying.Stream = job.HealthCopying, &job.Stream{Position: "binlog.000412:88213"}
	copying.Tables = []job.TableStatus{
		{Name: "people", TargetName: "customers", State: job.TableStreaming, UnfitValues: 2},
		{Name: "order_lines", State: job.TableCopying, CopiedRows: 6_500_000, EstimatedRows: 10_000_000},
	}
	copying.Events = []job.Event{{Time: time.Now().Add(-time.Hour), Kind: "full_copy", Message: "the job is new"}, {Time: time.Now(), Kind: "error", Message: "a load timed out"}}
	good := []job.Status{streaming("catalog", job.Postgres, 0), streaming("shop", job.Doris, 0.1)}
	c := serveCanned(t, append([]job.Status{halted, streaming("clickstream", job.Doris, 312), copying}, good...)...)
	c.describe(copying)

	b := openTab(browser, t, c.url)
	b.see(".verdict.bad h1", "2 of 5 jobs need attention")
	b.see(".problem code", "dorisync resync billing invoices --server "+strings.TrimSuffix(c.url, "/"))
	b.see("td", "0.4 s in part")
	b.see("td", "5 min 12 s")
	b.shoot("jobs")

	b.press(`tbody [href$="orders"]`)
	b.see("[aria-label=Tables] tbody tr:first-child", "6,500,000 of about 10,000,000 rows")
	b.see(".verdict .progress", "1 of 2 tables copied")
	b.see("[aria-label=Events] tbody tr:first-child", "a load timed out")
	b.see("[aria-label=Throughput] header", "10.4K rows/s")
	b.await(`document.querySelector("[aria-label=Lag] .line").getAttribute("d").split("M").length == 3`) // two strokes
	b.shoot("job")

	c.list(2*time.Minute, good...)
	b.press(`nav [href="#/"]`)
	b.see("#trouble", "This data is stale")
	b.see("main.stale h1", "All 2 jobs are in step")
	b.shoot("stale")
	c.replies.Delete("GET overview")
	b.see("#trouble", "The daemon cannot tell")
	c.list(0)
	b.see("main:not(.stale) h1", "There are no jobs yet")
	b.count("#trouble p", 0)
}

func testThousandJobs(browser context.Context, t *testing.T) {
	var all []job.Status
	for i := range 1000 {
		all = append(all, streaming(fmt.Sprintf("tenant_%03d", i), job.Doris, 0))
	}
	c := serveCanned(t, all...)
	b := openTab(browser, t, c.url)
	b.see("h1", "All 1,000 jobs are in step")
	b.count("tbody tr", 100)
	b.press(".more")
	b.count("tbody tr", 200)
	// Unlike keys, this is one event, whose character the page can hold back.
	b.call("Input.dispatchKeyEvent", map[string]string{"type": "keyDown", "key": "/", "text": "/"})
	b.keys("T_99")
	b.count("tbody tr", 10)

	// A refresh that moves a row keeps the filter, and the focus on that row.
	b.await(`(document.querySelector("tbody [href$=_995]").focus(), true)`)
	all[0], all[995] = all[995], all[0]
	all[0].Health = job.HealthPaused
	c.list(0, all...)
	b.see("tbody tr:first-child", "tenant_995")
	b.await(`document.activeElement.textContent == "tenant_995" && document.querySelector("#filter").value == "T_99"`)
	b.press(".chip[value=warning]")
	b.count("tbody tr", 1)
}

func testHostileText(browser context.Context, t *testing.T) {
	text := `<img src=x onerror="faults.push(1)">'&amp; #?%2F[*` + strings.Repeat("W", 300)
	s := streaming(text, job.Kind(text), 0)
	s.Health, s.Node, s.Error = job.HealthDegraded, text, &job.Failure{Message: text, Since: time.Now()}
	s.Tables = []job.TableStatus{{Name: text, TargetName: text + "2", State: job.TableHalted, Cause: text}}
	s.Events = []job.Event{{Time: time.Now(), Kind: "constructor", Table: text, Message: text}}
	s.Verified = &job.Verified{Differences: []job.Difference{{Table: "a[*", Part: text, Detail: text, Samples: []job.Sample{{Key: text}}}}}
	c := serveCanned(t, s)
	c.describe(s)
	c.replies.Store("GET nodes", map[string]any{"nodes": []job.Node{{Name: text, Address: text, Version: text, Jobs: []string{}}}})
	c.replies.Store("GET recycler", job.Held{Count: 1, Entries: []job.Entry{{ID: "1", Job: text, Name: text, Failure: text}}})

	b := openTab(browser, t, c.url)
	for _, view := range [][2]string{{"#/nodes", "1 of 1 node is dead"}, {"#/recycler", "could not be removed"}, {"#/", "needs attention"}, {"", text}} {
		if view[0] == "" {
			b.press("tbody a")
		} else {
			b.press(fmt.Sprintf("nav [href=%q]", view[0]))
		}
		b.see("h1", view[1])
		b.see("tbody .name", text)
		b.count("main img", 0)
		b.shoot("hostile" + strings.ReplaceAll(view[0], "#/", "-"))
	}
	b.press("[data-do=repair]")
	b.press("dialog .grave")
	b.see("#notice .bad", "The daemon refused: no reply to POST jobs/"+text)
	if got, want := <-c.posted, "POST jobs/"+text+`/repair {"tables":["a\\[\\*"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	// Were the page to slip, the browser would refuse to make markup of a string.
	b.await(`(() => { try { document.body.innerHTML = "" } catch { return true } })()`)
	b.await(`faults.length == 1 && faults.pop().includes("trusted-types")`)
}
