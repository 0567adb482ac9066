package dashboard_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = 2 * time.Minute

// startBrowser returns the context from which tabs are made.
func startBrowser(t *testing.T) context.Context {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	path, err := exec.LookPath(cmp.Or(os.Getenv("DORISYNC_BROWSER"), "chromium"))
	if err != nil && os.Getenv("DORISYNC_NO_SKIP") == "" {
		t.Skipf("%v; run .ci/install-browser, or name a Chrome in DORISYNC_BROWSER", err)
	}
	must(t, err)
	// Chromium's own sandbox does not start as root. It resolves no name, so it reaches only the tests' servers.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.StartTimeout(patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	must(t, chromedp.Do(browser))
	return browser
}

// A tab shows the dashboard. An exception in it, or a breach of its policy, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(browser context.Context, t *testing.T, url string) tab {
	ctx, stop := chromedp.NewContext(browser)
	t.Cleanup(stop)
	must(t, chromedp.Do(ctx))
	b := tab{t, ctx}
	b.emulate(1280, "light")
	// The page's timers run ten times as fast, so that no test waits for its polls.
	b.call("Page.addScriptToEvaluateOnNewDocument", map[string]any{"source": `{
		const plain = setTimeout;
		window.setTimeout = (run, delay, ...args) => plain(run, delay / 10, ...args);
		window.faults = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
			addEventListener(kind, (e) => faults.push(kind + " " + (e.message ?? e.reason?.stack ?? e.violatedDirective)));
	}`})
	b.do(chromedp.Navigate(url))
	t.Cleanup(func() {
		if faults := eval[[]string](b, "[...new Set(faults)]"); len(faults) > 0 {
			t.Errorf("in the page: %q", faults)
		}
	})
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func (b tab) call(method string, params any) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error { return target.Call(ctx, method, params, nil) }))
}

func (b tab) emulate(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 720))
	b.call("Emulation.setEmulatedMedia", map[string]any{"features": []any{map[string]string{"name": "prefers-color-scheme", "value": scheme}}})
}

func eval[T any](b tab, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	must(b.t, err)
	return value
}

// await polls an expression, in which each %s stands for one of the texts.
func (b tab) await(format string, texts ...string) {
	b.t.Helper()
	var literals []any
	for _, text := range texts {
		literal, _ := json.Marshal(text) // any string can be
		literals = append(literals, literal)
	}
	condition := fmt.Sprintf(format, literals...)
	for end := time.Now().Add(patience); !eval[bool](b, "!!("+condition+")"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			b.t.Fatalf("not true: %s\nThe page says:\n%.3000s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

// see waits for an element that holds the text.
func (b tab) see(selector, text string) {
	b.t.Helper()
	b.await("[...document.querySelectorAll(%s)].some((e) => e.textContent.includes(%s))", selector, text)
}

func (b tab) count(selector string, n int) {
	b.t.Helper()
	b.await("document.querySelectorAll(%s).length == %s", selector, fmt.Sprint(n))
}

// press waits until a control can take the focus, and uses it by keyboard.
func (b tab) press(selector string) {
	b.t.Helper()
	b.await("(document.querySelector(%[1]s)?.focus(), document.activeElement.matches(%[1]s))", selector)
	b.keys("\r")
}

func (b tab) keys(text string) { b.do(chromedp.KeyEvent(text)) }

// shoot checks that the page fits a desktop and a phone, and saves pictures of it in DORISYNC_SCREENSHOTS, if that is set.
func (b tab) shoot(name string) {
	b.t.Helper()
	for _, look := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {1280, "light"}} {
		b.emulate(look.width, look.scheme)
		b.await("document.documentElement.scrollWidth <= innerWidth")
		b.await(`(parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128 ? "dark" : "light") == %s`, look.scheme)
		if folder := os.Getenv("DORISYNC_SCREENSHOTS"); folder != "" {
			height := min(1500, eval[int64](b, "document.documentElement.scrollHeight"))
			b.do(chromedp.EmulateViewport(look.width, height))
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(folder, strings.Join([]string{name, look.scheme}, "-")+".png"), picture, 0o644))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInABrowser(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"a real daemon": testRealDaemon, "a fleet": testFleet, "a thousand jobs": testThousandJobs, "hostile text": testHostileText,
	} {
		t.Run(name, func(t *testing.T) { test(browser, t) })
	}
}
