// Package torture makes up random histories of a source database and its job, as scenario scripts.
//
// A history is a list of steps, and its script comes from playing them on a small model of the
// source. A step that the model does not allow is passed over, so any subset of the steps gives a
// valid script too. That is what lets Shrink drop steps blindly.
package torture

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
)

// History is what happens to one job.
type History struct {
	Seed  uint64 // also decides the kind of job, its settings and its clusters
	Old   bool   // it is for a source that acts as Doris 2.1 or 3.0
	Steps []Step
}

// Step is one move, made on the table or view that has the name by then.
type Step struct {
	move *move
	name string
	dice dice
}

// A move is something that can happen. play writes its lines and updates the model, or reports
// false and does neither.
type move struct {
	weight int
	always bool // it is part of every history's repertoire
	play   func(w *world, name string, d dice) bool
}

var (
	// Each history dwells on one of the themes.
	themes = [][]*move{nameMoves, nameMoves, partitionMoves, schemaMoves, indexMoves, slices.Concat(jobMoves, repairMoves), clusterMoves}
	moves  = slices.Concat(nameMoves, dataMoves, partitionMoves, schemaMoves, indexMoves, jobMoves, repairMoves, clusterMoves, nodeMoves)
)

// Generate returns the history of a seed.
func Generate(seed uint64, old bool) History {
	random := rand.New(rand.NewPCG(seed, 0))
	h, w := History{Seed: seed, Old: old}, newWorld(seed, old)
	replayOnly := random.IntN(3) == 0 // so that no recopy can hide a record that was replayed wrongly
	try := func(m *move, name string) {
		switch step := (Step{m, name, dice(random.Uint64())}); {
		case !w.play(step):
		case replayOnly && !w.bill.free():
			w = h.world()
		default:
			h.Steps = append(h.Steps, step)
		}
	}
	urn, name := repertoire(random), followedAtFirst
	grow := func(steps int) {
		// The tries are bounded for a history that has dropped its tables and may not make new ones.
		for goal, tries := len(h.Steps)+steps, 100*steps; len(h.Steps) < goal && tries > 0; tries-- {
			if random.IntN(4) == 0 { // faults hide in runs of steps on one table
				name = w.pool[random.IntN(len(w.pool))]
			}
			try(urn[random.IntN(len(urn))], name)
		}
	}
	for _, name := range w.pool[:2] {
		try(&createMove, name)
	}
	grow(random.IntN(8))
	try(&startMove, followedAtFirst)
	for range 2 {
		if random.IntN(3) > 0 {
			try(restMove, name)
		}
		grow(10 + random.IntN(20))
	}
	return h
}

// repertoire lists moves as often as they weigh: those of a theme, and some of the others. A few
// moves that meet again and again find more than all of them thinly spread.
func repertoire(random *rand.Rand) (urn []*move) {
	theme, share := themes[random.IntN(len(themes))], 0.1+0.5*random.Float64()
	for _, m := range moves {
		if slices.Contains(theme, m) {
			urn = append(urn, slices.Repeat([]*move{m}, 3*m.weight)...)
		} else if random.Float64() < share || m.always {
			urn = append(urn, slices.Repeat([]*move{m}, m.weight)...)
		}
	}
	return urn
}

func (h History) world() *world {
	w := newWorld(h.Seed, h.Old)
	for _, step := range h.Steps {
		w.play(step)
	}
	return w
}

// Script returns the history as the text of a scenario file.
func (h History) Script() string {
	w := h.world()
	w.finish()
	return strings.Join(w.lines, "\n") + "\n"
}

// dice make a step's choices. Each answer depends on the question alone, and not on those asked
// before, so a step keeps its choices when others are dropped.
type dice uint64

func (d dice) roll(question string, sides int) int {
	hash := fnv.New64a()
	hash.Write([]byte(question))
	return rand.New(rand.NewPCG(uint64(d), hash.Sum64())).IntN(sides)
}

func (d dice) oneIn(n int, question string) bool { return d.roll(question, n) == 0 }

// fork returns other dice, for asking the same questions again.
func (d dice) fork(n int) dice { return dice(d.roll(fmt.Sprint("fork ", n), 1<<31-1)) }

// pick returns the choice that the dice like best, or the zero value if there is none.
func pick[T any](d dice, question string, choices ...T) (best T) {
	top := -1
	for _, choice := range choices {
		if score := d.roll(fmt.Sprint(question, choice), 1<<30); score > top {
			best, top = choice, score
		}
	}
	return best
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

// without returns the members of list that are not among the others.
func without[T comparable](list []T, others ...T) []T {
	return filter(list, func(v T) bool { return !slices.Contains(others, v) })
}
