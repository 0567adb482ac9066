package torture

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/scenario"
)

func TestASeedHasOneHistory(t *testing.T) {
	seeds := map[string]uint64{}
	for seed := range uint64(50) {
		script := Generate(seed, false).Script()
		if again := Generate(seed, false).Script(); again != script {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, script, again)
		}
		if other, seen := seeds[script]; seen {
			t.Fatalf("seeds %d and %d give the same history", other, seed)
		}
		seeds[script] = seed
	}
}

func TestEveryTailOfAHistoryIsAScenario(t *testing.T) {
	for seed := range uint64(20) {
		for h := Generate(seed, false); len(h.Steps) > 0; h.Steps = h.Steps[min(5, len(h.Steps)):] {
			if _, err := scenario.Parse("tail", h.Script()); err != nil {
				t.Fatalf("seed %d: %v\n%s", seed, err, h.Script())
			}
		}
	}
}

func TestEveryMoveIsMade(t *testing.T) {
	made := map[*move]bool{}
	for seed := range uint64(300) {
		for _, step := range Generate(seed, false).Steps {
			made[step.move] = true
		}
	}
	for i, m := range moves {
		if !made[m] {
			t.Errorf("no history makes move %d", i)
		}
	}
}

// truncatesAfterRename stands for a fault of the engine that takes two statements to show.
func truncatesAfterRename(h History) bool {
	_, rest, _ := strings.Cut(h.Script(), "ALTER TABLE x RENAME z")
	return strings.Contains(rest, "TRUNCATE TABLE z")
}

func faultyHistory(t *testing.T) History {
	for seed := range uint64(1000) {
		if h := Generate(seed, false); truncatesAfterRename(h) {
			return h
		}
	}
	t.Fatal("no history has the fault")
	return History{}
}

func TestShrinkKeepsOnlyWhatTheFailureNeeds(t *testing.T) {
	h := Shrink(faultyHistory(t), 500, truncatesAfterRename)
	if !truncatesAfterRename(h) || len(h.Steps) != 3 {
		t.Fatalf("want a creation, the rename and the truncation, got %d steps:\n%s", len(h.Steps), h.Script())
	}
}

func TestShrinkKeepsToItsBudget(t *testing.T) {
	asked := 0
	h := Shrink(faultyHistory(t), 4, func(h History) bool { asked++; return truncatesAfterRename(h) })
	if asked != 4 || !truncatesAfterRename(h) {
		t.Fatalf("asked %d times, and got:\n%s", asked, h.Script())
	}
}

func TestARenameIsBilledForAViewThatTheJobMayStillBeMending(t *testing.T) {
	for _, caughtUp := range []bool{false, true} {
		x := &table{model: "duplicate", taken: true}
		w := &world{phase: running, bill: bill{causes: map[string]bool{}, owed: []*table{x}}, tables: map[string]*table{}}
		w.toggleAggregate("x", x, 0)
		w.toggleAggregate("x", x, 0)
		if caughtUp {
			w.sync()
		}
		if w.put("y", x); w.causes[string(unparsed)] == caughtUp {
			t.Errorf("caught up since the view was dropped: %t; billed for %v", caughtUp, keys(w.causes))
		}
	}
}
