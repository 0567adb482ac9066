package dbserver

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

var recipes = map[Kind]func(ctx context.Context, s *Server, port int) (recipe, error){MySQL: mySQL, MariaDB: mySQL, Postgres: postgres}

func mySQL(ctx context.Context, s *Server, port int) (recipe, error) {
	server, err := Find(ctx, s.Kind, map[Kind]string{MySQL: "mysqld", MariaDB: "mariadbd"}[s.Kind])
	if err != nil {
		return recipe{}, err
	}
	options := []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir, "--innodb-use-native-aio=0"}
	r := recipe{
		files: map[string]string{"init.sql": fmt.Sprintf("SET sql_log_bin = 0;\nCREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", User, s.Password)},
		setUp: slices.Concat([]string{server}, options, []string{"--initialize-insecure"}),
		run: slices.Concat([]string{server}, options, []string{
			"--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket=socket", "--init-file=" + s.path("init.sql"),
			"--skip-name-resolve", "--loose-mysqlx=OFF", "--max-connections=500",
			"--log-bin=binlog", "--server-id=1", "--loose-binlog-format=ROW", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2",
		}),
		stop: os.Kill,
	}
	if s.Kind == MariaDB {
		installer, err := Find(ctx, MariaDB, "mariadb-install-db")
		r.setUp = slices.Concat([]string{installer}, options, []string{"--skip-test-db", "--skip-name-resolve"})
		return r, err
	}
	r.run = append(r.run, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	return r, nil
}

func postgres(ctx context.Context, s *Server, port int) (recipe, error) {
	initdb, err := Find(ctx, Postgres, "initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	return recipe{
		files: map[string]string{"password": s.Password},
		setUp: []string{initdb, "-D", "data", "--no-sync", "--locale=C", "--encoding=UTF8", "--auth=scram-sha-256", "--username=" + User, "--pwfile=password"},
		run: []string{
			filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", "", "-N", "300",
			"-c", "dynamic_shared_memory_type=mmap", "-c", "fsync=off", "-c", "wal_level=logical", "-c", "max_replication_slots=100", "-c", "max_wal_senders=100",
		},
		stop: syscall.SIGQUIT,
	}, err
}

// Missing is the error for a kind of server that is not installed. A test is skipped for
// it, unless DORISYNC_NO_SKIP is set, in which case the error is an ordinary one.
type Missing Kind

func (m Missing) Error() string {
	return fmt.Sprintf("no %s server is installed; `make test` installs one", string(m))
}

// Find looks for a program in the folders of DORISYNC_SERVERS, on the PATH, and where
// Debian puts it.
func Find(ctx context.Context, kind Kind, program string) (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("DORISYNC_SERVERS")), filepath.SplitList(os.Getenv("PATH")), debian, []string{"/usr/sbin"}) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && (kind != MySQL || !isMariaDB(ctx, path)) {
			return filepath.Abs(path)
		}
	}
	if os.Getenv("DORISYNC_NO_SKIP") != "" {
		return "", fmt.Errorf("DORISYNC_NO_SKIP is set, and %s", Missing(kind).Error())
	}
	return "", Missing(kind)
}

// isMariaDB sees through the name mysqld, which MariaDB also answers to.
func isMariaDB(ctx context.Context, server string) bool {
	version, _ := exec.CommandContext(ctx, server, "--version").Output() // one that fails here fails again at its start
	return bytes.Contains(version, []byte("MariaDB"))
}
