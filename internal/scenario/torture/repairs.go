package torture

// repairMoves make the job copy what no record has asked for.
var repairMoves = []*move{
	onJob(3, false, onTable(0, (*world).forget).play),
	onJob(1, false, (*world).expire),
	onJob(2, false, onTable(0, (*world).restore).play),
	onJob(2, false, onTable(0, (*world).orderRecopy).play),
	onJob(1, false, (*world).orderFullCopy),
}

// forget makes the source's BEs lose the binlogs of a table, as a clone does.
func (w *world) forget(name string, t *table, _ dice) bool {
	return w.say("forget %s", name) && w.costsPartitions(t, forgotten)
}

// expire leaves a hole in the binlog. A table job could not tell a rename in it from a drop.
func (w *world) expire(string, dice) bool {
	if w.tableJob && (w.told != w.follows || w.follows != followedAtFirst) {
		return false
	}
	for _, t := range w.owed {
		t.gapped = true
		w.costsPartitions(t, unlogged)
		if t.layout != unpartitioned { // it may have none
			w.costs(t, unlogged)
		}
	}
	return w.say("expire")
}

// restore takes a table back to a backup of its own, of which Doris logs nothing.
func (w *world) restore(name string, t *table, d dice) bool {
	if w.restored || !t.taken || t.layout == automatic || len(t.temporaries) > 0 || !w.quiet() {
		return false
	}
	w.sync()
	w.restored = true // the runner has one label for it
	w.rewound = true
	w.say("witness check")
	w.say("backup %s", name)
	if d.oneIn(2, "pause") {
		w.phase = paused
		w.say("pause")
	}
	w.insert(name, t, d)
	if d.oneIn(2, "drop") {
		clear(t.dropped)
		w.say("DROP TABLE %s FORCE", name)
	}
	return w.say("restore") && w.costsPartitions(t, unlogged)
}

// quiet reports whether a sync now would throw away no backlog that earlier steps have built up.
func (w *world) quiet() bool { return w.phase == running && !w.held }

func (w *world) orderRecopy(name string, t *table, d dice) bool {
	if !t.taken || !w.quiet() || len(t.temporaries) > 0 {
		return false
	}
	w.sync() // the job has to know the table by this name
	w.hold(d, t, func() { w.say("recopy %s", name) })
	return w.costs(t, ordered)
}

func (w *world) orderFullCopy(string, dice) bool {
	if w.phase != running || w.tableJob && !w.quiet() {
		return false
	}
	if w.tableJob {
		w.sync() // the copy would pass over a rename that the job has not read
		if t := w.tables[w.follows]; t != nil {
			w.costs(t, ordered) // it is a table's copy if a rename overtakes the order
		}
	}
	w.disarm() // an order that a kill cut off would be sent twice
	w.full++
	w.copying = true
	return w.say("fullsync")
}
