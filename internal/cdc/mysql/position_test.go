package mysql

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
)

const stranger = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func TestReached(t *testing.T) {
	for _, c := range []struct {
		at, goal source.Position
		want     bool
	}{
		{"gtid=0-1-5,1-1-2", "gtid=0-2-5", true},
		{"gtid=0-1-5", "gtid=0-1-4,1-1-1", false},
		{"gtid=0-1-5 xa-from gtid=0-1-1", "gtid=0-1-5", true},
		{"gtid=0-1-5", "gtid=", true},
		{"gtid=" + stranger + ":1-5", "gtid= file=b.000001:4 server=a", true},
		{"gtid=" + stranger + ":1-5 file=b.000009:4 server=a", "gtid=" + stranger + ":1-6 file=b.000001:4 server=a", false},
		{"file=b.1000000:4 server=a", "gtid=" + stranger + ":1 file=b.999999:900 server=a", true},
		{"file=b.000002:99 server=a", "file=b.000002:100 server=a", false},
		{"file=b.000002:4 server=a", "file=b.000001:4 server=b", false},
		{"nonsense", "gtid=", false},
	} {
		if got := new(database).Reached(c.at, c.goal); got != c.want {
			t.Errorf("Reached(%q, %q) = %v", c.at, c.goal, got)
		}
	}
}

func TestOffsetPassesFourGigabytes(t *testing.T) {
	p := progress{read: coordinates{offset: 1<<32 - 10}}
	for _, end := range []uint32{0, 20, 0} { // MariaDB 11.4 gives none inside a transaction
		p.pass(end)
	}
	equal(t, 1<<32+20, p.read.offset)
}

func TestEventsThatHideRowsStopTheReader(t *testing.T) {
	r := new(reader)
	refused(t, source.ErrGap, r.handle(binlog.Event{Type: binlog.Incident}))
	r.txn.open = true
	mentions(t, r.handle(binlog.Event{Type: 99}), "unknown type 99")
}

func (f *fixture) coordinates() string {
	statement := "SHOW BINARY LOG STATUS"
	if f.maria || f.version() < 80200 {
		statement = "SHOW MASTER STATUS"
	}
	status := strings.Split(f.query(statement)[0], "|")
	return status[0] + ":" + status[1]
}

// events shows that a server has really logged what a test is about.
func (f *fixture) events(from string) []string {
	file, offset, _ := strings.Cut(from, ":")
	return f.query("SHOW BINLOG EVENTS IN '" + file + "' FROM " + offset)
}

func TestEstablish(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		f.start(plainTable)
		coordinates := f.coordinates()
		givens := []string{coordinates, string(f.at), f.query(map[bool]string{false: "SELECT @@GLOBAL.gtid_executed", true: "SELECT @@gtid_binlog_pos"}[f.maria])[0]}
		f.exec("INSERT INTO t VALUES (1, 'a')", "FLUSH BINARY LOGS", "INSERT INTO t VALUES (2, 'b')", "FLUSH BINARY LOGS")
		for _, given := range givens {
			var err error
			f.at, err = f.Establish(f.ctx(), given)
			must(t, err)
			f.resume()
			equal(t, []string{"1|a", "2|b"}, f.written())
		}

		file, _, _ := strings.Cut(coordinates, ":")
		for _, given := range []string{"yesterday", "gtid=x", "binlog.999999:4", coordinates + "0000", file + ":5", stranger + ":1", "7-7-7"} {
			mentions(t, errOf(f.Establish(f.ctx(), given)), given)
		}
		events := f.events(coordinates)
		begin := slices.IndexFunc(events, func(e string) bool { return strings.Contains(e, "|Gtid|") })
		for _, inside := range events[begin+1 : begin+5] { // up to its commit
			refused(t, errInside, errOf(f.Establish(f.ctx(), file+":"+strings.Split(inside, "|")[1])))
		}
	}, both...)
}

func TestTaggedGTIDs(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.needs(80300)
		f.start(plainTable)
		foreign := fmt.Sprintf("ffeeddcc-bbaa-9988-7766-%012x:b:5000000000", rand.Uint32()) // the server skips one that it has seen
		f.exec("SET gtid_next = 'AUTOMATIC:my_tag'", "INSERT INTO t VALUES (1, 'a')",
			"SET gtid_next = '"+foreign+"'", "INSERT INTO t VALUES (2, 'b')", "SET gtid_next = 'AUTOMATIC'")
		equal(t, []string{"1|a", "2|b"}, f.written())
		mentions(t, f.at, ":my_tag:1", foreign)
		f.resume()
		f.exec("INSERT INTO t VALUES (3, 'c')")
		equal(t, []string{"3|c"}, f.written())
	}, dbserver.MySQL)
}

// purge rotates the log, and returns once the server has let go of the old files.
func (f *fixture) purge() {
	f.stop()
	f.exec("FLUSH BINARY LOGS")
	must(f.t, poll(f.ctx(), time.Minute, func() (bool, error) {
		file, _, _ := strings.Cut(f.coordinates(), ":")
		f.exec("PURGE BINARY LOGS TO '" + file + "'")
		return len(f.query("SHOW BINARY LOGS")) == 1, nil
	}))
}

func testPurge(t *testing.T, f *fixture) {
	f.start("CREATE TABLE purged (id INT PRIMARY KEY)")
	f.exec("INSERT INTO purged VALUES (1)")
	f.purge()
	refused(t, source.ErrGap, errOf(f.Stream(f.ctx(), f.at, f.tables)))

	var err error
	f.at, err = f.Establish(f.ctx(), "")
	must(t, err)
	f.resume()
	f.exec("INSERT INTO purged VALUES (2)")
	equal(t, []string{"2"}, f.written())
}

func TestPurgedLog(t *testing.T) { alone(t, testPurge, both...) }

func TestPurgedPrepare(t *testing.T) {
	alone(t, func(_ *testing.T, f *fixture) {
		f.start(plainTable)
		decide := f.prepareXA("slow", 1)
		f.expect()
		f.purge()
		f.resume()
		decide("COMMIT")
		f.expect("begin", "recopy t: XA", "commit")
	}, dbserver.MySQL)
}

func TestServerThatLacksWhatWasRead(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.survey()
		more := map[bool]string{false: stranger + ":1-5,", true: "9-9-9,"}[f.maria]
		for _, at := range []string{strings.Replace(string(f.at), "gtid=", "gtid="+more, 1), "file=binlog.000001:4 server=" + stranger, "gtid=0-1-999999999"} {
			refused(t, source.ErrGap, errOf(f.Stream(f.ctx(), source.Position(at), nil)))
		}
	}, both...)
}

// The replica also ignores the case of names, and filters its log.
func TestFailover(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		replica, err := dbserver.Start(t.Context(), dbserver.MariaDB, "--server-id=2", "--log-slave-updates", "--lower-case-table-names=1", "--binlog-ignore-db=mysql")
		must(t, err)
		t.Cleanup(func() { must(t, replica.Close()) })
		promoted := &fixture{t: t, server: replica, name: f.name}
		promoted.admin = promoted.connect("")
		promoted.exec("SET sql_log_bin = 0", "CREATE DATABASE {db} CHARACTER SET utf8mb4", "USE {db}", "CREATE USER {db} IDENTIFIED BY '"+f.config.Spec.Source.Password+"'",
			"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {db}", "SET sql_log_bin = 1", "SET GLOBAL gtid_slave_pos = '"+f.query("SELECT @@gtid_binlog_pos")[0]+"'",
			fmt.Sprintf("CHANGE MASTER TO master_host = '127.0.0.1', master_port = %d, master_user = '{db}', master_password = '%s', master_use_gtid = slave_pos",
				f.config.Spec.Source.QueryPort, f.config.Spec.Source.Password), "START SLAVE")

		f.start(plainTable)
		f.exec("INSERT INTO t VALUES (1, 'read')")
		equal(t, []string{"1|read"}, f.written())
		f.exec("INSERT INTO t VALUES (2, 'unread')")
		promoted.exec("DO MASTER_GTID_WAIT('"+f.query("SELECT @@gtid_binlog_pos")[0]+"', 100)", "STOP SLAVE", "ALTER TABLE T ADD n INT", "INSERT INTO T VALUES (3, 'new', 4)")

		f.config.Spec.Source.QueryPort, f.config.Spec.Source.Database = int(netip.MustParseAddrPort(replica.Addr).Port()), strings.ToUpper(f.name)
		f.open()
		f.resume()
		f.expect("begin", "t >2|unread", "commit", "alter t", "begin", "t >3|new|4", "commit")
		equal(t, 3, len(f.copy("t", source.Chunk{Seen: f.at})))

		warnings, err := f.Check(f.ctx())
		must(t, err)
		mentions(t, warnings, "binlog-ignore-db")
		f.config.Spec.Source.Database, f.config.Spec.Include = "mysql", []string{"db"}
		f.open()
		mentions(t, errOf(f.Check(f.ctx())), "leaves out the database mysql")
		f.stop()
	}, dbserver.MariaDB)
}

// testSeen has a commit wait between the log and its table.
func testSeen(t *testing.T, f *fixture) {
	f.start("CREATE TABLE seen (id INT PRIMARY KEY)")
	if f.maria { // for a replica that never answers
		f.global("rpl_semi_sync_master_wait_point", "AFTER_SYNC")
		f.global("rpl_semi_sync_master_timeout", "500")
		f.global("rpl_semi_sync_master_enabled", "ON")
	} else {
		f.exec("SET GLOBAL binlog_group_commit_sync_delay = 500000")
		defer f.exec("SET GLOBAL binlog_group_commit_sync_delay = 0")
	}
	done, writer := make(chan error), f.connect(f.name)
	go func() { done <- errOf(writer.ExecContext(t.Context(), "INSERT INTO seen VALUES (1)")) }()
	f.readTo(source.Write)
	equal(t, []string{"1"}, f.copy("seen", source.Chunk{Seen: f.next().Position}))
	must(t, <-done)
}

func TestCopyWaitsForWhatTheLogHasShown(t *testing.T) { alone(t, testSeen, both...) }

func TestWithoutGTIDs(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		withGTIDs := f.head()
		f.exec("SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = OFF", "SET GLOBAL enforce_gtid_consistency = OFF")
		turnOn := func() {
			f.exec("SET GLOBAL enforce_gtid_consistency = ON", "SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = ON")
		}
		defer func() {
			turnOn()
			f.exec("INSERT INTO seen VALUES (9)") // the job keeps to files
			equal(t, []string{"9"}, f.written())
			equal(t, true, strings.HasPrefix(string(f.at), "file="))
		}()
		refused(t, source.ErrGap, errOf(f.Stream(f.ctx(), withGTIDs, nil)))
		warnings, err := f.Check(f.ctx())
		must(t, err)
		mentions(t, warnings, "gtid_mode")
		testXA(t, f)
		testSavepoints(t, f)
		testPurge(t, f)
		testSeen(t, f)

		// A server that is never quiet leaves only the locks to wait for.
		busy, writer := f.connect(f.name), f.connect(f.name)
		f.execOn(busy, "SET gtid_next = 'ANONYMOUS'")
		defer f.execOn(busy, "ROLLBACK", "SET gtid_next = 'AUTOMATIC'")
		f.execOn(writer, "BEGIN", "INSERT INTO seen VALUES (2)")
		f.open()
		done := make(chan error)
		go func() {
			waits := func() (bool, error) {
				return f.query("SELECT COUNT(*) FROM performance_schema.data_lock_waits")[0] != "0", nil
			}
			done <- errors.Join(poll(t.Context(), time.Minute, waits), errOf(writer.ExecContext(t.Context(), "COMMIT")))
		}()
		equal(t, []string{"1", "2"}, f.copy("seen", source.Chunk{Seen: f.at}))
		must(t, <-done)
		f.log()
	}, dbserver.MySQL)
}
