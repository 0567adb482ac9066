package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/recycler"
)

func pemFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte("-----BEGIN X"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFlagsBecomeARequest(t *testing.T) {
	pem := pemFile(t)
	t.Setenv("DORISYNC_SOURCE_PASSWORD", "p w")
	t.Setenv("DORISYNC_TARGET_PASSWORD", "\xff")
	for args, want := range map[string]string{
		"":                                                `{}`,
		"--from mysql://u@h/d":                            `{"from":"mysql://u@h/d","source":{"password":"p w"}}`,
		"--from mysql://u:x@h/d":                          `{"from":"mysql://u:x@h/d"}`,
		"--to doris://u@h/d":                              `{"target":{"password_base64":"/w=="},"to":"doris://u@h/d"}`,
		"--include a,b --include c --exclude=":            `{"exclude":[],"include":["a","b","c"]}`,
		"--sub-transactions=false":                        `{"sub_transactions":false}`,
		"--chunk-rows 5 --stall-after 1m":                 `{"chunk_rows":5,"stall_after":"1m"}`,
		"--rename a=b --key a.x,a.y --key c.":             `{"tables":{"a":{"key":["x","y"],"target":"b"},"c":{"key":[]}}}`,
		"--property a.b=1,2 --property c=":                `{"properties":{"a.b":"1,2","c":null}}`,
		"--table-property t.a.b=c=d":                      `{"tables":{"t":{"properties":{"a.b":"c=d"}}}}`,
		"--source-ca " + pem:                              `{"source":{"tls":{"ca":"-----BEGIN X"}}}`,
		"--rename a":                                      "--rename: write it as TABLE=VALUE",
		"--table-property a=b":                            "--table-property: write it as TABLE.KEY=VALUE",
		"--exclude-column c":                              `--exclude-column: write "c" as TABLE.COLUMN`,
		"--target-key jobs.go":                            "--target-key: jobs.go is not in PEM",
		"--from mysql://u@h/d?useSSL=1":                   `--from: the URL's parameter "useSSL" is unknown; mysql:// takes sslmode`,
		"--to doris://u@h/d --target-password-from env:P": `{"target":{"password_from":"env:P"},"to":"doris://u@h/d"}`,
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		settings := addSettings(flags, creates)
		if err := flags.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		request, err := settings.request()
		got, _ := json.Marshal(request)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s:\ngot  %s\nwant %s", args, got, want)
		}
	}
}

func TestOnlyAYesConfirms(t *testing.T) {
	for typed, want := range map[string]bool{"y\n": true, "\tYES\r\n": true, "\n": false, "no\n": false, "": false} {
		cmd, asked := &cobra.Command{}, new(strings.Builder)
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(typed))
		cmd.SetErr(asked)
		if err := confirm(cmd, "Sure?"); (err == nil) != want || asked.String() != "Sure? [y/N] " {
			t.Errorf("%q: got %v after %q", typed, err, asked)
		}
	}
}

// An operator types commands for one daemon.
type operator struct {
	t      *testing.T
	server string
}

func newOperator(t *testing.T) operator {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	node := daemon{store: filepath.Join(t.TempDir(), "a.db"), fleet: fleet.Config{Recycler: recycler.DefaultPolicy}}
	served := make(chan error, 1)
	go func() { served <- node.serve(t.Context(), l, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return operator{t, l.Addr().String()}
}

// run returns what a command prints, followed by its exit status.
func (o operator) run(args ...string) string {
	var out strings.Builder
	status := Main(append(args, "--server", o.server), &out, &out)
	return fmt.Sprint(out.String(), "exit ", status)
}

func (o operator) expect(pattern string, args ...string) {
	o.t.Helper()
	if got := o.run(args...); !regexp.MustCompile("(?s)"+pattern).MatchString(got) || strings.Contains(got, "SECRET") {
		o.t.Fatalf("%q: got\n%s\nwant %s", args, got, pattern)
	}
}

func (o operator) await(pattern string, args ...string) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), 2*time.Minute)
	defer cancel()
	for got := ""; !regexp.MustCompile("(?s)" + pattern).MatchString(got); got = o.run(args...) {
		if clock.Sleep(ctx, 20*time.Millisecond) != nil {
			o.t.Fatalf("%q: got\n%s\nwant %s", args, got, pattern)
		}
	}
}

func TestTheLifeOfAJobBetweenTwoClusters(t *testing.T) {
	t.Parallel()
	pair := shopPair(t)
	const name = "../a b?" // which has to stay one part of a path
	o := newOperator(t)
	o.expect(`no jobs.*exit 0`, "list")
	o.expect(`Created the job \.\./a b\?.*exit 0`, "create", name, "--from", urlOf(pair.Source, "shop"), "--to", urlOf(pair.Target, "shop"), "--storage-medium", "HDD")
	o.await(`NAME +FROM +HEALTH +LAG +TABLES.*\n\.\./a b\? +doris +streaming +0s +1 streaming`, "list")
	o.expect(`Health +streaming\n.*\nt +t +streaming.*exit 0`, "status", name)
	o.expect(`Paused.*exit 0`, "pause", name)
	o.expect(`Ordered a copy of the table t. The job is paused.*exit 0`, "resync", name, "t", "--yes")
	o.expect(`Updated.*exit 0`, "update", name, "--stall-after", "2m")
	o.expect(`"stall_after": "2m0s".*"storage_medium": "hdd"`, "status", name, "--settings")
	o.expect(`^\{\n.*"state": "running".*\}\nexit 0`, "resume", name, "--json")
	o.expect(`has caught up.*exit 0`, "wait", name)
	o.expect(`"health": "streaming".*"table": 1`, "status", name, "--json")
	if report, err := pair.Compare(t.Context()); err != nil || !report.Equal() {
		t.Fatal(report, err)
	}
	o.expect(`Deleted.*exit 0`, "delete", name, "--yes")
	o.expect(`no such job.*exit 1`, "status", name)
}

func TestTheCommandsOfABadDay(t *testing.T) {
	t.Parallel()
	pair, o := shopPair(t), newOperator(t)
	exec := func(statement string) {
		if err := pair.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	o.expect(`Created`, "create", "standby", "--from", urlOf(pair.Source, "shop"), "--to", urlOf(pair.Target, "shop"))
	o.expect(`has caught up.*exit 0`, "wait", "standby")
	o.expect(`^NAME +ADDRESS +STATE +JOBS.*alive +1 .*exit 0`, "nodes")
	o.expect(`^\d{4}-[^\n]*\n.*exit 0`, "events", "standby")
	for typed, want := range map[string]string{"status st": "standby\n", "status x": "", "resync standby ": "t\n", "verify standby --table t,": "t,t\n", "update standby --on-drop ": "keep\ndrop\n"} {
		var out strings.Builder
		words := slices.Insert(strings.Split(typed, " "), 1, "--server", o.server)
		if Main(append([]string{cobra.ShellCompRequestCmd}, words...), &out, io.Discard); out.String() != want+":4\n" {
			t.Errorf("%q is completed with %q", typed, &out)
		}
	}

	o.expect(`Paused`, "pause", "standby")
	o.expect(`no use in waiting: the job is paused.*exit 1`, "wait", "standby")
	exec("TRUNCATE TABLE t")
	seq := regexp.MustCompile(`(?m)^\d+`).FindString(o.run("pending", "standby"))
	o.expect(`too late to skip 1.*exit 1`, "skip", "standby", "1", "--yes")
	o.expect(`will skip the record `+seq+`.*exit 0`, "skip", "standby", seq, "--yes")
	o.expect(`Resumed`, "resume", "standby")
	o.await(`skip[^\n]*`+seq, "events", "standby")

	o.expect(`Stopped the job.*exit 0`, "desync", "standby", "--yes")
	o.expect(`Health +stopped`, "status", "standby")
	o.expect(`has its tables again.*exit 0`, "sync", "standby")
	o.expect(`"state": "running"`, "status", "standby", "--json")
}

func TestAScriptHasToSayYes(t *testing.T) {
	o := newOperator(t)
	for _, line := range []string{"delete a", "resync a", "resync a t", "skip a 1", "desync a"} {
		o.expect(`nothing was done.*add --yes.*exit 1`, strings.Fields(line)...)
		o.expect(`no such job`, strings.Fields(line+" --yes")...)
	}
	o.expect(`Settled 0, marked 0, removed 0.\nexit 0`, "recycle", "run", "--expire", "--no-wait")
}

func TestEnableBinlogTakesAURL(t *testing.T) {
	t.Parallel()
	pair := shopPair(t)
	if err := pair.Exec(t.Context(), "CREATE DATABASE plain", `CREATE TABLE plain.u (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`{"database":"plain","tables_turned_on":["u"]}`, `{"database":"plain","tables_turned_on":[]}`} {
		var out strings.Builder
		if Main([]string{"enable-binlog", "--from", urlOf(pair.Source, "plain"), "--json"}, &out, &out); strings.Join(strings.Fields(out.String()), "") != want {
			t.Errorf("got %s, want %s", &out, want)
		}
	}
}

func TestMisuseIsAnsweredWithAnExample(t *testing.T) {
	o := newOperator(t)
	o.expect(`dorisync status JOB.*dorisync status shop.*exit 1`, "status")
	o.expect(`give both --from and --to.*dorisync create shop.*exit 1`, "create", "a")
	o.expect(`a URL goes after its flag.*exit 1`, "create", "mysql://u:SECRET@h/d")
	o.expect(`say what to change.*exit 1`, "update", "a")
	o.expect(`DORISYNC_TARGET_PASSWORD is not set.*exit 1`, "update", "a", "--new-target-password")
	o.expect(`no such job: "\.\.".*exit 1`, "pause", "..")
}

// A flag that the API does not know would fail for its key, and not for the job's name.
func TestTheAPIKnowsEveryFlag(t *testing.T) {
	o := newOperator(t)
	for _, s := range allSettings {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		s.form.declare(flags, s.flag, s.usage)
		value := map[string]string{"int": "1", "bool": "true", "string": "doris://u@h/d"}[flags.Lookup(s.flag).Value.Type()]
		if strings.Contains(s.usage, "`FILE`") {
			value = pemFile(t)
		} else if value == "" {
			value = "t.c=v"
		}
		if flag := "--" + s.flag + "=" + value; s.uses&updates != 0 {
			o.expect(`no such job`, "update", "a", flag)
		} else {
			o.expect(`control character`, "create", "a\n", "--from=mysql://u@h/d", "--to=doris://u@h/d", flag)
		}
	}
}
