//go:build unix

package realfe

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnFEThatEndsIsQuotedAndLeavesNothing(t *testing.T) {
	home, scratch := t.TempDir(), t.TempDir()
	for name, content := range map[string]string{
		"conf/fe.conf":     `JAVA_OPTS="-Xmx8g --add-opens java.base/java.nio=ALL-UNNAMED"`,
		"lib/doris-fe.jar": "",
		"bin/java":         "#!/bin/sh\necho \"$@\"\ncat \"$DORIS_HOME/conf/fe.conf\"\nexit 3\n",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("JAVA_HOME", home)
	t.Setenv("TMPDIR", scratch)
	fe, err := New(t.Context(), Config{Home: home, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	err = fe.Start(t.Context())
	for _, want := range []string{"exit status 3", "--add-opens=java.base/java.nio=ALL-UNNAMED", "enable_feature_binlog = true"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := fe.Close(); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
