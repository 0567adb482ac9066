package torture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A table has the key k and the value v for life. Other columns come and go.
type table struct {
	model  string // duplicate, sum, unique or merge-on-read
	layout layout
	random bool // its distribution

	keys, values []string          // in order
	types        map[string]string // of the value columns that came later
	rollups      []string
	aggregatedAs string   // its name when it got its synchronous materialized view, if it has one
	indexed      []string // columns with an inverted index
	bloom        bool

	taken bool // by the job
	fresh bool // the job made it from its record or in a switchover, and so lacks the ids of its rollups
	// overwritten says that it has had a temporary partition since the job last caught up.
	overwritten bool
	aggregated  bool // the same of a synchronous materialized view, which a copy may still hold
	gapped      bool // records about it may have expired, after which a change of columns is not replayed

	// Each maps a partition's name to its slot.
	partitions, temporaries, dropped map[string]int
}

type layout int

const (
	unpartitioned layout = iota
	byRange
	byList
	automatic
)

// A slot is the keys of one partition, from 1000 times its number. They are few, so that rows collide.
const keysPerSlot = 3

var slots = []int{1, 2, 3, 4}

func plainTable(model string, l layout) *table {
	return &table{
		model: model, layout: l, keys: []string{"k"}, values: []string{"v"}, types: map[string]string{},
		partitions: map[string]int{}, temporaries: map[string]int{}, dropped: map[string]int{},
	}
}

// like returns what CREATE TABLE LIKE makes of t.
func (t *table) like() *table {
	u := plainTable(t.model, t.layout)
	u.random, u.bloom, u.types, u.partitions = t.random, t.bloom, maps.Clone(t.types), maps.Clone(t.partitions)
	u.keys, u.values, u.indexed = slices.Clone(t.keys), slices.Clone(t.values), slices.Clone(t.indexed)
	return u
}

func newTable(d dice) *table {
	t := plainTable(
		[]string{"duplicate", "duplicate", "sum", "sum", "unique", "merge-on-read"}[d.roll("model", 6)],
		[]layout{unpartitioned, unpartitioned, byRange, byRange, byRange, byList, automatic}[d.roll("layout", 7)],
	)
	if t.model == "sum" && d.oneIn(2, "second key") {
		t.keys = append(t.keys, "h1")
	}
	if t.manual() {
		t.partitions["p1"], t.partitions["p2"] = 1, 2
	}
	if t.takesRollup() && d.oneIn(2, "rollups") {
		t.rollups = slices.Clone(rollupNames[:1+d.roll("how many", 2)])
	}
	if d.oneIn(10, "index") {
		t.indexed = []string{"k"}
	}
	return t
}

// manual reports whether the table has partitions that statements add and name.
func (t *table) manual() bool { return t.layout == byRange || t.layout == byList }

func (t *table) partitionsPerSlot() int {
	if t.layout == automatic {
		return keysPerSlot
	}
	return 1
}

func (t *table) unique() bool { return t.model == "unique" || t.model == "merge-on-read" }

func (t *table) takesRollup() bool {
	return t.model == "duplicate" || t.model == "sum" && len(t.keys) > 1
}

func (t *table) rollupColumns() string {
	if t.model == "sum" {
		return "(k, v)"
	}
	return "(v, k)"
}

func (t *table) bounds(slot int) string {
	if t.layout == byList {
		return fmt.Sprintf(`VALUES IN ("%d", "%d", "%d")`, slot*1000, slot*1000+1, slot*1000+2)
	}
	return fmt.Sprintf(`VALUES [("%d"), ("%d"))`, slot*1000, (slot+1)*1000)
}

// creation returns the line that creates a new table: the runner's short one where that will do.
func (t *table) creation(name string, replicas int) string {
	if t.layout <= byRange && len(t.keys) == 1 && len(t.rollups)+len(t.indexed) == 0 {
		return "table " + name + " " + t.model + suffix(t.layout == byRange, " partitions=2") + suffix(replicas > 1, fmt.Sprint(" replicas=", replicas))
	}
	keyModel, properties := "DUPLICATE", fmt.Sprintf(`"replication_num" = "%d"`, replicas)
	if t.model == "sum" {
		keyModel = "AGGREGATE"
	} else if t.unique() {
		keyModel, properties = "UNIQUE", properties+fmt.Sprintf(`, "enable_unique_key_merge_on_write" = "%t"`, t.model == "unique")
	}
	return fmt.Sprintf("CREATE TABLE %s (%s INT NOT NULL, v BIGINT%s%s) %s KEY(%s)%s DISTRIBUTED BY HASH(k) BUCKETS 2%s PROPERTIES (%s)",
		name, strings.Join(t.keys, " INT NOT NULL, "), suffix(t.model == "sum", " SUM"),
		suffix(len(t.indexed) > 0, ", INDEX i_k (k) USING INVERTED"), keyModel, strings.Join(t.keys, ", "), t.partitioning(),
		suffix(len(t.rollups) > 0, " ROLLUP ("+strings.Join(t.rollups, " "+t.rollupColumns()+", ")+" "+t.rollupColumns()+")"), properties)
}

func (t *table) partitioning() string {
	first := fmt.Sprintf("(PARTITION p1 %s, PARTITION p2 %s)", t.bounds(1), t.bounds(2))
	return [...]string{
		byRange:   " PARTITION BY RANGE(k) " + first,
		byList:    " PARTITION BY LIST(k) " + first,
		automatic: " AUTO PARTITION BY LIST(k) ()",
	}[t.layout]
}

// onTable makes a move that needs a table under the step's name.
func onTable(weight int, play func(w *world, name string, t *table, d dice) bool) *move {
	return &move{weight: weight, play: func(w *world, name string, d dice) bool {
		return w.tables[name] != nil && play(w, name, w.tables[name], d)
	}}
}
