package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

// BenchmarkTakeover measures the time from the signal to a job's node until the other node
// has the job, and has applied a load made then. Of that node's jobs, this one is the last to move.
func BenchmarkTakeover(b *testing.B) {
	for _, store := range storeKinds[1:] {
		for _, jobs := range []int{2, 100} {
			for _, how := range []string{"stop", "kill", "suspend"} {
				b.Run(fmt.Sprintf("%s/jobs=%d/%s", store, jobs, how), func(b *testing.B) { benchmarkTakeover(b, store, jobs, how) })
			}
		}
	}
}

func playLines(ctx context.Context, r *run, lines []string) error {
	for _, line := range lines {
		step, err := new(plan).compile(line)
		if err == nil {
			err = step(ctx, r)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}

func benchmarkTakeover(b *testing.B, store string, jobs int, how string) {
	config, err := ConfigFromEnv()
	if err != nil {
		b.Fatal(err)
	}
	if config.Binary, err = binary(); err != nil {
		b.Fatal(err)
	}
	rig, err := Open(b.Context(), config)
	if err != nil {
		b.Fatal(err)
	}
	defer rig.Close()
	script, err := Parse("takeover", fmt.Sprintf(`jobs table
nodes 2 %s
repeat %d
table t$i
create name=j$i table=t$i reconcile_interval=5s stall_after=30s
end
table x
start name=last`, store, jobs-1))
	if err != nil {
		b.Fatal(err)
	}

	var times []float64
	measured := dorisync(config.Binary)
	measured.verdict = func(ctx context.Context, r *run) error {
		do := func(lines ...string) error { return playLines(ctx, r, lines) }
		await := func(check string) error {
			for ctx.Err() == nil && do("expect now "+check) != nil {
				clock.Slept(ctx, 10*time.Millisecond)
			}
			return ctx.Err()
		}
		for rows := 1; b.Loop(); rows++ {
			clock.Slept(ctx, time.Second+time.Duration(rows)*170*time.Millisecond%time.Second) // at another point between two beats
			if err := do("node other ask", "node owner wake"); err != nil {                    // which makes the owner "it"
				return err
			}
			started, ended := time.Now(), "node it "+how
			if how == "stop" { // the command would wait for the process to exit
				_ = r.fleet.named.process.cmd.Process.Signal(syscall.SIGTERM)
			} else if err := do(ended); err != nil {
				return err
			}
			if err := errors.Join(await("not owner it"), do("load x"), await(fmt.Sprint("rows x ", rows))); err != nil {
				return err
			}
			times = append(times, time.Since(started).Seconds())
			if err := do(ended, "node it heal", fmt.Sprintf("expect shares %d %[1]d", jobs/2), "sync"); err != nil {
				return err
			}
		}
		return nil
	}
	cases, err := script.Cases()
	if err == nil {
		err = rig.run(b.Context(), cases[0], measured)
	}
	if err != nil {
		b.Fatal(err)
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2], "median-s")
	b.ReportMetric(times[len(times)-1], "max-s")
}
