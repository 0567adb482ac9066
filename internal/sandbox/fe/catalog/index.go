package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The types of secondary index.
const (
	Inverted   = "INVERTED"
	NgramBloom = "NGRAM_BF"
)

// SecondaryIndex is an index that lives inside the tablets' files.
type SecondaryIndex struct {
	ID      int64
	Name    string
	Columns []string
	Type    string
	Props   Props
	Comment string
}

// PropsSQL is the index's properties in parentheses, sorted, or nothing.
func (ix SecondaryIndex) PropsSQL() string {
	if len(ix.Props) == 0 {
		return ""
	}
	return "(" + Join(slices.Sorted(maps.Keys(ix.Props)), ", ", func(k string) string { return Assignment(k, ix.Props[k]) }) + ")"
}

// SQL is the index as SHOW CREATE TABLE writes it. Its name is not quoted.
func (ix SecondaryIndex) SQL(release Release) string {
	text := "INDEX " + ix.Name + " (" + Join(ix.Columns, ",", Quote) + ") USING " + ix.Type
	if len(ix.Props) > 0 {
		text += " PROPERTIES" + ix.PropsSQL()
	}
	return text + release.comment(ix.Comment)
}

// FindSecondary returns the position of the named index, or -1.
func FindSecondary(indexes []SecondaryIndex, name string) int {
	return slices.IndexFunc(indexes, func(ix SecondaryIndex) bool { return strings.EqualFold(ix.Name, name) })
}

func addSecondary(indexes []SecondaryIndex, ix SecondaryIndex, columns Columns, id int64) ([]SecondaryIndex, error) {
	if len(ix.Columns) != 1 {
		return nil, Refuse("%s index can only apply to a single column.", ix.Type)
	}
	column := columns.Find(ix.Columns[0])
	switch {
	case FindSecondary(indexes, ix.Name) >= 0:
		return nil, Refuse("index `%s` already exist.", ix.Name)
	case column == nil:
		return nil, Refuse("index column does not exist in table. invalid column: %s", ix.Columns[0])
	case ix.Type == NgramBloom && !column.Type.IsText():
		return nil, Refuse("%s is not supported in ngram_bf index. invalid column: %s", column.Type.Kind, column.Name)
	}
	ix.ID, ix.Columns, ix.Props = id, []string{column.Name}, ix.Props.Clone()
	switch {
	case ix.Type == NgramBloom:
		ix.Props["gram_size"], ix.Props["bf_size"] = cmp.Or(ix.Props["gram_size"], "2"), cmp.Or(ix.Props["bf_size"], "256")
	case ix.Props["parser"] != "":
		ix.Props["lower_case"] = cmp.Or(ix.Props["lower_case"], "true")
		ix.Props["support_phrase"] = cmp.Or(ix.Props["support_phrase"], "true")
	}
	for _, other := range indexes {
		if other.Type == ix.Type && other.Columns[0] == column.Name && other.Props["parser"] == ix.Props["parser"] {
			return nil, Refuse("%s index for columns (%s) already exist.", ix.Type, column.Name)
		}
	}
	return append(slices.Clone(indexes), ix), nil
}

func parseBloomColumns(list string, columns Columns, keys KeysType) ([]string, error) {
	var names []string
	for _, name := range splitNames(list) {
		switch c := columns.Find(name); {
		case c == nil:
			return nil, Refuse("Bloom filter column does not exist in table. invalid column: %s", name)
		case c.Type.Is(TinyInt, Float, Double, Boolean) || c.Type.IsNested():
			return nil, Refuse("%s is not supported in bloom filter index. invalid column: %s", c.Type.Kind, name)
		case keys == AggKeys && !c.Key:
			return nil, Refuse("Bloom filter index should only be used in columns of UNIQUE_KEYS/DUP_KEYS table or "+
				"key columns of AGG_KEYS table. invalid column: %s", name)
		default:
			names = append(names, c.Name)
		}
	}
	return HashOrder(slices.Values(names)), nil
}

// RollupDef is a rollup as a statement gives it.
type RollupDef struct {
	Name     string
	Columns  []string
	KeyNames []string
}

// NewRollup checks a definition and builds the index, which is not in the table yet.
func (t *Table) NewRollup(def RollupDef, id int64) (*Index, error) {
	switch {
	case t.Props.Bool(propRowStore):
		return nil, Refuse("RowStore table can't create materialized view.")
	case t.Index(def.Name) != nil:
		return nil, Refuse("Rollup index[%s] already exists", def.Name)
	}
	for _, name := range def.Columns {
		if t.Columns().Find(name) != nil {
			continue
		}
		if t.Keys() == DupKeys {
			return nil, Refuse("Column[%s] does not exist in base index", name)
		}
		return nil, Refuse("Column[%s] does not exist", name)
	}
	columns, err := t.Columns().Pick(def.Columns), error(nil)
	if t.Keys() == DupKeys {
		err = t.keyDuplicateRollup(columns, len(def.KeyNames))
	} else {
		columns, err = t.checkAggregateRollup(columns)
	}
	return t.NewIndex(id, def.Name, t.Keys(), columns), err
}

func (t *Table) keyDuplicateRollup(columns Columns, keyCount int) error {
	if err := columns.ChooseKeys(keyCount); err != nil {
		return err
	}
	baseKeys := t.Columns().Keys()
	if n := min(len(baseKeys), len(columns)); slices.Equal(baseKeys[:n].Names(), columns[:n].Names()) {
		return Refuse("Rollup contain the columns of the base table in prefix order for duplicate table is useless.")
	}
	return nil
}

// ChooseKeys makes the first n columns the keys of a duplicate-key index. If n is 0, it
// takes as many as fit the sparse index.
func (cs Columns) ChooseKeys(n int) error {
	if n = cmp.Or(n, cs.sortablePrefix()); n == 0 {
		return Refuse("The first column could not be float or double")
	}
	for i := range cs {
		if cs[i].Key = i < n; !cs[i].Key {
			cs[i].Agg, cs[i].AggImplicit = AggNone, true
		} else {
			cs[i].Agg, cs[i].AggImplicit = "", false
		}
	}
	return nil
}

func (t *Table) checkAggregateRollup(columns Columns) (Columns, error) {
	keys, baseKeys := columns.Keys().Names(), t.Columns().Keys().Names()
	switch {
	case !columns.keysFirst():
		return nil, Refuse("Invalid column order. value should be after key")
	case len(keys) == 0:
		return nil, Refuse("No key column is found")
	case len(keys) < len(baseKeys) && t.Keys() == UniqueKeys:
		return nil, Refuse("Rollup should contains all unique keys in basetable")
	case len(keys) < len(baseKeys) && columns.hasReplace():
		return nil, Refuse("Rollup should contains all keys if there is a REPLACE value")
	case slices.Equal(keys, baseKeys):
		return nil, Refuse("Rollup contains all keys in base table with same order for aggregation or unique table is useless.")
	}
	return t.withMergeColumns(columns), nil
}

func (cs Columns) keysFirst() bool { return len(cs[len(cs.Keys()):].Keys()) == 0 }

// SyncViewDef is a synchronous materialized view. Its columns have their Define, Uses and Agg.
type SyncViewDef struct {
	Name     string
	Query    string
	Columns  Columns
	Grouped  bool
	KeyCount int // the length of its ORDER BY
}

// NewSyncView checks a definition and builds the index, which is not in the table yet.
func (t *Table) NewSyncView(def SyncViewDef, id int64) (*Index, error) {
	aggregates := slices.ContainsFunc(def.Columns, func(c Column) bool { return c.Agg != "" })
	switch {
	case t.Index(def.Name) != nil:
		return nil, Refuse("Materialized view[%s] already exists", def.Name)
	case aggregates && !def.Grouped:
		return nil, Refuse("agg mv must has group by clause")
	case t.Keys() == AggKeys && !def.Grouped:
		return nil, Refuse("The materialized view of aggregation table must has grouping columns")
	case t.Keys() == UniqueKeys && def.Grouped:
		return nil, Refuse("The materialized view of unique table must not has grouping columns")
	}
	for i, c := range def.Columns {
		if def.Columns.Index(c.Name) < i || slices.ContainsFunc(t.Indexes, func(ix *Index) bool { return ix.Columns.Find(c.Name) != nil }) {
			return nil, Refuse("Duplicate column name '%s'", c.Name)
		}
	}
	keys, columns, err := t.keySyncView(def)
	if err != nil {
		return nil, err
	}
	ix := t.NewIndex(id, def.Name, keys, columns)
	ix.Query = def.Query
	return ix, nil
}

func (t *Table) keySyncView(def SyncViewDef) (KeysType, Columns, error) {
	columns := slices.Clone(def.Columns)
	if t.Keys() == DupKeys && !def.Grouped {
		return DupKeys, columns, columns.ChooseKeys(def.KeyCount)
	}
	keys, baseKeys := AggKeys, t.Columns().Keys()
	for i := range columns {
		c := &columns[i]
		if c.Key = c.Agg == ""; t.Keys() == UniqueKeys && (len(c.Uses) == 0 || baseKeys.Find(c.Uses[0]) == nil) {
			sign := t.Columns().Find(DeleteSignColumn) // it merges as every value does
			c.Key, c.Agg, c.AggImplicit = false, sign.Agg, sign.AggImplicit
		}
	}
	if !columns.keysFirst() {
		return "", nil, Refuse("The aggregate column should be after none agg column")
	}
	if t.Keys() == UniqueKeys {
		for _, key := range baseKeys {
			if !(&Index{Columns: columns}).computesFrom(key.Name) {
				return "", nil, Refuse("The materialized view of uniq table must contain all key columns. column:%s", key.Name)
			}
		}
		keys = UniqueKeys
	}
	return keys, t.withMergeColumns(columns), nil
}

// withMergeColumns adds the hidden columns that decide which row of a unique key counts.
func (t *Table) withMergeColumns(columns Columns) Columns {
	for _, name := range []string{DeleteSignColumn, SequenceColumn} {
		if c := t.Columns().Find(name); c != nil && columns.Find(name) == nil {
			columns = append(columns, *c)
		}
	}
	return columns
}
