package torture

import (
	"fmt"
	"maps"
	"slices"
)

// followedAtFirst is the table that the runner makes a table job for.
const followedAtFirst = "x"

// A world is the model: as much of the source and the job as it takes to write valid lines.
type world struct {
	lines []string

	pool   []string // the names of tables and views; few, so that they are used again
	tables map[string]*table
	views  map[string]string // to the name that each reads
	bin    map[string]*table // the last table that was dropped under each name

	tableJob    bool
	settings    string // of the job
	excluded    string // a name that a database job leaves out
	frontends   int
	old         bool // the source acts as an older Doris
	lenient     bool // its backups leave temporary partitions out, instead of failing
	nodes       int
	replicas    int // of each table
	frail       int // the BE that stops or is cloned on either side; always the same, so that a majority stays
	switchovers int

	phase    phase
	held     bool // a copy or a call is held up, until the next clear
	trapped  bool // a recycler pass might be held up too
	overdue  bool // a BACKUP may be held up, and arrive after its ledger entry has gone
	cloning  bool // the source may have to clone a replica, which takes a snapshot, before it can alter a table
	armed    bool // faults may be waiting
	bypassed bool // the daemon may have found a master that is not behind the proxy
	impaired bool // a node is frozen, down or without its store
	filled   bool // the store is full
	outage   bool // so, or all nodes are without it: they take no requests
	dead     bool // the target's frail BE is down
	follows  string
	told     string // what the runner takes follows to be

	copying  bool // a copy may be due or under way
	restored bool
	// rewound says that a restore has had version numbers used again. Until the job notices, it may
	// fetch a later load's rows for an earlier record.
	rewound bool

	bill
}

type phase int

const (
	unborn phase = iota
	running
	paused
	killed
)

func newWorld(seed uint64, old bool) *world {
	d := dice(seed)
	w := &world{
		pool: []string{followedAtFirst, "y", "z", "w"}, follows: followedAtFirst, told: followedAtFirst, old: old, frontends: 1, nodes: 1, replicas: 1,
		bill:   bill{causes: map[string]bool{}},
		tables: map[string]*table{}, views: map[string]string{}, bin: map[string]*table{},
	}
	kind := []string{"database", "database", "database", "table", "renamed"}[d.roll("kind", 5)]
	w.say("jobs %s", kind)
	switch {
	case kind != "database":
		w.tableJob, w.pool = true, w.pool[:2+d.roll("names", 2)]
	case d.oneIn(6, "exclude"):
		w.excluded, w.settings = "z", ` exclude=["z"]`
	}
	for _, setting := range []string{"sub_transactions=false", "copy_batch_tables=1", "reconcile_interval=100ms"} {
		if d.oneIn(4, setting) {
			w.settings += " " + setting
		}
	}
	switch d.roll("clusters", 10) {
	case 0:
		w.frontends = 3
		w.say("source frontends=3")
		w.say("target frontends=3")
	case 1, 2:
		w.replicas = 3
		w.say("source backends=3")
		w.say("target backends=3")
	}
	w.frail = 1 + d.roll("frail", w.replicas)
	if w.lenient = d.oneIn(10, "lenient"); w.lenient {
		w.say("needs stand-in 'it changes a setting of the FE'")
		w.say(`ADMIN SET FRONTEND CONFIG ("ignore_backup_tmp_partitions" = "true")`)
	}
	if d.oneIn(10, "nodes") { // few, since they wait for leases
		w.nodes = 2 + d.roll("how many nodes", 2)
		w.say("nodes %d %s lease=1s", w.nodes, pick(d, "store", "postgres", "mysql"))
	}
	w.say("witness start")
	return w
}

// play makes a step, unless the world does not allow it.
func (w *world) play(s Step) bool {
	defer w.review()
	return s.move.play(w, s.name, s.dice)
}

// say writes a line. It returns true, for a move to end with.
func (w *world) say(format string, args ...any) bool {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
	return true
}

func (w *world) free(name string) bool { return w.tables[name] == nil && w.views[name] == "" }

// replicates reports whether the job takes the table of that name.
func (w *world) replicates(name string) bool {
	return name == w.follows || !w.tableJob && name != w.excluded
}

// sync brings the world to a state that the job can catch up with, and waits until it has.
func (w *world) sync() {
	if w.outage {
		w.heal()
	}
	w.release()
	w.wake()
	w.tidy()
	if w.tableJob && w.told != w.follows {
		w.told = w.follows
		w.say("follow %s", w.follows)
	}
	w.say("sync")
	if w.rewound {
		w.rewound = false
		w.say("witness forget")
	}
	for _, t := range w.owed {
		t.overwritten, t.aggregated = len(t.temporaries) > 0, t.aggregatedAs != ""
	}
	w.copying, w.owed = false, filter(w.owed, func(t *table) bool { return t.taken })
}

// tidy removes what no replicator could get past.
func (w *world) tidy() {
	if w.tableJob && w.tables[w.follows] == nil {
		w.create(w.follows, 0)
		w.review()
	}
	for _, name := range keys(w.views) {
		if !w.readable(name) { // the target would refuse it
			w.dropView(name)
		}
	}
	for _, name := range keys(w.tables) {
		if w.copying || w.old { // no backup holds temporary partitions
			w.dropTemporaries(name)
		}
	}
}

// finish writes the ending: all is in step, with no more copies than there was reason for.
func (w *world) finish() {
	if w.phase == unborn {
		w.start(followedAtFirst, 0)
	}
	w.heal()
	w.sync()
	w.disarm()
	w.present("copies")
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func suffix(on bool, text string) string {
	if on {
		return text
	}
	return ""
}
