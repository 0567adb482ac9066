package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

const (
	// memoryLimit is what the daemon has to stay under, however large the work.
	memoryLimit = 256 << 20
	cdcPatience = time.Hour
	// paddedBytes is the text of a row of the huge transaction.
	paddedBytes = 2000
)

// A cdcWork fills a table of a source, for a job to copy or to stream.
type cdcWork struct {
	title   string
	columns string
	rows    int
	// values are a row's, from its number n.
	values   string
	streamed bool
}

func (c config) cdcWorks() []cdcWork {
	return []cdcWork{{
		title: fmt.Sprintf("Copy %d rows of 10 mixed columns", c.rows), rows: c.rows,
		columns: "customer INT, amount DECIMAL(12, 2), ratio DOUBLE PRECISION, flag SMALLINT, day DATE, placed TIMESTAMP(6) NULL, code CHAR(8), name VARCHAR(40), note TEXT",
		values: "n % 100000, (n % 1000000) / 100.0, n / 7.0, n % 2, DATE '2024-02-29', TIMESTAMP '2024-02-29 12:34:56.789012', " +
			"CONCAT('c', n % 1000), CONCAT('customer number ', n), CONCAT('a note on order ', n, ', of no great length')",
	}, {
		title: fmt.Sprintf("Stream one transaction of %d MB", c.transactionMB), rows: c.transactionMB * 1e6 / paddedBytes, streamed: true,
		columns: "padding TEXT", values: fmt.Sprintf("REPEAT('x', %d)", paddedBytes),
	}}
}

// fill returns the statements that write a work's rows, a million each.
func (w cdcWork) fill() (statements []string) {
	const each = 1_000_000
	for first := 0; first < w.rows; first += each {
		statements = append(statements, fmt.Sprintf("INSERT INTO t SELECT n, %s FROM "+
			"(SELECT %d + a.d * 1000 + b.d AS n FROM digits a, digits b) numbers WHERE n < %d ORDER BY n", w.values, first, w.rows))
	}
	return statements
}

// runCDC measures each work on each kind of source, into a BE that only counts the rows.
func (c config) runCDC(ctx context.Context, binary string) error {
	table := "| Work | Source | Rows/s | CPU a million rows | Loaded | Peak resident memory |\n|---|---|---|---|---|---|\n"
	var over error
	for _, kind := range strings.Split(c.sources, ",") {
		server, err := dbserver.Start(ctx, dbserver.Kind(kind))
		if err != nil {
			return err
		}
		for _, w := range c.cdcWorks() {
			log.Printf("%s: %s", kind, w.title)
			res, err := measureCDC(ctx, server, w, dorisync(binary, 0))
			if err != nil {
				return errors.Join(fmt.Errorf("%s, %s: %w", kind, w.title, err), server.Close())
			} else if res.peak > memoryLimit {
				over = fmt.Errorf("%s, %s: the daemon took more than %d MB", kind, w.title, memoryLimit>>20)
			}
			line := row{
				w.title, kind, fmt.Sprintf("%.0f", float64(w.rows)/res.elapsed.Seconds()), seconds(res.cpu * 1e6 / float64(w.rows)),
				fmt.Sprintf("%d MB", res.bytes/1e6), fmt.Sprintf("%d MB", res.peak/1e6),
			}.String()
			log.Print(line)
			table += line
		}
		if err := server.Close(); err != nil {
			return err
		}
	}
	fmt.Print("\n", table)
	return over
}

type cdcResult struct {
	elapsed     time.Duration
	cpu         float64
	bytes, peak int64
}

// measureCDC times a copy from the job's creation, and a transaction from its commit.
func measureCDC(ctx context.Context, server *dbserver.Server, w cdcWork, r replicator) (res cdcResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, cdcPatience)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	from, err := newSource(ctx, server, w)
	if err != nil {
		return res, err
	}
	box, err := sandbox.Start(ctx, sandbox.Options{DiscardLoads: true})
	if err != nil {
		return res, err
	}
	defer box.Close()
	daemon, err := r.start(ctx, abort)
	if err != nil {
		return res, err
	}
	defer daemon.close()

	fe, j, began := box.Frontends()[0], trial.Job{Daemon: daemon.addr, Name: "bench"}, time.Now()
	create := exec.CommandContext(ctx, r.binary, "create", j.Name, "--server", daemon.addr, "--include", "t",
		"--from", fmt.Sprintf("%s://%s@%s/%s", server.Kind.Scheme(), dbserver.User, server.Addr, from), "--to", fmt.Sprintf("doris://root@%s:%d/bench", fe.Host, fe.QueryPort))
	create.Env = append(os.Environ(), "DORISYNC_SOURCE_PASSWORD="+server.Password)
	if out, err := create.CombinedOutput(); err != nil {
		return res, fmt.Errorf("%w: %s", err, out)
	}
	if w.streamed {
		if err = awaitStreaming(ctx, j); err == nil {
			err = server.Transact(ctx, from, w.fill()...)
		}
		began = time.Now()
	}
	stats := new(agent.Stats)
	for err == nil && stats.LoadedRows < int64(w.rows) {
		if err = trial.Sleep(ctx, 50*time.Millisecond); err == nil {
			stats, err = box.Backends()[0].Client().Stats(ctx, agent.Scope{})
		}
	}
	res.elapsed = time.Since(began)
	if err == nil {
		err = awaitStreaming(ctx, j)
	}
	if err != nil {
		return res, daemon.explain(err)
	} else if stats.LoadedRows != int64(w.rows) {
		return res, fmt.Errorf("the BE has counted %d rows of %d", stats.LoadedRows, w.rows)
	}
	res.cpu, res.bytes = cpuSeconds(daemon.cmd.Process.Pid), stats.LoadedBytes
	res.peak, err = peakMemory(daemon.cmd.Process.Pid)
	return res, errors.Join(err, j.Command(ctx, "/delete"))
}

// newSource returns the name of a database with the work's table, which is full unless it is to be streamed.
func newSource(ctx context.Context, server *dbserver.Server, w cdcWork) (string, error) {
	name := path.Base(server.NewURL().Path)
	if err := server.CreateDatabase(ctx, name); err != nil {
		return "", err
	}
	digits := make([]string, 1000)
	for i := range digits {
		digits[i] = fmt.Sprintf("(%d)", i)
	}
	err := server.Transact(ctx, name, "CREATE TABLE t (id BIGINT PRIMARY KEY, "+w.columns+")",
		"CREATE TABLE digits (d INT PRIMARY KEY)", "INSERT INTO digits VALUES "+strings.Join(digits, ", "))
	for _, statement := range w.fill() {
		if err == nil && !w.streamed {
			err = server.Transact(ctx, name, statement)
		}
	}
	return name, err
}

func awaitStreaming(ctx context.Context, j trial.Job) error {
	for {
		switch status, err := j.Status(ctx); {
		case err != nil || status.Health == "streaming":
			return err
		case status.Health == "degraded" || status.Health == "stalled":
			return fmt.Errorf("the job is %s: %s", status.Health, status.Error.Message)
		}
		if err := trial.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory returns the most bytes that a process has had resident, as Linux tells.
func peakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := highWaterMark.FindSubmatch(status)
	if found == nil {
		return 0, errors.Join(errors.New("this system does not tell a process's peak memory"), err)
	}
	kilobytes, err := strconv.ParseInt(string(found[1]), 10, 64)
	return kilobytes << 10, err
}
