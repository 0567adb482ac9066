package fleet

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dorisync/dorisync/internal/store"
)

func TestShareIsEvenWithFewMovesAndStaysPut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e", ""}
		nodes := slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.SampledFrom(names[:5]), 1, 5, rapid.ID).Draw(t, "nodes")))
		var jobs []store.Placement
		before, after := map[string]int{}, map[string]int{}
		for _, node := range rapid.SliceOfN(rapid.SampledFrom(names), 0, 30).Draw(t, "jobs") {
			jobs = append(jobs, store.Placement{Node: node})
			before[node]++
		}

		homes := share(jobs, nodes)
		var moves []int
		for i, home := range homes {
			if after[home]++; !slices.Contains(nodes, home) {
				t.Fatalf("a job goes to %q", home)
			} else if home != jobs[i].Node {
				moves = append(moves, i)
			}
		}
		each, canStay, crowded := len(jobs)/len(nodes), 0, 0
		for _, node := range nodes {
			if after[node] != each && after[node] != each+1 {
				t.Fatalf("uneven: %v", after)
			}
			if canStay += min(before[node], each); before[node] > each {
				crowded++
			}
		}
		if least := len(jobs) - canStay - min(crowded, len(jobs)%len(nodes)); len(moves) != least {
			t.Fatalf("%d moves, where %d would do", len(moves), least)
		}

		for _, i := range rapid.Permutation(moves).Draw(t, "order") {
			jobs[i].Node = homes[i]
			if now := share(jobs, nodes); !slices.Equal(now, homes) {
				t.Fatalf("after a move: %v, and before: %v", now, homes)
			}
		}
	})
}

func TestABoundJobLeavesOnlyADeadNode(t *testing.T) {
	jobs := []store.Placement{
		{Node: "a", Bound: true}, {Node: "a"}, {Node: "a", Bound: true}, {Node: "a"}, {Node: "dead", Bound: true}, {Bound: true},
	}
	if homes, want := share(jobs, []string{"a", "b", "c"}), []string{"a", "a", "a", "b", "b", "c"}; !slices.Equal(homes, want) {
		t.Errorf("got %v, want %v", homes, want)
	}
}
