package scenario

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/testcert"
)

// marker is in every secret that is planted. It is letters, so no escaping hides it.
const marker = "PlantedSecret"

// A watched daemon has every protection on. All that it gives out is kept, to be searched.
type watched struct {
	t       *testing.T
	id      testcert.Identity
	dir     string
	env     []string
	cmd     *exec.Cmd
	url     string
	client  *http.Client
	output  logBuffer
	secrets []string
}

func (w *watched) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *watched) file(name, content string) string {
	w.check(os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
	return filepath.Join(w.dir, name)
}

func watch(t *testing.T, store string, env ...string) *watched {
	w := &watched{t: t, id: testcert.New(t), dir: t.TempDir()}
	w.secrets = []string{marker, strings.Split(w.id.Key, "\n")[1]}
	w.client = &http.Client{Transport: &http.Transport{TLSClientConfig: w.id.Client}, Timeout: 2 * time.Minute}
	w.env = append(append(os.Environ(), env...), "DORISYNC_STORE="+store, "DORISYNC_STORE_KEY="+strings.Repeat(marker, 5),
		"DORISYNC_READ_TOKEN=reader-"+marker+"-token", "FOREIGN="+marker)
	w.cmd = w.command("serve", "--listen=127.0.0.1:0", "--log-level=debug", "--tls-cert", w.id.CertificateFile, "--tls-key", w.id.KeyFile,
		"--admin-token-file", w.file("token", "admin-"+marker+"-token"), "--allow-password-file", w.dir, "--allow-password-env", "JOB_*")
	w.check(w.cmd.Start())
	t.Cleanup(func() { _, _ = w.cmd.Process.Kill(), w.cmd.Wait() })
	w.until("listening on", w.output.String)
	w.url = "https://" + listening.FindStringSubmatch(w.output.String())[1]
	return w
}

func (w *watched) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), must(binary())(w.t), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = w.env, &w.output, &w.output
	dieWithParent(cmd)
	return cmd
}

func (w *watched) until(pattern string, read func() string) {
	w.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !regexp.MustCompile(pattern).MatchString(read()); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("no %s in %s", pattern, read())
		}
	}
}

// ask sends a request such as "GET /version", with a body that is text or becomes JSON.
func (w *watched) ask(request string, body any, token ...string) string {
	w.t.Helper()
	text, isText := body.(string)
	if !isText {
		text = string(must(json.Marshal(body))(w.t))
	}
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(text)))(w.t)
	req.Header.Set("Authorization", "Bearer "+cmp.Or(append(token, "admin-"+marker+"-token")...))
	res, err := w.client.Do(req)
	w.check(err)
	defer res.Body.Close()
	reply := fmt.Sprintf("%s %s", res.Status, must(io.ReadAll(res.Body))(w.t))
	fmt.Fprintln(&w.output, request, res.Header, reply)
	return reply
}

func (w *watched) expect(pattern, request string, body any, token ...string) {
	w.t.Helper()
	if reply := w.ask(request, body, token...); !regexp.MustCompile(pattern).MatchString(reply) {
		w.t.Fatalf("%s: got %s, want %s", request, reply, pattern)
	}
}

// reaches waits for a job's status to match, and then reads all there is to read of it.
func (w *watched) reaches(job, pattern string) {
	w.t.Helper()
	w.until(pattern, func() string { return w.ask("GET /api/v1/jobs/"+job, "") })
	for path := range strings.FieldsSeq("/version /list_jobs /job_status /job_progress /job_detail /get_lag /features /metrics /view?type=table " +
		"/api/v1/nodes /api/v1/recycler /api/v1/jobs?lag=true /api/v1/jobs/" + job + "/settings") {
		w.expect("^200", "GET "+path, map[string]string{"name": job}, "reader-"+marker+"-token")
	}
}

// search ends the daemon, and looks through its output, its command line and its store.
func (w *watched) search() {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", w.cmd.Process.Pid)) // where there is one
	fmt.Fprintln(&w.output, string(line))
	w.check(w.cmd.Process.Signal(syscall.SIGTERM))
	w.check(w.cmd.Wait())
	export := w.command("store", "export", "-")
	// Without the key, it gives the rows as they are.
	export.Env = slices.DeleteFunc(export.Env, func(v string) bool { return strings.HasPrefix(v, "DORISYNC_STORE_KEY=") })
	w.check(export.Run())

	output := w.output.String()
	if !strings.Contains(output, `"sealed"`) {
		w.t.Error("the export was not searched")
	}
	for _, secret := range w.secrets {
		for _, form := range append(inBase64(secret), secret) {
			if at := strings.Index(output, form); at >= 0 {
				w.t.Errorf("%s shows in %s", form, output[max(0, at-300):min(len(output), at+100)])
			}
		}
	}
}

// inBase64 returns what text looks like inside a longer one, wherever in that it starts.
func inBase64(text string) (forms []string) {
	for skip := range 3 {
		rest := []byte(text[skip:])
		forms = append(forms, base64.StdEncoding.EncodeToString(rest[:len(rest)/3*3]))
	}
	return forms
}
