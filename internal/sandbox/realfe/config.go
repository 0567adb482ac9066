package realfe

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// settings make an FE keep binlogs, and react within moments instead of minutes.
const settings = `
enable_feature_binlog = true
heartbeat_interval_second = 1
backup_handler_update_interval_millis = 100
default_schema_change_scheduler_interval_millisecond = 100
tablet_stat_update_interval_second = 5
tablet_checker_interval_ms = 1000
tablet_schedule_interval_ms = 500
tablet_repair_delay_factor_second = 5
agent_task_resend_wait_time_ms = 1000
disable_balance = true
arrow_flight_sql_port = -1
sys_log_mode = ASYNC
bdbje_free_disk_bytes = 67108864
`

// variables keep an FE from loading into its BEs and querying them unasked, and from planning
// reads in two phases, which a sandbox BE cannot run.
var variables = []string{
	"enable_audit_plugin = false", "enable_auto_analyze = false", "enable_sql_cache = false",
	"enable_two_phase_read_opt = false", "topn_lazy_materialization_threshold = -1",
}

// jvmOptions trade peak speed for a quick start and a small footprint.
var jvmOptions = []string{
	"-Xms256m", "-Xmx1536m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
	"-XX:+ExitOnOutOfMemoryError", "-Dfile.encoding=UTF-8", "-Duser.timezone=Etc/UTC", "-Djava.net.preferIPv4Stack=true",
}

var moduleOption = regexp.MustCompile(`--add-opens[= ][\w./]+=ALL-UNNAMED`)

// A release is the fe folder of a Doris release. Nothing is written there.
type release struct {
	home    string
	java    string
	options []string
}

func openRelease(home string) (*release, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return nil, err
	}
	conf, err := os.ReadFile(filepath.Join(home, "conf", "fe.conf"))
	if err == nil {
		_, err = os.Stat(filepath.Join(home, "lib", "doris-fe.jar"))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a Doris FE: give the fe folder of a release, with conf/fe.conf and lib/doris-fe.jar: %w", home, err)
	}
	r := &release{home: home, java: "java"}
	if javaHome := os.Getenv("JAVA_HOME"); javaHome != "" {
		r.java = filepath.Join(javaHome, "bin", "java")
	}
	if r.java, err = exec.LookPath(r.java); err != nil {
		return nil, fmt.Errorf("a real FE needs Java: install JDK 17, or set JAVA_HOME: %w", err)
	}
	for _, option := range moduleOption.FindAllString(string(conf), -1) {
		r.options = append(r.options, strings.Replace(option, " ", "=", 1))
	}
	r.options = append(r.options, jvmOptions...)
	return r, nil
}

// layOut makes dir a home of the FE's own, which borrows the release's read-only parts.
func (r *release) layOut(dir, conf string) error {
	var errs []error
	for _, name := range []string{"conf", "log", "doris-meta", "tmp", "plugins"} {
		errs = append(errs, os.MkdirAll(filepath.Join(dir, name), 0o700))
	}
	for _, name := range []string{"lib", "webroot", "mysql_ssl_default_certificate"} {
		errs = append(errs, os.Symlink(filepath.Join(r.home, name), filepath.Join(dir, name)))
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(dir, "conf", "fe.conf"), []byte(conf), 0o600))...)
}

func (r *release) command(dir string) *exec.Cmd {
	lib := filepath.Join(r.home, "lib")
	// The FE's own jar overrides classes of its libraries, so it comes before them.
	classPath := []string{filepath.Join(dir, "conf"), filepath.Join(lib, "doris-fe.jar"), filepath.Join(lib, "*"), lib}
	cmd := exec.Command(r.java, r.options...) //nolint:noctx // it outlives the call that starts it
	cmd.Args = append(cmd.Args, "-Djava.io.tmpdir="+filepath.Join(dir, "tmp"),
		"-cp", strings.Join(classPath, string(os.PathListSeparator)), "org.apache.doris.DorisFE")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "DORIS_HOME="+dir, "PID_DIR="+dir, "LOG_DIR="+filepath.Join(dir, "log"))
	return cmd
}
