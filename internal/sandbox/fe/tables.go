package fe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

func tableExists(name string) error { return refuse("Table '%s' already exists", name) }

func (s *stmt) createTable() error {
	db, err := s.database(s.DB)
	switch {
	case err != nil || db.Table(s.Name.Table) != nil && s.IfExists:
		return err
	case s.Like != nil:
		return s.createLike(db)
	case s.Query != nil:
		return s.createAsSelect(db)
	}
	_, err = s.create(db, *s.Table, catalog.OLAP)
	return err
}

func (s *stmt) create(db *database, def catalog.TableDef, kind catalog.TableKind) (*catalog.Table, error) {
	if db.Table(def.Name) != nil {
		return nil, tableExists(def.Name)
	}
	t, err := catalog.NewTable(db.Database, def, s.rules(), s.nextID)
	if err != nil {
		return nil, err
	}
	t.Kind = kind
	_, err = s.chooseBackends(t.Props.Allocation(), "")
	if err = cmp.Or(err, s.checkPolicy(t.Props[catalog.PropStoragePolicy]), s.checkColocation(db, t, t.Colocate)); err != nil {
		return nil, err
	}
	if err := s.build(s.ctx, db, t, t.Partitions); err != nil {
		return nil, err
	}
	if db.Table(t.Name) != nil {
		s.erase(t.Partitions...)
		return nil, tableExists(t.Name)
	}
	if t.Temporary {
		s.temporaries = append(s.temporaries, t)
	}
	s.addTable(db, t)
	s.schedulePartitions(s.ctx, db, t)
	return t, nil
}

func (c *Cluster) addTable(db *database, t *catalog.Table) {
	db.Add(t)
	c.record(db, t, wire.BinlogCreateTable, fields{
		"dbId": db.ID, "dbName": db.Name, "tableId": t.ID, "tableName": t.Name, "tableType": t.Kind, "sql": t.CreateRecordSQL(c.release()), "properties": t.Props,
	})
}

// checkColocation refuses a table whose buckets differ from those of its group.
func (c *Cluster) checkColocation(db *database, t *catalog.Table, group string) error {
	peer := catalog.Find(db.Tables(), func(other *catalog.Table) bool { return other != t && other.Colocate == group })
	if group != "" && peer != nil && peer.Distribution.Buckets != t.Distribution.Buckets {
		return refuse("Colocate tables must have same bucket num: %d should be %d", t.Distribution.Buckets, peer.Distribution.Buckets)
	}
	return nil
}

// createLike runs the model's own CREATE TABLE, as Doris does.
func (s *stmt) createLike(db *database) error {
	_, model, err := s.lookup(*s.Like)
	if err != nil {
		return refuse("Failed to execute CREATE TABLE LIKE %s. Reason: %s", s.Like.Table, catalog.Message(err))
	}
	if model.Kind != catalog.OLAP {
		return refuse("Not support create table from a View")
	}
	parsed, err := syntax.Parse(model.ShowCreate(s.release()))
	if err != nil {
		return err
	}
	def := *parsed[0].Table
	def.Name, def.Temporary = s.Table.Name, s.Table.Temporary
	for _, ix := range model.Ready()[1:] {
		if s.WithRollup {
			def.Rollups = append(def.Rollups, catalog.RollupDef{Name: ix.Name, Columns: ix.Columns.Visible().Names()})
		}
	}
	_, err = s.create(db, def, catalog.OLAP)
	return err
}

// createFor makes a table for the rows of the statement's query.
func (s *stmt) createFor(db *database, kind catalog.TableKind) (*catalog.Table, *query.Plan, error) {
	plan, err := query.Bind(s.Query, s)
	if err != nil {
		return nil, nil, err
	}
	def := *s.Table
	def.Columns = catalog.Map(plan.ViewColumns(), func(c catalog.Column) catalog.ColumnDef {
		c.Nullable = c.Nullable || s.Query.Selects[0].From == nil
		return catalog.ColumnDef{Column: c, NullGiven: true}
	})
	if first := &def.Columns[0]; first.Type.Is(catalog.String) {
		first.Type = catalog.Type{Kind: catalog.Varchar, Len: catalog.MaxVarchar}
	}
	if def.Distribution == nil {
		def.Distribution = &catalog.Distribution{Columns: []string{def.Columns[0].Name}, Buckets: catalog.DefaultBuckets}
	}
	t, err := s.create(db, def, kind)
	return t, plan, err
}

func (s *stmt) createAsSelect(db *database) error {
	t, plan, err := s.createFor(db, catalog.OLAP)
	if err != nil {
		return err
	}
	l, err := s.loadOf(db, t, plan)
	if err == nil {
		_, err = s.load(l)
	}
	if err != nil && db.Has(t) {
		s.drop(db, t, true)
	}
	return err
}

// loadOf runs a query for the table that was made for its rows.
func (s *stmt) loadOf(db *database, t *catalog.Table, plan *query.Plan) (*load, error) {
	rows, err := s.runPlan(plan)
	return &load{db: db, table: t, columns: t.Columns().Visible().Names(), rows: rows}, err
}

var kindWords = map[catalog.TableKind]string{catalog.OLAP: "TABLE", catalog.View: "VIEW", catalog.AsyncView: "MATERIALIZED VIEW"}

func (s *stmt) dropTable() error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	const advice = `If you want to forcibly drop(cannot be recovered), please use "DROP table FORCE".`
	switch t, word := db.Table(s.Name.Table), strings.TrimPrefix(s.Verb, "DROP "); {
	case t == nil && s.IfExists:
	case t == nil:
		return refuse("Unknown table '%s' in %s", s.Name.Table, db.Name)
	case kindWords[t.Kind] != word:
		return refuse("'%[1]s.%[2]s' is not %[3]s. Use 'DROP %[4]s %[1]s.%[2]s'.", db.Name, t.Name, word, kindWords[t.Kind])
	case s.Force:
		s.drop(db, t, true)
	case t.State != catalog.Normal:
		return refuse("The table [%s]'s state is %s, cannot be dropped. please cancel the operation on olap table firstly. %s", t.Name, t.State, advice)
	case t.InAtomicRestore:
		return refuse("The table [%s]'s state is in atomic restore, cannot be dropped. please cancel the restore operation on olap table firstly. %s", t.Name, advice)
	default:
		if err = db.checkPublished("table", t.Name, func(w write) bool { return w.table == t }); err == nil {
			s.drop(db, t, t.Temporary)
		}
	}
	return err
}

func (c *Cluster) drop(db *database, t *catalog.Table, force bool) {
	db.Remove(t)
	c.discard(&recycled{db: db, table: t}, force)
	word := "TABLE"
	if t.Kind == catalog.View {
		word = "VIEW"
	}
	c.recordWith(db, t, wire.BinlogDropTable, fields{
		"dbId": db.ID, "tableId": t.ID, "tableName": t.Name, "isView": t.Kind == catalog.View,
		"rawSql": "DROP " + word + " IF EXISTS " + catalog.Quote(t.Name),
	}, binlog.Record{Drops: binlog.Dropped{Tables: []int64{t.ID}}})
}

// emptyCopies returns partitions like the given ones, with new tablets.
func (s *stmt) emptyCopies(db *database, t *catalog.Table, parts []*catalog.Partition) ([]*catalog.Partition, error) {
	copies, indexes := catalog.Map(parts, func(p *catalog.Partition) *catalog.Partition { return new(*p) }), indexIDs(t)
	if err := s.build(s.ctx, db, t, copies); err != nil {
		return nil, err
	}
	err := s.checkUnchanged(db, t, indexes)
	if err == nil && slices.ContainsFunc(parts, func(p *catalog.Partition) bool { return !t.Has(p) }) {
		err = refuse("Partition is changed, please try again")
	}
	if err != nil {
		s.erase(copies...)
	}
	return copies, err
}

// checkUnchanged refuses to go on with a table that was dropped or altered while the lock was let go.
func (c *Cluster) checkUnchanged(db *database, t *catalog.Table, indexes []int64) error {
	switch {
	case !c.exists(db, t):
		return refuse("Unknown table '%s'", t.Name)
	case !slices.Equal(indexes, indexIDs(t)):
		return refuse("Table[%s]'s meta has been changed. try again.", t.Name)
	}
	return t.CheckIdle()
}

func (s *stmt) truncate() error {
	db, t, err := s.target()
	if err != nil {
		return err
	}
	if t.Kind != catalog.OLAP {
		return refuse("Truncate table only supports OLAP tables: %s", t.Name)
	}
	names, tail := s.Partitions.Names, ""
	old, err := namedPartitions(t, names, false, "Partition %s does not exist")
	if err = cmp.Or(t.CheckIdle(), err); err != nil {
		return err
	}
	if names != nil {
		tail = "PARTITIONS (" + strings.Join(names, ", ") + ")"
	}
	if s.Force && !s.old() {
		if old, tail = catalog.Filter(old, loaded), tail+" FORCE"; len(old) == 0 {
			return nil
		}
	}
	fresh, err := s.emptyCopies(db, t, old)
	if err != nil {
		return err
	}
	oldNames := map[int64]string{}
	for i, p := range old {
		oldNames[p.ID], t.Partitions[slices.Index(t.Partitions, p)] = p.Name, fresh[i]
		s.discard(&recycled{db: db, table: t, partition: p}, s.Force)
	}
	if names == nil {
		s.erase(t.Select(true)...)
		t.RemovePartitions(t.Select(true)...)
	}
	s.recordWith(db, t, wire.BinlogTruncateTable, fields{
		"dbId": db.ID, "db": db.Name, "tblId": t.ID, "table": t.Name, "isEntireTable": names == nil, "rawSql": tail, "op": oldNames,
	}, dropsPartitions(old))
	return nil
}

// namedPartitions looks up partitions, or with no names, returns all. missing words the error.
func namedPartitions(t *catalog.Table, names []string, temp bool, missing string) ([]*catalog.Partition, error) {
	if names == nil {
		return t.Select(temp), nil
	}
	found := map[*catalog.Partition]int{}
	for i, name := range slices.Backward(names) {
		if found[t.Partition(name, temp)] = i; t.Partition(name, temp) == nil {
			return nil, refuse(missing, name)
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *catalog.Partition) int { return found[a] - found[b] }), nil
}

func (a *alteration) rename(c syntax.Clause) error {
	t, old := a.table, a.table.Name
	switch {
	case c.Arg == old:
		return refuse("Same table name")
	case a.db.Table(c.Arg) != nil:
		return refuse("Table name[%s] is already used", c.Arg)
	case t.Index(c.Arg) != nil:
		return refuse("New name conflicts with rollup index name: %s", c.Arg)
	}
	if err := catalog.CheckTableName(c.Arg); err != nil {
		return err
	}
	a.db.Remove(t)
	t.Rename(c.Arg)
	a.db.Add(t)
	a.log(wire.BinlogRenameTable, renamed(a.db, t, fields{"nT": t.Name, "oT": old}))
	return nil
}

// replace gives the other table this one's name. Without swap, this one is dropped.
func (a *alteration) replace(c syntax.Clause) error {
	db, t, swap := a.db, a.table, cmp.Or(strings.ToLower(c.Props["swap"]), "true") == "true"
	other, err := db.Stored(c.Name)
	switch {
	case err != nil:
		return err
	case other == t:
		return refuse("Same table name")
	case other.Index(t.Name) != nil:
		return refuse("New name conflicts with rollup index name: %s", t.Name)
	case swap && t.Index(other.Name) != nil:
		return refuse("New name conflicts with rollup index name: %s", other.Name)
	}
	payload := fields{
		"dbId": db.ID, "origTblId": t.ID, "origTblName": t.Name, "newTblName": other.ID, "actualNewTblName": other.Name, "swapTable": swap, "isForce": c.Force,
	}
	db.Remove(t)
	db.Remove(other)
	other.Rename(t.Name)
	db.Add(other)
	var r binlog.Record
	if swap {
		t.Rename(c.Name)
		db.Add(t)
	} else {
		a.discard(&recycled{db: db, table: t}, c.Force)
		r.Drops.Tables = []int64{t.ID}
	}
	a.recordWith(db, t, wire.BinlogReplaceTable, payload, r)
	return nil
}
