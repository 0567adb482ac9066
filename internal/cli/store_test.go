package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExportAndImport(t *testing.T) {
	dir := t.TempDir()
	db, file := filepath.Join(dir, "a.db"), filepath.Join(dir, "jobs.jsonl")
	t.Setenv(storeVariable, db)
	for _, step := range []struct {
		args []string
		want string
	}{
		{[]string{"store", "export", file}, "no such file"},
		{[]string{"store", "import", "../store/testdata/format-1.jsonl"}, "Jobs imported: 1"},
		{[]string{"store", "export", file}, "Jobs exported: 1"},
		{[]string{"store", "export", db}, "exists; remove it"},
		{[]string{"store", "import", file}, "not empty"},
		{[]string{"store", "import", db, "--store", db + "2"}, "no export"},
		{[]string{"store", "import", file, "--store", db + "2"}, "Jobs imported: 1"},
		{[]string{"store", "export", "-", "--store", ""}, "--store is empty"},
		{[]string{"serve", "--node-lease", "10ms"}, "between 1s and 1h"},
	} {
		var out strings.Builder
		status := Main(step.args, &out, &out)
		if !strings.Contains(out.String(), step.want) || (status == 0) != strings.HasPrefix(step.want, "Jobs") {
			t.Errorf("%v: status %d, %s", step.args, status, &out)
		}
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the export: %v, %v", info, err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, ".*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
