package cdc

import "slices"

const mostTables, mostColumns = 5, 6

var alterations = []func(*workload, *table){
	(*workload).addColumn, (*workload).addColumn, (*workload).dropColumn, (*workload).renameColumn, (*workload).widenColumn,
	(*workload).changeKey, (*workload).truncate, (*workload).renameTable, (*workload).swapNames, (*workload).replaceTable, (*workload).alterOnline,
	func(w *workload, _ *table) { w.createTable() },
}

func (w *workload) createTable() {
	if len(w.tables) < mostTables {
		w.createTableCalled(w.name("t"))
	}
}

func (w *workload) createTableCalled(name string) {
	first, second := &column{w.name("c"), pick(w, kinds)}, &column{w.name("c"), large}
	t := &table{name: name, columns: []*column{first, second}}
	w.tables = append(w.tables, t)
	w.line("CREATE TABLE %s (id INT NOT NULL, part INT NOT NULL, %s %s, %s TEXT, CONSTRAINT %s PRIMARY KEY (id))",
		name, first.name, first.kind.spelling, second.name, w.keyName(t))
	if w.postgres {
		w.line("ALTER TABLE %s ALTER %s SET STORAGE EXTERNAL", name, second.name)
	}
	for range 3 {
		w.insert(t)
	}
}

// keyName gives a table's primary key a new name, since PostgreSQL's keep theirs through renames.
func (w *workload) keyName(t *table) string {
	t.key = w.name("key")
	return t.key
}

// replaceTable drops a table, and may create another of its name.
func (w *workload) replaceTable(t *table) {
	w.line("DROP TABLE %s", t.name)
	w.tables = slices.DeleteFunc(w.tables, func(other *table) bool { return other == t })
	if len(w.tables) < 2 || w.IntN(2) == 0 {
		w.createTableCalled(t.name)
	}
}

func (w *workload) addColumn(t *table) { w.addColumnTo(t, t.name) }

func (w *workload) addColumnTo(t *table, name string) {
	if len(t.columns) >= mostColumns {
		return
	}
	c, more := &column{w.name("c"), pick(w, kinds)}, ""
	if w.IntN(2) == 0 {
		more = " DEFAULT " + c.kind.value(w)
	}
	if !w.postgres && w.IntN(2) == 0 {
		more += pick(w, []string{" FIRST", " AFTER id"})
	}
	t.columns = append(t.columns, c)
	w.line("ALTER TABLE %s ADD COLUMN %s %s%s", name, c.name, c.kind.spelling, more)
}

// dropColumn may add another column of the same name, which has none of the old values.
func (w *workload) dropColumn(t *table) {
	i := w.IntN(len(t.columns))
	c := t.columns[i]
	w.line("ALTER TABLE %s DROP COLUMN %s", t.name, c.name)
	if len(t.columns) > 1 && w.IntN(3) > 0 {
		t.columns = slices.Delete(t.columns, i, i+1)
		return
	}
	c.kind = pick(w, kinds)
	w.line("ALTER TABLE %s ADD COLUMN %s %s", t.name, c.name, c.kind.spelling)
}

func (w *workload) renameColumn(t *table) {
	c, name := pick(w, t.columns), w.name("c")
	w.line("ALTER TABLE %s RENAME COLUMN %s TO %s", t.name, c.name, name)
	c.name = name
}

func (w *workload) widenColumn(t *table) {
	c := pick(w, t.columns)
	if c.kind.wider == nil {
		return
	}
	if c.kind = c.kind.wider; w.postgres {
		w.line("ALTER TABLE %s ALTER %s TYPE %s", t.name, c.name, c.kind.spelling)
	} else {
		w.line("ALTER TABLE %s MODIFY %s %s", t.name, c.name, c.kind.spelling)
	}
}

func (w *workload) changeKey(t *table) {
	old, key := "PRIMARY KEY", "id"
	if w.postgres {
		old = "CONSTRAINT " + t.key
	}
	if t.wideKey = !t.wideKey; t.wideKey {
		key = "part, id"
	}
	w.line("ALTER TABLE %s DROP %s, ADD CONSTRAINT %s PRIMARY KEY (%s)", t.name, old, w.keyName(t), key)
}

func (w *workload) truncate(t *table) {
	w.line("TRUNCATE TABLE %s", t.name)
	t.ids = nil
	w.insert(t)
}

func (w *workload) renameTable(t *table) {
	name := w.name("t")
	w.line("ALTER TABLE %s RENAME TO %s", t.name, name)
	t.name = name
}

func (w *workload) swapNames(a *table) {
	b := w.table()
	switch {
	case a == b:
		return
	case w.postgres:
		w.line("BEGIN\nALTER TABLE %s RENAME TO aside\nALTER TABLE %s RENAME TO %[1]s\nALTER TABLE aside RENAME TO %[2]s\nCOMMIT", a.name, b.name)
	default:
		w.line("RENAME TABLE %s TO aside, %s TO %[1]s, aside TO %[2]s", a.name, b.name)
	}
	a.name, b.name = b.name, a.name
}

// alterOnline adds a column as gh-ost does. PostgreSQL gets a rewrite instead, as by a repack.
func (w *workload) alterOnline(t *table) {
	if w.postgres {
		w.line("VACUUM FULL %s", t.name)
		return
	}
	names := "id, part"
	for _, c := range t.columns {
		names += ", " + c.name
	}
	shadow := "_" + t.name + "_gho"
	w.line("CREATE TABLE _%s_ghc (id INT PRIMARY KEY)", t.name)
	w.line("CREATE TABLE %s LIKE %s", shadow, t.name)
	w.addColumnTo(t, shadow)
	w.line("INSERT INTO %s (%s) SELECT %[2]s FROM %s", shadow, names, t.name)
	w.line("RENAME TABLE %s TO _%[1]s_del, %s TO %[1]s\nDROP TABLE _%[1]s_ghc, _%[1]s_del", t.name, shadow)
}
