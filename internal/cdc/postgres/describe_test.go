package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

func TestKeysAndProblems(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name, setUp  string
		options      job.TableOptions
		key, problem string
	}{
		{name: "primary", setUp: "(a int UNIQUE NOT NULL, b int, c int, d int, PRIMARY KEY (c, b) INCLUDE (d))", key: "c b"},
		{name: "uniq", setUp: "(a int UNIQUE, b int UNIQUE NOT NULL); ALTER TABLE % REPLICA IDENTITY FULL", key: "b"},
		{name: "identity", setUp: "(a int PRIMARY KEY, b int NOT NULL CONSTRAINT i UNIQUE); ALTER TABLE % REPLICA IDENTITY USING INDEX i", key: "b"},
		{name: "named", setUp: "(a int NOT NULL); ALTER TABLE % REPLICA IDENTITY FULL", options: job.TableOptions{Key: []string{"A"}}, key: "a"},
		{name: "keyless", setUp: "(a int NOT NULL); CREATE UNIQUE INDEX ON % (a) WHERE a > 0", problem: "no primary key"},
		{name: "excluded", setUp: "(a int PRIMARY KEY)", options: job.TableOptions{ExcludeColumns: []string{"a"}}, problem: "neither excluded"},
		{name: "nullable", setUp: "(a int)", options: job.TableOptions{Key: []string{"a"}}, problem: "can be NULL"},
		{name: "misnamed", setUp: "(a int PRIMARY KEY)", options: job.TableOptions{Key: []string{"b"}}, problem: "b is missing"},
		{name: "uncovered", setUp: "(a int PRIMARY KEY, b int NOT NULL)", options: job.TableOptions{Key: []string{"b"}}, problem: "REPLICA IDENTITY FULL"},
		{name: "anonymous", setUp: "(a int UNIQUE NOT NULL)", problem: "REPLICA IDENTITY FULL"},
		{name: "nothing", setUp: "(a int PRIMARY KEY); ALTER TABLE % REPLICA IDENTITY NOTHING", problem: "REPLICA IDENTITY FULL"},
		{name: "deferred", setUp: "(a int PRIMARY KEY DEFERRABLE)", problem: "DEFERRABLE"},
		{name: "deferred_named", setUp: "(a int PRIMARY KEY DEFERRABLE); ALTER TABLE % REPLICA IDENTITY FULL", options: job.TableOptions{Key: []string{"a"}}, problem: "DEFERRABLE"},
		{name: "unlogged", setUp: "(a int PRIMARY KEY); ALTER TABLE % SET UNLOGGED", problem: "SET LOGGED"},
		{name: "leaf", setUp: "(a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE p PARTITION OF % DEFAULT; ALTER TABLE p REPLICA IDENTITY NOTHING", problem: ".p REPLICA IDENTITY FULL"},
		{name: "secured", setUp: "(a int PRIMARY KEY); ALTER TABLE % ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", problem: "BYPASSRLS"},
		{name: "denied", setUp: "(a int PRIMARY KEY); REVOKE SELECT ON % FROM " + role, problem: "GRANT SELECT"},
		{name: "foreign", setUp: "(a int PRIMARY KEY)", problem: "only its owner"},
	}
	r := newRig(t)
	r.config.Spec.CDC.Tables = map[string]job.TableOptions{}
	for _, c := range cases {
		r.exec(strings.ReplaceAll("CREATE TABLE % "+c.setUp, "%", quote(c.name)))
		r.config.Spec.CDC.Tables[c.name] = c.options
	}
	r.admin().exec(`ALTER TABLE "foreign" OWNER TO CURRENT_USER; GRANT SELECT ON "foreign" TO ` + role)
	m := r.mirror()
	warnings, err := m.db.Check(t.Context())
	must(t, err)
	for _, c := range cases {
		table := r.table(m.db, c.name)
		published := r.value("SELECT count(*) FROM pg_publication_rel WHERE prrelid = "+table.ID) == "1"
		var key []string
		for _, i := range table.Key {
			key = append(key, table.Columns[i].Name)
		}
		if c.problem == "" && (table.Problem != "" || strings.Join(key, " ") != c.key) || published != (c.problem == "") {
			t.Errorf("%s has the key %v and the problem %q; published: %v", c.name, key, table.Problem, published)
		}
		wantText(t, table.Problem, c.problem)
		wantText(t, warnings, table.Problem)
	}
}

func TestTableThatLosesItsIdentityIsUnpublished(t *testing.T) {
	t.Parallel()
	m := newRig(t, narrow).mirror()
	known := m.known()[0]
	m.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	m.dial()
	m.await("SELECT count(*) = 0 FROM pg_publication_rel WHERE prrelid = 't'::regclass")
	if err := m.db.Watch(t.Context(), known); !errors.Is(err, source.ErrReshaped) {
		t.Errorf("Watch gives %v", err)
	}
	m.exec("UPDATE t SET n = 7")
	m.sync()
	m.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
	m.sync()
	m.wantRecopy("could not be replicated until now")
}

// From 18 on, a server refuses to update a published table whose identity has a generated column.
func TestGeneratedColumnInTheIdentityStopsNoUpdate(t *testing.T) {
	t.Parallel()
	const generated = " ADD g int GENERATED ALWAYS AS (n) STORED"
	r := newRig(t, narrow, "ALTER TABLE t REPLICA IDENTITY FULL", "CREATE TABLE u (id int PRIMARY KEY, n int); ALTER TABLE u REPLICA IDENTITY FULL,"+generated)
	m := r.mirror()
	m.exec("UPDATE u SET n = 7", "ALTER TABLE t"+generated)
	m.dial()
	if majorVersion(r.conn) >= 18 {
		wantText(t, r.table(m.db, "u").Problem, "has a generated column", "REPLICA IDENTITY DEFAULT")
		m.await("SELECT count(*) = 0 FROM pg_publication_rel WHERE prrelid = 't'::regclass")
	}
	m.exec("UPDATE t SET n = 7")
	m.sync()
}

func TestChunksFollowTheServersOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, `DROP EXTENSION IF EXISTS citext CASCADE; CREATE EXTENSION citext;
		CREATE TYPE size AS ENUM ('s', 'm', 'l'); CREATE DOMAIN fit AS size; CREATE TYPE pair AS (a int, b text);
		CREATE TABLE "o'dd ""%s" (e fit, "w""%d" citext, p pair, f float8, PRIMARY KEY (e, "w""%d", p, f));
		INSERT INTO "o'dd ""%s" SELECT e, w, (1, 'x')::pair, f FROM unnest('{s,m,l}'::size[]) e, unnest(ARRAY['', 'a', 'B', 'c",\', 'D''']) w, unnest('{0.1,NaN}'::float8[]) f`)
	m := r.mirror()
	table := m.known()[0]
	if rows := m.copy(table, 3); len(rows) != 30 {
		t.Errorf("got %d rows, want 30", len(rows))
	}
	stop := errors.New("stop")
	if err := m.db.Copy(t.Context(), table, source.Chunk{}, func(source.Row) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("got %v, want emit's error", err)
	}
	_, err := m.db.Split(t.Context(), table, `"1"`, 1)
	wantText(t, err, "is no key of table")
}

func TestSelection(t *testing.T) {
	t.Parallel()
	r := newRig(t, narrow, "CREATE TABLE u (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id) STORED); CREATE TABLE x (id int PRIMARY KEY); CREATE MATERIALIZED VIEW v AS SELECT 1",
		"COMMENT ON TABLE t IS 'things'; COMMENT ON COLUMN t.n IS 'number'")
	r.config.Spec.Exclude = []string{"x*"}
	m := r.mirror()
	warnings, _ := m.db.Check(t.Context())
	wantText(t, warnings, "v is a materialized view", "generated columns of table u")
	if table := r.table(m.db, "t"); table.Comment != "things" || table.Columns[1].Comment != "number" {
		t.Errorf("the comments are missing in %+v", table)
	}
	r.exec("ALTER TABLE u RENAME TO xu")
	m.sync()
	r.await("SELECT array_agg(tablename) = '{t}' FROM pg_publication_tables WHERE pubname = 'dorisync_{job}'")
	if known := m.known(); !slices.EqualFunc(known, []string{"t"}, func(t *source.Table, name string) bool { return t.Name == name }) {
		t.Errorf("the job has %d tables, want only t", len(known))
	}
}

func TestJobWithNoCopyPublishesATableFromItsFirstSurvey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Spec.CDC.Start = job.StartLatest
	m := r.mirror()
	r.exec(narrow)
	m.apply(source.Change{New: r.table(m.db, "t")})
	m.dial()
	r.await("SELECT count(*) = 1 FROM pg_publication_rel WHERE prrelid = 't'::regclass")
}
