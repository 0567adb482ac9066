package torture

import (
	"fmt"
	"slices"
	"strings"
)

var schemaMoves = []*move{
	onSchema(6, (*world).addValue),
	onSchema(8, (*world).dropValue),
	onSchema(8, (*world).renameValue),
	onSchema(6, (*world).widenValue),
	onSchema(3, (*world).addKey),
	onSchema(4, (*world).dropKey),
	onSchema(3, (*world).reorder),
	onSchema(1, (*world).toggleBloomFilter),
	onSchema(3, (*world).loadDuringRewrite),
	onSchema(1, (*world).distributeRandomly),
	onTable(3, (*world).describe),
}

var (
	keyNames   = []string{"h1", "h2"}
	valueNames = []string{"c1", "c2", "c3"}
)

// onSchema makes a move that Doris refuses while there are temporary partitions, and after
// which the partitions in the recycle bin no longer fit.
func onSchema(weight int, play func(w *world, name string, t *table, d dice) bool) *move {
	return onTable(weight, func(w *world, name string, t *table, d dice) bool {
		if len(t.temporaries) > 0 || !play(w, name, t, d) {
			return false
		}
		clear(t.dropped)
		return !t.gapped || w.costs(t, unlogged)
	})
}

func (t *table) valueDefinition(column string) string {
	return column + " " + t.types[column] + suffix(t.model == "sum", " MAX") + ` DEFAULT "7"`
}

func (t *table) someValue(d dice) string { return pick(d, "column", without(t.values, "v")...) }

func (w *world) addValue(name string, t *table, d dice) bool {
	column := pick(d, "column", without(valueNames, t.values...)...)
	if column == "" {
		return false
	}
	t.values, t.types[column] = append(t.values, column), pick(d, "type", "INT", "VARCHAR(20)")
	return w.say("ALTER TABLE %s ADD COLUMN %s", name, t.valueDefinition(column))
}

func (w *world) dropValue(name string, t *table, d dice) bool {
	column := t.someValue(d)
	t.values = without(t.values, column)
	return column != "" && w.say("ALTER TABLE %s DROP COLUMN %s", name, column)
}

func (w *world) renameValue(name string, t *table, d dice) bool {
	from, to := t.someValue(d), pick(d, "to", without(valueNames, t.values...)...)
	if from == "" || to == "" {
		return false
	}
	t.values[slices.Index(t.values, from)], t.types[to] = to, t.types[from]
	return w.say("ALTER TABLE %s RENAME COLUMN %s %s", name, from, to)
}

// widenValue is a light change for text, and a heavy one for a number.
func (w *world) widenValue(name string, t *table, d dice) bool {
	column := t.someValue(d)
	wider := map[string]string{"INT": "BIGINT", "VARCHAR(20)": "VARCHAR(40)"}[t.types[column]]
	if wider == "" || t.aggregatedAs != "" { // Doris modifies no column beside a materialized view
		return false
	}
	t.types[column] = wider
	return w.say("ALTER TABLE %s MODIFY COLUMN %s", name, t.valueDefinition(column)) && (wider != "BIGINT" || w.costs(t, rewritten))
}

// keyAddition returns a heavy change that adds a key column, or nothing.
func (t *table) keyAddition(name string, d dice) (column, statement string) {
	column = pick(d, "column", without(keyNames, t.keys...)...)
	return column, fmt.Sprintf(`ALTER TABLE %s ADD COLUMN %s INT KEY DEFAULT "0" AFTER %s`, name, column, t.keys[len(t.keys)-1])
}

func (w *world) addKey(name string, t *table, d dice) bool {
	column, statement := t.keyAddition(name, d)
	if column == "" {
		return false
	}
	t.keys = append(t.keys, column)
	return w.say("%s", statement) && w.costs(t, rewritten)
}

func (w *world) dropKey(name string, t *table, d dice) bool {
	column := pick(d, "column", t.keys[1:]...)
	if column == "" || t.unique() {
		return false
	}
	t.keys = without(t.keys, column)
	return w.say("ALTER TABLE %s DROP COLUMN %s", name, column) && w.costs(t, rewritten)
}

func (w *world) reorder(name string, t *table, _ dice) bool {
	slices.Reverse(t.values)
	return len(t.values) > 1 && w.say("ALTER TABLE %s ORDER BY (%s)", name, strings.Join(slices.Concat(t.keys, t.values), ", ")) && w.costs(t, rewritten)
}

func (w *world) toggleBloomFilter(name string, t *table, _ dice) bool {
	t.bloom = !t.bloom
	return w.say(`ALTER TABLE %s SET ("bloom_filter_columns" = "%s")`, name, suffix(t.bloom, "k")) && w.costs(t, rewritten)
}

// loadDuringRewrite holds a heavy change or a new rollup halfway, and then lets it finish or cancels it.
func (w *world) loadDuringRewrite(name string, t *table, d dice) bool {
	kind, list := "COLUMN", &t.keys
	added, statement := t.keyAddition(name, d)
	if d.oneIn(2, "rollup") {
		kind, list = "ROLLUP", &t.rollups
		added, statement = t.rollupAddition(name, d)
	}
	if added == "" || w.held || t.layout == automatic {
		return false
	}
	w.say("break source alter %s hold", name)
	w.say("nowait %s", statement)
	w.say("await")
	w.insert(name, t, d)
	if d.oneIn(3, "cancel") {
		w.say("cancel %s %s", kind, name)
	} else {
		*list = append(*list, added)
		w.costs(t, rewritten)
	}
	w.armed = true
	w.disarm()
	return w.say("settle")
}

func (w *world) distributeRandomly(name string, t *table, _ dice) bool {
	if t.model != "duplicate" || t.random {
		return false
	}
	t.random = true
	return w.say(`ALTER TABLE %s SET ("distribution_type" = "random")`, name)
}

// describe changes what no row depends on.
func (w *world) describe(name string, t *table, d dice) bool {
	n := 1 + d.roll("number", 1000)
	switch d.roll("what", 4) {
	case 0:
		return w.say(`ALTER TABLE %s MODIFY COMMENT "note %d"`, name, n)
	case 1:
		return len(t.temporaries) == 0 && w.say(`ALTER TABLE %s MODIFY COLUMN v COMMENT "note %d"`, name, n)
	case 2:
		return w.say(`ALTER TABLE %s SET ("group_commit_interval_ms" = "%d")`, name, n)
	}
	return w.say(`ALTER DATABASE %s SET PROPERTIES ("binlog.ttl_seconds" = "%d")`, w.database(0), 86400+n)
}
