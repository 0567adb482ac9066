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

var recipes = map[Kind]func(ctx context.Context, s *Server, port int) (recipe, error){MySQL: mySQL, Postgres: postgres}

func mySQL(ctx context.Context, s *Server, port int) (recipe, error) {
	server, err := find(MySQL, "mariadbd", "mysqld")
	if err != nil {
		return recipe{}, err
	}
	version, err := exec.CommandContext(ctx, server, "--version").Output()
	if err != nil {
		return recipe{}, fmt.Errorf("%s: %w", server, err)
	}
	options := []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir, "--innodb-use-native-aio=0"}
	r := recipe{
		files: map[string]string{"init.sql": fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", User, s.Password)},
		setUp: slices.Concat([]string{server}, options, []string{"--initialize-insecure"}),
		run: slices.Concat([]string{server}, options, []string{
			"--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket=socket", "--init-file=" + s.path("init.sql"),
			"--skip-name-resolve", "--loose-mysqlx=OFF", "--max-connections=500",
		}),
		stop: os.Kill,
	}
	if bytes.Contains(version, []byte("MariaDB")) {
		installer, err := find(MySQL, "mariadb-install-db")
		r.setUp = slices.Concat([]string{installer}, options, []string{"--skip-test-db", "--skip-name-resolve"})
		return r, err
	}
	return r, nil
}

func postgres(_ context.Context, s *Server, port int) (recipe, error) {
	initdb, err := find(Postgres, "initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	return recipe{
		files: map[string]string{"password": s.Password},
		setUp: []string{initdb, "-D", "data", "--no-sync", "--locale=C", "--encoding=UTF8", "--auth=scram-sha-256", "--username=" + User, "--pwfile=password"},
		run: []string{
			filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", "", "-N", "300",
			"-c", "dynamic_shared_memory_type=mmap",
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

// find looks for a program in the folders of DORISYNC_SERVERS, on the PATH, and where
// Debian puts it.
func find(kind Kind, programs ...string) (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("DORISYNC_SERVERS")), filepath.SplitList(os.Getenv("PATH")), debian, []string{"/usr/sbin"}) {
		for _, program := range programs {
			if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
				return filepath.Abs(path)
			}
		}
	}
	if os.Getenv("DORISYNC_NO_SKIP") != "" {
		return "", fmt.Errorf("DORISYNC_NO_SKIP is set, and %s", Missing(kind).Error())
	}
	return "", Missing(kind)
}
