package cli

import (
	"database/sql"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/sandbox/trial"
)

func TestAStatusEndsWithWhatToType(t *testing.T) {
	t.Parallel()
	const (
		halted  = `"health":"degraded","lag_seconds":0,"tables":[{"name":"my t","state":"halted","cause":"written to"}]`
		differs = `"health":"degraded","tables":[{"name":"t","state":"streaming"}],"verified":{"differences":[{"table":"t"}]}`
	)
	for status, want := range map[string]string{
		`"lag_seconds":0,"held":{"count":1}`: `Recycler +1 entry, 0 B\nNode +-\nexit 0`,
		`"lag_seconds":null`:                 `Lag +unknown: the source.*\n  dorisync check a --server http://127\S+\nexit 0`,
		halted:                               `What to do:\n  # replaces[^\n]*\n  dorisync resync a 'my t' --server http://127\S+\nexit 0`,
		halted + `,"name":"-a"`:              `dorisync resync --server http://127\S+ -- -a 'my t'\n`,
		differs:                              `\nt +- +streaming +differs from the source\n.*dorisync repair a --server`,
	} {
		recite(t, func() {}, status).expect(want, "status", "a")
	}
	if got := follow(t, "status a --watch", halted); !strings.Contains(got, "dorisync resync a 'my t'") {
		t.Errorf("a watch shows\n%s", got)
	}
	o := recite(t, func() {}, halted)
	o.server = strings.Replace(o.server, "://", "://proxy:SECRET@", 1)
	o.expect(`--server http://127`, "status", "a")
}

func TestEventsNameTheKindsThatThereAre(t *testing.T) {
	t.Parallel()
	const events = `"events":[{"kind":"verify"},{"kind":"copied"},{"kind":"verify"}]`
	recite(t, func() {}, events).expect(`^No event matches.* kinds copied, verify\.\nexit 0`, "events", "a", "--kind", "copy")
	recite(t, func() {}, events).expect(`^exit 0`, "events", "a", "--kind", "copy", "--json")
	var out strings.Builder
	Main([]string{cobra.ShellCompRequestCmd, "events", "--server", recite(t, func() {}, events).server, "a", "--kind", "c"}, &out, io.Discard)
	if out.String() != "copied\n:4\n" {
		t.Errorf("a kind is completed with %q", &out)
	}
}

func TestARefusalNamesWhatIsReallyWrong(t *testing.T) {
	t.Parallel()
	pair, o := shopPair(t), newOperator(t)
	from, to := urlOf(pair.Source, "shop"), urlOf(pair.Target, "shop")
	wrongPort := fmt.Sprint(from, "?rpc_port=", pair.Source.QueryPort)
	o.expect(fmt.Sprintf(`its Thrift port is %d, so give that`, pair.Source.RPCPort), "create", "a", "--from", wrongPort, "--to", to)
	o.expect(`Access denied[^\n]*check the user and the password`, "create", "a", "--from", strings.Replace(wrongPort, "root@", "nobody:SECRET@", 1), "--to", to)
	o.expect(`for a day, "24h"`, "create", "a", "--from", from, "--to", to, "--verify-every", "1d")
}

func TestTheCommandsLeadFromTroubleToASwitchover(t *testing.T) {
	t.Parallel()
	pair, o := shopPair(t), newOperator(t)
	o.expect(`dorisync status a --server 127`, "create", "a", "--from", urlOf(pair.Source, "shop"), "--to", urlOf(pair.Target, "shop"))
	o.expect(`has caught up`, "wait", "a")
	o.expect(`ERROR\na [^\n]*\nexit 0`, "list")
	writeTo(t, pair.Target, "INSERT INTO shop.t VALUES (2)")
	o.await(`1 halted.*'dorisync status JOB' says what is wrong`, "list")
	o.expect(`To copy that again: dorisync repair a --server \S+\nexit 1`, "verify", "a")
	_, advised, _ := strings.Cut(o.run("status", "a"), "\n  dorisync ")
	advised, _, _ = strings.Cut(advised, "\n")
	o.expect(`equals the source.*exit 0`, append(strings.Fields(advised), "--yes")...)

	o.expect(`Done`, "switchover", "a", "--yes", "--keep-closed", "1ms")
	o.expect(`\na +doris +stopped +- +- `, "list")
	o.expect(`target was promoted.*a-reverse.*exit 1`, "resume", "a")
}

func writeTo(t *testing.T, side trial.Side, statement string) {
	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(%s:%d)/", side.Host, side.QueryPort))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}
