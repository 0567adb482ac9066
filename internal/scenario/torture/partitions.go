package torture

import (
	"maps"
	"slices"
)

var partitionMoves = []*move{
	onTable(8, (*world).addPartition),
	onTable(8, (*world).dropPartition),
	onTable(6, (*world).renamePartition),
	onTable(15, (*world).recoverPartition),
	onTable(16, (*world).temporaryPartition),
	onTable(2, (*world).modifyPartition),
	onTable(3, (*world).modifyBuckets),
}

func (t *table) freePartitionName(d dice) string {
	names := []string{"p1", "p2", "p3", "p4", "p5"}
	return pick(d, "name", without(names, slices.Concat(keys(t.partitions), keys(t.temporaries))...)...)
}

func (w *world) addPartition(name string, t *table, d dice) bool {
	p, slot := t.freePartitionName(d), pick(d, "slot", without(slots, t.slots()...)...)
	if !t.manual() || p == "" || slot == 0 {
		return false
	}
	t.partitions[p] = slot
	buckets := suffix(!t.random && d.oneIn(3, "buckets"), " DISTRIBUTED BY HASH(k) BUCKETS 1")
	return w.say("ALTER TABLE %s ADD PARTITION %s %s%s", name, p, t.bounds(slot), buckets)
}

func (w *world) dropPartition(name string, t *table, d dice) bool {
	if len(t.partitions) < 2 {
		return false
	}
	p, force := pick(d, "partition", keys(t.partitions)...), d.oneIn(4, "force")
	if !force {
		t.dropped[p] = t.partitions[p]
	}
	delete(t.partitions, p)
	return w.say("ALTER TABLE %s DROP PARTITION %s%s", name, p, suffix(force, " FORCE"))
}

func (w *world) renamePartition(name string, t *table, d dice) bool {
	from, to := pick(d, "partition", keys(t.partitions)...), t.freePartitionName(d)
	if from == "" || to == "" {
		return false
	}
	t.partitions[to] = t.partitions[from]
	delete(t.partitions, from)
	return w.say("ALTER TABLE %s RENAME PARTITION %s %s", name, from, to)
}

func (w *world) recoverPartition(name string, t *table, d dice) bool {
	p, as := pick(d, "partition", keys(t.dropped)...), t.freePartitionName(d)
	if p == "" || as == "" || slices.Contains(t.slots(), t.dropped[p]) {
		return false
	}
	t.partitions[as] = t.dropped[p]
	delete(t.dropped, p)
	return w.say("RECOVER PARTITION %s%s FROM %s", p, suffix(as != p, " AS "+as), name) && w.costs(t, recovered)
}

// temporaryPartition adds one, or takes the one that is there a step further.
func (w *world) temporaryPartition(name string, t *table, d dice) bool {
	temp := pick(d, "temporary", keys(t.temporaries)...)
	if temp == "" {
		if temp = t.freePartitionName(d); !t.manual() || temp == "" {
			return false
		}
		t.temporaries[temp] = pick(d, "slot", t.slots()...)
		t.overwritten = true
		w.say("ALTER TABLE %s ADD TEMPORARY PARTITION %s %s", name, temp, t.bounds(t.temporaries[temp]))
	} else if !d.oneIn(3, "load again") {
		return !d.oneIn(5, "give up") && w.promote(name, t, temp, d) || w.dropTemporaries(name)
	}
	return w.say("INSERT INTO %s TEMPORARY PARTITION (%s) %s", name, temp, t.rows(d, t.temporaries[temp]))
}

func (w *world) promote(name string, t *table, temp string, d dice) bool {
	slot, rename := t.temporaries[temp], d.oneIn(3, "keep the temporary name")
	old := filter(keys(t.partitions), func(p string) bool { return t.partitions[p] == slot })
	if len(old) == 0 {
		return false
	}
	clear(t.dropped)
	w.promoted(t)
	if delete(t.temporaries, temp); rename {
		maps.DeleteFunc(t.partitions, func(_ string, s int) bool { return s == slot })
		t.partitions[temp] = slot
	}
	return w.say(`ALTER TABLE %s REPLACE PARTITION (%s) WITH TEMPORARY PARTITION (%s) PROPERTIES ("use_temp_partition_name" = "%t")`, name, old[0], temp, rename)
}

// promoted bills a temporary partition that takes a real one's place, if a copy may have left it out.
func (w *world) promoted(t *table) {
	if w.lenient && w.copying {
		w.costs(t, leftOut)
	}
}

func (w *world) dropTemporaries(name string) bool {
	t := w.tables[name]
	for _, temp := range keys(t.temporaries) {
		delete(t.temporaries, temp)
		delete(t.dropped, temp)
		w.say("ALTER TABLE %s DROP TEMPORARY PARTITION %s", name, temp)
	}
	return true
}

func (w *world) modifyPartition(name string, t *table, d dice) bool {
	p := pick(d, "partition", keys(t.partitions)...)
	return p != "" && w.say(`ALTER TABLE %s MODIFY PARTITION %s SET ("replication_num" = "%d")`, name, p, w.replicas)
}

func (w *world) modifyBuckets(name string, t *table, d dice) bool {
	return t.layout != unpartitioned && !t.random &&
		w.say("ALTER TABLE %s MODIFY DISTRIBUTION DISTRIBUTED BY HASH(k) BUCKETS %d", name, 1+d.roll("buckets", 3))
}
