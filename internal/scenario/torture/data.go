package torture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var dataMoves = []*move{
	{weight: 30, always: true, play: onTable(0, (*world).insert).play},
	onTable(4, (*world).stream),
	onTable(5, (*world).delete),
	onTable(5, (*world).update),
	onTable(6, (*world).transaction),
	onTable(6, (*world).overwrite),
	onTable(4, (*world).truncate),
}

// slots returns those that rows can go to.
func (t *table) slots() []int {
	if t.manual() {
		return slices.Sorted(maps.Values(t.partitions))
	}
	return slots[:2]
}

func someKey(d dice, slots []int) int {
	return 1000*pick(d, "slot", slots...) + d.roll("key", keysPerSlot)
}

// row fills every column, so that one which is read under another's id shows.
func (t *table) row(d dice, slots []int) string {
	var cells []string
	for _, column := range slices.Concat(t.keys, t.values) {
		switch {
		case column == "k":
			cells = append(cells, fmt.Sprint(someKey(d, slots)))
		case slices.Contains(t.keys, column):
			cells = append(cells, fmt.Sprint(d.roll(column, 2)))
		default:
			cells = append(cells, fmt.Sprint(1+d.roll(column, 9999)))
		}
	}
	return strings.Join(cells, ", ")
}

// rows returns the part of an INSERT that follows the table and its partitions.
func (t *table) rows(d dice, slots ...int) string {
	var rows []string
	for i := range 1 + d.roll("rows", 3) {
		rows = append(rows, t.row(d.fork(i), slots))
	}
	return "VALUES (" + strings.Join(rows, "), (") + ")"
}

func (w *world) insert(name string, t *table, d dice) bool {
	return w.say("INSERT INTO %s %s", name, t.rows(d, t.slots()...))
}

func (w *world) stream(name string, t *table, d dice) bool {
	return w.say("stream %s %s", name, strings.ReplaceAll(t.row(d, t.slots()), " ", ""))
}

func (w *world) delete(name string, t *table, d dice) bool {
	return t.aggregatedAs == "" && t.layout != automatic &&
		w.say("DELETE FROM %s WHERE k %s %d", name, pick(d, "operator", "=", ">="), someKey(d, t.slots()))
}

func (w *world) update(name string, t *table, d dice) bool {
	return t.unique() && w.say("UPDATE %s SET v = v + 1 WHERE k >= %d", name, someKey(d, t.slots()))
}

// transaction writes several tables, or one of them several times.
func (w *world) transaction(_ string, t *table, d dice) bool {
	if t.layout == automatic || w.old { // Doris 2.1 takes no INSERT SELECT in one
		return false
	}
	names := filter(keys(w.tables), func(name string) bool { return w.tables[name].layout != automatic })
	w.say("BEGIN")
	for i := range 2 + d.roll("statements", 3) {
		name := pick(d.fork(i), "table", names...)
		w.say("INSERT INTO %s SELECT %s", name, w.tables[name].row(d.fork(i), w.tables[name].slots()))
	}
	if d.oneIn(6, "roll back") {
		return w.say("ROLLBACK")
	}
	return w.say("COMMIT")
}

func (w *world) overwrite(name string, t *table, d dice) bool {
	if len(t.temporaries) > 0 || t.layout == automatic {
		return false
	}
	clear(t.dropped)                     // the partitions that it replaces go to the recycle bin too
	if t.overwritten = true; w.copying { // a real FE's backup can fall within the statement, and leave its temporary partitions out
		w.costs(t, leftOut)
	}
	if p := pick(d, "partition", keys(t.partitions)...); p != "" && d.oneIn(2, "one partition") {
		return w.say("INSERT OVERWRITE TABLE %s PARTITION (%s) %s", name, p, t.rows(d, t.partitions[p]))
	}
	return w.say("INSERT OVERWRITE TABLE %s %s", name, t.rows(d, t.slots()...))
}

func (w *world) truncate(name string, t *table, d dice) bool {
	clear(t.dropped)
	if p := pick(d, "partition", keys(t.partitions)...); p != "" && d.oneIn(2, "one partition") {
		return w.say("TRUNCATE TABLE %s PARTITION (%s)", name, p)
	}
	clear(t.temporaries)
	return w.say("TRUNCATE TABLE %s", name)
}
