package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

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
	debezium debezium // if it is to do the work too
}

func measureCDC(ctx context.Context, server *dbserver.Server, w cdcWork, program replicator, peer debezium) (res cdcResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, cdcPatience)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &cdcRig{cdcWork: w, server: server, binary: program.binary}
	if server.Kind != dbserver.MariaDB { // which needs a connector of its own
		r.debezium = peer
	}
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
func (r *cdcRig) copyTable(ctx context.Context) (res cdcResult, err error) {
	for _, statement := range r.fill() {
		if err := r.server.Transact(ctx, r.database, statement); err != nil {
			return res, err
		}
	}
	res, err = r.timeRows(ctx, func() error { return r.create(ctx) })
	if err == nil && r.debezium != "" {
		res.peer, err = r.timeDebezium(ctx, "initial")
	}
	return res, err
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
	if err = begin(); err == nil {
		_, err = r.awaitRows(ctx, r.rows)
	}
	if res.elapsed, res.cpu = time.Since(began), used(); err != nil {
		return res, err
	}
	return res, r.checkCount(ctx, &res)
}

func (r *cdcRig) counted(ctx context.Context) (*agent.Stats, error) {
	return r.box.Backends()[0].Client().Stats(ctx, agent.Scope{})
}

func (r *cdcRig) awaitRows(ctx context.Context, rows int) (*agent.Stats, error) {
	for {
		if stats, err := r.counted(ctx); err != nil || stats.LoadedRows >= int64(rows) {
			return stats, err
		} else if err := clock.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// checkCount makes sure that the job is well, and has sent each row once.
func (r *cdcRig) checkCount(ctx context.Context, res *cdcResult) error {
	if err := awaitStreaming(ctx, r.job); err != nil {
		return err
	}
	stats, err := r.counted(ctx)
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
