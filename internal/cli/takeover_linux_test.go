package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/store"
)

func TestAJobThatIsNotTakenOverShowsEverywhere(t *testing.T) {
	u := unpack(t, "sh")
	path := u.path("ccr.db")
	old, err := store.Connect(t.Context(), path, true)
	u.check(err)
	u.check(old.Define(t.Context(), "CREATE TABLE jobs (job_name TEXT PRIMARY KEY, job_info TEXT, belong_to TEXT)", `INSERT INTO jobs VALUES ('shop', '{"src":', '')`))
	u.check(old.Close())

	const problem = "job shop was not taken over, and does not run: its job_info is not"
	u.run(0, "WARNING: .*"+problem, "start_syncer.sh", "--daemon", "--port", "1", "--listen=127.0.0.1:0", "--db_dir", path)
	address := listening.FindStringSubmatch(u.read(u.path("log/127.0.0.1_1.log")))[1]
	for route, patterns := range map[string][]string{
		"/list_jobs":     {`"jobs":\["shop"\]`},
		"/job_status":    {`"success":false.*` + problem},
		"/get_lag":       {`"success":false.*` + problem},
		"/view?type=raw": {"\nshop\t\tunknown\t.*" + problem},
		"/metrics":       {`ccr_job_not_taken_over\{name="shop"\} 1`, `lag_total\{name="shop"\} 1`, `lag_seconds\{name="shop"\} [0.]*[1-9]`},
	} {
		u.await(func() string { return u.ask(address, route, `{"name":"shop"}`) }, patterns...)
	}
	var out strings.Builder
	if Main([]string{"list", "--server", address}, &out, &out); !strings.Contains(out.String(), problem) {
		t.Errorf("list says %s", &out)
	}
}

func TestTheOldStoreIsProtectedToo(t *testing.T) {
	protected := func(d daemon) daemon {
		flags := pflag.NewFlagSet("", pflag.PanicOnError)
		d.flags(flags)
		_ = flags.Parse([]string{"--store-sslmode=require"})
		if err := d.protect(); err != nil {
			t.Fatal(err)
		}
		return d
	}
	const location = "mysql://root@db/ccr"
	if d := protected(daemon{store: location, takesOver: location}); d.takesOver != location+"?sslmode=require" {
		t.Errorf("the takeover would use %s", d.takesOver)
	}
	if d := protected(daemon{store: location, takesOver: "ccr.db"}); !slices.Contains(d.fleet.Secrets.Own, "ccr.db") {
		t.Errorf("a password may be read from the old store, which is not among %q", d.fleet.Secrets.Own)
	}
}
