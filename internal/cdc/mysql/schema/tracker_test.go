package schema

import (
	"reflect"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// withTables follows the database db, with the tables t and u.
func withTables(t testing.TB, scope Scope) *follower {
	f := newFollower(t, scope)
	f.apply("CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(5), e ENUM('x'))")
	f.apply("CREATE TABLE u (id INT NOT NULL UNIQUE)")
	return f
}

func (f *follower) expect(text, want string) {
	f.t.Helper()
	out := f.apply(text)
	if got := summary(out); got != strings.TrimPrefix(want, "-") {
		f.t.Errorf("%.200s\ngot %q, want %q: %+v", text, got, want, out.Alteration)
	}
}

func TestScripts(t *testing.T) {
	titles, scripts := readScripts(t, "testdata/log.txt")
	for _, title := range titles {
		t.Run(title, func(t *testing.T) {
			f := withTables(t, newScope(mysql8, "db"))
			f.kept = f.tracker()
			for _, s := range scripts[title] {
				f.expect(s.text, s.want)
			}
		})
	}
}

func TestWhatIsNotUnderstoodLosesItsTable(t *testing.T) {
	for _, text := range []string{
		"ALTER TABLE t ADD a INT",
		"ALTER TABLE t DROP nothing",
		"ALTER TABLE t ADD b INT AFTER nothing",
		"ALTER TABLE t ADD b QUATERNION",
		"ALTER TABLE t ADD b INT SPARKLING",
		"ALTER TABLE t ADD b VARCHAR(70000)",
		"ALTER TABLE t ADD b ENUM('中') CHARSET latin1",
		"ALTER TABLE t ADD b INT COMMENT 'open",
		"ALTER TABLE t ADD b INT /* open",
		"ALTER TABLE t MODIFY a INT, MODIFY a BIGINT",
		"ALTER TABLE t CONVERT TO CHARSET utf16",
		"ALTER TABLE t ADD UNIQUE (nothing)",
		"ALTER TABLE other.v CONVERT TABLE t TO PARTITION p",
		"ALTER TABLE t " + strings.Repeat("FORCE, ", 1e4),
		"CREATE TABLE t (id INT PRIMARY KEY)",
		"RENAME TABLE x TO t",
		"SHRED db.t",
	} {
		f := withTables(t, newScope(maria10, "db"))
		f.kept = f.tracker()
		if got := summary(f.apply(text)); !strings.HasPrefix(got, "lose t") || f.kept.Lookup("db", "t") != nil || f.kept.Lookup("db", "u") == nil {
			t.Errorf("%.80s: got %q", text, got)
		}
	}
}

func TestReplayedCreateIsNoChange(t *testing.T) {
	f := newFollower(t, newScope(mysql8, "db"))
	const text = "CREATE TABLE `t` (`id` int NOT NULL, PRIMARY KEY (`id`)) START TRANSACTION"
	f.expect(text, "create t")
	f.count--
	f.expect(text, "-")
}

func TestSessionsAndServers(t *testing.T) {
	f := withTables(t, newScope(NewServer("5.7.44-log", 1), "db"))
	f.session.SQLMode = modeANSIQuotes
	f.expect(`ALTER TABLE "DB"."T" ADD "b""" INT`, "alter t")
	f.expect("CREATE TABLE Mixed (id INT KEY)", "create mixed")
	f.session.Database = "other"
	f.expect("DROP TABLE t", "-")
	f.expect("ALTER DATABASE db CHARACTER SET latin1", "-")
	f.kept = f.tracker()
	f.expect("ALTER SCHEMA db DEFAULT COLLATE = latin1_bin", "-")
	f.expect("CREATE TABLE db.v (a CHAR(1) KEY)", "create v")
	if got := f.kept.Lookup("Db", "V").Columns[0].Charset; got != latin1 {
		t.Errorf("the new column is in %s", got)
	}
	f.session.SQLMode = modeOracle
	f.expect("ALTER TABLE db.t ADD d DATE", "lose t")
	if a := f.kept.Lose(f.kept.Lookup("db", "u"), "why"); summary(Outcome{Alteration: a}) != "lose u" || len(f.kept.Tables()) != 2 {
		t.Errorf("Lose has given %+v", a)
	}
}

func TestTableJob(t *testing.T) {
	scope := newScope(mysql8, "db")
	scope.Spec.Source.Table, scope.Spec.Exclude = "t", nil
	for name, want := range map[string]bool{"t": true, "u": false, "_t_gho": true, "___t_new": true, "_t_20260102030405_del": true, "_u_gho": false, "t_new": false} {
		if scope.Tracks(name) != want {
			t.Errorf("Tracks(%q) is not %v", name, want)
		}
	}
}

func TestShadowsOfOtherNames(t *testing.T) {
	scope := newScope(mysql8, "db")
	scope.Spec.CDC.ShadowTables = []string{"lhmn_{table}", "lhma_{table}"}
	f := withTables(t, scope)
	f.expect("CREATE TABLE _t_new LIKE t", "create _t_new")
	f.expect("CREATE TABLE lhmn_t LIKE t", "-")
	f.expect("RENAME TABLE t TO lhma_t, lhmn_t TO t", "alter t recopy")
}

func TestExcludedColumns(t *testing.T) {
	scope := newScope(mysql8, "db")
	scope.Spec.CDC.Tables = map[string]job.TableOptions{"t": {ExcludeColumns: []string{"A"}}}
	f := withTables(t, scope)
	f.expect("ALTER TABLE t MODIFY a INT", "alter t")
	f.expect("ALTER TABLE t RENAME COLUMN a TO b", "alter t recopy")
}

func TestDescribe(t *testing.T) {
	scope := newScope(maria10, "db")
	for text, want := range map[string]source.Type{
		"tinyint(1)": {Kind: source.TinyInt}, "bigint unsigned": {Kind: source.LargeInt}, "mediumint unsigned": {Kind: source.Int},
		"bit(1)": {Kind: source.Boolean}, "bit(63)": {Kind: source.BigInt}, "bit(64)": {Kind: source.LargeInt},
		"decimal(38,2)": {Kind: source.Decimal, Size: 38, Scale: 2}, "decimal(39,2)": {Kind: source.String},
		"char(3)": {Kind: source.Varchar, Size: 12}, "varchar(16384)": {Kind: source.String}, "binary(4)": {Kind: source.Varchar, Size: 8},
		"timestamp(3)": {Kind: source.DateTime, Scale: 3}, "enum('a')": {Kind: source.Varchar, Size: 1020},
		"point": {Kind: source.String}, "vector(3)": {Kind: source.Vector}, "uuid": {Kind: source.Varchar, Size: 36},
	} {
		if got := scope.Describe("t", "CREATE TABLE t (c "+text+") CHARSET=latin1", "").Columns[0].Type; got != want {
			t.Errorf("%s is %+v, not %+v", text, got, want)
		}
	}
}

func TestKeysAndProblems(t *testing.T) {
	for _, c := range []struct {
		body, problem string
		options       job.TableOptions
		key           []int
	}{
		{body: "a int, b int, primary key (b, a)", key: []int{1, 0}},
		{body: "a int key, b int", options: job.TableOptions{Key: []string{"B"}}, key: []int{1}},
		{body: "a int unique, b text not null, c int not null, unique (b(5)), unique (c)", key: []int{2}},
		{body: "a int not null unique, b int not null unique", options: job.TableOptions{ExcludeColumns: []string{"a"}}, key: []int{1}},
		{body: "a int key, b odd(1), c text charset odd", options: job.TableOptions{ExcludeColumns: []string{"b", "c"}}, key: []int{0}},
		{body: "a int unique", problem: "no primary key"},
		{body: "a int key", options: job.TableOptions{Key: []string{"b"}}, problem: "no such column"},
		{body: "a int key", options: job.TableOptions{ExcludeColumns: []string{"a"}}, problem: "key column a is excluded"},
		{body: "a int key, b odd", key: []int{0}, problem: "unknown type odd"},
		{body: "a int key, b text charset odd", key: []int{0}, problem: "unknown character set odd"},
		{body: "a int sparkling", problem: "cannot be read"},
	} {
		scope := newScope(mysql8, "db")
		scope.Spec.CDC.Tables, scope.Decodes = map[string]job.TableOptions{"t": c.options}, func(name string) bool { return name == latin1 }
		got := scope.Describe("t", "CREATE TABLE t ("+c.body+") CHARSET=latin1", "")
		if !reflect.DeepEqual(got.Key, c.key) || !strings.Contains(got.Problem, c.problem) || c.problem == "" && got.Problem != "" {
			t.Errorf("%s: key %v, problem %q", c.body, got.Key, got.Problem)
		}
	}
}

func TestRelate(t *testing.T) {
	scope := newScope(mysql8, "db")
	describe := func(name, body string) *source.Table {
		return scope.Describe(name, "CREATE TABLE t ("+body+") CHARSET=latin1", "one position")
	}
	f := newFollower(t, scope)
	relate := func(want string, surveyed ...*source.Table) {
		t.Helper()
		changes := Relate(f.known, surveyed)
		if got := summary(Outcome{Alteration: &source.Alteration{Changes: changes}}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		f.adopt(changes)
	}
	relate("create t recopy", describe("t", "a int key, b int"), describe("_t_gho", "a int key, b int"))
	f.expect("RENAME TABLE t TO _t_del, _t_gho TO t", "alter t recopy")
	relate("", describe("t", "a int key comment 'c', b int default 1, key (b)"))
	relate("alter t", describe("t", "a int key, b int unique"))
	relate("alter t recopy", describe("t", "c int, a int key"))
	if got := f.table("t").Columns; got[0].ID != 3 || got[1].ID != 1 {
		t.Errorf("the columns are %+v", got)
	}
	f.expect("RENAME TABLE t TO u", "rename t u") // and takes along the ID that a survey gives to t
	relate("create t recopy", describe("t", "a int key"), describe("u", "c int, a int key"))
	relate("drop u", describe("t", "a int key"))
}

// FuzzApply checks that any text leaves the tracker in a state that can be stored and read again.
func FuzzApply(f *testing.F) {
	for _, path := range []string{"testdata/log.txt", "testdata/servers.txt"} {
		_, scripts := readScripts(f, path)
		for _, script := range scripts {
			for _, s := range script {
				f.Add(s.text, s.only == "mariadb", uint64(0))
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string, mariaDB bool, mode uint64) {
		scope := newScope(map[bool]Server{false: mysql8, true: maria10}[mariaDB], "db")
		_, err := Native(scope.Describe("t", text, ""))
		must(t, err)
		w := withTables(t, scope)
		w.apply("CREATE TABLE _t_gho LIKE t")
		live := w.tracker()
		w.kept, w.session.SQLMode = live, mode
		w.apply(text)
		w.kept = nil
		stored := w.tracker()
		for slot, table := range live.tables {
			if s := stored.tables[slot]; s == nil || s.Source.ID != table.Source.ID {
				t.Errorf("%s is tracked, and was not reported", slot)
			}
		}
		if len(stored.tables) != len(live.tables) {
			t.Errorf("%d tables are tracked, and %d were reported", len(live.tables), len(stored.tables))
		}
	})
}
