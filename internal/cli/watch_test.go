package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// hangUp, among a recital's replies, stands for a daemon that is restarting.
const hangUp = ""

// recite serves a job's statuses in turn, given as JSON without the braces. After the last it calls
// done, and answers no more.
func recite(t *testing.T, done func(), statuses ...string) operator {
	var asked atomic.Int64
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := int(asked.Add(1)) - 1; {
		case n >= len(statuses):
			done()
			<-r.Context().Done()
		case statuses[n] == hangUp:
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprintf(w, `{"name":"a","state":"running","health":"streaming",%s}`, statuses[n])
		}
	}))
	t.Cleanup(daemon.Close)
	return operator{t, daemon.URL}
}

// follow returns what a command prints until it has seen all the statuses, and is interrupted.
func follow(t *testing.T, args string, statuses ...string) string {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out := new(strings.Builder)
	root := rootCommand(out, out)
	root.SetArgs(append(strings.Fields(args), "--server", recite(t, interrupt, statuses...).server))
	if err := root.ExecuteContext(ctx); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWaitEndsWhenItKnows(t *testing.T) {
	t.Parallel()
	const (
		caughtUp = `"lag_seconds":0`
		copying  = `"health":"copying","lag_seconds":0,"tables":[{"name":"t","state":"copying"}]`
		failing  = `"lag_seconds":0,"error":{"message":"no route"}`
		halted   = `"health":"degraded","lag_seconds":0,"tables":[{"name":"t","state":"halted","cause":"written to"}]`
		dropped  = `"lag_seconds":0,"tables":[{"name":"t","state":"gone","cause":"dropped"}]`
		marked   = `"holdback":{"stop_at":"7"},"lag_seconds":9`
		atMark   = `"health":"at_mark",` + marked
		paused   = `"state":"paused"` // which ends a wait that should have ended before, or shows that it went on
	)
	for _, c := range []struct {
		flags    string
		statuses []string
		want     string
	}{
		{"--caught-up", []string{caughtUp, paused}, `has caught up.\nexit 0`},
		{"", []string{copying, failing, `"lag_seconds":null`, `"lag_seconds":0.001`, `"health":"repairing",` + caughtUp, paused}, `the job is paused\n.*exit 1`},
		{"--max-lag 5s", []string{`"lag_seconds":6`, `"lag_seconds":4`, paused}, `is within 4s of its source.\nexit 0`},
		{"", []string{copying, hangUp, caughtUp}, `trying again.*exit 0`},
		{"", []string{hangUp}, `start the daemon.*exit 2`},
		{"", []string{halted}, `the table t is halted: written to\nWhat to do:.*dorisync resync a t --server \S+\nexit 1`},
		{"", []string{`"stream":{},` + dropped, paused}, `has caught up.\nexit 0`},
		{"", []string{`"health":"degraded",` + dropped}, `the table t is gone: dropped\n.*exit 1`},
		{"", []string{`"health":"finished"`}, `finished its snapshot.\nexit 0`},
		{"", []string{atMark}, `stopped at its mark 7\nexit 1`},
		{"--at-mark", []string{marked, atMark}, `is at its mark.\nexit 0`},
		{"--at-mark", []string{caughtUp}, `has no mark.*exit 1`},
		{"--json", []string{caughtUp}, `"lag_seconds": 0.*exit 0`},
		{"--timeout 50ms", nil, `gave up after 50ms.*exit 3`},
		{"--at-mark --caught-up", nil, `neither.*exit 2`},
		{"--max-lag soon", nil, `max-lag.*exit 2`},
		{"b", nil, `write it as.*exit 2`},
	} {
		recite(t, func() {}, c.statuses...).expect(c.want, strings.Fields("wait a --timeout 1m "+c.flags)...)
	}
}

func TestAWatchShowsEachChangeOnce(t *testing.T) {
	t.Parallel()
	statuses := []string{`"lag_seconds":3`, `"lag_seconds":3`, `"lag_seconds":0`}
	if got := follow(t, "status a --watch", statuses...); strings.Count(got, "Lag ") != 2 || strings.Contains(got, "\x1b") {
		t.Errorf("got\n%s", got)
	}
	if got := follow(t, "status a --watch --json", statuses...); strings.Count(got, "}\n") != 2 || strings.Count(got, "\n") != 2 {
		t.Errorf("got\n%s", got)
	}
}

func TestFollowedEventsComeOnceEach(t *testing.T) {
	t.Parallel()
	window := func(messages string) string {
		var events []string
		for _, m := range messages {
			kind := map[bool]string{true: "error", false: "copy"}[m == 'x']
			events = append(events, fmt.Sprintf(`{"time":"2026-01-01T00:00:00Z","kind":%q,"message":"<%c>"}`, kind, m))
		}
		return `"events":[` + strings.Join(events, ",") + "]"
	}
	for flags, want := range map[string]string{"": "abxxc!yz", "--kind ERROR": "xx!", "--since 1h": "!"} {
		var got strings.Builder
		for line := range strings.Lines(follow(t, "events a --follow "+flags, window("ab"), window("abx"), window("abx"), window("xxc"), window("yz"))) {
			if _, message, ok := strings.Cut(line, "<"); ok {
				got.WriteByte(message[0])
			} else if strings.Contains(line, "may be missing") {
				got.WriteByte('!')
			}
		}
		if got.String() != want {
			t.Errorf("%s: got %s, want %s", flags, &got, want)
		}
	}
}

func TestACopysBarTellsTheTimeLeft(t *testing.T) {
	rows := func(copied int64) []job.TableStatus {
		return []job.TableStatus{{State: job.TableCopying, CopiedRows: copied, EstimatedRows: 3000}, {State: job.TableStreaming, CopiedRows: 1000}}
	}
	tables := func(states ...job.TableState) (all []job.TableStatus) {
		for _, state := range states {
			all = append(all, job.TableStatus{State: state})
		}
		return all
	}
	var g gauge
	now := time.Now()
	for _, step := range []struct {
		tables []job.TableStatus
		want   string
	}{
		{rows(0), "[#####---------------] 25% (1,000 rows)"},
		{rows(1000), "[##########----------] 50%, about 2m0s left (2,000 rows)"},
		{rows(5000), "[###################-] 99% (6,000 rows)"}, // the estimate was too low
		{tables(job.TableStreaming), ""},
		{tables(job.TableCopying, job.TableCopying, job.TableNotReplicated), "[--------------------] 0% (0 of 2 tables)"},
		{tables(job.TableCopying, job.TableStreaming), "[##########----------] 50%, about 1m0s left (1 of 2 tables)"},
	} {
		if now = now.Add(time.Minute); g.drawCopy(job.Status{Health: job.HealthCopying, Tables: step.tables}, now) != step.want {
			t.Errorf("got %q, want %q", g.drawCopy(job.Status{Health: job.HealthCopying, Tables: step.tables}, now), step.want)
		}
	}
}
