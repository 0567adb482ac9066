package torture

import (
	"slices"
	"strings"
)

// A cause is a reason to recopy, as a pattern for how the job words it.
type cause string

const (
	rewritten cause = "rewr(ote|itten) the table"
	newIndex  cause = "new index|inverted indexes need"
	recovered cause = "recovered"
	movedIn   cause = "(gave|renamed to) this name|created again|recovered|indexes need|back at the source"
	forgotten cause = "no source replica has the binlog"
	leftOut   cause = "which the copy lacks"
	hidden    cause = "the next load makes version" // loads that were passed over while their table was in the recycle bin
	ordered   cause = "ordered by the operator"
	unparsed  cause = "copied alone: the table was renamed"
	unpaired  cause = "rollup|rewritten the table"
	unlogged  cause = "." // what the binlog does not show can surface as anything
)

// A bill is the most that the job has had reason to copy. A recopy mends whatever the job did
// wrong before, so without these bounds most faults would pass.
type bill struct {
	full, tables, partitions int
	causes                   map[string]bool
	owed                     []*table // those that the job has taken since it last caught up, and so may still be reading
}

// costs notes that the job may answer the last line by recopying t. It returns true, for a move to end with.
func (w *world) costs(t *table, why cause) bool {
	if w.phase != unborn && slices.Contains(w.owed, t) {
		w.copying, w.causes[string(why)] = true, true
		w.bill.tables++
	}
	return true
}

// costsPartitions is costs for each partition, which the job may repair one by one.
func (w *world) costsPartitions(t *table, why cause) bool {
	before := w.bill.tables
	for range len(t.slots()) * t.partitionsPerSlot() {
		w.costs(t, why)
	}
	w.partitions += w.bill.tables - before
	return true
}

// review finds the tables that the last step has moved into the job, which they enter by a copy.
func (w *world) review() {
	for _, t := range w.bin {
		t.taken = false
	}
	for name, t := range w.tables {
		if !w.replicates(name) {
			t.taken = false
		} else if !t.taken {
			w.take(t)
			w.costs(t, movedIn)
		}
	}
}

func (w *world) take(t *table) { t.taken, w.owed = true, append(without(w.owed, t), t) }

func (b *bill) free() bool { return b.full+b.tables == 0 }

// present writes the bounds, for the ending or as a check.
func (w *world) present(command string) {
	first := 1
	if w.switchovers > 0 { // the job for the way back starts with no copy
		first = 0
	}
	if w.old { // its records say less, and so cost more
		w.say("%s full=1..%d table>=0 partition>=0", command, 1+w.full)
		return
	}
	if w.bill.tables > 0 {
		w.say("expect now causes '%s'", strings.Join(keys(w.causes), "|"))
	}
	w.say("%s full=%d..%d table<=%d partition<=%d", command, first, first+w.full, w.bill.tables, w.partitions)
}
