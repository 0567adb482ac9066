//go:build unix

package mysql

import (
	"syscall"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

const (
	benchRows  = 100_000
	benchTable = `CREATE TABLE t (id BIGINT PRIMARY KEY, customer INT UNSIGNED, state ENUM('new','paid','sent'), amount DECIMAL(12,2), weight DOUBLE,
		placed DATETIME(3), changed TIMESTAMP NULL, due DATE, name VARCHAR(40), note VARCHAR(200))`
	benchValues = `SELECT n, n * 7919 % 1000003, n % 3 + 1, n * 1.37, n / 7e0, '2024-01-01' + INTERVAL n * 1001000 MICROSECOND, '2024-06-01' + INTERVAL n SECOND,
		'2024-01-01' + INTERVAL n % 999 DAY, CONCAT('customer ', n), CONCAT('é', SHA2(n, 256)) FROM `
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reads rows of ten mixed columns from each real server. The rate depends on the
// server too; the CPU time is ours alone.
func measure(b *testing.B, read func(*fixture) (rows int)) {
	for _, kind := range both {
		b.Run(string(kind), func(b *testing.B) {
			f := newFixture(b, shared(b, kind))
			f.exec(benchTable)
			f.survey()
			f.exec("INSERT INTO t " + benchValues + numbers(5))
			b.ReportAllocs()
			before := cpuTime(b)
			for b.Loop() {
				equal(b, benchRows, read(f))
			}
			rows := float64(b.N * benchRows)
			b.ReportMetric((cpuTime(b)-before).Seconds()*1e6/rows, "CPU-s/Mrow")
			b.ReportMetric(rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func BenchmarkCopy(b *testing.B) {
	measure(b, func(f *fixture) (rows int) {
		must(f.t, f.Copy(f.ctx(), f.tables[0], source.Chunk{}, func(source.Row) error {
			rows++
			return nil
		}))
		return rows
	})
}

func BenchmarkStream(b *testing.B) {
	var page source.Page
	measure(b, func(f *fixture) (rows int) {
		f.resume()
		for ctx := f.ctx(); rows < benchRows; page.Reset() {
			must(f.t, f.reader.Read(ctx, &page))
			for i := range page.Events {
				if page.Events[i].Kind == source.Write {
					rows++
				}
			}
		}
		return rows
	})
}
