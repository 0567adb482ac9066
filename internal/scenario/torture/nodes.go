package torture

// nodeMoves are in every history that has several nodes.
var nodeMoves = []*move{
	onNodes(10, (*world).loseOwner),
	onNodes(3, (*world).loseStore),
	onNodes(4, func(w *world, _ string, _ dice) bool { return w.heal() }),
}

func onNodes(weight int, play func(w *world, name string, d dice) bool) *move {
	return &move{weight, true, func(w *world, name string, d dice) bool {
		return w.nodes > 1 && w.phase == running && play(w, name, d)
	}}
}

// loseOwner freezes or ends the job's node, or cuts it off from the store. It may have a call on
// the wire, which then arrives after another node has moved on.
func (w *world) loseOwner(name string, d dice) bool {
	w.heal()
	if t := w.tables[name]; t != nil && t.taken && w.quiet() && !w.bypassed && d.oneIn(2, "in a load") {
		w.sync()
		w.disarm()
		w.armed, w.held = true, true
		w.say("fault target %s %s", pick(d, "call", "beginTxn", "commitTxn"), pick(d, "when", "hold", "hold-reply"))
		w.insert(name, t, d)
		w.say("await")
	}
	w.impaired = true
	w.say("node owner %s", []string{"suspend", "suspend", "suspend", "kill", "stop", "cut", "silence"}[d.roll("how", 7)])
	return d.oneIn(3, "go on at once") || w.say("expect not owner it")
}

// loseStore takes the store from all nodes, for a moment or until they give up their jobs.
func (w *world) loseStore(_ string, d dice) bool {
	w.heal()
	w.impaired, w.outage = true, true
	w.say("node all %s", pick(d, "how", "cut", "silence"))
	return d.oneIn(2, "short") || w.say("expect log 'stopped its jobs'")
}

// fillStore leaves the store no room for the job's state, though it still answers.
func (w *world) fillStore(name string, d dice) bool {
	if w.phase != running {
		return false
	}
	w.heal()
	w.filled, w.outage = true, true
	w.say("store fill")
	if t := w.tables[name]; t != nil {
		w.insert(name, t, d)
	}
	return true
}

func (w *world) heal() bool {
	if w.filled {
		w.filled, w.outage = false, false
		return w.say("store free")
	}
	if !w.impaired {
		return false
	}
	w.say("node all heal")
	w.impaired, w.outage = false, false
	return w.say("expect reply /api/v1/nodes alive") // the node that was asked has its store back
}
