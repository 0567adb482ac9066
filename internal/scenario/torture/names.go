package torture

var createMove = move{weight: 6, always: true, play: (*world).create}

var nameMoves = []*move{
	&createMove,
	onTable(3, (*world).derive),
	onTable(5, (*world).drop),
	onTable(8, (*world).rename),
	onTable(6, (*world).swap),
	onTable(4, (*world).replace),
	{weight: 12, play: (*world).recover},
	{weight: 6, play: (*world).defineView},
	{weight: 6, play: func(w *world, name string, _ dice) bool { return w.views[name] != "" && w.dropView(name) }},
}

// put gives a table a name. A table job follows a rename only until its own name is back.
func (w *world) put(name string, t *table) {
	if t.aggregated { // its copy starts over if the view is still being mended
		w.costs(t, unparsed)
	}
	if w.tables[name] = t; name == followedAtFirst {
		w.follows = name
	}
}

func (w *world) create(name string, d dice) bool {
	if !w.free(name) {
		return false
	}
	t := newTable(d)
	return w.say("%s", t.creation(name, w.replicas)) && w.created(name, t)
}

// created enters a new table. A database job takes it with no copy, unless it has an index.
func (w *world) created(name string, t *table) bool {
	w.put(name, t)
	if !w.tableJob && w.replicates(name) {
		w.take(t)
		t.fresh = w.phase != unborn
	}
	return len(t.indexed) == 0 || w.costs(t, newIndex)
}

// derive creates a table like another, or from its rows.
func (w *world) derive(from string, t *table, d dice) bool {
	name := pick(d, "name", filter(w.pool, w.free)...)
	switch {
	case name == "":
		return false
	case d.oneIn(2, "like"):
		return w.say("CREATE TABLE %s LIKE %s", name, from) && w.created(name, t.like())
	}
	const statement = `CREATE TABLE %s DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2 PROPERTIES ("replication_num" = "%d") AS SELECT k, v FROM %s`
	return w.say(statement, name, w.replicas, from) && w.created(name, plainTable("duplicate", unpartitioned))
}

func (w *world) drop(name string, t *table, d dice) bool {
	force := d.oneIn(4, "force")
	t.taken = false
	if delete(w.tables, name); !force {
		w.bin[name] = t
	}
	return w.say("DROP TABLE %s%s", name, suffix(force, " FORCE"))
}

func (w *world) rename(name string, t *table, d dice) bool {
	to := pick(d, "to", filter(w.pool, w.free)...)
	if to == "" {
		return false
	}
	if w.tableJob && name == w.follows && w.phase != unborn {
		w.follows = to
	}
	delete(w.tables, name)
	w.put(to, t)
	return w.say("ALTER TABLE %s RENAME %s", name, to)
}

func (w *world) swap(name string, t *table, d dice) bool {
	other := pick(d, "with", without(keys(w.tables), name)...)
	if other == "" {
		return false
	}
	w.put(name, w.tables[other])
	w.put(other, t)
	return w.say(`ALTER TABLE %s REPLACE WITH TABLE %s PROPERTIES ("swap" = "true")`, name, other)
}

func (w *world) replace(name string, t *table, d dice) bool {
	other := pick(d, "with", without(keys(w.tables), name)...)
	if other == "" {
		return false
	}
	w.put(name, w.tables[other])
	delete(w.tables, other)
	w.bin[name] = t
	return w.say(`ALTER TABLE %s REPLACE WITH TABLE %s PROPERTIES ("swap" = "false")`, name, other)
}

func (w *world) recover(name string, d dice) bool {
	t, as := w.bin[name], pick(d, "as", filter(w.pool, w.free)...)
	if t == nil || as == "" {
		return false
	}
	delete(w.bin, name)
	w.put(as, t)
	return w.say("RECOVER TABLE %s%s", name, suffix(as != name, " AS "+as)) && w.costsPartitions(t, hidden)
}

// readable reports whether a name leads to a table, through names that the job takes.
func (w *world) readable(name string) bool {
	for range w.pool {
		if !w.replicates(name) {
			return false
		} else if w.tables[name] != nil {
			return true
		}
		name = w.views[name]
	}
	return false
}

// defineView creates a view of a table or of another view, or points a view at a table.
func (w *world) defineView(name string, d dice) bool {
	verb, choices := "CREATE", w.pool
	if w.views[name] != "" {
		verb, choices = pick(d, "verb", "ALTER", "CREATE OR REPLACE"), keys(w.tables)
	}
	from := pick(d, "from", filter(choices, w.readable)...)
	if w.tableJob || w.tables[name] != nil || from == "" {
		return false
	}
	w.views[name] = from
	delete(w.bin, name) // once dropped, the view would be the one that RECOVER finds
	return w.say("%s VIEW %s AS SELECT k, v FROM %s WHERE v > %d", verb, name, from, d.roll("bound", 100))
}

func (w *world) dropView(name string) bool {
	delete(w.views, name)
	return w.say("DROP VIEW %s", name)
}
