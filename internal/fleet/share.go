package fleet

import (
	"slices"

	"github.com/dorisync/dorisync/internal/store"
)

// share returns the node that each job belongs on. Jobs and nodes are sorted, and there is at
// least one node. A bound job moves only off a dead node, since that costs its reader.
func share(jobs []store.Placement, nodes []string) []string {
	bound := slices.DeleteFunc(slices.Clone(jobs), func(j store.Placement) bool { return !j.Bound })
	for i, j := range bound {
		if !slices.Contains(nodes, j.Node) {
			bound[i].Node = lightest(bound, nodes, nodes[0])
		}
	}
	spread := even(slices.DeleteFunc(slices.Clone(jobs), func(j store.Placement) bool { return j.Bound }), nodes)
	homes := make([]string, len(jobs))
	for i, j := range jobs {
		if j.Bound {
			homes[i], bound = bound[0].Node, bound[1:]
		} else {
			homes[i], spread = spread[0], spread[1:]
		}
	}
	return homes
}

// even divides jobs so that no node has two more than another, and as few move as can be.
//
// Every node works this out for itself, at moments of its own. So the answer stays the same
// while the moves are made, in whatever order.
func even(jobs []store.Placement, nodes []string) []string {
	load := map[string]int{}
	for _, j := range jobs {
		load[j.Node]++
	}
	each, extra := len(jobs)/len(nodes), len(jobs)%len(nodes)
	room := map[string]int{}
	for _, node := range nodes {
		if room[node] = each; extra > 0 && load[node] > each {
			room[node]++
			extra--
		}
	}
	for _, node := range nodes {
		if extra > 0 && room[node] == each {
			room[node]++
			extra--
		}
	}

	homes := make([]string, len(jobs))
	for i, j := range jobs {
		if room[j.Node] > 0 {
			homes[i] = j.Node
			room[j.Node]--
		}
	}
	for i := range homes {
		if homes[i] != "" {
			continue
		}
		for room[nodes[0]] == 0 {
			nodes = nodes[1:]
		}
		homes[i] = nodes[0]
		room[nodes[0]]--
	}
	return homes
}

// lightest returns the node with the fewest jobs, which is preferred if that has as few as any.
func lightest(jobs []store.Placement, nodes []string, preferred string) string {
	load := map[string]int{}
	for _, j := range jobs {
		load[j.Node]++
	}
	best := preferred
	for _, node := range nodes {
		if load[node] < load[best] {
			best = node
		}
	}
	return best
}
