package torture

import (
	"fmt"
	"slices"
	"strings"
)

var indexMoves = []*move{
	onSchema(6, (*world).addRollup),
	onSchema(8, (*world).dropRollups),
	onSchema(10, (*world).renameRollup),
	onSchema(4, (*world).toggleAggregate),
	onSchema(4, (*world).toggleIndex),
	onSchema(4, (*world).buildIndex),
}

var rollupNames = []string{"r1", "r2", "r3"}

func (t *table) rollupAddition(name string, d dice) (rollup, statement string) {
	if t.takesRollup() {
		rollup = pick(d, "rollup", without(rollupNames, t.rollups...)...)
	}
	return rollup, fmt.Sprintf("ALTER TABLE %s ADD ROLLUP %s %s", name, rollup, t.rollupColumns())
}

func (w *world) addRollup(name string, t *table, d dice) bool {
	rollup, statement := t.rollupAddition(name, d)
	if rollup == "" {
		return false
	}
	t.rollups = append(t.rollups, rollup)
	return w.say("%s", statement) && w.costs(t, rewritten)
}

func (w *world) dropRollups(name string, t *table, d dice) bool {
	dropped := slices.Clone(t.rollups)
	if len(dropped) > 1 && d.oneIn(2, "only one") {
		dropped = []string{pick(d, "rollup", dropped...)}
	}
	t.rollups = without(t.rollups, dropped...)
	return len(dropped) > 0 && w.say("ALTER TABLE %s DROP ROLLUP %s", name, strings.Join(dropped, ", ")) && w.droppedRollups(t)
}

func (w *world) renameRollup(name string, t *table, d dice) bool {
	from, to := pick(d, "rollup", t.rollups...), pick(d, "to", without(rollupNames, t.rollups...)...)
	if from == "" || to == "" {
		return false
	}
	t.rollups = append(without(t.rollups, from), to)
	return w.say("ALTER TABLE %s RENAME ROLLUP %s %s", name, from, to) && w.changedRollups(t)
}

// changedRollups bills a drop or a rename if the job may not have seen those rollups' tablets.
func (w *world) changedRollups(t *table) bool {
	return !t.fresh && t.layout != automatic || w.costs(t, unpaired)
}

// droppedRollups also bills a drop that the job may have to make early, when the target still
// has a temporary partition and so refuses it.
func (w *world) droppedRollups(t *table) bool {
	if t.overwritten {
		return w.costs(t, unpaired)
	}
	return w.changedRollups(t)
}

func (w *world) toggleAggregate(name string, t *table, _ dice) bool {
	switch {
	case t.model != "duplicate" || t.random:
		return false
	case t.aggregatedAs != "":
		t.aggregatedAs = ""
		return w.say("DROP MATERIALIZED VIEW m ON %s", name) && w.droppedRollups(t)
	}
	t.aggregatedAs, t.aggregated = name, true
	return w.say("CREATE MATERIALIZED VIEW m AS SELECT k AS mk, sum(v) AS total FROM %s GROUP BY k", name) && w.costs(t, rewritten)
}

func (w *world) toggleIndex(name string, t *table, d dice) bool {
	if t.aggregatedAs != "" && t.aggregatedAs != name { // Doris parses the view's statement again, and fails on the old name
		return false
	}
	column := "k"
	if (t.model == "duplicate" || t.model == "unique") && d.oneIn(2, "on the value") {
		column = "v"
	}
	if slices.Contains(t.indexed, column) {
		t.indexed = without(t.indexed, column)
		return w.say("DROP INDEX i_%s ON %s", column, name)
	}
	t.indexed = append(t.indexed, column)
	return w.say("CREATE INDEX i_%s ON %s (%[1]s) USING INVERTED", column, name) && w.costs(t, newIndex)
}

func (w *world) buildIndex(name string, t *table, d dice) bool {
	column := pick(d, "column", t.indexed...)
	return column != "" && t.layout != automatic && w.say("BUILD INDEX i_%s ON %s", column, name)
}
