package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzSyncerConfig checks that a password is taken as it stands whatever is around it, and is in no error.
func FuzzSyncerConfig(f *testing.F) {
	f.Add("\ufeff# a comment\r\nport = 9191", "\"a=b\" # \xff")
	f.Add("port=x", "")
	path := filepath.Join(f.TempDir(), "syncer.conf")
	f.Fuzz(func(t *testing.T, lines, password string) {
		const mark = "SECRET"
		if strings.Contains(lines, mark) || strings.ContainsAny(password, "\r\n") || strings.HasPrefix(lines, "\xff\xfe") || strings.HasPrefix(lines, "\xfe\xff") {
			t.Skip("the password is not on a line of its own, or the file is in UTF-16")
		}
		password = mark + password + mark
		if err := os.WriteFile(path, []byte(lines+"\ndb_password = "+password+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		set := newSyncer().set
		err := readConfig(path, set)
		if got := set.Lookup("db_password").Value.String(); err == nil && got != password || err != nil && strings.Contains(err.Error(), mark) {
			t.Fatalf("got %q: %v", got, err)
		}
	})
}
