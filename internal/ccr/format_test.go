package ccr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// The files in store/testdata were left by a daemon of each format, killed in a commit and
// a recopy. They never change: a field that is renamed or dropped must fail here.
func TestEveryStoredFormatIsUnderstood(t *testing.T) {
	files, err := filepath.Glob("../store/testdata/format-*")
	if must(t, err); len(files) == 0 {
		t.Fatal("no stores")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			st := openCopy(t, file)
			j, err := st.Get(t.Context(), "shop")
			must(t, err)
			j, err = st.Claim(t.Context(), j)
			must(t, err)
			w := NewEngine(st, time.Hour, slog.New(slog.DiscardHandler)).newWorker(j)
			defer w.release()
			s, err := w.newSession(t.Context())
			must(t, err)

			status := s.state.Status(nil)
			got := []string{
				fmt.Sprint(w.spec.Exclude, w.spec.Allocation(), " ", w.spec.Medium, " ", w.spec.CopyBatchTables, " ", j.Orders[0].Table),
				fmt.Sprint(status.Health, " ", status.CommitSeq, status.Copies),
			}
			for _, table := range status.Tables {
				got = append(got, table.Name+" "+string(table.State))
			}
			want := []string{
				"[tmp*]tag.location.default: 1 adaptive 100 customers", "repairing 893 {1 1 0 1}",
				"customers repairing", "orders streaming", "recent streaming",
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			if s.state.Committed(*s.intent.Commit); s.state.Position != 899 {
				t.Errorf("the open commit leads to %d", s.state.Position)
			}
			knowsEveryField(t, st, j)
		})
	}
}

func knowsEveryField(t *testing.T, st *store.Store, j job.Job) {
	decode := func(what string, body []byte, into any) {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(into); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
	items, err := st.Items(t.Context(), j, "")
	must(t, err)
	for name, body := range items {
		kind, _, _ := strings.Cut(name, "/")
		decode(name, body, map[string]any{
			"progress": new(plan.Progress), "table": new(plan.Table), "partition": new(plan.Partition), "view": new(plan.View),
			"intent": new(intent), "copy": new(copyRecord),
		}[kind])
	}
	entries, err := st.Ledger(t.Context(), j.ID)
	if must(t, err); len(entries) != 4 {
		t.Errorf("the ledger has %d entries", len(entries))
	}
	for _, e := range entries {
		decode(e.Name, e.Where, new(place))
	}
}

// openCopy opens a store made from a SQLite file or an export.
func openCopy(t *testing.T, file string) *store.Store {
	content, err := os.ReadFile(file)
	must(t, err)
	path := filepath.Join(t.TempDir(), "store.db")
	if filepath.Ext(file) == ".jsonl" {
		_, err = store.Import(t.Context(), path, bytes.NewReader(content))
	} else {
		err = os.WriteFile(path, content, 0o600)
	}
	must(t, err)
	st, err := store.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	return st
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
