package conformance

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/sandbox"
)

var rewrite = flag.Bool("rewrite", false, "store the answers of the FE in DORISYNC_FE_HOME in the cases")

func TestConformance(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	var doris *sandbox.Cluster
	if home := os.Getenv("DORISYNC_FE_HOME"); home != "" {
		doris = start(t, home)
	} else if *rewrite {
		t.Fatal("-rewrite needs a real FE: set DORISYNC_FE_HOME")
	}
	var answers, known atomic.Int64
	t.Cleanup(func() { t.Logf("%d answers compared, %d of them known to differ", answers.Load(), known.Load()) })

	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txt")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps, err := readSteps(path)
			if err != nil {
				t.Fatal(err)
			}
			if doris != nil {
				checkDoris(t, path, steps, connect(t, doris, name))
			}
			known.Add(checkStandIn(t, path, steps, connect(t, start(t, ""), name)))
			answers.Add(int64(len(steps)))
		})
	}
}

func checkDoris(t *testing.T, path string, steps []*step, c *client) {
	for _, s := range steps {
		answer := c.answer(s.request)
		if *rewrite {
			s.real = answer
		} else if diff := cmp.Diff(s.real, answer); diff != "" {
			t.Errorf("%s:%d: %s\nthe real FE's answer has changed (-stored +now):\n%s", path, s.line, s.request, diff)
		}
	}
}

// checkStandIn returns the number of known differences.
func checkStandIn(t *testing.T, path string, steps []*step, c *client) (known int64) {
	for _, s := range steps {
		answer := c.answer(s.request)
		if s.reasons != nil {
			if known++; slices.Equal(answer, s.real) {
				t.Errorf("%s:%d: the answers no longer differ: remove the reason", path, s.line)
			} else if *rewrite {
				s.standIn = answer
			}
		}
		if want := s.wantedOfStandIn(); !slices.Equal(want, answer) {
			t.Errorf("%s:%d: %s\n%s", path, s.line, s.request, contrast(want, answer))
		}
	}
	if *rewrite {
		if err := writeSteps(path, steps); err != nil {
			t.Error(err)
		}
	}
	return known
}

// contrast lists the lines that only one of two answers has, or all if only the order differs.
func contrast(want, got []string) string {
	only := func(these, others []string) []string {
		return slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) })
	}
	if missing, extra := only(want, got), only(got, want); len(missing)+len(extra) > 0 {
		want, got = missing, extra
	}
	return "want: " + strings.Join(want, "\nwant: ") + "\ngot:  " + strings.Join(got, "\ngot:  ")
}

func start(t *testing.T, feHome string) *sandbox.Cluster {
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{Backends: 3, FEHome: feHome})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}
