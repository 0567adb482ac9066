package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Change works out the result of one ALTER TABLE's clauses on copies of the schemas, and
// whether the data must be rewritten. It leaves the table alone until Apply.
type Change struct {
	Indexes   []*Index // parallel to the table's
	Secondary []SecondaryIndex
	Clauses   []string // as the record's SQL has them

	Heavy bool
	// Altered are the secondary indexes that were added or dropped without a rewrite.
	Altered []SecondaryIndex
	Dropped bool // the last of Altered was a drop

	table        *Table
	rules        Rules
	props        Props
	bloomColumns []string
	bloomFPP     string
	rewriteAll   bool
}

// Position says where a column goes. Its zero value is the usual place.
type Position struct {
	First bool
	After string
}

func (p Position) sql() string {
	switch {
	case p.First:
		return " FIRST"
	case p.After != "":
		return " AFTER " + Quote(p.After)
	default:
		return ""
	}
}

// NewChange starts a change to the table's columns or secondary indexes.
func (t *Table) NewChange(rules Rules) *Change {
	return &Change{
		table: t, rules: rules, props: Props{}, Secondary: t.Secondary, bloomColumns: t.BloomColumns, bloomFPP: t.BloomFPP,
		Indexes: Map(t.Indexes, func(ix *Index) *Index {
			clone := *ix
			clone.Columns = slices.Clone(ix.Columns)
			clone.SchemaVersion++
			return &clone
		}),
	}
}

// Rewrites reports whether a heavy change has to rebuild the i-th index.
func (c *Change) Rewrites(i int) bool {
	old := c.table.Indexes[i].Columns
	return c.rewriteAll || c.changes(i) || slices.ContainsFunc(old, func(col Column) bool {
		was, is := slices.Contains(c.table.BloomColumns, col.Name), slices.Contains(c.bloomColumns, col.Name)
		return c.Heavy && (was != is || is && c.bloomFPP != c.table.BloomFPP)
	})
}

func (c *Change) changes(i int) bool {
	return !slices.EqualFunc(c.Indexes[i].Columns, c.table.Indexes[i].Columns, Column.equal)
}

// Check refuses a result that Doris cannot store, or that is no change.
func (c *Change) Check() error {
	changed := len(c.Altered) > 0
	for i, ix := range c.Indexes {
		changed = changed || c.Rewrites(i)
		switch {
		case !ix.Columns.keysFirst():
			return Refuse("Invalid column order. value should be after key. index[%s]", ix.Name)
		case len(ix.Columns.Keys()) == 0 && !c.table.Props.Bool(propNoKeys):
			return Refuse("No key column left. index[%s]", ix.Name)
		}
	}
	if !changed {
		return Refuse("Nothing is changed. please check your alter stmt.")
	}
	return cmp.Or(c.checkKept("Partition", c.table.Partitioning.Columns), c.checkKept("Distribution", c.table.Distribution.Columns))
}

func (c *Change) checkKept(role string, names []string) error {
	for _, name := range names {
		switch column := c.Indexes[0].Columns.Find(name); {
		case column == nil:
			return Refuse("%s column[%s] cannot be dropped. index[%s]", role, name, c.table.Name)
		case c.Heavy && !column.equal(*c.table.Columns().Find(name)):
			return Refuse("Can not modify %s column[%s]. index[%s]", strings.ToLower(role), name, c.table.Name)
		}
	}
	return nil
}

// Apply gives the table everything but the new schemas, which come at once after a light
// change and with new tablets after a heavy one.
func (c *Change) Apply() {
	t := c.table
	t.Secondary, t.BloomColumns, t.BloomFPP = c.Secondary, c.bloomColumns, c.bloomFPP
	maps.Copy(t.Props, c.props)
}

// SQL is the statement that the change's records hold, which is not always one that parses.
func (c *Change) SQL(table string) string {
	return "ALTER TABLE " + table + " " + strings.Join(c.Clauses, ", \n")
}

// index returns the copy of the named rollup, or of the base if the name is empty.
func (c *Change) index(name string) (*Index, error) {
	if name == c.table.Name {
		return nil, Refuse("Do not need to assign base index[%s] to do schema change", name)
	}
	if ix := Find(c.Indexes, func(ix *Index) bool { return ix.Name == cmp.Or(name, c.table.Name) }); ix != nil {
		return ix, nil
	}
	return nil, Refuse("Index[%s] does not exist in table[%s]", name, c.table.Name)
}

// Reorder is ORDER BY.
func (c *Change) Reorder(names []string, rollup string) error {
	ix, err := c.index(rollup)
	if err != nil {
		return err
	}
	for i, name := range names {
		switch {
		case ix.Columns.Visible().Find(name) == nil:
			return Refuse("Column[%s] not exists", name)
		case HasName(names[:i], name):
			return Refuse("Reduplicative column[%s]", name)
		}
	}
	if len(names) != len(ix.Columns.Visible()) {
		return Refuse("Reorder stmt should contains all columns")
	}
	ix.Columns = append(ix.Columns.Pick(names), Filter(ix.Columns, func(col Column) bool { return col.Hidden })...)
	c.Heavy = true
	c.Clauses = append(c.Clauses, "ORDER BY "+Join(names, ", ", Quote)+inIndex(" IN ", rollup))
	return nil
}

func inIndex(word, rollup string) string {
	if rollup == "" {
		return ""
	}
	return word + Quote(rollup)
}

// AddIndex is ADD INDEX, or with a qualified table name in on, CREATE INDEX.
func (c *Change) AddIndex(def SecondaryIndex, id int64, on string) (err error) {
	if c.Secondary, err = addSecondary(c.Secondary, def, c.table.Columns(), id); err != nil {
		return err
	}
	added := c.Secondary[len(c.Secondary)-1]
	c.alterIndex(added, def.Type == Inverted || c.rules.LightNgramIndex, false)

	clause := "INDEX " + def.Name
	if on != "" {
		clause = "CREATE " + clause + " ON " + on
	}
	clause += " (" + Join(def.Columns, ",", Quote) + ") USING " + def.Type
	if def.Type == NgramBloom {
		def.Props = added.Props
	}
	if len(def.Props) > 0 {
		clause += " PROPERTIES(" + Join(slices.Sorted(maps.Keys(def.Props)), ", ", func(k string) string { return `"` + k + `"="` + def.Props[k] + `"` }) + ")"
	}
	c.Clauses = append(c.Clauses, clause+" COMMENT '"+def.Comment+"'")
	return nil
}

// DropIndex is DROP INDEX, as a clause or, with a qualified table name in on, a statement.
func (c *Change) DropIndex(name, on string) error {
	i := FindSecondary(c.Secondary, name)
	if i < 0 {
		return Refuse("index %s does not exist", name)
	}
	c.alterIndex(c.Secondary[i], c.Secondary[i].Type == Inverted, true)
	c.Secondary = slices.Delete(slices.Clone(c.Secondary), i, i+1)
	if on != "" {
		name += " ON " + on
	}
	c.Clauses = append(c.Clauses, "DROP INDEX "+name)
	return nil
}

func (c *Change) alterIndex(ix SecondaryIndex, light, drop bool) {
	if light && c.table.Props.Bool(PropLightChange) {
		c.Altered, c.Dropped = append(c.Altered, ix), drop
	} else {
		c.Heavy, c.rewriteAll = true, true
	}
}

// RewritesData reports whether setting the properties takes a heavy change.
func RewritesData(props Props) bool {
	return slices.ContainsFunc([]string{propBloomColumns, propBloomFPP, propRowStore, propRowColumns}, func(key string) bool {
		_, ok := props[key]
		return ok
	})
}

// SetProps is SET for the properties that RewritesData.
func (c *Change) SetProps(props Props) (err error) {
	c.Heavy = true
	c.Clauses = append(c.Clauses, "PROPERTIES ("+props.Render(", ", Assignment)+")")
	if props[propRowStore] != "" || props[propRowColumns] != "" {
		return c.storeRows(props)
	}
	if list, ok := props[propBloomColumns]; ok {
		if c.bloomColumns, err = parseBloomColumns(list, c.table.Columns(), c.table.Keys()); err != nil {
			return err
		}
	}
	c.bloomFPP = cmp.Or(props[propBloomFPP], c.bloomFPP)
	if slices.Equal(c.bloomColumns, c.table.BloomColumns) && (c.bloomFPP == c.table.BloomFPP || len(c.bloomColumns) == 0) {
		return Refuse("Bloom filter index has no change")
	}
	return nil
}

func (c *Change) storeRows(props Props) error {
	switch {
	case strings.EqualFold(props[propRowStore], "false"):
		return Refuse("Can not alter store_row_column from true to false currently")
	case c.table.Keys() != DupKeys && !c.table.MergeOnWrite():
		return Refuse("`store_row_column` only support duplicate model or mow model")
	}
	c.props[propRowStore], c.props[propRowColumns] = "true", strings.Join(splitNames(props[propRowColumns]), ",")
	c.rewriteAll = c.props[propRowColumns] != c.table.Props[propRowColumns]
	if c.table.Props.Bool(propRowStore) {
		return nil
	}
	return c.addHidden(RowStoreColumn, Type{Kind: String, Len: MaxString})
}

// EnableFeature is ENABLE FEATURE. A sequence column needs its type.
func (c *Change) EnableFeature(feature string, props Props, sequence *Type) error {
	clause := `ENABLE FEATURE "` + feature + `"`
	if len(props) > 0 {
		clause += " WITH PROPERTIES (" + props.Render(", ", Assignment) + ")"
	}
	c.Clauses = append(c.Clauses, clause)
	switch feature = strings.ToUpper(feature); {
	case feature == "SEQUENCE_LOAD" && sequence == nil:
		return Refuse("Properties is not set")
	case feature == "SEQUENCE_LOAD" && c.table.Columns().Find(SequenceColumn) != nil:
		return Refuse("Can not enable sequence column support, already supported sequence column.")
	case feature == "SEQUENCE_LOAD":
		return cmp.Or(checkSequence(c.table.Keys(), *sequence), c.addHidden(SequenceColumn, *sequence))
	case feature == "UPDATE_FLEXIBLE_COLUMNS" && !c.table.MergeOnWrite():
		return Refuse("Update flexible columns feature is only supported in merge-on-write unique tables.")
	case feature == "UPDATE_FLEXIBLE_COLUMNS" && c.table.Props.Bool(propSkipBitmap):
		return Refuse("table %s has enabled update flexible columns feature already.", c.table.Name)
	case feature == "UPDATE_FLEXIBLE_COLUMNS":
		c.props[propSkipBitmap] = "true"
		return c.addHidden(SkipBitmapColumn, Type{Kind: Bitmap})
	case feature == "BATCH_DELETE" && c.table.Keys() == UniqueKeys:
		return Refuse("Can not enable batch delete support, already supported batch delete.")
	case feature == "BATCH_DELETE":
		return Refuse("Batch delete only supported in unique tables.")
	default:
		return Refuse("unknown feature name: %s", feature)
	}
}

func (c *Change) addHidden(name string, typ Type) error {
	def, base := hiddenColumn(name, typ), c.Indexes[0]
	err := def.resolve(c.table.Keys(), c.table.MergeOnWrite(), c.rules)
	def.UniqueID, def.Altered = c.table.nextUniqueID(base), true
	return cmp.Or(err, base.insert(def.Column, Position{}))
}
