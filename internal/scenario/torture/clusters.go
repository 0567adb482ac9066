package torture

// clusterMoves happen to the clusters' own nodes and memory, or change their roles.
var clusterMoves = []*move{
	onJob(2, false, (*world).failover),
	onJob(2, false, onTable(0, (*world).stopTargetBackend).play),
	onJob(2, false, onTable(0, (*world).stopSourceBackend).play),
	onJob(3, false, onTable(0, (*world).clone).play),
	onJob(2, false, onTable(0, (*world).expireLabels).play),
	onJob(2, false, (*world).switchOver),
}

func (w *world) failover(_ string, d dice) bool {
	w.bypassed = w.frontends > 1
	return w.say("failover %s", pick(d, "side", "source", "target"))
}

// stopTargetBackend keeps a BE down until the next clear. A replica that misses a load is cloned.
func (w *world) stopTargetBackend(name string, t *table, d dice) bool {
	w.disarm()
	w.dead, w.held = true, true
	w.say("stop target backend %d", w.frail)
	return w.insert(name, t, d)
}

// stopSourceBackend takes a BE away from the job's downloads. It is back before the next step,
// since Doris would refuse most DDL without it.
func (w *world) stopSourceBackend(name string, t *table, d dice) bool {
	w.disarm()
	w.insert(name, t, d)
	w.cloning = w.replicas > 1
	w.say("allow snapshots") // those of a backup that fails for it
	w.say("stop source backend %d", w.frail)
	if w.wake(); w.replicas > 1 && t.layout != automatic {
		w.insert(name, t, d.fork(0))
	}
	return w.say("revive source backend %d", w.frail)
}

// clone leaves one replica without its binlogs. That costs nothing, since the others have them.
func (w *world) clone(name string, _ *table, _ dice) bool {
	return w.replicas > 1 && w.say("forget %s backend=%d", name, w.frail)
}

// expireLabels has the target forget its finished transactions, if it can one whose commit is in doubt.
func (w *world) expireLabels(name string, t *table, d dice) bool {
	if t.taken && w.quiet() && !w.bypassed && w.nodes == 1 {
		w.sync()
		w.disarm()
		w.say("fault target commitTxn %s stay-down", pick(d, "when", "kill-before", "kill-after"))
		w.insert(name, t, d)
		w.say("clear")
		w.phase = killed
	}
	return w.say("target: CLEAN LABEL FROM %s", w.database(1))
}

// database names that of the source (0) or of the target (1), as the sides are now.
func (w *world) database(side int) string {
	return []string{"$source", "$target"}[(side+w.switchovers)%2]
}

// switchOver exchanges the sides with a load under way. It needs a target that has all the tables
// and settings of the source. What was dropped stays in the old source's recycle bin.
func (w *world) switchOver(name string, d dice) bool {
	if w.tableJob || w.excluded != "" || w.lenient || w.old || len(w.tables) == 0 || !w.quiet() {
		return false
	}
	w.heal()
	w.copying = true // so that the temporary partitions go
	w.sync()
	w.disarm()
	w.present("expect now copies")
	if t := w.tables[name]; t != nil {
		w.insert(name, t, d)
	}
	w.say("admin grant")
	w.say("cutover switchover --yes")
	w.switchovers++
	w.bill = bill{causes: map[string]bool{}, owed: w.owed}
	clear(w.bin)
	for _, t := range w.tables {
		clear(t.dropped)
		t.fresh = true
	}
	return true
}
