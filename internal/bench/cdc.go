package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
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
	name, title string
	columns     string
	rows        int
	// values are a row's, from its number n.
	values string
	stored bool // the BE keeps the rows, and does not only count them
	run    func(context.Context, *cdcRig) (cdcResult, error)
}

func (c config) cdcWorks() []cdcWork {
	const (
		columns = "customer INT, amount DECIMAL(12, 2), ratio DOUBLE PRECISION, flag SMALLINT, day DATE, placed TIMESTAMP(6) NULL, code CHAR(8), name VARCHAR(40), note TEXT"
		values  = "n % 100000, (n % 1000000) / 100.0, n / 7.0, n % 2, DATE '2024-02-29', TIMESTAMP '2024-02-29 12:34:56.789012', " +
			"CONCAT('c', n % 1000), CONCAT('customer number ', n), CONCAT('a note on order ', n, ', of no great length')"
	)
	return []cdcWork{{
		name: "copy", title: fmt.Sprintf("Copy %d rows of 10 mixed columns", c.rows), rows: c.rows,
		columns: columns, values: values,
		run: func(ctx context.Context, r *cdcRig) (cdcResult, error) { return r.copyTable(ctx) },
	}, {
		name: "transaction", title: fmt.Sprintf("Stream one transaction of %d MB", c.transactionMB), rows: c.transactionMB * 1e6 / paddedBytes,
		columns: "padding TEXT", values: fmt.Sprintf("REPEAT('x', %d)", paddedBytes),
		run: func(ctx context.Context, r *cdcRig) (cdcResult, error) { return r.streamTransaction(ctx) },
	}, {
		name: "stream", title: fmt.Sprintf("Stream a backlog of %d rows of 10 mixed columns", c.streamRows), rows: c.streamRows,
		columns: columns, values: values,
		run: func(ctx context.Context, r *cdcRig) (cdcResult, error) { return r.drainLog(ctx) },
	}, {
		name: "lag", title: fmt.Sprintf("Commit-to-visible lag at %d rows/s", c.rowsPerSecond), rows: int(c.lagFor.Seconds() * float64(c.rowsPerSecond)),
		columns: columns, values: values, stored: true,
		run: func(ctx context.Context, r *cdcRig) (cdcResult, error) { return r.lag(ctx, c.rowsPerSecond) },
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

// runCDC measures each work on each kind of source.
func (c config) runCDC(ctx context.Context, binary string) error {
	table := "| Work | Source | Rows/s | CPU a million rows | Stand-ins' | Loaded | Peak resident memory | |\n|---|---|---|---|---|---|---|---|\n"
	var over error
	for _, kind := range strings.Split(c.sources, ",") {
		server, err := dbserver.Start(ctx, dbserver.Kind(kind))
		if err != nil {
			return err
		}
		for _, w := range slices.DeleteFunc(c.cdcWorks(), func(w cdcWork) bool { return c.skips(w.name) }) {
			log.Printf("%s: %s", kind, w.title)
			res, err := measureCDC(ctx, server, w, c.dorisync(binary))
			if err != nil {
				return errors.Join(fmt.Errorf("%s, %s: %w", kind, w.title, err), server.Close())
			} else if res.peak > memoryLimit {
				over = fmt.Errorf("%s, %s: the daemon took more than %d MB", kind, w.title, memoryLimit>>20)
			}
			line := row{
				w.title, kind, fmt.Sprintf("%.0f", float64(w.rows)/res.elapsed.Seconds()),
				seconds(res.cpu.replicator * 1e6 / float64(w.rows)), seconds(res.cpu.standIns * 1e6 / float64(w.rows)),
				fmt.Sprintf("%d MB", res.bytes/1e6), fmt.Sprintf("%d MB", res.peak/1e6), res.remark(w.rows),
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
	peer        time.Duration   // pg_recvlogical's time, if it ran
	lags        []time.Duration // of each transaction, at a steady rate
	cpu         cpu
	bytes, peak int64
}

func (r cdcResult) remark(rows int) string {
	switch {
	case r.lags != nil:
		return result{lags: r.lags}.String()
	case r.peer > 0:
		return fmt.Sprintf("%.0f%% of pg_recvlogical's %.0f rows/s", 100*r.peer.Seconds()/r.elapsed.Seconds(), float64(rows)/r.peer.Seconds())
	}
	return ""
}

// A cdcRig is a daemon between a new database, with the work's table still empty, and a fresh cluster.
type cdcRig struct {
	cdcWork
	server   *dbserver.Server
	database string
	db       *sql.DB
	box      *sandbox.Cluster
	binary   string
	daemon   *process
	job      trial.Job
}

func measureCDC(ctx context.Context, server *dbserver.Server, w cdcWork, program replicator) (res cdcResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, cdcPatience)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &cdcRig{cdcWork: w, server: server, binary: program.binary}
	if r.database, err = newSource(ctx, server, w); err != nil {
		return res, err
	} else if r.db, err = server.Open(r.database); err != nil {
		return res, err
	}
	defer r.db.Close()
	if r.box, err = sandbox.Start(ctx, sandbox.Options{DiscardLoads: !w.stored}); err != nil {
		return res, err
	}
	defer r.box.Close()
	if r.daemon, err = program.start(ctx, abort); err != nil {
		return res, err
	}
	defer r.daemon.close()

	r.job = trial.Job{Daemon: r.daemon.addr, Name: "bench"}
	if res, err = w.run(ctx, r); err != nil {
		return res, r.daemon.explain(err)
	}
	res.peak, err = peakMemory(r.daemon.cmd.Process.Pid)
	return res, errors.Join(err, r.job.Command(ctx, "/delete"))
}

func (r *cdcRig) create(ctx context.Context) error {
	fe := r.box.Frontends()[0]
	create := exec.CommandContext(ctx, r.binary, "create", r.job.Name, "--server", r.daemon.addr, "--include", "t",
		"--from", fmt.Sprintf("%s://%s@%s/%s", r.server.Kind.Scheme(), dbserver.User, r.server.Addr, r.database), "--to", fmt.Sprintf("doris://root@%s:%d/bench", fe.Host, fe.QueryPort))
	create.Env = append(os.Environ(), "DORISYNC_SOURCE_PASSWORD="+r.server.Password)
	if out, err := create.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// follow creates the job, and returns when it streams.
func (r *cdcRig) follow(ctx context.Context) error {
	if err := r.create(ctx); err != nil {
		return err
	}
	return awaitStreaming(ctx, r.job)
}

// copyTable is timed from the job's creation.
func (r *cdcRig) copyTable(ctx context.Context) (cdcResult, error) {
	for _, statement := range r.fill() {
		if err := r.server.Transact(ctx, r.database, statement); err != nil {
			return cdcResult{}, err
		}
	}
	return r.timeRows(ctx, func() error { return r.create(ctx) })
}

// streamTransaction is timed from the commit.
func (r *cdcRig) streamTransaction(ctx context.Context) (cdcResult, error) {
	if err := r.follow(ctx); err != nil {
		return cdcResult{}, err
	} else if err := r.server.Transact(ctx, r.database, r.fill()...); err != nil {
		return cdcResult{}, err
	}
	return r.timeRows(ctx, func() error { return nil })
}

// timeRows calls begin, and waits until the BE has counted all rows.
func (r *cdcRig) timeRows(ctx context.Context, begin func() error) (res cdcResult, err error) {
	used, began := meter(r.daemon), time.Now()
	err = begin()
	for stats := new(agent.Stats); err == nil && stats.LoadedRows < int64(r.rows); {
		if err = clock.Sleep(ctx, 50*time.Millisecond); err == nil {
			stats, err = r.box.Backends()[0].Client().Stats(ctx, agent.Scope{})
		}
	}
	if res.elapsed, res.cpu = time.Since(began), used(); err != nil {
		return res, err
	}
	return res, r.checkCount(ctx, &res)
}

// checkCount makes sure that the job is well, and has sent each row once.
func (r *cdcRig) checkCount(ctx context.Context, res *cdcResult) error {
	if err := awaitStreaming(ctx, r.job); err != nil {
		return err
	}
	stats, err := r.box.Backends()[0].Client().Stats(ctx, agent.Scope{})
	if err != nil {
		return err
	} else if stats.LoadedRows != int64(r.rows) {
		return fmt.Errorf("the BE has counted %d rows of %d", stats.LoadedRows, r.rows)
	}
	res.bytes = stats.LoadedBytes
	return nil
}

// newSource returns the name of a database with the work's table.
func newSource(ctx context.Context, server *dbserver.Server, w cdcWork) (string, error) {
	name := path.Base(server.NewURL().Path)
	if err := server.CreateDatabase(ctx, name); err != nil {
		return "", err
	}
	digits := make([]string, 1000)
	for i := range digits {
		digits[i] = fmt.Sprintf("(%d)", i)
	}
	return name, server.Transact(ctx, name, "CREATE TABLE t (id BIGINT PRIMARY KEY, "+w.columns+")",
		"CREATE TABLE digits (d INT PRIMARY KEY)", "INSERT INTO digits VALUES "+strings.Join(digits, ", "))
}

func awaitStreaming(ctx context.Context, j trial.Job) error {
	for {
		switch status, err := j.Status(ctx); {
		case err != nil || status.Health == "streaming":
			return err
		case status.Health == "degraded" || status.Health == "stalled":
			return fmt.Errorf("the job is %s: %s", status.Health, status.Error.Message)
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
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
