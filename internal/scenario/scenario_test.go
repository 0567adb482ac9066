package scenario

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	atOnce   = flag.Int("scenarios", 6, "how many scenarios to run at once; they mostly wait")
	logLines = flag.Int("log-lines", 40, "how much of the daemon's log a failure shows")
)

// binary builds the daemon at most once.
var binary func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "dorisync-build-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = sync.OnceValues(func() (string, error) {
		if path := os.Getenv("DORISYNC_BIN"); path != "" {
			return path, nil
		}
		return Build(context.Background(), dir)
	})
	m.Run()
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func openRig(t *testing.T, config Config) *Rig {
	config.Binary = must(binary())(t)
	rig := must(Open(t.Context(), config))(t)
	t.Cleanup(func() {
		if err := rig.Close(); err != nil {
			t.Error(err)
		}
	})
	return rig
}

func allCases(t *testing.T) []Case {
	var cases []Case
	files := os.DirFS("testdata")
	for _, path := range must(fs.Glob(files, "*/*.txt"))(t) {
		text := must(fs.ReadFile(files, path))(t)
		script := must(Parse(strings.TrimSuffix(path, ".txt"), string(text)))(t)
		cases = append(cases, must(script.Cases())(t)...)
	}
	return append(cases, placements(t)...)
}

func TestScenarios(t *testing.T) {
	cases := allCases(t)
	rig := openRig(t, must(ConfigFromEnv())(t))
	var (
		wg      sync.WaitGroup
		results summary
	)
	slots := make(chan struct{}, *atOnce)
	for _, c := range cases {
		if testing.Short() && !c.Quick {
			continue
		}
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			t.Run(c.Name, func(t *testing.T) {
				err := rig.Run(t.Context(), c)
				results.add(c.Name, err)
				report(t, err)
			})
		})
	}
	wg.Wait()
	t.Logf("on %s: %s", rig, &results)
}

func report(t *testing.T, err error) {
	if skip, ok := errors.AsType[Skip](err); ok {
		t.Skip(skip)
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		lines := strings.Split(failure.Log, "\n")
		t.Fatalf("%v\nstatus: %s\nlog:\n%s", err, failure.Status, strings.Join(lines[max(0, len(lines)-*logLines):], "\n"))
	}
	if err != nil {
		t.Fatal(err)
	}
}

type summary struct {
	mu      sync.Mutex
	passed  int
	failed  []string
	skipped map[string][]string // by reason
}

func (s *summary) add(name string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch skip, ok := errors.AsType[Skip](err); {
	case ok:
		if s.skipped == nil {
			s.skipped = map[string][]string{}
		}
		s.skipped[string(skip)] = append(s.skipped[string(skip)], name)
	case err != nil:
		s.failed = append(s.failed, name)
	default:
		s.passed++
	}
}

func (s *summary) String() string {
	var details string
	var skipped int
	for _, reason := range slices.Sorted(maps.Keys(s.skipped)) {
		skipped += len(s.skipped[reason])
		details += fmt.Sprintf("\nskipped, %s: %s", reason, strings.Join(s.skipped[reason], " "))
	}
	for _, name := range slices.Sorted(slices.Values(s.failed)) {
		details += "\nfailed: " + name
	}
	return fmt.Sprintf("%d ran, %d passed, %d failed, %d skipped%s", s.passed+len(s.failed), s.passed, len(s.failed), skipped, details)
}
