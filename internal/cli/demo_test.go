package cli

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A demoRun is the demo command, running, and what it has printed so far.
type demoRun struct {
	t         *testing.T
	interrupt func() // does what Main does on Ctrl-C
	lines     *bufio.Scanner
	printed   strings.Builder
	result    chan error
}

func startDemo(t *testing.T, duration string) *demoRun {
	t.Parallel()
	return startDemoWith(t, "--duration", duration)
}

func startDemoWith(t *testing.T, args ...string) *demoRun {
	ctx, interrupt := context.WithTimeout(context.Background(), 2*time.Minute)
	reader, writer := io.Pipe()
	r := &demoRun{t: t, interrupt: interrupt, lines: bufio.NewScanner(reader), result: make(chan error, 1)}
	cmd := demoCommand()
	cmd.SetArgs(args)
	cmd.SetOut(writer)
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetErr(t.Output())
	go func() {
		r.result <- cmd.ExecuteContext(ctx)
		writer.Close()
	}()
	t.Cleanup(func() {
		interrupt()
		for r.next() {
		}
		t.Log(r.printed.String())
	})
	return r
}

func (r *demoRun) next() bool {
	more := r.lines.Scan()
	r.printed.WriteString(r.lines.Text() + "\n")
	return more
}

// expect reads up to the next line that matches, and returns the pattern's groups.
func (r *demoRun) expect(pattern string) []string {
	r.t.Helper()
	for re := regexp.MustCompile(pattern); r.next(); {
		if m := re.FindStringSubmatch(r.lines.Text()); m != nil {
			return m[1:]
		}
	}
	r.t.Fatalf("the demo ended with %v, and did not print %q", <-r.result, pattern)
	return nil
}

func (r *demoRun) wait() error {
	for r.next() {
	}
	return <-r.result
}

func (r *demoRun) expectMatch() {
	r.t.Helper()
	r.expect(`^source and target match: 3 tables, [1-9]\d* rows$`)
	if err := r.wait(); err != nil {
		r.t.Fatal(err)
	}
}

func TestDemoEndsByItself(t *testing.T) {
	startDemo(t, "1s").expectMatch()
}

func TestInterruptedDemoStillCompares(t *testing.T) {
	r := startDemo(t, "0")
	r.expect(`streaming +([2-9]\d|\d{3,}) loads written +lag \d`) // by 20 it has written every kind of load
	r.interrupt()
	r.expectMatch()
}

func TestDemoFailsWhenItsTargetIsWrittenTo(t *testing.T) {
	r := startDemo(t, "0")
	printed := r.expect(`target +mysql -h (\S+) -P (\d+) -u root (\w+)$`)
	r.expect(`streaming`)
	port, _ := strconv.Atoi(printed[1]) // the pattern has only digits there
	db, err := compare.Address{Host: printed[0], QueryPort: port}.SQL(printed[2], nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), "INSERT INTO orders VALUES ('2000-01-01', -1, 777, 1)"); err != nil {
		t.Fatal(err)
	}
	r.interrupt()
	r.expect(`^source and target differ`)
	r.expect(`table orders.*surplus.*id=-1 product=777`)
	if r.wait() == nil {
		t.Fatal("the demo succeeded")
	}
}

func TestDemoRefusesANegativeDuration(t *testing.T) {
	if err := startDemo(t, "-1s").wait(); err == nil || !strings.Contains(err.Error(), "--duration -1s is negative") {
		t.Fatalf("got %v", err)
	}
}
