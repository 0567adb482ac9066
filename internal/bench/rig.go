package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

const (
	patience    = 2 * time.Minute // for a statement, or for a job to make any progress
	writers     = 32              // so that a backlog is written in far less than a round trip a load
	rowsPerLoad = 10
	tablePrefix = "t"
)

// A rig is one replicator with one job, or one for each table, between two fresh clusters.
type rig struct {
	replicator
	pair      *trial.Pair
	process   *process
	job       trial.Job
	tap       tap // if the work counts calls
	spare     bool
	leisure   time.Duration // the least pause of await, where nothing is timed
	tables    int
	partition string
	written   int // loads, so far
}

// measure does one work on a rig of its own. It returns a result only if the copy is right.
func measure(ctx context.Context, c config, w work, r replicator) (res result, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	pair, err := trial.StartPair(ctx, sandbox.Options{Backends: c.replicas, RTT: w.rtt, FEHome: c.feHome}, "bench")
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, pair.Close()) }()
	pair.SQL.SetMaxIdleConns(writers)
	process, err := r.start(ctx, abort)
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, process.close()) }()

	rig := &rig{replicator: r, pair: pair, process: process, job: trial.Job{Daemon: process.addr, Name: "bench"}, tables: w.tables, partition: w.partition, spare: w.spare}
	via := pair
	if w.tapped {
		rig.tap, via, err = tapInto(*pair)
		defer rig.tap.close()
	}
	if err == nil {
		err = rig.prepare(ctx, c, w, via)
	}
	if err == nil {
		res, err = w.run(ctx, rig)
	}
	if err == nil {
		err = rig.verify(ctx)
	}
	if err != nil {
		return result{}, process.explain(err)
	}
	res.replicator = r.name
	res.peak, _ = peakMemory(process.cmd.Process.Pid) // the time stands without it
	return res, nil
}

// prepare takes the job through its first copy and then one load of each table, so that it is
// following the binlog, with its caches warm.
func (r *rig) prepare(ctx context.Context, c config, w work, via *trial.Pair) error {
	create := func(name string) string {
		return fmt.Sprintf(`CREATE TABLE %s (id BIGINT, load_id INT, note VARCHAR(64)) DUPLICATE KEY (id) %s PROPERTIES ("replication_num" = "%d")`,
			name, cmp.Or(w.layout, fmt.Sprintf("DISTRIBUTED BY HASH (id) BUCKETS %d", c.buckets)), c.replicas)
	}
	if w.tableJobs {
		r.tables = r.tableJobs
	}
	err := r.execAll(ctx, r.tables, func(i int) string { return create(tableName(i)) })
	if err == nil && r.spare {
		err = r.pair.Exec(ctx, create(spareTable), "INSERT INTO "+spareTable+" VALUES "+strings.Join(rowsOfLoad(0), ", "))
	}
	if err != nil {
		return err
	}
	if err := r.write(ctx, r.tables); err != nil {
		return err
	}
	if err := r.createJobs(ctx, w, via); err != nil {
		return err
	}
	if _, err := r.await(ctx, r.pair.Target, r.written); err != nil {
		return fmt.Errorf("the first copy: %w", err)
	}
	if err := r.write(ctx, r.tables); err != nil {
		return err
	}
	_, err = r.await(ctx, r.pair.Target, r.written)
	return err
}

func (r *rig) createJobs(ctx context.Context, w work, via *trial.Pair) error {
	if !w.tableJobs {
		return r.job.Create(ctx, via)
	}
	for i := range r.tables {
		if err := (trial.Job{Daemon: r.job.Daemon, Name: tableName(i), Table: tableName(i)}).Create(ctx, via); err != nil {
			return err
		}
	}
	return nil
}

func tableName(i int) string { return tablePrefix + strconv.Itoa(i) }

// write commits n loads, to each table in turn.
func (r *rig) write(ctx context.Context, n int) error {
	first := r.written
	r.written += n
	return r.execAll(ctx, n, func(i int) string { return insert(first+i, r.tables, r.partition) })
}

func insert(load, tables int, partition string) string {
	into := tableName(load % tables)
	if partition != "" {
		into += " PARTITION (" + partition + ")"
	}
	return "INSERT INTO " + into + " VALUES " + strings.Join(rowsOfLoad(load), ", ")
}

func rowsOfLoad(load int) []string {
	rows := make([]string, rowsPerLoad)
	for j := range rows {
		rows[j] = fmt.Sprintf("(%d, %d, 'row %d of load %[2]d')", load*rowsPerLoad+j, load, j)
	}
	return rows
}

func (r *rig) execAll(ctx context.Context, n int, statement func(i int) string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := range n {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return r.pair.Exec(ctx, statement(i))
		})
	}
	return group.Wait()
}

// A sighting is how many loads, or with --cdc rows, there were at some time.
type sighting struct {
	count int
	at    time.Time
}

// look counts visible loads by versions: a partition starts at 1, and each load adds 1.
func (r *rig) look(ctx context.Context, side trial.Side) (sighting, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	meta, err := side.Oracle.Meta(ctx, r.pair.Database)
	seen := sighting{at: time.Now()}
	if err != nil || meta == nil {
		return seen, err
	}
	for _, table := range meta.Tables {
		if strings.HasPrefix(table.Name, tablePrefix) { // not a replicator's staging table
			for _, partition := range table.Partitions {
				seen.count += int(partition.VisibleVersion - 1)
			}
		}
	}
	return seen, nil
}

// await polls until a side shows that many loads.
func (r *rig) await(ctx context.Context, side trial.Side, loads int) (sighting, error) {
	began := time.Now()
	progress := sighting{at: began}
	for {
		seen, err := r.look(ctx, side)
		switch {
		case err != nil || seen.count >= loads:
			return seen, err
		case seen.count > progress.count:
			progress = seen
		case time.Since(progress.at) > patience:
			return seen, fmt.Errorf("for %s only %d of %d loads have been visible", patience, seen.count, loads)
		}
		if err := clock.Sleep(ctx, max(r.leisure, pollPause(began))); err != nil {
			return seen, err
		}
	}
}

// pollPause is a hundredth of the wait so far, which keeps both the error and the cost of polling small.
func pollPause(began time.Time) time.Duration { return max(time.Millisecond, time.Since(began)/100) }

func (r *rig) verify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	want := r.written * rowsPerLoad
	if r.spare {
		want += rowsPerLoad
	}
	report, err := r.pair.Compare(ctx)
	switch {
	case err != nil:
		return err
	case !report.Equal():
		return errors.New(report.String())
	case report.Rows != want:
		return fmt.Errorf("both sides hold %d rows, but %d were written", report.Rows, want)
	}
	return nil
}

// poll repeats a check until it passes, at the pace of await.
func poll(ctx context.Context, what string, check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		} else if time.Since(began) > patience {
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
		} else if err := clock.Sleep(ctx, pollPause(began)); err != nil {
			return err
		}
	}
}
