package cli

import (
	"strconv"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

func TestDemoStreamsAUsersDatabaseAndLeavesNoSlot(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a server")
	}
	t.Parallel()
	server, err := dbserver.Start(t.Context(), dbserver.Postgres)
	dbserver.Require(t, err)
	t.Cleanup(func() { _ = server.Close() })
	from := server.NewURL()
	from.Path = "/postgres"
	write := func(statements ...string) {
		t.Helper()
		if err := server.Transact(t.Context(), from.String(), statements...); err != nil {
			t.Fatal(err)
		}
	}
	write("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE bare (id int)", "CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")

	r := startDemoWith(t, "--from", from.String(), "--exclude", "other")
	r.expect(`bare.*key`)
	printed := r.expect(`query +mysql -h (\S+) -P (\d+) -u root (\w+)$`)
	r.expect(`1 streaming`)
	write("INSERT INTO t VALUES (2), (3)")
	r.expect(`changes loaded: 2 +lag: 0s`)
	port, _ := strconv.Atoi(printed[1]) // the pattern has only digits there
	db, err := compare.Address{Host: printed[0], QueryPort: port}.SQL(printed[2], nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var sum int
	if err := db.QueryRowContext(t.Context(), "SELECT SUM(id) FROM t").Scan(&sum); err != nil || sum != 6 {
		t.Fatalf("the sandbox's rows add up to %d: %v", sum, err)
	}

	r.interrupt()
	if err := r.wait(); err != nil || strings.Contains(r.printed.String(), server.Password) {
		t.Fatalf("the demo failed, or printed the password: %v", err)
	}
	write("DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_replication_slots) AND NOT EXISTS (SELECT FROM pg_publication); END $$")
}

func TestDemoRefusesWhatItCannotStream(t *testing.T) {
	for want, args := range map[string][]string{"need --from": {"--include", "t"}, "give a mysql://": {"--from", "doris://u@h/d"}} {
		if err := startDemoWith(t, args...).wait(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", args, err, want)
		}
	}
}
