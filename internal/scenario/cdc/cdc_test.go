package cdc

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/scenario"
)

var (
	atOnce    = flag.Int("scenarios", 3, "how many scenarios to run at once on each server; they mostly wait")
	logLines  = flag.Int("log-lines", 30, "how much of the daemon's log a failure shows")
	workloads = flag.Int("workloads", 1, "how many random workloads to run on each server")
	rounds    = flag.Int("rounds", 12, "how many rounds a workload has; each ends with a kill -9")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first workload; the others count up from it")
	failures  = flag.String("failures", os.TempDir(), "the folder for the scripts and logs of workloads that fail")
)

var servers = []dbserver.Kind{dbserver.MySQL, dbserver.MariaDB, dbserver.Postgres}

func casesOf(t *testing.T, name, text string) []scenario.Case {
	t.Helper()
	script, err := scenario.Parse(name, text)
	if err != nil {
		t.Fatal(err)
	}
	cases, err := script.Cases()
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

// allCases also returns the script of each random one, by its name.
func allCases(t *testing.T) (cases []scenario.Case, scripts map[string]string) {
	scripts = map[string]string{}
	for i := range uint64(*workloads) { // first, since they take longest
		for _, server := range servers {
			text := Workload(*firstSeed+i, server, *rounds)
			c := casesOf(t, fmt.Sprint("random/seed-", *firstSeed+i), text)[0]
			cases, scripts[c.Name] = append(cases, c), text
		}
	}
	files := os.DirFS("testdata")
	paths, _ := fs.Glob(files, "*/*.txt") // the pattern is well formed
	for _, path := range paths {
		text, err := fs.ReadFile(files, path)
		if err != nil {
			t.Fatal(err)
		}
		cases = append(cases, casesOf(t, strings.TrimSuffix(path, ".txt"), string(text))...)
	}
	return cases, scripts
}

func openRig(t *testing.T) *scenario.Rig {
	config, err := scenario.ConfigFromEnv()
	if config.TargetOnly = true; err == nil && config.Binary == "" {
		config.Binary, err = scenario.Build(t.Context(), t.TempDir())
	}
	if err != nil {
		t.Fatal(err)
	}
	rig, err := scenario.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rig.Close(); err != nil {
			t.Error(err)
		}
	})
	return rig
}

func TestStreams(t *testing.T) {
	cases, scripts := allCases(t)
	if testing.Short() {
		t.Skipf("%d cases are well formed; they need servers", len(cases))
	}
	t.Setenv("TZ", "Asia/Kolkata") // the daemon's zone must not show in any value
	rig := openRig(t)
	play := func(c scenario.Case) {
		t.Run(c.Name, func(t *testing.T) { report(t, rig.Run(t.Context(), c), scripts[c.Name]) })
	}
	var lanes sync.WaitGroup
	for _, server := range servers {
		lanes.Go(func() { playAll(cases, server, play) })
	}
	lanes.Wait()
	t.Logf("on %s", rig)
}

// playAll plays one server's cases, and those last that need it to themselves.
func playAll(cases []scenario.Case, server dbserver.Kind, play func(scenario.Case)) {
	for _, alone := range []bool{false, true} {
		var playing sync.WaitGroup
		slots := make(chan struct{}, *atOnce)
		for _, c := range cases {
			if c.Server() == server && c.Alone() == alone {
				slots <- struct{}{}
				playing.Go(func() {
					defer func() { <-slots }()
					play(c)
				})
			}
		}
		playing.Wait()
	}
}

// report saves a script that was generated, so that it can be cut down and kept as a scenario.
func report(t *testing.T, err error, generated string) {
	if skip, ok := errors.AsType[scenario.Skip](err); ok {
		t.Skip(skip)
	} else if err == nil {
		return
	}
	failure, _ := errors.AsType[*scenario.Failure](err)
	failure = cmp.Or(failure, new(scenario.Failure))
	if generated != "" {
		path := filepath.Join(*failures, strings.ReplaceAll(t.Name(), "/", "-"))
		err = errors.Join(err, fmt.Errorf("see %s.txt, and its .log", path),
			os.WriteFile(path+".txt", []byte(generated), 0o600), os.WriteFile(path+".log", []byte(failure.Log), 0o600))
	}
	lines := strings.Split(failure.Log, "\n")
	t.Fatalf("%v\nstatus: %.1500s\nlog:\n%s", err, failure.Status, strings.Join(lines[max(0, len(lines)-*logLines):], "\n"))
}
