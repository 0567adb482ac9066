package torture

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/scenario"
)

var planted = flag.Int("planted", 0, "plant each fault, and give it this many histories to show in")

// plantedPatience is how long a history with a planted fault may hang before that counts as caught.
const plantedPatience = 15 * time.Second

// A fault is an edit to one file below internal, which only the compiler gets to see.
type fault struct{ name, file, right, wrong string }

var faults = []fault{
	{"commit-without-intent", "ccr/loads.go",
		"s.intend(ctx, &intent{Commit: &commit}, s.open.entry)",
		"func() error { s.intent = &intent{Commit: &commit}; return nil }()"},
	{"ddl-without-intent", "ccr/perform.go",
		"s.intend(ctx, in)",
		"func() error { s.intent = in; return nil }()"},
	{"epoch-ignored", "store/jobs.go",
		"WHERE id = ? AND epoch = ? AND ",
		"WHERE id = ? AND epoch >= ? AND "},
	{"commits-reordered", "ccr/loads.go",
		"flights := make([]*flight, len(txns))",
		"slices.Reverse(txns[:min(len(txns), 2)]); flights := make([]*flight, len(txns))"},
	{"sub-transactions-reordered", "ccr/plan/load.go",
		"append(txn.Loads, next.Loads...), next.Seq",
		"append(next.Loads, txn.Loads...), next.Seq"},
	{"lost-reply-taken-for-failure", "ccr/settle.go",
		"case state == doris.TxnVisible:\n\t\treturn s.committed(ctx)",
		"case state == doris.TxnVisible:\n\t\treturn s.conclude(ctx)"},
	{"commit-in-doubt-taken-for-success", "ccr/settle.go",
		"case state == doris.TxnVisible:\n",
		"case state != doris.TxnUnknown:\n"},
	{"ddl-in-doubt-taken-for-done", "ccr/perform.go",
		"if now.Digest(step.Watch) != before {",
		"if true {"},
	{"version-gap-ignored", "ccr/plan/load.go",
		"if p.Version != at+1 {",
		"if p.Version <= at {"},
	{"barrier-of-a-copy-ignored", "ccr/plan/state.go",
		"seq > t.Seq && (t.Behind",
		"(t.Behind"},
}

// lastResort names the scenario for a fault that needs a moment which the histories seldom hit.
var lastResort = map[string]string{"epoch-ignored": "nodes/frozen-before-an-intent"}

// overlay returns the build flag that plants the fault.
func (f fault) overlay(t *testing.T) string {
	path, err := filepath.Abs(filepath.Join("..", "..", f.file))
	text, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	} else if n := strings.Count(string(text), f.right); n != 1 {
		t.Fatalf("%s: %s has %q %d times, and not once", f.name, f.file, f.right, n)
	}
	dir := t.TempDir()
	edited, list := filepath.Join(dir, "edited.go"), filepath.Join(dir, "overlay.json")
	body, err := json.Marshal(map[string]any{"Replace": map[string]string{path: edited}})
	wrong := strings.Replace(string(text), f.right, f.wrong, 1)
	if err := errors.Join(err, os.WriteFile(edited, []byte(wrong), 0o600), os.WriteFile(list, body, 0o600)); err != nil {
		t.Fatal(err)
	}
	return "-overlay=" + list
}

func TestEachFaultHasItsPlace(t *testing.T) {
	for _, f := range faults {
		f.overlay(t)
	}
}

// The histories are worth only what they can catch.
func TestPlantedFaultsAreCaught(t *testing.T) {
	if *planted == 0 {
		t.Skip("builds a daemon for each fault; run it with -args -planted=N")
	}
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			binary, err := scenario.Build(t.Context(), t.TempDir(), f.overlay(t))
			if err != nil {
				t.Fatal(err)
			}
			rig := open(t, scenario.Config{Binary: binary, Patience: plantedPatience})
			seed, err := firstFailure(t.Context(), rig, *planted)
			if errors.Is(err, dbserver.ErrStart) {
				t.Fatalf("seed %d could not be played: %v", seed, err)
			} else if err != nil {
				t.Logf("caught by seed %d: %.300v", seed, err)
			} else if name := lastResort[f.name]; name == "" {
				t.Errorf("%d histories pass with it", *planted)
			} else if err := playFile(t, rig, name); errors.As(err, new(*scenario.Failure)) {
				t.Logf("%d histories pass with it, and only %s catches it: %.300v", *planted, name, err)
			} else {
				t.Errorf("%d histories pass with it, and %s gives %v", *planted, name, err)
			}
		})
	}
}

func playFile(t *testing.T, rig *scenario.Rig, name string) error {
	text, err := os.ReadFile(filepath.Join("..", "testdata", name+".txt"))
	if err != nil {
		return err
	}
	return playScript(t.Context(), rig, name, string(text))
}

type seedError struct {
	error
	seed uint64
}

// firstFailure plays histories until one fails, and lets those that have begun end.
func firstFailure(ctx context.Context, rig *scenario.Rig, count int) (uint64, error) {
	group, searching := errgroup.WithContext(ctx)
	group.SetLimit(*atOnce)
	for seed := *firstSeed; seed < *firstSeed+uint64(count) && searching.Err() == nil; seed++ {
		group.Go(func() error {
			if failure, ok := errors.AsType[*scenario.Failure](play(ctx, rig, Generate(seed, false))); ok {
				return seedError{failure, seed}
			}
			return nil
		})
	}
	first, _ := errors.AsType[seedError](group.Wait())
	return first.seed, first.error
}
