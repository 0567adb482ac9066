package cdc

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// keySpace is small, so that statements meet the same rows again and again.
const keySpace = 60

// Workload returns a scenario of random writes and DDL on one kind of server, under chaos.
// The same arguments give the same script, though not the same moments of its kills.
func Workload(seed uint64, server dbserver.Kind, rounds int) string {
	w := &workload{Rand: rand.New(rand.NewPCG(seed, 0)), postgres: server == dbserver.Postgres}
	w.line("jobs %s", server)
	if w.nodes = seed%2 == 0; w.nodes {
		w.line("nodes 2 lease=2s")
	}
	w.line("copies table>=0")
	for range 3 {
		w.createTable()
	}
	w.line("create --on-drop drop --chunk-rows 7 --parallelism 2")
	w.line("chaos start seed=%d", seed)
	for round := range rounds {
		w.work()
		w.line("chaos wait 1")
		if round%5 == 4 { // a recopy or a truncate would hide what went wrong before it
			w.line("chaos stop")
			w.mishap()
			w.line("sync")
			if w.IntN(2) == 0 {
				w.line("resync %s", w.table().name)
			}
			w.line("chaos start seed=%d", w.Uint32N(1<<30))
		}
	}
	return w.script.String()
}

type workload struct {
	*rand.Rand
	postgres bool
	nodes    bool // the daemon has two
	script   strings.Builder
	tables   []*table
	names    int
}

// A table's ids are unique whatever its key is, so that no statement fails.
type table struct {
	name    string
	columns []*column // beside id and part
	ids     []int
	key     string // the name of its constraint
	wideKey bool   // part is in the key
}

type column struct {
	name string
	kind *kind
}

// A kind is a type that all the servers have.
type kind struct {
	spelling string
	value    func(*workload) string
	wider    *kind
}

func integer(w *workload) string { return fmt.Sprint(w.IntN(60000) - 30000) }
func money(w *workload) string   { return fmt.Sprintf("%d.%02d", w.IntN(2000)-1000, w.IntN(100)) }

func word(w *workload) string {
	return pick(w, []string{"''", "'a'", "'it''s'", "'x,y'", `'"q"'`, "'NULL'", "'é中😀'", fmt.Sprintf("'w%d'", w.IntN(1000))})
}

var kinds = []*kind{
	{"SMALLINT", integer, &kind{"INT", integer, &kind{"BIGINT", integer, nil}}},
	{"DECIMAL(6,2)", money, &kind{"DECIMAL(12,4)", money, nil}},
	{"VARCHAR(8)", word, &kind{"VARCHAR(40)", word, nil}},
	{"DATE", func(w *workload) string {
		return fmt.Sprintf("'20%02d-%02d-%02d'", w.IntN(40), 1+w.IntN(12), 1+w.IntN(28))
	}, nil},
}

// large is stored out of line by PostgreSQL, which then leaves it out of an update that keeps it.
var large = &kind{"TEXT", func(w *workload) string { return fmt.Sprintf("repeat('%d.', 1500)", w.IntN(1000)) }, nil}

func pick[T any](w *workload, choices []T) T { return choices[w.IntN(len(choices))] }

func (w *workload) line(format string, args ...any) { fmt.Fprintf(&w.script, format+"\n", args...) }
func (w *workload) table() *table                   { return pick(w, w.tables) }

func (w *workload) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *workload) value(c *column) string {
	if w.IntN(6) == 0 {
		return "NULL"
	}
	return c.kind.value(w)
}

// work is some transactions and DDL.
func (w *workload) work() {
	for range 3 + w.IntN(6) {
		if w.IntN(4) == 0 {
			pick(w, alterations)(w, w.table())
		} else {
			w.transaction()
		}
	}
}

// transaction writes to any tables, and is sometimes rolled back.
func (w *workload) transaction() {
	before := make([][]int, len(w.tables))
	for i, t := range w.tables {
		before[i] = slices.Clone(t.ids)
	}
	w.line("BEGIN")
	for range 1 + w.IntN(4) {
		pick(w, writes)(w, w.table())
	}
	if w.IntN(8) > 0 {
		w.line("COMMIT")
		return
	}
	w.line("ROLLBACK")
	for i, t := range w.tables {
		t.ids = before[i]
	}
}

var writes = []func(*workload, *table){(*workload).insert, (*workload).insert, (*workload).update, (*workload).update, (*workload).move, (*workload).delete}

func (w *workload) freeID(t *table) int {
	id := w.IntN(keySpace)
	for slices.Contains(t.ids, id) {
		id++
	}
	return id
}

func (w *workload) insert(t *table) {
	names, rows := []string{"id", "part"}, make([]string, 1+w.IntN(8))
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	for i := range rows {
		id := w.freeID(t)
		t.ids, rows[i] = append(t.ids, id), fmt.Sprintf("%d, %d", id, w.IntN(3))
		for _, c := range t.columns {
			rows[i] += ", " + w.value(c)
		}
	}
	w.line("INSERT INTO %s (%s) VALUES (%s)", t.name, strings.Join(names, ", "), strings.Join(rows, "), ("))
}

func (w *workload) update(t *table) {
	from, set := w.IntN(keySpace), "part = part + 1"
	if c := pick(w, t.columns); w.IntN(4) > 0 {
		set = c.name + " = " + w.value(c)
	}
	w.line("UPDATE %s SET %s WHERE id BETWEEN %d AND %d", t.name, set, from, from+w.IntN(20))
}

func (w *workload) move(t *table) {
	if len(t.ids) > 0 {
		i, to := w.IntN(len(t.ids)), w.freeID(t)
		w.line("UPDATE %s SET id = %d WHERE id = %d", t.name, to, t.ids[i])
		t.ids[i] = to
	}
}

func (w *workload) delete(t *table) {
	from := w.IntN(keySpace)
	through := from + w.IntN(10)
	w.line("DELETE FROM %s WHERE id BETWEEN %d AND %d", t.name, from, through)
	t.ids = slices.DeleteFunc(t.ids, func(id int) bool { return from <= id && id <= through })
}
