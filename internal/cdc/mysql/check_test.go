package mysql

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

func TestCheckNamesGrants(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.exec(plainTable, "INSERT INTO t VALUES (1, 'a')")
		warnings, err := f.Check(f.ctx())
		must(t, err)
		equal(t, nil, warnings)

		f.exec("REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM {db}")
		f.open()
		mentions(t, errOf(f.Check(f.ctx())), "GRANT REPLICATION SLAVE", map[bool]string{false: "GRANT REPLICATION CLIENT", true: "GRANT BINLOG MONITOR"}[f.maria])

		f.config.Spec.CDC.Start = job.StartSnapshot
		f.open()
		must(t, errOf(f.Check(f.ctx())))
		f.survey()
		equal(t, []string{"1|a"}, f.copy("t", source.Chunk{Seen: f.head()}))

		f.exec("REVOKE SELECT ON {db}.* FROM {db}")
		f.open()
		mentions(t, errOf(f.Check(f.ctx())), "GRANT SELECT ON `"+f.name+"`.*")
		f.exec("CREATE TABLE u LIKE t", "GRANT SELECT ON u TO {db}", "GRANT SELECT (id) ON t TO {db}")
		f.open()
		f.survey()
		mentions(t, f.table("t").Problem, "GRANT SELECT")
		equal(t, "", f.table("u").Problem)
	}, both...)
}

func TestCheckNamesSettings(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		f.exec(plainTable, "CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
			"CREATE TABLE isam (id INT PRIMARY KEY) ENGINE=MyISAM", "CREATE TABLE merged (id INT PRIMARY KEY) ENGINE=MERGE UNION=(isam)", "CREATE TABLE _t_old LIKE t")
		f.global("binlog_format", "MIXED")
		f.global("binlog_row_image", "NOBLOB")
		f.global("binlog_expire_logs_seconds", "7200")
		warnings, err := f.Check(f.ctx())
		mentions(t, err, "binlog_format is MIXED", "binlog_row_image is NOBLOB")
		mentions(t, warnings, "child has a foreign key that cascades from t", "isam uses the engine", "merged uses the engine mrg_myisam", "_t_old is named like")
		retention, err := f.Retention(f.ctx(), f.head())
		must(t, err)
		equal(t, source.Retention{Lifetime: 2 * time.Hour}, retention)
	}, both...)
}

// The server also keeps its names in lower case.
func TestCheckOfAServerWithNoLog(t *testing.T) {
	shared(t, dbserver.MariaDB)
	t.Parallel()
	server, err := dbserver.Start(t.Context(), dbserver.MariaDB, "--skip-log-bin", "--lower-case-table-names=1")
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	f := newFixture(t, server)
	f.exec("CREATE TABLE Orders (id INT PRIMARY KEY)", "INSERT INTO ORDERS VALUES (1)")
	mentions(t, errOf(f.Check(f.ctx())), "start it with log_bin")

	f.config.Spec.CDC.Start = job.StartSnapshot
	f.open()
	must(t, errOf(f.Check(f.ctx())))
	f.survey()
	equal(t, []string{"1"}, f.copy("orders", source.Chunk{}))

	f.config.Spec.Exclude, f.config.Spec.CDC.Tables = []string{"Secret*"}, map[string]job.TableOptions{"Orders": {}}
	f.open()
	mentions(t, errOf(f.Check(f.ctx())), "write it as secret*", "write it as orders")
}

func TestCheckOfAReplicaThatDoesNotLog(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		// Its source is itself, and is never asked.
		f.exec(fmt.Sprint("CHANGE MASTER TO master_host = '127.0.0.1', master_port = ", f.config.Spec.Source.QueryPort), "START SLAVE SQL_THREAD")
		defer f.exec("STOP SLAVE", "RESET SLAVE ALL")
		mentions(t, errOf(f.Check(f.ctx())), "start it with log_slave_updates")
	}, dbserver.MariaDB)
}

func TestLogin(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		from := &f.config.Spec.Source
		f.exec("ALTER USER {db} REQUIRE SSL")
		err := errOf(f.Check(f.ctx()))
		mentions(t, err, "Access denied")
		equal(t, false, strings.Contains(err.Error(), from.Password))

		from.TLS.Mode = job.TLSVerifyFull
		f.open()
		mentions(t, errOf(f.Check(f.ctx())), "certificate")

		from.TLS.Mode = job.TLSRequire
		f.open()
		f.start(plainTable)
		f.exec("INSERT INTO t VALUES (1, 'a')")
		f.bothPaths("t", "1|a")
	}, dbserver.MySQL)
}

func TestKilledConnections(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.start(plainTable)
		for _, id := range f.query("SELECT id FROM information_schema.processlist WHERE user = '{db}'") {
			f.exec("KILL " + id)
		}
		var err error
		for err == nil {
			err = f.reader.Read(f.ctx(), new(source.Page))
		}
		equal(t, false, errors.Is(err, source.ErrGap))
		f.exec("INSERT INTO t VALUES (1, 'a')")
		f.resume()
		f.bothPaths("t", "1|a")
	}, both...)
}

func TestPortOfAnotherKindOfServer(t *testing.T) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			_, _ = conn.Write([]byte{0, 0, 0, 0})
			_ = conn.Close()
		}
	}()
	from := job.Endpoint{Host: "127.0.0.1", QueryPort: l.Addr().(*net.TCPAddr).Port}
	mentions(t, errOf(Open(source.Config{Spec: job.Spec{Source: from, CDC: &job.CDC{}}}).Check(t.Context())), "check the port")
}
