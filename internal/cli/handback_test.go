package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHandbackAndTakeoverRefuse(t *testing.T) {
	dir := t.TempDir()
	db, empty, missing := filepath.Join(dir, "a.db"), filepath.Join(dir, "empty.db"), filepath.Join(dir, "missing.db")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--store", db, "--take-over"}
	for _, step := range []struct {
		args   []string
		status int
		want   string
	}{
		{append(serve, missing), 1, "no such file"},
		{append(serve, empty), 1, "ccr-syncer has never used it"},
		{[]string{"handback", "--store", missing}, 1, "no such file"},
		{[]string{"handback", "--store", empty}, 1, "dorisync has never used it"},
		{[]string{"handback", "mysql://root:secret@host/ccr"}, 1, "goes after --store"},
		{[]string{"handback", "--store", db}, 0, "no jobs to hand back"},
		{[]string{"handback", "--store", db, "unknown"}, 1, "unknown: NOT handed back: no such job"},
	} {
		var out strings.Builder
		if status := Main(step.args, &out, &out); status != step.status || !strings.Contains(out.String(), step.want) {
			t.Errorf("%v: status %d, %s", step.args, status, &out)
		}
	}
}
