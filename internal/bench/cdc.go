package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/dbserver"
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
func (c config) runCDC(ctx context.Context, binary string, peer debezium) error {
	table := "| Work | Source | Rows/s | CPU a million rows | Stand-ins' | Loaded | Peak resident memory | |\n|---|---|---|---|---|---|---|---|\n"
	var over error
	for _, kind := range strings.Split(c.sources, ",") {
		server, err := dbserver.Start(ctx, dbserver.Kind(kind))
		if err != nil {
			return err
		}
		for _, w := range slices.DeleteFunc(c.cdcWorks(), func(w cdcWork) bool { return c.skips(w.name) }) {
			log.Printf("%s: %s", kind, w.title)
			res, err := measureCDC(ctx, server, w, c.dorisync(binary), peer)
			if err != nil {
				return errors.Join(fmt.Errorf("%s, %s: %w", kind, w.title, err), server.Close())
			} else if res.peak > memoryLimit {
				over = fmt.Errorf("%s, %s: the daemon took more than %d MB", kind, w.title, memoryLimit>>20)
			}
			line := row{
				w.title, kind, fmt.Sprintf("%.0f", float64(w.rows)/res.elapsed.Seconds()),
				seconds(res.cpu.replicator * 1e6 / float64(w.rows)), seconds(res.cpu.standIns * 1e6 / float64(w.rows)),
				fmt.Sprintf("%d MB", res.bytes/1e6), megabytes(res.peak), res.remark(w.rows),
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
	lags        []time.Duration // of each transaction, at a steady rate
	cpu         cpu
	bytes, peak int64
	peer        peerResult // if one ran
}

// A peerResult is another program's run of the same work. CPU and peak are zero if they were not taken.
type peerResult struct {
	name    string
	elapsed time.Duration
	cpu     float64
	peak    int64
}

func (r cdcResult) remark(rows int) string {
	if r.lags != nil {
		return result{lags: r.lags}.String()
	} else if r.peer.name == "" {
		return ""
	}
	text := fmt.Sprintf("%.2f× %s's %.0f rows/s", r.peer.elapsed.Seconds()/r.elapsed.Seconds(), r.peer.name, float64(rows)/r.peer.elapsed.Seconds())
	if r.peer.peak > 0 {
		text += fmt.Sprintf(", 1/%.1f of its %s, 1/%.1f of its %s",
			r.peer.cpu/r.cpu.replicator, seconds(r.peer.cpu*1e6/float64(rows)), float64(r.peer.peak)/float64(r.peak), megabytes(r.peer.peak))
	}
	return text
}
