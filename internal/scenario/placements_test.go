package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A point is a moment in a piece of work, with the fault that makes the worker stay there.
type point struct {
	name, fault string
	refused     bool // a mark made here has to refuse the commit
}

// A work is something that a job prepares, commits and finishes.
type work struct {
	name, begin string
	points      []point
	whole       string // what has to hold of a target that a deleted job left
	copies      string
}

var works = []work{{
	name: "load", begin: "INSERT INTO x VALUES (1, 5), (2, 5), (3, 5)",
	whole: "expect answer target 'SELECT SUM(v) FROM x' '=(15|30) '",
	points: []point{
		{"entered", "fault target beginTxn hold", true},
		{"prepared", "break target ingest x hold", true},
		{"checked", "fault target commitTxn hold", false},
		{"committed", "break target publish x hold", false},
	},
}, {
	name: "copy", begin: "recopy x", copies: "copies table=1",
	whole: "expect answer target 'SELECT SUM(v) FROM x' '=15 '",
	points: []point{
		{"entered", "fault source BACKUP hold", true},
		{"backing-up", "break source make-snapshot x hold", true},
		{"snapshot", "fault target restoreSnapshot hold", true},
		{"prepared", "fault target 'SHOW PROCESSLIST' hold", true},
		{"checked", "fault target 'ALTER.*REPLACE WITH' hold", false},
		{"committed", "fault target 'ALTER.*kept.*' hold", false},
	},
}}

const pass = "recycle run --expire --no-wait"

// placements puts one pass of the recycler, and two, at every point of a load and of a copy,
// and the deletion of the job before, between and after them. The ending of every scenario
// then wants the work whole and once, and nothing left.
func placements(t *testing.T) (cases []Case) {
	add := func(w work, name string, lines ...string) {
		text := slices.Concat([]string{"table x sum", "INSERT INTO x VALUES (1, 5), (2, 5), (3, 5)", "start", w.copies}, lines)
		script := must(Parse("recycler/"+w.name+"-"+name, strings.Join(text, "\n")))(t)
		cases = append(cases, must(script.Cases())(t)...)
	}
	for _, w := range works {
		for i, first := range w.points {
			reach := first.fault + "\n" + w.begin + "\nawait"
			refusal := ""
			if first.refused {
				refusal = "expect event 'recycler has marked'"
			}
			add(w, first.name, pass, reach, pass, "clear", refusal)
			add(w, first.name+"-twice", reach, pass, pass, "clear")
			for _, second := range w.points[i+1:] {
				add(w, first.name+"-then-"+second.name, reach, second.fault, pass, "release", "await", pass, "clear")
			}
			for before := range 3 {
				add(w, fmt.Sprintf("%s-deleted-after-%d", first.name, before), reach, strings.Repeat(pass+"\n", before),
					"delete", "clear", strings.Repeat(pass+"\n", 3), w.whole, "freeze")
			}
		}
	}
	return cases
}
