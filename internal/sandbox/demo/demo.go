// Package demo shows a job at work between two sandbox clusters, and then checks its copy.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

const (
	backends = 3
	patience = time.Minute // for each step but the writing
)

// Demo is two clusters, a shop that writes to the first, and a job that feeds the second.
type Demo struct {
	out  io.Writer
	pair *trial.Pair
	shop *shop
	job  trial.Job
}

// Start starts the clusters and opens the shop. They run until Close: ctx bounds only their start.
func Start(ctx context.Context, out io.Writer) (*Demo, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fmt.Fprintf(out, "Starting two stand-in Doris clusters, with %d BEs each.\n", backends)
	pair, err := trial.StartPair(ctx, sandbox.Options{Backends: backends}, "shop")
	if err != nil {
		return nil, err
	}
	shop, err := openShop(ctx, pair)
	if err != nil {
		return nil, errors.Join(err, pair.Close())
	}
	return &Demo{out: out, pair: pair, shop: shop}, nil
}

// Close stops the clusters and discards their data.
func (d *Demo) Close() error { return d.pair.Close() }

// Run creates the job on the daemon at HOST:PORT, and writes until ctx ends or, unless it is
// zero, the duration has passed. It then returns nil only if the target equals the source.
func (d *Demo) Run(ctx context.Context, daemon string, duration time.Duration) error {
	lasting := context.WithoutCancel(ctx) // the end of ctx ends only the writing
	d.job = trial.Job{Daemon: daemon, Name: "demo"}
	if err := d.job.Create(lasting, d.pair); err != nil {
		return err
	}
	d.introduce(duration)
	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	if err := d.write(ctx); err != nil {
		return fmt.Errorf("write to the source: %w", err)
	}
	fmt.Fprintf(d.out, "\nStopped writing after %d loads. Waiting for the job to catch up.\n", d.shop.loads.Load())
	if err := d.catchUp(lasting); err != nil {
		fmt.Fprintln(d.out, "The job did not catch up:", err)
	}
	return d.judge(lasting)
}

func (d *Demo) introduce(duration time.Duration) {
	mysql := func(s trial.Side) string {
		return fmt.Sprintf("mysql -h %s -P %d -u root %s", s.Host, s.QueryPort, d.pair.Database)
	}
	until := "until Ctrl-C"
	if duration > 0 {
		until = fmt.Sprintf("for %s, or %s", duration, until)
	}
	fmt.Fprintf(d.out, "\n  source  %s\n  target  %s\n  job     curl %s\n\nWriting to the source %s.\n",
		mysql(d.pair.Source), mysql(d.pair.Target), d.job.StatusURL(), until)
}

// write keeps the shop trading until ctx ends, and prints a line a second.
func (d *Demo) write(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- d.shop.trade(ctx) }()
	began, ticker := time.Now(), time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			if status, err := d.job.Status(ctx); ctx.Err() == nil {
				fmt.Fprintln(d.out, progress(time.Since(began), d.shop.loads.Load(), status, err))
			}
		}
	}
}

func progress(elapsed time.Duration, loads int64, status trial.Status, err error) string {
	if err != nil {
		status.Health, status.Error.Message = "unknown", err.Error()
	}
	lag := "unknown"
	if status.LagSeconds != nil {
		lag = fmt.Sprintf("%.3fs", *status.LagSeconds)
	}
	line := fmt.Sprintf("%6s  %-9s  %5d loads written  lag %s", elapsed.Round(time.Second), status.Health, loads, lag)
	if status.Error.Message != "" {
		line += "  " + status.Error.Message
	}
	return line
}

// catchUp waits for a lag of zero. The daemon refuses to give one for a job that needs its operator.
func (d *Demo) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		lag, err := d.job.Lag(ctx)
		if err != nil || lag == 0 {
			return err
		}
		if clock.Sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("after %s it is still %d binlog records behind", patience, lag)
		}
	}
}

func (d *Demo) judge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fmt.Fprintln(d.out, "Comparing every replica of both sides, row by row.")
	report, err := d.pair.Compare(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "\n%s\n", report)
	if !report.Equal() {
		return errors.New("the target does not match the source")
	}
	return nil
}
