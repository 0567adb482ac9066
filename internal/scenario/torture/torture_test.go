package torture

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/scenario"
)

var (
	histories = flag.Int("histories", 0, "how many histories to run; by default 12, or 3 with -short")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history; the others count up from it")
	leftOutIf = flag.String("without", "", "pass over the seeds whose scripts match this regular expression")
	atOnce    = flag.Int("at-once", 6, "how many histories to run at once; they mostly wait")
	shrinks   = flag.Int("shrink", 60, "how many runs to spend on shrinking the first failure")
	seeds     = flag.String("seeds", "", "run these seeds, with commas between them, and no others")
	failures  = flag.String("failures", os.TempDir(), "the folder for the scripts and logs of failures")
)

const (
	// shrinkPatience is short because each smaller history that still fails has to sit it out.
	shrinkPatience = 5 * time.Second
	// A history that is this slow has probably sat out a timeout, which is worth a look.
	slow = 15 * time.Second
)

func TestTorture(t *testing.T) {
	config, err := scenario.ConfigFromEnv()
	if err == nil && config.Binary == "" {
		config.Binary, err = scenario.Build(t.Context(), t.TempDir())
	}
	if err != nil {
		t.Fatal(err)
	}
	list, rig := chosen(t, config.Versions[0] != ""), open(t, config)

	var (
		wg     sync.WaitGroup
		passed atomic.Int64
		failed atomic.Pointer[History] // the first
	)
	started, slots := time.Now(), make(chan struct{}, *atOnce)
	for _, h := range list {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			started := time.Now()
			err := play(t.Context(), rig, h)
			if took := time.Since(started); took > slow {
				t.Logf("seed %d took %s", h.Seed, took.Round(time.Second))
			}
			if skip, ok := errors.AsType[scenario.Skip](err); ok {
				t.Logf("seed %d is skipped: %v", h.Seed, skip)
			} else if err != nil {
				t.Errorf("seed %d: %.1000v\nsee %s, or repeat it with -args -seeds=%[1]d", h.Seed, err, save(t, h, "", err))
				failed.CompareAndSwap(nil, &h)
			} else {
				passed.Add(1)
			}
		})
	}
	wg.Wait()
	t.Logf("%d of %d histories passed on %s in %s", passed.Load(), len(list), rig, time.Since(started).Round(time.Second))
	if h := failed.Load(); h != nil && *shrinks > 0 && config.FEHomes[0] == "" {
		shrink(t, config, *h)
	}
}

// chosen returns the histories that the flags ask for.
func chosen(t *testing.T, old bool) (list []History) {
	if *seeds != "" {
		for text := range strings.SplitSeq(*seeds, ",") {
			seed, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				t.Fatalf("-seeds: %v", err)
			}
			list = append(list, Generate(seed, old))
		}
		return list
	}
	count := cmp.Or(*histories, 12)
	if testing.Short() {
		count = cmp.Or(*histories, 3)
	}
	unwanted, err := regexp.Compile(*leftOutIf)
	if err != nil {
		t.Fatalf("-without: %v", err)
	}
	for seed := *firstSeed; len(list) < count; seed++ {
		if h := Generate(seed, old); *leftOutIf == "" || !unwanted.MatchString(h.Script()) {
			list = append(list, h)
		} else if seed-*firstSeed > 1000*uint64(len(list)+1) {
			t.Fatalf("-without %q leaves too few histories", *leftOutIf)
		}
	}
	return list
}

func open(t *testing.T, config scenario.Config) *scenario.Rig {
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

func play(ctx context.Context, rig *scenario.Rig, h History) error {
	return playScript(ctx, rig, fmt.Sprint("seed-", h.Seed), h.Script())
}

func playScript(ctx context.Context, rig *scenario.Rig, name, text string) error {
	script, err := scenario.Parse(name, text)
	if err != nil {
		return err
	}
	cases, err := script.Cases()
	if err != nil {
		return err
	}
	return rig.Run(ctx, cases[0])
}

func shrink(t *testing.T, config scenario.Config, h History) {
	config.Patience = shrinkPatience
	rig := open(t, config)
	var last error
	small := Shrink(h, *shrinks, func(h History) bool {
		err := play(t.Context(), rig, h)
		last = cmp.Or(err, last)
		return err != nil
	})
	if last == nil {
		t.Logf("no part of seed %d failed; it may hang on timing", h.Seed)
		return
	}
	t.Logf("seed %d shrinks from %d steps to %d, in %s:\n%s%v", h.Seed, len(h.Steps), len(small.Steps), save(t, small, "-shrunk", last), small.Script(), last)
}

// save writes a history as a scenario file, with its failure in a log beside it, and returns its path.
func save(t *testing.T, h History, tag string, err error) string {
	path, log := filepath.Join(*failures, fmt.Sprintf("torture-%d%s", h.Seed, tag)), err.Error()
	if failure, ok := errors.AsType[*scenario.Failure](err); ok {
		log = strings.Join([]string{log, failure.Status, failure.Log}, "\n")
	}
	if err := errors.Join(os.WriteFile(path+".txt", []byte(h.Script()), 0o600), os.WriteFile(path+".log", []byte(log), 0o600)); err != nil {
		t.Error(err)
	}
	return path + ".txt"
}
