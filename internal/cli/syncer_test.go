package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/doris"
)

func parsedSyncer(t *testing.T, args ...string) *syncer {
	t.Helper()
	s := newSyncer()
	if err := s.parse(args); err != nil {
		t.Fatal(err)
	}
	return s
}

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "-config_file=" + path
}

func TestOnlyTheOldWayListensOnAllInterfaces(t *testing.T) {
	s := parsedSyncer(t, "-host", "10.0.0.1", "--port=9200")
	if s.listen != ":9200" || s.replaces.address != "10.0.0.1:9200" {
		t.Errorf("it would listen on %s, as %s", s.listen, s.replaces.address)
	}
	if got := serveCommand().Flags().Lookup("listen").DefValue; got != "127.0.0.1:9190" {
		t.Errorf("serve would listen on %s", got)
	}
}

func TestFlagsTakeEffect(t *testing.T) {
	s := parsedSyncer(t, "-connect_timeout=1s", "--rpc_timeout", "2s", "-commit_txn_timeout", "3s", "-fe_max_open_conns=5", "-fe_max_conn_lifetime=6s",
		"-max_ingest_concurrency_per_backend=7", "-max_pipeline_ingesting_num=8", "-max_backup_restore_concurrency_per_target=9",
		"-feature_clean_table_and_partitions", "-feature_txn_insert=false", "-node_lease=4s", "--recycle-wait=5s")
	want := ccr.Tuning{TxnsAhead: 8, CopiesPerTarget: 9, CleanTarget: true, Limits: doris.Limits{
		ConnectTimeout: time.Second, CallTimeout: 2 * time.Second, CommitTimeout: 3 * time.Second, SQLConns: 5, SQLConnLifetime: 6 * time.Second, BackendConns: 7,
	}}
	if s.fleet.Tuning != want || s.fleet.Lease != 4*time.Second || s.fleet.Recycler.Wait != 5*time.Second {
		t.Errorf("got %+v", s.fleet)
	}
	if !s.features[cleanFeature] || s.features["feature_txn_insert"] || !s.features["feature_atomic_restore"] {
		t.Errorf("got %v", s.features)
	}
}

func TestAFlagWithoutEffectSaysSoOnce(t *testing.T) {
	var log strings.Builder
	parsedSyncer(t, "-binlog_batch_size=1", "-feature_skip_rollup_binlogs=true", "-rpc_timeout=1s", configFile(t, "binlog_batch_size=2")).
		noteIdleFlags(t.Context(), slog.New(newLineHandler(&log, slog.LevelInfo)))
	if !regexp.MustCompile(`^.* INFO -binlog_batch_size has no effect.*\n.* WARN -feature_skip_rollup_binlogs has no effect.*\n$`).MatchString(log.String()) {
		t.Errorf("got\n%s", &log)
	}
}

func TestTheStoreIsCCRSyncers(t *testing.T) {
	const password = "p@ss/w#rd?=% \xff"
	escaped := url.UserPassword("root", password).String()
	for want, args := range map[string][]string{
		"/a b/x:y@z.db":                                          {"-db_dir=/a b/x:y@z.db", "-db_user=", "-config_file="},
		"mysql://root@127.0.0.1:3306/ccr":                        {"-db_type=mysql"},
		"mysql://" + escaped + "@[::1]:1/ccr":                    {"-db_type=mysql", "-db_host=::1", "-db_port=1", "-db_password=" + password},
		"postgres://u@h:3306/postgres?search_path=x":             {"-db_type=postgresql", "-db_host=h", "-db_user=u", "-db_name=x"},
		"mysql://" + escaped + "@b:3306/ccr":                     {"-db_host=a", configFile(t, "db_type = mysql\ndb_host=b\ndb_password="+password)},
		"mysql://u@127.0.0.1:3306/ccr":                           {configFile(t, "\ufeff# sample\r\n\r\ndb_type=mysql\rconfig_file=x\r\ndb_user=u\r\n"+`db_name="ccr" # default value.`)},
		"postgres://root@h:3306/postgres?search_path=%22Mine%22": {"-db_type=postgresql", "-db_host=h", `-db_name="Mine"`},
	} {
		if s := parsedSyncer(t, args...); s.store != want || s.replaces.store != want {
			t.Errorf("%q: got %s, want %s", args, s.store, want)
		}
	}
}

func TestAConfigFileMayHaveCommentsAndAnyCase(t *testing.T) {
	const text = "DB_TYPE = MySQL # ours\ndb_host=h\t# the primary\ndb_port=3307  # not the usual\ndb_user=u#1\ndb_password=a #b\nLog_Level=WARN\n"
	if got, want := parsedSyncer(t, "-config_file="+notepad(t, text)).store, "mysql://u%231:a%20%23b@h:3307/ccr"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	plain := filepath.Join(t.TempDir(), "ccr.db")
	odd := plain + " # the jobs"
	if got := parsedSyncer(t, configFile(t, "db_dir="+odd)).store; got != plain {
		t.Errorf("got the store %s", got)
	}
	if err := os.WriteFile(odd, nil, 0o600); err != nil {
		t.Fatal(err)
	} else if got := parsedSyncer(t, configFile(t, "db_dir="+odd)).store; got != odd {
		t.Errorf("ccr-syncer has made %s, but got the store %s", odd, got)
	}
}

func TestABadOldCommandLineIsRefused(t *testing.T) {
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"-nope"}, 2, "flag provided but not defined: -nope"},
		{[]string{"-pprof", "false"}, 2, "argument 4 is no flag"},
		{[]string{"-db_password=a", "SECRET"}, 2, "argument 4 is no flag"},
		{[]string{"-log_level=loud"}, 2, "use trace, debug"},
		{[]string{"-db_type=oracle"}, 1, "use sqlite3, mysql or postgresql"},
		{[]string{"-db_dir="}, 1, "-db_dir is empty"},
		{[]string{"-port=70000"}, 1, "-port 70000 is no port"},
		{[]string{"-max_pipeline_ingesting_num=0"}, 1, "must be at least 1"},
		{[]string{"-log_filename=" + t.TempDir()}, 1, "--log_dir names a file"},
		{[]string{"-config_file=" + filepath.Join(t.TempDir(), "none")}, 1, "no such file"},
		{[]string{configFile(t, "#\ndb_password SECRET")}, 1, "line 2: write key=value"},
		{[]string{configFile(t, "db_password: SECRET==")}, 1, "line 1: write key=value"},
		{[]string{configFile(t, "db_pasword=SECRET")}, 1, "line 1: the key db_pasword is unknown; did you mean db_password?"},
		{[]string{configFile(t, `db_port="3306"`)}, 1, "takes no quotes"},
		{[]string{configFile(t, "d\x00b\x00")}, 1, "not UTF-8"},
	} {
		var out strings.Builder
		line := append([]string{"/bin/ccr_syncer", "-listen=127.0.0.1:0", "-db_dir=" + filepath.Join(t.TempDir(), "a.db")}, c.args...)
		status := Main(Args(line), &out, &out)
		if status != c.status || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), "SECRET") {
			t.Errorf("%q: status %d, %s; want %d, %s", c.args, status, &out, c.status, c.want)
		}
	}
}

func TestTheOldNameTakesCommandsToo(t *testing.T) {
	for line, want := range map[string]string{
		"bin/ccr_syncer": "[ccr-syncer]", "ccr_syncer -version": "[ccr-syncer -version]", "ccr_syncer demo": "[demo]", "dorisync -h": "[-h]",
	} {
		if got := fmt.Sprint(Args(strings.Fields(line))); got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
	var out strings.Builder
	if status := Main([]string{syncerVerb, "-version"}, &out, &out); status != 0 || out.String() != version()+"\n" {
		t.Errorf("status %d, %s", status, &out)
	}
}

func TestTheLogHasCCRSyncersLinesAndRotates(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	s := parsedSyncer(t, "-log_filename="+filepath.Join(dir, "a.log"), "-log_max_size=1", "-log_level=info")
	log, closeLog, err := s.log.open(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer closeLog()
	for range 2 {
		log.Info(strings.Repeat("x", 600<<10))
	}
	log.Debug("hidden")
	log.With("job", "a b").Warn("two\nlines", "n", 1)
	log.Log(context.Background(), levelFatal, "the end")

	text, _ := os.ReadFile(filepath.Join(dir, "a.log"))
	const stamp, place = `\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\] `, ` line=cli/syncer_test.go:\d+\n`
	want := "^" + stamp + " INFO x" + place + stamp + ` WARN "two\\nlines" job="a b" n=1` + place + stamp + "FATAL the end" + place + "$"
	if got := strings.Replace(string(text), strings.Repeat("x", 600<<10), "x", 1); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got\n%.1000s", got)
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("got %v, want a rotated file too", files)
	}
}
