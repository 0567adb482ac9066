package dashboard_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/cli"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
	"github.com/dorisync/dorisync/internal/store"
)

const adminToken, readToken = "admin-é-0123456789", "reader-0123456789"

// startDaemon serves, behind tokens, a job "shop/eu" between two sandbox clusters.
func startDaemon(t *testing.T) (*httptest.Server, *fleet.Node, *trial.Pair) {
	pair, err := trial.StartPair(t.Context(), sandbox.Options{}, "shop")
	must(t, err)
	t.Cleanup(func() { _ = pair.Close() })
	must(t, pair.Exec(t.Context(),
		`CREATE TABLE orders (id INT, cents INT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")`,
		"INSERT INTO orders VALUES (1, 100)"))
	st, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "a.db"))
	must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	node, err := fleet.Start(t.Context(), st, fleet.Config{Name: "node-a", Recycler: recycler.DefaultPolicy}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(node.Close)

	open := httptest.NewServer(api.Handler(node, "v1", api.Guard{}))
	defer open.Close()
	must(t, trial.Job{Daemon: open.Listener.Addr().String(), Name: "shop/eu"}.Create(t.Context(), pair))

	var guard api.Guard
	must(t, guard.Grant(api.Admin, adminToken))
	must(t, guard.Grant(api.Reader, readToken))
	server := httptest.NewServer(api.Handler(node, "v1", guard, api.WithStranded([]job.Stranded{{Name: "old", Cause: "its record is damaged"}})))
	t.Cleanup(server.Close)
	return server, node, pair
}

func testRealDaemon(browser context.Context, t *testing.T) {
	server, node, pair := startDaemon(t)
	b := openTab(browser, t, server.URL)
	logIn := func(token string) {
		b.await(`document.activeElement.id == "token"`)
		b.keys(token + "\r")
	}
	logIn("wrong")
	b.see(".refusal", "does not know that token")
	b.shoot("token")

	logIn(readToken)
	b.see(".problem", "its record is damaged")
	b.press("tbody a")
	b.see(".verdict.good h1", "shop/eu")
	b.see("[aria-label=Tables] td", "orders")
	b.see(`.facts [data-key="From Doris"]`, "/shop")
	b.count(".actions button:disabled", 3)
	b.count(".actions button:enabled", 0)

	b.press("[data-do=forget]")
	logIn(adminToken)
	must(t, pair.Exec(t.Context(), "INSERT INTO orders VALUES (2, 200)"))
	b.await(`(fetch("api/v1/overview/job?name=shop/eu", {headers: {Authorization: "Bearer " + %s}}).then((r) => r.json())`+
		`.then((d) => window.applied = d.status.applied_records), window.applied > 0)`, readToken)
	b.press("[data-do=pause]")
	b.see(".verdict.warning code", "dorisync resume shop/eu --server "+server.URL)
	b.await(`document.activeElement.textContent == "Resume"`)

	target, err := pair.Target.SQL("shop", nil)
	must(t, err)
	defer target.Close()
	_, err = target.ExecContext(t.Context(), "INSERT INTO orders VALUES (9, 9)")
	must(t, err)
	b.press("[data-do=verify]")
	b.see("[aria-label=Findings]", "someone else wrote")
	b.press("[data-do=resume]")
	b.see(".verdict.bad code", "dorisync repair")
	b.shoot("real-job")

	b.press("[data-do=repair]")
	b.see("dialog[open] li", "orders")
	b.shoot("repair")
	b.keys("\r") // on Cancel
	b.count("dialog[open]", 0)
	b.press("[data-do=repair]")
	b.count("dialog[open]", 1)
	b.keys(kb.Escape)
	b.count(".actions button:enabled[data-do]", 3)
	if v, err := node.Verification(t.Context(), "shop/eu", 0); err != nil || v.Request.Repair {
		t.Fatalf("a repair was called off, and the latest verify is %+v, %v", v, err)
	}
	b.press("[data-do=repair]")
	b.press("dialog .grave")
	b.see("[aria-label=Findings]", "copied again")
	b.see("[aria-label=Verify] .badge.good", "equal")
	b.see(".verdict.good", "streaming")
	if report, err := pair.Compare(t.Context()); err != nil || !report.Equal() {
		t.Errorf("after the repair: %s, %v", report, err)
	}

	b.press(`nav [href="#/recycler"]`)
	b.see("tbody tr", "kept")
	b.shoot("recycler")
	t.Setenv("DORISYNC_TOKEN", adminToken)
	var out strings.Builder
	if command := eval[string](b, `document.querySelector("td code").textContent`); cli.Main(strings.Fields(command)[1:], &out, &out) != 0 {
		t.Errorf("%s: %s", command, out.String())
	}
	b.press(`nav [href="#/nodes"]`)
	b.see("tbody tr", "node-a (this one)")
	b.await(`location.hash = "#/jobs/100%%"`)
	b.see("h1", "There is no job 100%")

	server.Close()
	b.see("#trouble", "The daemon cannot be reached")
	b.await(`document.title.startsWith("The daemon cannot be reached")`)
}
