package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// AddColumns is ADD COLUMN, for one column or, if listed, for several in parentheses.
func (c *Change) AddColumns(defs []ColumnDef, listed bool, at Position, rollup string) error {
	target, err := c.index(rollup)
	if err != nil {
		return err
	}
	var clauses []string
	for _, def := range defs {
		def.Key = def.Key || c.table.Keys() == AggKeys && def.Agg == ""
		err := cmp.Or(def.resolve(c.table.Keys(), c.table.MergeOnWrite(), c.rules), c.checkPosition(def, at), c.checkAdded(def))
		if err == nil {
			err = c.addColumn(def.Column, at, target)
		}
		if err != nil {
			return err
		}
		clauses = append(clauses, def.clause(c.rules.Release))
	}
	text := strings.Join(clauses, ", ")
	if listed {
		text = "(" + text + ")"
	}
	c.Clauses = append(c.Clauses, "ADD COLUMN "+text+at.sql()+inIndex(" IN ", rollup))
	return nil
}

func (c *Change) checkPosition(def ColumnDef, at Position) error {
	columns := c.table.Columns()
	switch i := columns.Index(at.After); {
	case at.First && !def.Key:
		return Refuse("Can't add value column %s as First column", def.Name)
	case at.After != "" && columns.Find(def.Name) != nil:
		return Refuse("column %s already exists in table %s", def.Name, c.table.Name)
	case i >= 0 && def.Key && !columns[i].Key:
		return Refuse("can't add key column %s after value column %s", def.Name, columns[i].Name)
	case i >= 0 && !def.Key && i+1 < len(columns) && columns[i+1].Key:
		return Refuse("can't add value column %s before key column %s", def.Name, columns[i+1].Name)
	}
	return nil
}

func (c *Change) checkAdded(def ColumnDef) error {
	switch {
	case !def.Nullable && def.Default == nil:
		return Refuse("Field '%s' doesn't have a default value", def.Name)
	case def.AutoIncrement:
		return Refuse("Can not add auto-increment column %s", def.Name)
	case def.Agg == "SUM" && def.Default != nil && *def.Default != "0":
		return Refuse("The default value of '%s' with SUM aggregation function must be zero", def.Name)
	case c.table.Columns().Find(def.Name) != nil:
		return Refuse("Can not add column which already exists in base table: %s", def.Name)
	case c.Indexes[0].Columns.Find(def.Name) != nil:
		return Refuse("Repeatedly add same column with different definition: %s", def.Name)
	case def.Generated != "":
		return Refuse("Not supporting alter table add generated columns.")
	}
	return nil
}

func (c *Change) addColumn(column Column, at Position, target *Index) error {
	column.Altered, c.Heavy = true, c.Heavy || column.Key || !c.table.Props.Bool(PropLightChange)
	if column.DefaultFunc != "" {
		column.RealDefault = column.DefaultAt(time.Now().UTC())
	}
	if !column.Key && c.table.Keys() == DupKeys {
		column.Agg, column.AggImplicit = AggNone, true
	}
	for i, ix := range c.Indexes {
		if i > 0 && ix != target && (!column.Key || c.table.Keys() != UniqueKeys) {
			continue
		}
		where := at
		if ix != target && column.Key && c.table.Keys() == DupKeys {
			where = Position{}
		}
		column.UniqueID = c.table.nextUniqueID(ix)
		if err := ix.insert(column, where); err != nil {
			return err
		}
	}
	return nil
}

func (ix *Index) insert(column Column, at Position) error {
	i := len(ix.Columns.Visible())
	switch {
	case at.First:
		i = 0
	case at.After != "":
		if i = ix.Columns.Index(at.After) + 1; i == 0 {
			return Refuse("Column[%s] does not found", at.After)
		}
	case column.Key:
		i = len(ix.Columns.Keys())
	}
	ix.Columns = slices.Insert(ix.Columns, i, column)
	return nil
}

// DropColumn is DROP COLUMN.
func (c *Change) DropColumn(name, rollup string) error {
	ix, err := c.index(rollup)
	if err != nil {
		return err
	}
	i := ix.Columns.Index(name)
	switch {
	case i < 0:
		return Refuse("Column does not exists: %s", name)
	case rollup == "" && HasName(slices.Concat(c.table.Partitioning.Columns, c.table.Distribution.Columns), name):
		return Refuse("Can not drop partition or distribution column : %s", name)
	case ix.Columns[i].Key && c.table.Keys() == UniqueKeys:
		return Refuse("Can not drop key column in Unique data model table")
	case ix.Columns[i].Key && ix.Columns.hasReplace():
		return Refuse("Can not drop key column when table has value column with REPLACE aggregation method")
	case strings.EqualFold(name, c.table.Props[PropSequenceColumn]):
		return Refuse("Can not drop sequence mapping column[%s] in Unique data model table[%s]", name, c.table.Name)
	case len(ix.Columns.generatedFrom(name)) > 0:
		return Refuse("Column '%s' has a generated column dependency on :[%s]", name, strings.Join(ix.Columns.generatedFrom(name), ", "))
	}
	if user := rollupUsing(c.Indexes, name); user != nil && rollup == "" {
		return Refuse("Can not drop column contained by mv, mv=%s", user.Name)
	}
	c.Heavy = c.Heavy || ix.Columns[i].Key || !c.table.Props.Bool(PropLightChange)
	ix.Columns = slices.Delete(ix.Columns, i, i+1)
	c.Secondary = Filter(c.Secondary, func(s SecondaryIndex) bool { return !HasName(s.Columns, name) })
	if rollup == "" {
		c.bloomColumns = Filter(c.bloomColumns, func(other string) bool { return !strings.EqualFold(other, name) })
	}
	c.Clauses = append(c.Clauses, "DROP COLUMN "+Quote(name)+inIndex(" FROM ", rollup))
	return nil
}

func (cs Columns) generatedFrom(name string) []string {
	return Columns(Filter(cs, func(c Column) bool { return c.Generated != "" && HasName(c.Uses, name) })).Names()
}

// rollupUsing returns a rollup or materialized view that reads the named base column.
func rollupUsing(indexes []*Index, name string) *Index {
	return Find(indexes[1:], func(ix *Index) bool {
		return ix.Columns.Find(name) != nil || ix.computesFrom(name)
	})
}

func (ix *Index) computesFrom(name string) bool {
	return slices.ContainsFunc(ix.Columns, func(c Column) bool { return c.Define != "" && HasName(c.Uses, name) })
}

// ModifyColumn is MODIFY COLUMN with a definition.
func (c *Change) ModifyColumn(def ColumnDef, at Position, rollup string) error {
	base := c.Indexes[0]
	i := base.Columns.Index(def.Name)
	switch user := rollupUsing(c.Indexes, def.Name); {
	case rollup != "":
		return Refuse("Cannot modify column in rollup %s", rollup)
	case user != nil && user.Query != "":
		return Refuse("Can not modify column contained by mv, mv=%s", user.Name)
	case i < 0:
		return Refuse("Column[%s] does not exists", def.Name)
	}
	old := base.Columns[i]
	def.Key = old.Key
	if err := def.resolve(c.table.Keys(), c.table.MergeOnWrite(), c.rules); err != nil {
		return err
	}
	if err := c.checkModified(old, def.Column, at); err != nil {
		return err
	}
	c.Clauses = append(c.Clauses, "MODIFY COLUMN "+def.clause(c.rules.Release)+at.sql())
	light := old.Type.Kind == def.Type.Kind && (old.Type.Is(Varchar) || old.Type.IsNested()) && at == Position{}
	c.Heavy = c.Heavy || !light || !c.table.Props.Bool(PropLightChange)
	for _, ix := range c.Indexes {
		if column := ix.Columns.Find(def.Name); column != nil {
			column.Type, column.Nullable, column.Comment = def.Type, def.Nullable, def.Comment
		}
	}
	if at == (Position{}) {
		return nil
	}
	moved := base.Columns[i]
	base.Columns = slices.Delete(base.Columns, i, i+1)
	return base.insert(moved, at)
}

func (c *Change) checkModified(old, column Column, at Position) error {
	switch {
	case at.First && !old.Key:
		return Refuse("Can't add value column %s as First column", old.Name)
	case !old.Type.canBecome(column.Type):
		return Refuse("Can not change %s to %s", old.Type.Kind, column.Type.Kind)
	case old.Agg != column.Agg:
		return Refuse("Can not change aggregation type")
	case old.Nullable && !column.Nullable:
		return Refuse("Can not change from nullable to non-nullable")
	case old.defaultClause(escapeQuotes) != column.defaultClause(escapeQuotes):
		return Refuse("Can not change default value")
	case old.Type.IsText() && column.Type.IsText() && column.Type.Len < old.Type.Len:
		return Refuse("Shorten type length is prohibited, srcType=%s, dstType=%s", old.Type, column.Type)
	case old.Type.IsNumber() && column.Type.IsText() && column.Type.Len < old.Type.textWidth():
		return Refuse("Can not change from wider type %s to narrower type %s", old.Type.Internal(), column.Type)
	case old.Generated != "" || column.Generated != "":
		return Refuse("Not supporting alter table modify generated columns.")
	case old.AutoIncrement != column.AutoIncrement:
		return Refuse("Can't modify the column[%s]'s auto-increment attribute.", old.Name)
	case strings.EqualFold(old.Name, c.table.Props[PropSequenceColumn]) && !old.equal(column):
		return Refuse("Can not alter sequence column[%s]", old.Name)
	}
	return nil
}

// textWidth is the length of a number type's longest value.
func (t Type) textWidth() int {
	if t.IsInteger() {
		return len(lowestValue(t).Text)
	}
	return cmp.Or(map[Kind]int{Float: 24, Double: 24}[t.Kind], t.Precision+2)
}

// RenameColumn renames a column everywhere, and returns the indexes that hold it.
func (t *Table) RenameColumn(from, to string) ([]*Index, error) {
	holders := Filter(t.Indexes, func(ix *Index) bool { return ix.Columns.Find(from) != nil })
	switch {
	case checkColumnName(to) != nil:
		return nil, checkColumnName(to)
	case strings.EqualFold(from, to):
		return nil, Refuse("Same column name")
	case HasName(t.Partitioning.Columns, from):
		return nil, Refuse("Renaming partition columns has problems, forbidden in current Doris version")
	case !t.Props.Bool(PropLightChange):
		return nil, Refuse("not implemented for table without column unique id, which are created with property 'light_schema_change'.")
	case slices.ContainsFunc(t.Indexes, func(ix *Index) bool { return ix.Columns.Find(to) != nil }):
		return nil, Refuse("Column name[%s] is already used", to)
	case len(t.Columns().generatedFrom(from)) > 0:
		return nil, Refuse("Cannot rename column, because column '%s' has a generated column dependency on :[%s]",
			from, strings.Join(t.Columns().generatedFrom(from), ", "))
	case slices.ContainsFunc(t.Indexes, func(ix *Index) bool { return ix.computesFrom(from) }):
		return nil, Refuse("Column[%s] have materialized view index", from)
	case len(holders) == 0:
		return nil, Refuse("Column[%s] does not exists", from)
	}
	rename := func(name string) string {
		if strings.EqualFold(name, from) {
			return to
		}
		return name
	}
	for _, ix := range holders {
		ix.Columns = slices.Clone(ix.Columns)
		ix.Columns.Find(from).Name = to
		ix.SchemaVersion++
	}
	for i := range t.Secondary {
		t.Secondary[i].Columns = Map(t.Secondary[i].Columns, rename)
	}
	for _, p := range t.Partitions {
		p.Distribution.Columns = Map(p.Distribution.Columns, rename)
	}
	t.Distribution.Columns = Map(t.Distribution.Columns, rename)
	t.BloomColumns = HashOrder(slices.Values(Map(t.BloomColumns, rename)))
	if name, ok := t.Props[PropSequenceColumn]; ok {
		t.Props[PropSequenceColumn] = rename(name)
	}
	return holders, nil
}
