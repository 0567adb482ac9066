package scenario

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/trial"
	"github.com/dorisync/dorisync/internal/scenario/proxy"
)

type object = map[string]any

// awkward is a password with what URLs, JSON and SQL each treat specially.
const awkward = marker + `@:/?#%&" é`

func TestNoSecretGetsOut(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a daemon and servers")
	}
	t.Parallel()
	var servers dbserver.Pool
	defer servers.Close()
	serverOf := func(kind dbserver.Kind) *dbserver.Server {
		server, err := servers.Get(t.Context(), kind)
		dbserver.Require(t, err)
		return server
	}
	postgres, mariaDB := serverOf(dbserver.Postgres), serverOf(dbserver.MariaDB)
	w := watch(t, postgres.NewURL().String(), "JOB_PASSWORD="+awkward)
	w.secrets = append(w.secrets, postgres.Password)
	pair := must(trial.StartPair(t.Context(), sandbox.Options{TLS: w.id.Server}, "d"))(t)
	defer pair.Close()
	for side, s := range []trial.Side{pair.Source, pair.Target} {
		must(s.Oracle.Query(t.Context(), "CREATE USER u IDENTIFIED BY '"+awkward+"'"))(t)
		must(s.Oracle.Query(t.Context(), "GRANT "+leastPrivileges[side]+" ON d.* TO u"))(t)
	}

	w.expect("^401", "GET /version", "", "wrong-"+marker)
	w.expect("^403", "POST /delete", "", "reader-"+marker+"-token")
	w.fromServer(postgres, pair.Target)
	w.fromServer(mariaDB, pair.Target)
	w.betweenClusters(pair)
	w.search()
}

// betweenClusters takes a Doris job through refusals, a copy that fails, and a changed password.
func (w *watched) betweenClusters(pair *trial.Pair) {
	ctx, faults, client := w.t.Context(), proxy.New(), wire.NewClient(1)
	defer faults.Close()
	defer client.Close()
	token := must(wire.Call[wire.GetMasterTokenResult](ctx, client, hostPort(pair.Source.Host, pair.Source.RPCPort), "getMasterToken",
		&wire.GetMasterTokenRequest{User: "root"}))(w.t).Token
	w.secrets = append(w.secrets, token)
	w.check(pair.Exec(ctx, `CREATE TABLE t (k INT) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("replication_num" = "1")`, "INSERT INTO t VALUES (1)"))

	end := func(s trial.Side, rpcPort int, more object) object {
		e := object{"host": s.Host, "port": strconv.Itoa(s.QueryPort), "thrift_port": strconv.Itoa(rpcPort), "user": "u", "database": "d",
			"tls": object{"ca": w.id.CA, "certificate": w.id.Certificate, "key": w.id.Key}}
		maps.Copy(e, more)
		return e
	}
	targetPort := must(faults.Listen("rpc", proxy.Thrift{}, hostPort(pair.Target.Host, pair.Target.RPCPort)))(w.t)
	file := w.file("target", awkward+"\n")
	create := func(src object) object {
		return object{"name": "a", "src": end(pair.Source, pair.Source.RPCPort, src), "dest": end(pair.Target, targetPort, object{"password_from": "file:" + file})}
	}
	for want, src := range map[string]object{
		"Access denied":      {"password": marker},
		"Thrift port":        {"password": awkward, "thrift_port": strconv.Itoa(pair.Source.QueryPort)},
		"from is invalid":    {"password_from": awkward},
		"both set":           {"password": awkward, "password_from": "env:JOB_PASSWORD"},
		"is not allowed":     {"password_from": "env:FOREIGN"},
		"the daemon's own":   {"password_from": "env:DORISYNC_READ_TOKEN"},
		"gives no password":  {"password_from": "file:" + w.dir + "/token"},
		"cannot unmarshal":   {"password": []string{awkward}},
		"illegal base64":     {"password_base64": awkward},
		"no pair":            {"password": awkward, "tls": object{"certificate": w.id.Key, "key": w.id.Key}},
		"failed to verify":   {"password": awkward, "tls": object{"mode": "verify-full"}},
		"password is too lo": {"password": strings.Repeat(marker, 10_000)},
	} {
		w.expect(want, "POST /create_ccr", create(src))
	}
	for _, path := range []string{"/create_ccr", "/api/v1/jobs"} {
		w.expect("^400", "POST "+path, `{"src": {"password": `+marker+`}}`)
	}
	for _, text := range []string{"doris://u:" + awkward + "@127.0.0.1/d", "u:" + marker + "@127.0.0.1", "doris://u@127.0.0.1/d?pass=" + marker} {
		w.expect("^400", "POST /api/v1/jobs", object{"name": "a", "from": text, "to": text})
	}

	faults.Inject(&proxy.Fault{Pattern: regexp.MustCompile("restoreSnapshot"), Action: proxy.Answer, Times: 1, Status: wire.Status{
		Code: wire.InternalError, Messages: []string{fmt.Sprintf("cannot download http://be/api/_tablet/_download?token=%s&file=a", token)},
	}})
	w.expect(`"success":true`, "POST /create_ccr", create(object{"password": awkward}))
	w.reaches("a", `cannot download`)
	w.reaches("a", `"health":"streaming"`)

	must(pair.Target.Oracle.Query(ctx, "ALTER USER u IDENTIFIED BY 'next"+marker+"'"))(w.t)
	w.check(pair.Exec(ctx, "INSERT INTO t VALUES (2)"))
	w.reaches("a", "Access denied")
	w.file("target", "next"+marker)
	w.check(pair.Exec(ctx, "DROP TABLE t FORCE")) // which leaves an entry in the ledger
	w.reaches("a", "set_aside")

	w.expect("^400.*not allowed", "PATCH /api/v1/jobs/a", object{"source": object{"password_from": "env:FOREIGN"}})
	w.expect("^200", "PATCH /api/v1/jobs/a", object{"source": object{"password_from": "env:JOB_PASSWORD"}})
	for _, path := range []string{"/pause", "/resume", "/force_fullsync", "/desync", "/sync", "/delete"} {
		w.expect(`"success":true`, "POST "+path, object{"name": "a"})
	}
}

// fromServer takes a CDC job through refusals, and changed passwords on both sides.
func (w *watched) fromServer(server *dbserver.Server, to trial.Side) {
	ctx, name := w.t.Context(), string(server.Kind)
	identified, grant := "IDENTIFIED BY", "GRANT ALL ON *.* TO u"
	if server.Kind == dbserver.Postgres {
		identified, grant = "PASSWORD", "ALTER USER u SUPERUSER"
	}
	run := func(statements ...string) { w.check(server.Transact(ctx, "/"+server.Kind.Scheme(), statements...)) }
	database, table := "postgres", "t"
	if server.Kind != dbserver.Postgres {
		database, table = "d", "d.t"
		run("CREATE DATABASE d")
	}
	run(fmt.Sprintf("CREATE USER u %s '%s'", identified, awkward), grant, "CREATE TABLE "+table+" (k INT PRIMARY KEY)", "INSERT INTO "+table+" VALUES (1)")
	onTarget := func(statement string) { must(to.Oracle.Query(ctx, statement))(w.t) }
	onTarget("GRANT " + leastPrivileges[target] + " ON " + name + ".* TO u")

	create := func(sourcePassword, targetPassword string) object {
		from := url.URL{Scheme: server.Kind.Scheme(), User: url.UserPassword("u", sourcePassword), Host: server.Addr, Path: database}
		return object{"name": name, "from": from.String(), "to": "doris://u@" + hostPort(to.Host, to.QueryPort) + "/" + name,
			"target": object{"password": targetPassword, "tls": object{"ca": w.id.CA}, "plain_http": true}}
	}
	const denied = "Access denied|authentication failed|Unauthorized"
	w.expect(denied, "POST /api/v1/jobs", create(marker, awkward))
	w.expect(denied, "POST /api/v1/jobs", create(awkward, marker))
	w.expect("^201", "POST /api/v1/jobs", create(awkward, awkward))
	w.reaches(name, `"health":"streaming"`)

	onTarget("ALTER USER u IDENTIFIED BY 'next" + marker + "'")
	run("INSERT INTO " + table + " VALUES (2)")
	w.reaches(name, denied)
	onTarget("ALTER USER u IDENTIFIED BY '" + awkward + "'")

	w.expect("^200", "PATCH /api/v1/jobs/"+name, object{"source": object{"password": marker}})
	w.reaches(name, `"error":\{"message":"[^}]*(error 1045|authentication failed)`)
	w.expect("^200", "DELETE /api/v1/jobs/"+name, "") // which cannot drop a slot, and leaves it in the ledger
	w.ask("POST /api/v1/recycler/run", object{"expire": true, "no_wait": true})
}
