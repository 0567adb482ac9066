package mysql

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
)

const plainTable = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(2000))"

func TestRowsAndTheirKeys(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.config.Spec.Exclude = []string{"other"}
		f.open()
		f.start("CREATE TABLE t (v INT, k VARCHAR(9) PRIMARY KEY)", "CREATE TABLE other (id INT PRIMARY KEY)", "CREATE TABLE keyless (v INT)",
			"CREATE TABLE isam (id INT PRIMARY KEY) ENGINE=MyISAM")
		f.exec("BEGIN", "INSERT INTO t VALUES (1, 'a')", "INSERT INTO other VALUES (1)", "INSERT INTO keyless VALUES (1)", "UPDATE t SET v = 2", "UPDATE t SET k = 'A'", "COMMIT",
			"INSERT INTO other VALUES (2)", "DELETE FROM t", "INSERT INTO isam VALUES (1)", "TRUNCATE t") // MyISAM's COMMIT is a statement
		f.expect("begin", "t >1|a", "t >2|a", "t NULL|a>2|A", "commit", "begin", "t NULL|A>", "commit", "begin", "isam >1", "commit", "begin", "truncate t", "commit")
	}, both...)
}

func TestRowsFollowTheirDefinition(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.start("CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a','b'), n INT)")
		f.stop()
		f.exec("INSERT INTO t VALUES (1, 'b', -1)", "DELETE FROM t", "ALTER TABLE t DROP n, ADD u INT UNSIGNED FIRST", "INSERT INTO t VALUES (4294967295, 2, 'a')",
			"SET NAMES latin1", "CREATE TABLE `caf\xe9` (id INT PRIMARY KEY, e ENUM('\xe9'))", "SET NAMES utf8mb4", "INSERT INTO café VALUES (1, 1)", "DROP TABLE t")
		f.resume()
		f.expect("begin", "t >1|b|-1", "commit", "begin", "t 1|NULL|NULL>", "commit", "alter t", "begin", "t >4294967295|2|a", "commit",
			"create café", "begin", "café >1|é", "commit", "drop t")
	}, both...)
}

func TestCreateSelectCanBeReadAgain(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.start()
		before := f.at
		f.exec("CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 id")
		f.expect("begin", "create t", "t >1", "commit")
		id := f.table("t").ID
		f.at = before
		f.resume()
		f.expect("begin", "t >1", "commit")
		equal(t, id, f.table("t").ID)
	}, both...)
}

func TestOnlineSchemaChange(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.start(plainTable, "CREATE TABLE _t_gho LIKE t")
		id := f.table("t").ID
		f.exec("ALTER TABLE _t_gho ADD n INT", "INSERT INTO _t_gho VALUES (1, 'a', NULL)", "RENAME TABLE t TO _t_del, _t_gho TO t", "INSERT INTO t VALUES (2, 'b', 3)")
		log := strings.Join(f.log(), "\n")
		equal(t, 1, strings.Count(log, ">"))
		mentions(t, log, "t >2|b|3")
		equal(t, id, f.table("t").ID)
	}, both...)
}

func TestSwapNeedsTheTracesOfATool(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		const swap = "RENAME TABLE t TO _t_old, _t_new TO t"
		f.start(plainTable)
		f.exec("CREATE TABLE _t_new LIKE t", "INSERT INTO _t_new VALUES (1, 'another row')")
		f.log()
		f.exec(swap)
		f.expect("drop _t_new", "recopy t: may not have the same rows", "create _t_old")

		f.exec("DROP TABLE _t_old", "CREATE TABLE _t_new LIKE t", "ALTER TABLE _t_new ADD n INT")
		for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
			f.exec("CREATE TRIGGER `pt_osc_" + event + "` AFTER " + event + " ON `{db}`.`t` FOR EACH ROW BEGIN DO 1; DELETE FROM `{db}`.`_t_new`; END")
		}
		f.log()
		f.resume()
		f.exec(swap)
		f.expect("drop _t_new", "alter t", "create _t_old")
	}, both...)
}

func TestTextThatReachesATableThroughATriggerWarns(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		f.config.Spec.Exclude = []string{"other"}
		f.open()
		f.start(plainTable, "CREATE TABLE other (id INT)", "CREATE TRIGGER pass AFTER INSERT ON other FOR EACH ROW INSERT INTO t VALUES (NEW.id, 'a')")
		f.exec("SET binlog_format = STATEMENT", "INSERT INTO other VALUES (1)")
		e := f.next()
		for e.Schema == nil {
			e = f.next()
		}
		mentions(t, e.Schema.Warning, f.name+".other was logged as text", "binlog_format=ROW")
	}, both...)
}

func TestUnloggedChangeLosesTheTable(t *testing.T) {
	alone(t, func(_ *testing.T, f *fixture) {
		f.global("binlog_row_metadata", "FULL")
		for alter, why := range map[string]string{
			"ADD n INT": "3 columns, not 2", "MODIFY v DECIMAL(9,3)": "number of digits", "MODIFY v INT": "logged as type", "RENAME COLUMN v TO w": "logged as w",
		} {
			f.start("DROP TABLE IF EXISTS t", "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(9,2))")
			f.exec("SET sql_log_bin = 0", "ALTER TABLE t "+alter, "SET sql_log_bin = 1", "INSERT INTO t (id) VALUES (1)", "INSERT INTO t (id) VALUES (2)")
			f.expect("begin", "lost t: "+why, "commit")
		}
		f.start("CREATE TABLE e (id INT PRIMARY KEY, v ENUM('😀', 'b'), s SET('😀', 'é'))")
		f.exec("INSERT INTO e VALUES (1, 1, 3)")
		f.bothPaths("e", "1|😀|😀,é")
		f.exec("SET sql_log_bin = 0", "CREATE TABLE u (id INT PRIMARY KEY)", "SET sql_log_bin = 1", "INSERT INTO u VALUES (1)", "INSERT INTO u VALUES (2)")
		f.expect("begin", "unknown", "commit")
	}, both...)
}

func TestStatementsAndPartialImagesHalt(t *testing.T) {
	alone(t, func(_ *testing.T, f *fixture) {
		f.config.Spec.Exclude = []string{"other"}
		f.open()
		f.start(plainTable, "CREATE TABLE other (id INT)", "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		f.exec("SET binlog_row_image = MINIMAL", "DELETE FROM t WHERE id = 2", "UPDATE t SET v = 'c'")
		f.expect("begin", "t 2|NULL>", "commit", "begin", "halt t: binlog_row_image=FULL", "commit")
		f.exec("SET binlog_format = STATEMENT", "INSERT INTO other SELECT 1")
		f.expect("begin", "commit") // with the one warning
		for _, format := range []string{"STATEMENT", "MIXED"} {
			f.exec("SET binlog_format = "+format, "INSERT INTO other SELECT 1", "UPDATE t SET v = '"+format+"' WHERE id = 1")
			f.expect("begin", "halt t: binlog_format", "commit")
		}
	}, both...)
}

func TestPartialJSON(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.start("CREATE TABLE t (y YEAR, id INT UNSIGNED PRIMARY KEY, a JSON, n INT, b JSON)")
		const document = `JSON_OBJECT('pad', REPEAT('x', 300), 'k', 'long enough', 'a "b".', JSON_ARRAY(1, 'two', JSON_OBJECT('z', 1), 4), 'é', 1.50, 'gone', REPEAT('y', 99))`
		from := f.coordinates()
		defer func() { mentions(t, f.events(from), "Update_rows_partial", "Transaction_payload") }()
		for _, compression := range []string{"OFF", "ON"} {
			f.exec("SET binlog_row_value_options = PARTIAL_JSON, binlog_transaction_compression = "+compression, "DELETE FROM t",
				"INSERT INTO t VALUES (2000, 4294967295, "+document+", 0, "+document+")")
			f.log()
			for _, set := range []string{
				`a = JSON_SET(a, '$.k', 'short', '$."é"', 2, '$."a \\"b\\"."[2].z', NULL)`,
				`b = JSON_REMOVE(b, '$.gone', '$."a \\"b\\"."[0]', '$."a \\"b\\"."[last]')`,
				`a = JSON_REPLACE(JSON_REMOVE(a, '$.gone'), '$."a \\"b\\"."[last - 2]', 7), b = JSON_SET(b, '$.k', JSON_ARRAY())`,
				`a = JSON_SET(a, '$.new', 1, '$."a \\"b\\"."[9]', 2, '$.k', 3)`,
				`a = JSON_SET(a, '$.k', 3), b = JSON_SET(b, '$.k', 4), n = n + 1`,
				`a = JSON_SET(a, '$.k', 5), b = NULL`,
			} {
				f.exec("UPDATE t SET " + set)
				equal(t, f.query("SELECT * FROM t"), f.written())
			}
		}
	}, dbserver.MySQL)
}

func TestMariaDBCompression(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		f.global("log_bin_compress", "ON")
		f.global("log_bin_compress_min_len", "10")
		f.start()
		from, long := f.coordinates(), strings.Repeat("a", 500)
		f.exec(plainTable, "BEGIN", "INSERT INTO t VALUES (1, '"+long+"')", "UPDATE t SET id = 2", "DELETE FROM t", "COMMIT",
			"SET binlog_alter_two_phase = ON", "ALTER TABLE t ADD n INT, ALGORITHM=COPY")
		f.expect("create t", "begin", "t >1|"+long, "t 1|NULL>2|"+long, "t 2|NULL>", "commit", "alter t")
		mentions(t, f.events(from), "Query_compressed", "Update_rows_compressed", "START ALTER")
	}, dbserver.MariaDB)
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The compressed transaction does not shrink to one frame, and the other has to be held back.
func TestLargeTransactionTakesLittleMemory(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		const rows = 1000
		f.start("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMBLOB) ENGINE=BLACKHOLE", "CREATE TABLE first (id INT PRIMARY KEY)")
		insert := "INSERT INTO t SELECT n, CONCAT(" + strings.Repeat("RANDOM_BYTES(1000), ", 20) + "REPEAT('a', 60000)) FROM " + numbers(3)
		for _, statements := range [][]string{
			{"SET binlog_transaction_compression = ON", "BEGIN", "INSERT INTO first VALUES (1)", insert, "COMMIT"},
			{"BEGIN", "INSERT INTO first VALUES (2)", "SAVEPOINT s", insert, "COMMIT"},
		} {
			f.exec(statements...)
			base, peak, written := heapBytes(), 0, 0
			for head := f.head(); !f.Reached(f.at, head); {
				if e := f.next(); e.Kind == source.Write && len(e.After) == 2 {
					equal(t, 106668, len(e.After[1].Text))
					if written++; written%100 == 1 {
						peak = max(peak, heapBytes()-base)
					}
				}
			}
			if equal(t, rows, written); peak > 40<<20 {
				t.Errorf("80 MB of rows took %d MB", peak>>20)
			}
		}
	}, dbserver.MySQL)
}

// With a write that cannot be undone, the log keeps the rows that are taken back. MySQL allows
// that only without GTIDs.
func testSavepoints(t *testing.T, f *fixture) {
	f.start("CREATE TABLE s LIKE t", "CREATE TABLE isam (id INT PRIMARY KEY) ENGINE=MyISAM")
	from := f.coordinates()
	f.exec("BEGIN", "INSERT INTO s VALUES (1, 'kept')", "SAVEPOINT `a b`", "INSERT INTO s VALUES (2, 'undone')", "SAVEPOINT b", "INSERT INTO isam VALUES (1)",
		"INSERT INTO s VALUES (3, 'undone')", "ROLLBACK TO `A b`", "INSERT INTO s VALUES (4, 'kept')", "SAVEPOINT b", "INSERT INTO s VALUES (5, 'undone')", "ROLLBACK TO b", "COMMIT")
	f.expect("begin", "isam >1", "commit", "begin", "s >1|kept", "s >4|kept", "commit")
	if f.maria { // later versions of MySQL cut them out
		mentions(t, f.events(from), "ROLLBACK TO")
	}
}

func TestSavepoints(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.exec(plainTable)
		testSavepoints(t, f)
	}, dbserver.MariaDB)
}

func TestLoggedRollback(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.start(plainTable)
		f.exec("SET binlog_format = MIXED", "BEGIN", "INSERT INTO t VALUES (1, LEFT(UUID(), 0))", "CREATE TEMPORARY TABLE scratch (id INT)", "ROLLBACK")
		f.expect("begin", "t >1|", "recopy t: rolled back", "commit")
	}, dbserver.MariaDB)
}

func (f *fixture) prepareXA(name string, id int) (decide func(verb string)) {
	conn, xid := f.connect(f.name), " '"+name+"'"
	f.execOn(conn, "XA START"+xid, fmt.Sprintf("INSERT INTO t VALUES (%d, '%s')", id, name), "XA END"+xid, "XA PREPARE"+xid)
	return func(verb string) { f.execOn(conn, "XA "+verb+xid) }
}

func testXA(t *testing.T, f *fixture) {
	f.start(plainTable)
	first := f.prepareXA("first", 1)
	f.exec("INSERT INTO t VALUES (2, 'plain')", "CREATE TABLE u (id INT PRIMARY KEY)")
	second, third, done := f.prepareXA("second", 3), f.prepareXA("third", 4), f.prepareXA("done", 5)
	done("COMMIT")
	f.expect("begin", "t >2|plain", "commit", "create u", "begin", "t >5|done", "commit")
	mentions(t, f.at, restartMark)

	f.resume()
	second("ROLLBACK")
	first("COMMIT")
	f.expect("begin", "t >1|first", "commit")
	f.resume()
	third("COMMIT")
	f.exec("XA START 'x'", "INSERT INTO t VALUES (6, 'one phase')", "XA END 'x'", "XA COMMIT 'x' ONE PHASE")
	f.expect("begin", "t >4|third", "commit", "begin", "t >6|one phase", "commit")
	equal(t, false, strings.Contains(string(f.at), restartMark))

	f.exec("DROP TABLE u")
	early := f.prepareXA("early", 7)
	f.start()
	early("COMMIT")
	f.expect("begin", "recopy t: XA", "commit")
}

func TestXA(t *testing.T) { alone(t, testXA, both...) }

func TestIdleSourceAndStalledConsumer(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		f.global("net_write_timeout", "1")
		f.start("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)")
		at, began := f.at, time.Now()
		e := f.next()
		equal(t, source.Commit, e.Kind)
		equal(t, true, f.Reached(e.Position, at) && f.Reached(at, e.Position) && !e.Time.Before(began))

		f.exec("INSERT INTO t SELECT n, REPEAT('a', 150000) FROM " + numbers(2)) // more than the sockets hold
		time.Sleep(2500 * time.Millisecond)
		equal(t, 100, len(f.written()))

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		refused(t, context.Canceled, f.reader.Read(ctx, new(source.Page)))
	}, dbserver.MariaDB)
}

func TestStaleWorkerLeavesItsSuccessorAlone(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		stale := f.Source
		f.config.Epoch++
		f.open()
		f.start(plainTable)
		old, err := stale.Stream(f.ctx(), f.at, f.tables)
		must(t, err)
		defer old.Close()
		must(t, old.Read(f.ctx(), new(source.Page)))
		must(t, errOf(f.Check(f.ctx())))
		f.exec("INSERT INTO t VALUES (1, 'a')")
		f.expect("begin", "t >1|a", "commit")
	}, both...)
}
