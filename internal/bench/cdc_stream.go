package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

const (
	backlogTxnRows = 1000 // all of the table digits
	steadyTxnRows  = 10
	peerSlot       = "bench_peer"
)

// insert commits the rows from first on, up to end.
func (r *cdcRig) insert(ctx context.Context, first, end int) error {
	_, err := r.db.ExecContext(ctx, fmt.Sprintf("INSERT INTO t SELECT n, %s FROM (SELECT %d + d AS n FROM digits WHERE d < %d) numbers", r.values, first, end-first))
	return err
}

// drainLog times a resumed job on the rows that were written during its pause. A peer then
// reads the same log: pg_recvlogical on PostgreSQL, and Debezium on MySQL.
func (r *cdcRig) drainLog(ctx context.Context) (res cdcResult, err error) {
	if err := r.follow(ctx); err != nil {
		return res, err
	} else if err := r.job.Command(ctx, "/pause"); err != nil {
		return res, err
	}
	var lastBegins string
	postgres := r.server.Kind == dbserver.Postgres
	if postgres {
		if _, err = r.db.ExecContext(ctx, "CREATE PUBLICATION "+peerSlot+" FOR TABLE t"); err == nil {
			_, err = r.db.ExecContext(ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", peerSlot)
		}
	} else if r.debezium != "" {
		err = r.placeDebezium(ctx)
	}
	for first := 0; err == nil && first < r.rows; first += backlogTxnRows {
		if postgres && first+backlogTxnRows >= r.rows {
			lastBegins, err = r.walPosition(ctx)
		}
		err = errors.Join(err, r.insert(ctx, first, min(first+backlogTxnRows, r.rows)))
	}
	if err != nil {
		return res, err
	}
	res, err = r.timeRows(ctx, func() error { return r.job.Command(ctx, "/resume") })
	if err == nil && postgres {
		res.peer.name = "pg_recvlogical"
		res.peer.elapsed, err = r.recvlogical(ctx, lastBegins)
	} else if err == nil && r.debezium != "" {
		res.peer, err = r.timeDebezium(ctx, "no_data")
	}
	return res, err
}

func (r *cdcRig) walPosition(ctx context.Context) (lsn string, err error) {
	err = r.db.QueryRowContext(ctx, "SELECT pg_current_wal_lsn()::text").Scan(&lsn)
	return lsn, err
}

// recvlogical times PostgreSQL's own client, which decodes nothing and writes to the null device.
func (r *cdcRig) recvlogical(ctx context.Context, lastBegins string) (time.Duration, error) {
	program, err := dbserver.Find(ctx, dbserver.Postgres, "pg_recvlogical")
	if err != nil {
		return 0, fmt.Errorf("look for pg_recvlogical: %w", err)
	}
	end, err := r.walPosition(ctx)
	if err != nil {
		return 0, err
	}
	host, port, _ := net.SplitHostPort(r.server.Addr) // the server listens there
	cmd := exec.CommandContext(ctx, program, "--host", host, "--port", port, "--username", dbserver.User, "--dbname", r.database, "--no-loop",
		"--slot", peerSlot, "--start", "--endpos", end, "--file", os.DevNull, "--option", "proto_version=1", "--option", "publication_names="+peerSlot)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+r.server.Password)
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("pg_recvlogical: %w: %s", err, out)
	}
	elapsed := time.Since(began)
	return elapsed, poll(ctx, "pg_recvlogical's slot", func() error {
		var dropped any
		err := r.db.QueryRowContext(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "+
			"WHERE slot_name = $1 AND confirmed_flush_lsn > $2::text::pg_lsn", peerSlot, lastBegins).Scan(&dropped)
		if err != nil {
			return fmt.Errorf("it has not confirmed the last transaction: %w", err)
		}
		return nil
	})
}

// lag writes small transactions at a steady rate, and times each from its commit until Doris shows its rows.
func (r *cdcRig) lag(ctx context.Context, perSecond int) (res cdcResult, err error) {
	if err := r.follow(ctx); err != nil {
		return res, err
	}
	fe := r.box.Frontends()[0]
	target, err := compare.Open(ctx, compare.Address{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort})
	if err != nil {
		return res, err
	}
	defer target.Close()

	var commits, shown []sighting
	used, began := meter(r.daemon), time.Now()
	group, writing := errgroup.WithContext(ctx)
	group.Go(func() error {
		for first := 0; first < r.rows; first += steadyTxnRows {
			end := min(first+steadyTxnRows, r.rows)
			if err := clock.Sleep(writing, time.Until(began.Add(time.Duration(first)*time.Second/time.Duration(perSecond)))); err != nil {
				return err
			} else if err := r.insert(writing, first, end); err != nil {
				return err
			}
			commits = append(commits, sighting{end, time.Now()})
		}
		return nil
	})
	group.Go(func() (err error) {
		shown, err = r.watch(writing, target)
		return err
	})
	if err := group.Wait(); err != nil {
		return res, err
	}
	res.elapsed, res.cpu = commits[len(commits)-1].at.Sub(began), used()
	for _, commit := range commits {
		for shown[0].count < commit.count {
			shown = shown[1:]
		}
		res.lags = append(res.lags, max(0, shown[0].at.Sub(commit.at)))
	}
	err = errors.Join(r.checkStored(ctx, target), r.checkCount(ctx, &res))
	return res, err
}

// watch notes how many rows the target shows from when, until it has all. A SELECT would cost the
// stand-in more than all the rest. But each load makes one version, and the BE counts its rows before that.
func (r *cdcRig) watch(ctx context.Context, target *compare.Cluster) (shown []sighting, _ error) {
	const pause = 5 * time.Millisecond
	rowsAt := map[int64]int{} // by version; one that is missed counts as none, which only adds to the lag
	for len(shown) == 0 || shown[len(shown)-1].count < r.rows {
		if err := clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		version, err := versionOf(ctx, target)
		if err != nil {
			return nil, err
		}
		at := time.Now()
		stats, err := r.counted(ctx)
		if err != nil {
			return nil, err
		}
		rowsAt[int64(stats.Loads)+1] = int(stats.LoadedRows)
		shown = append(shown, sighting{rowsAt[version], at})
	}
	return shown, nil
}

// checkStored makes sure that the target shows each row once.
func (r *cdcRig) checkStored(ctx context.Context, target *compare.Cluster) error {
	answer, err := target.Query(ctx, "SELECT COUNT(*) AS n, MAX(id) AS top FROM bench.t")
	if err != nil {
		return err
	} else if n, top := answer[0].Get("n"), answer[0].Get("top"); n != strconv.Itoa(r.rows) || top != strconv.Itoa(r.rows-1) {
		return fmt.Errorf("the target shows %s rows of %d, with ids up to %s", n, r.rows, top)
	}
	return nil
}

func versionOf(ctx context.Context, target *compare.Cluster) (int64, error) {
	meta, err := target.Meta(ctx, "bench")
	if err != nil || meta == nil {
		return 0, err
	}
	for _, table := range meta.Tables {
		if table.Name == "t" {
			return table.Partitions[0].VisibleVersion, nil
		}
	}
	return 0, errors.New("the target has no table t")
}
