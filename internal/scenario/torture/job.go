package torture

import (
	"regexp"
	"slices"
)

var (
	startMove = move{play: (*world).start}
	restMove  = onJob(5, true, (*world).rest)
)

var jobMoves = []*move{
	onJob(2, true, func(w *world, _ string, _ dice) bool { w.sync(); return true }),
	restMove,
	onJob(3, false, (*world).restart),
	onJob(8, false, (*world).arm),
	onJob(8, false, (*world).recycle),
	onJob(6, true, (*world).holdRecopy),
	onJob(2, true, func(w *world, _ string, _ dice) bool { return w.release() }),
	onJob(2, false, (*world).cutOff),
	onJob(2, false, (*world).fillStore),
	onJob(2, false, onTable(0, (*world).spoilIngest).play),
}

func onJob(weight int, always bool, play func(w *world, name string, d dice) bool) *move {
	return &move{weight, always, func(w *world, name string, d dice) bool { return w.phase != unborn && !w.outage && play(w, name, d) }}
}

// start creates the job, and waits for its first copy, holds that up, or races with it.
func (w *world) start(_ string, d dice) bool {
	w.copying = true
	w.tidy()
	w.phase, w.copying = running, false
	create := func() { w.say("create%s", w.settings) }
	switch how := d.roll("start", 4); {
	case how == 0 && w.tables[followedAtFirst] != nil:
		w.hold(d, w.tables[followedAtFirst], create)
		w.copying = true
	case how == 1 && !w.tableJob: // which table a table job took would depend on the race
		create()
		w.copying = true
	default:
		w.say("start%s", w.settings)
	}
	return true
}

// rest stops the job or lets it go on, so that old records meet a source that has moved on.
func (w *world) rest(_ string, d dice) bool {
	switch {
	case w.phase != running:
		return d.oneIn(2, "wake") && w.wake()
	case d.oneIn(3, "kill"):
		w.disarm() // one that fired now would start the daemon again
		w.heal()
		w.phase = killed
		return w.say("kill")
	}
	w.phase = paused
	return w.say("pause")
}

func (w *world) restart(string, dice) bool {
	if w.phase != running {
		return false
	}
	w.heal()
	return w.say("restart")
}

func (w *world) wake() bool {
	line := map[phase]string{paused: "resume", killed: "restart"}[w.phase]
	w.phase = running
	return line != "" && w.say("%s", line)
}

// The calls that a fault can spoil, as the side and a pattern.
var (
	jobCalls    = []string{"target beginTxn", "target commitTxn", "target restoreSnapshot", "target ALTER", "source BACKUP", "source getBinlog"}
	sharedCalls = []string{"target getMeta", "target '(ALTER|CREATE|DROP|TRUNCATE)'", "source getSnapshot", "source getMeta"} // with the recycler
	thriftCall  = regexp.MustCompile(` [a-z]`)
)

// arm lays a fault in wait for a call that may or may not come. One that is held arrives late,
// perhaps after its sender has died.
func (w *world) arm(_ string, d dice) bool {
	call := pick(d, "call", slices.Concat(jobCalls, sharedCalls)...)
	ways := []string{"lose", "drop", "hold"}
	if w.nodes == 1 { // several have mishaps of their own, one node at a time
		ways = append(ways, "kill-before", "kill-after")
	}
	if thriftCall.MatchString(call) { // no client could undo a statement that ran twice
		ways = append(ways, "repeat", "repeat-reply")
	}
	how := pick(d, "how", ways...)
	if w.armed = true; how == "hold" {
		w.held, w.trapped = true, w.trapped || slices.Contains(sharedCalls, call)
		w.overdue = w.overdue || call == "source BACKUP"
	}
	return w.say("fault %s %s nth=%d maybe", call, how, 1+d.roll("nth", 3))
}

// recycle hurries the recycler over all that the job holds. One pass marks it, and a second removes it.
func (w *world) recycle(_ string, d dice) bool {
	if w.phase == killed || w.trapped {
		return false
	}
	if w.overdue {
		w.say("allow snapshots") // the waiting period, which these passes skip, is there for such a call
	}
	for range 1 + d.roll("passes", 3) {
		w.say(`post /api/v1/recycler/run '{"expire": true, "no_wait": true}'`)
	}
	return true
}

// disarm removes all faults, and lets go of what they hold.
func (w *world) disarm() {
	if w.dead {
		w.dead = false
		w.say("revive target backend %d", w.frail)
	}
	if w.armed {
		w.say("clear")
	}
	w.armed, w.held, w.trapped, w.overdue = false, false, false, false
}

func (w *world) release() bool {
	if !w.held {
		return false
	}
	w.disarm()
	return true
}

// cutOff puts one cluster out of the daemon's reach.
func (w *world) cutOff(_ string, d dice) bool {
	w.armed, w.held = true, true
	return w.say("refuse %s%s", pick(d, "side", "source", "target"), pick(d, "port", "", " sql", " rpc"))
}

// spoilIngest has each of the target's BEs fail once in the middle of a load.
func (w *world) spoilIngest(name string, t *table, d dice) bool {
	if !t.taken || !w.quiet() {
		return false
	}
	w.sync() // or a copy might bring the rows
	w.armed = true
	w.say("break target %s %s times=1", pick(d, "point", "ingest", "ingest-rowset-meta", "ingest-segment", "ingest-commit"), name)
	w.insert(name, t, d)
	w.say("await")
	if w.replicas > 1 {
		w.say("allow stale-replicas")
	}
	return true
}

// hold catches the copy that cause brings about, before, in or after its backup or its restore.
func (w *world) hold(d dice, t *table, cause func()) {
	places := []string{
		"fault source BACKUP hold", "fault source BACKUP hold-reply", "fault target restoreSnapshot hold", "fault target restoreSnapshot hold-reply",
	}
	w.disarm() // another fault might take the call first
	w.armed, w.held, w.overdue = true, true, true
	if w.copying || w.bypassed { // the calls may never pass the proxy
		w.say("%s maybe", pick(d, "place", places...))
		cause()
		return
	}
	if t.layout != automatic && !w.cloning { // an automatic layout may have no tablet
		places = append(places, "break source make-snapshot hold", "break target download hold")
	}
	w.say("%s", pick(d, "place", places...))
	cause()
	w.say("await")
}

func (w *world) holdRecopy(name string, d dice) bool {
	t := w.tables[name]
	if t == nil || !t.taken || len(t.temporaries) > 0 || !w.quiet() {
		return false
	}
	clear(t.dropped)
	w.hold(d, t, func() { _ = w.addKey(name, t, d) || w.toggleBloomFilter(name, t, d) })
	return true
}
