package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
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
	for typed, want := range map[string]bool{"y\n": true, " YES\r\n": true, "\n": false, "no\n": false, "": false} {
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
		if trial.Sleep(ctx, 20*time.Millisecond) != nil {
			o.t.Fatalf("%q: got\n%s\nwant %s", args, got, pattern)
		}
	}
}

func TestTheLifeOfAJobBetweenTwoClusters(t *testing.T) {
	t.Parallel()
	pair, err := trial.StartPair(t.Context(), sandbox.Options{}, "shop")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pair.Close() })
	err = pair.Exec(t.Context(), `CREATE TABLE t (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`, "INSERT INTO t VALUES (1)")
	if err != nil {
		t.Fatal(err)
	}
	url := func(s trial.Side) string {
		return fmt.Sprintf("doris://root@%s:%d/shop?rpc_port=%d", s.Host, s.QueryPort, s.RPCPort)
	}
	const name = "../a b?" // which has to stay one part of a path
	o := newOperator(t)
	o.expect(`no jobs.*exit 0`, "list")
	o.expect(`Created the job \.\./a b\?.*exit 0`, "create", name, "--from", url(pair.Source), "--to", url(pair.Target), "--storage-medium", "HDD")
	o.await(`NAME +FROM +HEALTH +LAG +TABLES.*\n\.\./a b\? +doris +streaming +0s +1 streaming`, "list")
	o.expect(`Health +streaming\n.*\nt +t +streaming.*exit 0`, "status", name)
	o.expect(`Paused.*exit 0`, "pause", name)
	o.expect(`Ordered a copy of the table t. The job is paused.*exit 0`, "resync", name, "t", "--yes")
	o.expect(`Updated.*exit 0`, "update", name, "--stall-after", "2m")
	o.expect(`"stall_after": "2m0s".*"storage_medium": "hdd"`, "status", name, "--settings")
	o.expect(`^\{\n.*"state": "running".*\}\nexit 0`, "resume", name, "--json")
	o.await(`"health": "streaming".*"table": 1`, "status", name, "--json")
	if report, err := pair.Compare(t.Context()); err != nil || !report.Equal() {
		t.Fatal(report, err)
	}
	o.expect(`Deleted.*exit 0`, "delete", name, "--yes")
	o.expect(`no such job.*exit 1`, "status", name)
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
