package store

import (
	"errors"
	"fmt"
	"testing"
	"testing/fstest"
)

func TestMigrationsRunInOrderAndOnce(t *testing.T) {
	script := func(sql string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(sql)} }
	name := func(ahead int) string { return fmt.Sprintf("migrations/%d.sql", format+ahead) }
	later := fstest.MapFS{
		name(1): script("CREATE TABLE dorisync_later (id INT PRIMARY KEY);"),
		name(2): script("INSERT INTO dorisync_later VALUES (1); INSERT INTO dorisync_later VALUES (2);"),
	}
	onEachKind(t, func(t *testing.T, f *fixture) {
		if err := f.owner.migrate(t.Context(), later, format+3); err == nil {
			t.Error("a missing script went unnoticed")
		}
		must(t, f.owner.migrate(t.Context(), later, format+2)) // either script would fail a second time
		if found, err := f.readFormat(t.Context()); found != format+2 {
			t.Errorf("the format is %d, %v", found, err)
		}
		if err := f.Save(t.Context(), f.job, Change{}); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("a write in the old format gave %v", err)
		}
	})
}

func TestAnUpgradeFromFormat1NeedsNoRightToChangeTables(t *testing.T) {
	onEachKind(t, func(_ *testing.T, f *fixture) {
		f.exec("UPDATE dorisync_format SET version = 1")
		f.reopen()
		f.save(item("a", 1))
	})
}
