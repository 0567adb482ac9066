//go:build unix

package secret_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

func resolve(r secret.Resolver, reference string) (string, error) {
	at, err := r.Resolve(job.Endpoint{PasswordFrom: job.Reference(reference)})
	return at.Password, err
}

// folder has an allowed folder, "in", and beside it what has to stay out of reach.
func folder(t *testing.T) (dir string, r secret.Resolver) {
	dir = t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	errs := []error{os.MkdirAll(at("in/..data"), 0o700), os.Mkdir(at("inn"), 0o700), syscall.Mkfifo(at("in/fifo"), 0o600), syscall.Mkfifo(at("fifo"), 0o600)}
	for name, content := range map[string]string{
		"in/plain": "pw", "in/lines": " p\x00\xff\"\n\n", "in/dos": "pw\r\n", "in/..data/mounted": "pw", "single": "pw",
		"in/empty": "\n", "in/huge": strings.Repeat("HIDDEN", secret.MaxFileBytes), "in/own": "HIDDEN", "out": "HIDDEN", "inn/near": "HIDDEN",
	} {
		errs = append(errs, os.WriteFile(at(name), []byte(content), 0o600))
	}
	for name, target := range map[string]string{
		"in/mounted": "..data/mounted", "link": "single", "in/up": "../out", "in/absolute": at("out"), "in/parent": "..", "in/alias": "own", "in/loop": "loop",
	} {
		errs = append(errs, os.Symlink(target, at(name)))
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return dir, secret.Resolver{Paths: []string{at("in"), at("link"), at("fifo")}, Own: []string{"", at("in/own")}}
}

func TestAnAllowedFileGivesItsBytes(t *testing.T) {
	dir, r := folder(t)
	for name, want := range map[string]string{"in/plain": "pw", "in/lines": " p\x00\xff\"\n", "in/dos": "pw", "in/mounted": "pw", "link": "pw"} {
		if got, err := resolve(r, "file:"+dir+"/"+name); got != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if err := os.WriteFile(dir+"/in/plain", []byte("next"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := resolve(r, "file:"+dir+"/in/plain"); got != "next" {
		t.Errorf("after a change: got %q, %v", got, err)
	}
}

func TestARefusalTellsNothingOfTheFile(t *testing.T) {
	dir, r := folder(t)
	for want, names := range map[string][]string{
		"is not allowed": {"out", "missing", "inn/near", "single"},
		"gives no password": {
			"in", "in/missing", "in/up", "in/absolute", "in/parent/out", "in/parent/missing", "in/loop",
			"in/fifo", "in/fifo/below", "fifo", "fifo/below", "in/empty", "in/huge", "in/own", "in/alias", "in/nul\x00",
		},
		"absolute path": {"in/../out", "in/./plain", "in//plain"},
	} {
		texts := map[string]bool{}
		for _, name := range names {
			got, err := resolve(r, "file:"+dir+"/"+name)
			if got != "" || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HIDDEN") {
				t.Fatalf("%q: got %q, %v", name, got, err)
			}
			text := err.Error()
			texts[text[strings.LastIndexByte(text, '"'):]] = true // after the name
		}
		if len(texts) != 1 {
			t.Errorf("the refusals differ: %v", texts)
		}
	}
	if _, err := resolve(secret.Resolver{}, "file:"+dir+"/in/plain"); err == nil {
		t.Error("a file is allowed by default")
	}
}

func TestOnlyAllowedVariablesAreRead(t *testing.T) {
	t.Setenv("DORIS_A", "pw")
	t.Setenv("OTHER", "HIDDEN")
	t.Setenv("DORISYNC_ADMIN_TOKEN", "HIDDEN")
	r := secret.Resolver{Variables: []string{"DORIS*"}}
	if got, err := resolve(r, "env:DORIS_A"); got != "pw" {
		t.Errorf("got %q, %v", got, err)
	}
	for reference, want := range map[string]string{
		"env:OTHER": "not allowed", "env:UNSET": "not allowed", "env:DORIS_B": "not set", "env:DORISYNC_ADMIN_TOKEN": "the daemon's own",
		"env:": "write env:NAME", "HIDDEN": "write env:NAME", "file:HIDDEN": "absolute path",
	} {
		if got, err := resolve(r, reference); got != "" || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HIDDEN") {
			t.Errorf("%s: got %q, %v", reference, got, err)
		}
	}
	if at, err := r.Resolve(job.Endpoint{Password: "env:DORIS_A"}); at.Password != "env:DORIS_A" {
		t.Errorf("a password was taken for a reference: %q, %v", at.Password, err)
	}
}
