package dashboard_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/cli"
	"github.com/dorisync/dorisync/internal/dashboard"
	"github.com/dorisync/dorisync/internal/job"
)

func TestALineSaysWhetherWhyAndWhatToType(t *testing.T) {
	lag, failing := func(seconds float64) *float64 { return &seconds }, &job.Failure{Message: "no route"}
	table := func(state job.TableState, retryable bool) []job.TableStatus {
		return []job.TableStatus{{Name: "a", State: job.TableStreaming}, {Name: "t", State: state, Cause: "why", Retryable: retryable}}
	}
	refused := func(hop string) *job.Failure {
		return &job.Failure{Message: hop + ": query port: Access denied for user 'u'@'h' (using password: YES)"}
	}
	hour, differs := &job.Holdback{DelaySeconds: 3600}, &job.Verified{Differences: []job.Difference{{Table: "t"}}}
	for want, s := range map[string]job.Status{
		"good streaming:  []":                {Health: job.HealthStreaming, LagSeconds: lag(60), BinlogExpiresIn: lag(100)},
		"1h behind on purpose []":            {Health: job.HealthDelayed, LagSeconds: lag(3630), Holdback: hour},
		"good at mark: the target":           {Health: job.HealthAtMark, LagSeconds: lag(9999)},
		"idle stopped":                       {Health: job.HealthStopped, LagSeconds: lag(9999), BinlogExpiresIn: lag(0)},
		"for 1m1s [check j]":                 {Health: job.HealthStreaming, LagSeconds: lag(61)},
		"warning behind":                     {Health: job.HealthDelayed, LagSeconds: lag(3661), Holdback: hour},
		"warning lag unknown":                {Health: job.HealthStreaming},
		"warning retrying: no":               {Health: job.HealthStreaming, LagSeconds: lag(0), Error: failing},
		"resumed [resume j]":                 {Health: job.HealthPaused},
		"bad paused: in 5m the":              {Health: job.HealthPaused, LagSeconds: lag(86100), BinlogExpiresIn: lag(300)},
		"bad at mark: the source":            {Health: job.HealthAtMark, LagSeconds: lag(86400), BinlogExpiresIn: lag(0)},
		"--new-target-password check j]":     {Health: job.HealthStreaming, Error: refused("target FE h:1")},
		"--new-source-password check j]":     {Kind: job.Doris, Health: job.HealthStalled, Error: refused("source FE h:1")},
		"[update j --new-source-password":    {Health: job.HealthStalled, Error: &job.Failure{Message: `FATAL: password authentication failed for user "u"`}},
		"no route [check j]":                 {Health: job.HealthStalled, Error: failing},
		"halted: why [resync j t]":           {Health: job.HealthDegraded, Tables: table(job.TableHalted, false)},
		"halted: why [resume j]":             {Health: job.HealthDegraded, Tables: table(job.TableHalted, true)},
		"gone: why [check j]":                {Health: job.HealthDegraded, Tables: table(job.TableGone, false)},
		"bad degraded:  [repair j]":          {Health: job.HealthDegraded, Verified: differs},
		"still to copy: 1 of 2":              {Health: job.HealthCopying, Tables: table(job.TableCopying, false)},
		"busy repairing: table t":            {Health: job.HealthRepairing, Tables: table(job.TableRepairing, false)},
		"no standby [failback j]":            {Health: job.HealthStopped, Promoted: true},
		"idle reversed":                      {Health: job.HealthStopped, Promoted: true, ReversedBy: "back"},
		"busy switchover":                    {Health: job.HealthPaused, Cutover: &job.Cutover{Kind: job.Switchover}},
		"bad copying: tables":                {Health: job.HealthCopying, Tables: append(table(job.TableHalted, true), table(job.TableCopying, false)...)},
		"[check j failover j --dry-run]":     {Kind: job.Doris, Health: job.HealthStalled, Error: failing},
		"position [resync j]":                {Health: job.HealthStalled, Error: &job.Failure{Message: source.ErrGap.Error()}},
		"table [check j --fix]":              {Health: job.HealthDegraded, Tables: []job.TableStatus{{State: job.TableHalted, Cause: "the source does not log this table"}}},
		"switchover j --reopen]":             {Health: job.HealthStopped, Cutover: &job.Cutover{Kind: job.Switchover, Step: job.StepWaiting}},
		"failback j --abort]":                {Health: job.HealthStopped, Cutover: &job.Cutover{Kind: job.Failback, Error: "no route"}},
		"[update j --key t.COLUMN resume j]": {Health: job.HealthDegraded, Tables: []job.TableStatus{{Name: "t", State: job.TableHalted, Cause: "it has no primary key", Retryable: true}}},
		"neither side takes writes":          {Health: job.HealthStreaming, Cutover: &job.Cutover{Kind: job.Switchover, Step: job.StepDraining, Closed: time.Now()}},
		"bad failover":                       {Health: job.HealthStopped, Cutover: &job.Cutover{Kind: job.Failover, Error: "no route"}},
	} {
		s.Name = "j"
		l := dashboard.LineOf(s, time.Now())
		var commands []string
		for _, step := range l.Steps {
			checkExists(t, step.Command)
			commands = append(commands, strings.TrimPrefix(step.Command, "dorisync "))
		}
		if got := fmt.Sprintf("%s %s: %s %s", l.Level, l.Word, l.Why, commands); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if l := dashboard.LineOf(job.Status{Health: job.HealthStreaming}, time.Time{}); l.Level != dashboard.Unknown {
		t.Errorf("before its source is asked, a job is %s", l.Level)
	}
}

// checkExists has the command line parse a command's flags, and find its help.
func checkExists(t *testing.T, command string) {
	t.Helper()
	var out strings.Builder
	words := strings.Fields(command)[1:]
	if cli.Main(append(words, "--server", "http://127.0.0.1:1", "--help"), &out, &out) != 0 || !strings.Contains(out.String(), "dorisync "+words[0]+" ") {
		t.Errorf("%s: %s", command, out.String())
	}
}

// Another test holds that page's messages to the code.
func TestRemediesAreForMessagesOfTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	must(t, err)
	for _, message := range dashboard.RemediedMessages() {
		if !strings.Contains(string(page), message) {
			t.Errorf("the page lacks %q", message)
		}
		stalled := job.Status{Name: "j", Health: job.HealthStalled, Error: &job.Failure{Message: message}}
		checkExists(t, dashboard.LineOf(stalled, time.Now()).Steps[0].Command)
	}
}

func TestAShellReadsNamesAsTheyAre(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil || testing.Short() {
		t.Skip("it runs bash")
	}
	names := []string{"--yes", "a b", "it's", `$(echo x) "*" \`, "line\nbreak'\\", "\x1b[201~\x031", "订单\u202e", "~", "#"}
	command := dashboard.Command("resync", names...)
	got, err := exec.CommandContext(t.Context(), "bash", "-c", `dorisync() { printf '%s|' "$@"; }; `+command).Output()
	if want := "resync|--|" + strings.Join(names, "|") + "|"; err != nil || string(got) != want || strings.ContainsAny(command, "\n\x1b\x03\u202e") {
		t.Errorf("%q gave %q, %v", command, got, err)
	}
}
