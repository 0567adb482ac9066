package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

// filled gives the fixture rows in each table, and returns its export.
func (f *fixture) filled() string {
	f.t.Helper()
	entries, _ := f.entry()
	must(f.t, f.post(Postings{Enter: entries}))
	must(f.t, f.mark())
	f.save(Change{Items: map[string]any{"view/表\n": `<\>`, "big": int64(1<<62 + 1)}, Events: []job.Event{{Kind: "a"}, {Kind: "b"}}})
	var export strings.Builder
	jobs, err := Export(f.t.Context(), f.location, &export)
	must(f.t, err)
	equal(f.t, 1, jobs)
	return export.String()
}

func TestAnExportGoesIntoAnyKind(t *testing.T) {
	onEachKind(t, func(t *testing.T, from *fixture) {
		export := from.filled()
		for _, kind := range kinds {
			t.Run(kind, func(t *testing.T) {
				location, _ := newLocation(t, kind)
				must(t, errOf(Import(t.Context(), location, strings.NewReader(export))))
				refused(t, ErrNotEmpty, errOf(Import(t.Context(), location, strings.NewReader(export))))

				to := &fixture{t: t, Store: mustOpen(t, location)}
				var err error
				to.job, err = to.Get(t.Context(), from.job.Spec.Name)
				must(t, err)
				refused(t, ErrFenced, to.Save(t.Context(), from.job, Change{}))
				equal(t, from.job.Spec, to.job.Spec)
				equal(t, from.items(), to.items())
				equal(t, from.ledger(), to.ledger())
				to.save(Change{Events: []job.Event{{Kind: "c"}}})
				events, err := to.Events(t.Context(), to.job, 10)
				must(t, err)
				equal(t, []job.Event{{Kind: "a"}, {Kind: "b"}, {Kind: "c"}}, events)
			})
		}
	})
}

func TestADamagedExportLeavesNothing(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		export := f.filled()
		lines := strings.SplitAfter(export, "\n")
		rows := strings.Join(lines[:len(lines)-2], "")
		sealed := func(text string) string {
			return fmt.Sprintf("%s{\"sha256\":\"%x\"}\n", text, sha256.Sum256([]byte(text)))
		}
		location, _ := newLocation(t, "sqlite")
		if f.server != nil {
			location = f.server.NewURL().String()
		}
		for text, why := range map[string]string{
			"":                                       "no export",
			"my notes\n":                             "no export",
			export[:len(export)/2]:                   "cut short",
			rows:                                     "cut short",
			export + export:                          "checksum",
			strings.Replace(export, "why", "who", 1): "checksum",
			strings.Replace(export, lines[2], "", 1): "checksum",
			strings.Replace(export, fmt.Sprint(`"format":`, format), `"format":999`, 1): "run a newer dorisync",
			sealed(rows + "{\"other\":1}\n"):                                            "unknown kind",
			sealed(rows + lines[2]):                                                     "the store failed",
		} {
			if _, err := Import(t.Context(), location, strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v, want %q", err, why)
			}
		}
		must(t, errOf(Import(t.Context(), location, strings.NewReader(export))))
	})
}

func TestExportCreatesNoStore(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		for range 2 {
			if _, err := Export(t.Context(), f.location+"x", new(bytes.Buffer)); err == nil {
				t.Error("a store that does not exist was exported")
			}
		}
		if _, err := os.Stat(f.location + "x"); err == nil {
			t.Error("a file was created")
		}
	})
}
