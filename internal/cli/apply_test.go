package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

// shopPair is two clusters, of which the source has the table t in the database shop.
func shopPair(t *testing.T) *trial.Pair {
	pair, err := trial.StartPair(t.Context(), sandbox.Options{}, "shop")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pair.Close() })
	err = pair.Exec(t.Context(), `CREATE TABLE t (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`, "INSERT INTO t VALUES (1)")
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

// urlOf names only a cluster's SQL port.
func urlOf(s trial.Side, database string) string {
	return fmt.Sprintf("doris://root@%s:%d/%s", s.Host, s.QueryPort, database)
}

// notepad saves a file as Windows does.
func notepad(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "jobs.yaml")
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestApplyMakesTheJobsThoseOfAFile(t *testing.T) {
	t.Parallel()
	pair, o := shopPair(t), newOperator(t)
	entry := func(name, more string) string {
		return fmt.Sprintf("- name: %s\n  from: %s\n  to: %s\n  %s\n", name, urlOf(pair.Source, "shop"), urlOf(pair.Target, name), more)
	}
	file := func(entries ...string) string { return notepad(t, "jobs:\n"+strings.Join(entries, "")) }
	a, b := entry("a", "storage_medium: HDD # not the source's"), entry("b", `copy_batch_tables: "7"`)

	o.expect(`\+ create a\n.*storage_medium: hdd\n.*\+ create b\n.*copy_batch_tables: 7\n.*2 to create.*dry run.*exit 0`, "apply", "-f", file(a, b), "--dry-run")
	o.expect(`jobs.yaml: line 9: unknown key "exlude"; did you mean "exclude"\?\nexit 1`, "apply", "-f", file(a, entry("b", "exlude: [x]")))
	o.expect(`the job a is declared twice.*exit 1`, "apply", "-f", file(a), "-f", file(a))
	o.expect(`declares no job.*exit 1`, "apply", "-f", file(), "--prune", "--yes")
	o.expect(`nothing was done:\njob b: stall_after is invalid.*job c: storage_medium is invalid.*exit 1`,
		"apply", "-f", file(a, entry("b", "stall_after: 5"), entry("c", "storage_medium: tape")))
	o.expect(`There are no jobs`, "list")

	o.expect(`Created the job a.*Created the job b.*exit 0`, "apply", "-f", file(a, b))
	o.expect(`has caught up.*exit 0`, "wait", "b", "--caught-up")
	o.expect(fmt.Sprintf(`rpc_port=%d".*rpc_port=%d"`, pair.Source.RPCPort, pair.Target.RPCPort), "status", "a", "--settings")
	o.expect(`^0 to create, 0 to update, 0 to delete, 2 unchanged.\nexit 0`, "apply", "-f", file(a+"  stall_after: 30s\n", b))
	o.expect(`holds a password of the job a.*source.password: \(none\) -> \*+\n.*exit 0`, "apply", "--dry-run", "-f", file(a+"  source: {password: SECRET}\n"))
	o.expect(`exclude: \(none\) -> \["t"\].*Warning: the job a sets aside.*add --yes.*exit 1`, "apply", "-f", file(a+"  exclude: [t]\n"))
	o.expect(`cannot name another database.*exit 1`, "apply", "-f", file(strings.Replace(a, "/a\n", "/z\n", 1)))

	changed := file(entry("a", "stall_after: 2m"))
	o.expect(`~ update a\n +stall_after: 30s -> 2m0s\n +storage_medium: hdd -> adaptive\n.*add --yes.*exit 1`, "apply", "-f", changed)
	o.expect(`"dry_run": true.*"action": "update".*"action": "delete".*exit 0`, "apply", "-f", changed, "--prune", "--dry-run", "--json")
	o.expect(`Updated the job a.\nexit 0`, "apply", "-f", changed, "--yes")
	o.expect(`"stall_after": "2m0s"`, "status", "a", "--settings")
	o.expect(`- delete b\n.*1 to delete, 1 unchanged.*add --yes.*exit 1`, "apply", "-f", changed, "--prune")
	o.expect(`Deleted the job b.\nexit 0`, "apply", "-f", changed, "--prune", "--yes")
	o.expect(`^NAME[^\n]*\na [^\n]*\nexit 0`, "list")

	login := func(password string) string { return file(a + "  source: {password: " + password + "}\n") }
	o.expect(`Updated the job a.\nexit 0`, "apply", "-f", login("SECRET"), "--yes")
	o.expect(`0 to update, 0 to delete, 1 unchanged.\nexit 0`, "apply", "-f", login("SECRET"))
	o.expect(`source.password: \*+ -> \*+\n.*add --yes.*exit 1`, "apply", "-f", login("SECRET2"))
}

func TestPruningSparesTheWayBack(t *testing.T) {
	jobs := []job.Summary{
		{Name: "a", ReversedBy: "b"}, {Name: "b", ReversedBy: "c"}, {Name: "c"},
		{Name: "home"}, {Name: "spent", ReversedBy: "home"}, {Name: "other"},
	}
	want := []job.Change{{Name: "spent", Action: job.Deleted}, {Name: "other", Action: job.Deleted}}
	if got := pruned(jobs, []string{"a", "home", "new"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
