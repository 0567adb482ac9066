package catalog

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultBuckets is the bucket count of a table that names none.
const DefaultBuckets = 10

// TableDef is a table as CREATE TABLE gives it.
type TableDef struct {
	Name         string
	Temporary    bool
	Columns      []ColumnDef
	Secondary    []SecondaryIndex
	Keys         KeysType // empty if the statement has no KEY clause
	KeyNames     []string
	ClusterKeys  []string
	Comment      string
	Partitioning Partitioning
	Partitions   []PartitionDef
	Distribution *Distribution
	Rollups      []RollupDef
	Props        Props
	SequenceType *Type // the sequence type property, parsed
}

// NewTable checks a definition and builds the table. Its partitions have no ids and no
// tablets yet.
func NewTable(db *Database, def TableDef, rules Rules, nextID func() int64) (*Table, error) {
	if err := CheckTableName(def.Name); err != nil {
		return nil, err
	}
	now := time.Now()
	def.Columns, def.Props = slices.Clone(def.Columns), def.Props.Clone()
	def.Partitioning.Kind = cmp.Or(def.Partitioning.Kind, Unpartitioned)
	b := builder{def: def, db: db, rules: rules, nextID: nextID, Table: &Table{
		ID: nextID(), Name: def.Name, Kind: OLAP, Comment: def.Comment, Temporary: def.Temporary, State: Normal,
		Partitioning: def.Partitioning, Created: now, Version: 1, VersionTime: now,
	}}
	for _, step := range []func() error{b.keys, b.props, b.columns, b.distribution, b.partitioning, b.indexes, b.partitions} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b.Table, b.def.Props.CheckNoneLeft()
}

// NewView builds a view. Its columns live in an index that has no tablets.
func NewView(id int64, name string, columns Columns, query string) *Table {
	return &Table{
		ID: id, Name: name, Kind: View, Query: query, State: Normal, Created: time.Now(), Props: Props{},
		Partitioning: Partitioning{Kind: Unpartitioned}, Indexes: []*Index{{Name: name, Columns: columns}},
	}
}

type builder struct {
	*Table
	def    TableDef
	db     *Database
	rules  Rules
	nextID func() int64
}

func (b *builder) keys() error {
	def := &b.def
	columns := Columns(Map(def.Columns, func(d ColumnDef) Column { return d.Column }))
	firstValue := slices.IndexFunc(columns, func(c Column) bool { return c.Agg != "" })
	switch {
	case def.Keys != "":
		delete(def.Props, propNoKeys)
	case firstValue >= 0:
		def.Keys, def.KeyNames = AggKeys, columns[:firstValue].Names()
	case def.Props.Bool(propNoKeys):
		def.Keys = DupKeys
		return nil
	default:
		def.Keys, def.KeyNames = DupKeys, columns[:columns.sortablePrefix()].Names()
	}
	if len(def.KeyNames) == 0 {
		return Refuse("The olap table first column could not be float, double, string or array, struct, map, " +
			"please use decimal or varchar instead.")
	}
	for i, name := range def.KeyNames {
		switch at := columns.Index(name); {
		case at >= 0 && at < i:
			return Refuse("Duplicate column name '%s'", name)
		case at < 0:
			return Refuse("Key column[%s] doesn't exist.", name)
		case at != i:
			return Refuse("Key columns should be a ordered prefix of the schema. KeyColumns[%d] (starts from zero) is %s, "+
				"but corresponding column is %s in the previous columns declaration.", i, name, columns[min(i, len(columns)-1)].Name)
		}
		def.Columns[i].Key = true
	}
	return nil
}

func (b *builder) props() error {
	given := b.def.Props
	b.Props = b.db.Props.Binlog()
	b.Props[PropMergeOnWrite] = strconv.FormatBool(b.def.Keys == UniqueKeys)
	b.Props["data_sort.col_num"] = strconv.Itoa(len(b.def.KeyNames))
	for key, spec := range tableProps {
		value, ok := given.Take(key)
		if !ok {
			value = cmp.Or(b.Props[key], b.db.Props[key], b.rules.Release.defaults()[key], spec.initial)
		}
		if value == "" {
			continue
		}
		var err error
		if b.Props[key], err = spec.parse(key, value); err != nil {
			return err
		}
	}
	replicas, err := given.TakeAllocation("")
	if replicas == nil && err == nil {
		replicas, err = b.db.Props.Clone().TakeAllocation("")
	}
	if err != nil {
		return err
	}
	if replicas == nil {
		replicas = Allocation{DefaultTag: 3}
	}
	b.Props[PropAllocation] = replicas.String()
	b.Colocate, _ = given.Take(PropColocate)
	if b.Props.Bool(PropSynced) {
		b.MarkSynced()
	}
	return b.checkProps()
}

func (b *builder) checkProps() error {
	switch {
	case b.MergeOnWrite() && b.def.Keys != UniqueKeys:
		return Refuse("%s property only support unique key table", PropMergeOnWrite)
	case b.Props.Bool(PropLightDelete) && !b.MergeOnWrite():
		return Refuse("%s property is only supported for unique merge-on-write table", PropLightDelete)
	case b.Temporary && b.Props.Bool(PropBinlog):
		return Refuse("Cannot create temporary table with binlog enable")
	case b.db.Props.Bool(PropBinlog) && !b.Props.Bool(PropBinlog):
		return Refuse("Cannot create table with binlog disabled when database binlog enable")
	}
	return b.Props.CheckQuorum()
}

// CheckQuorum refuses a table whose loads would need more replicas than it has.
func (p Props) CheckQuorum() error {
	if least, all := p.Int(PropMinLoadReplicas), p.Allocation().Total(); least > int64(all) {
		return Refuse("Failed to check min load replica num [%d]  <= default replica num [%d]", least, all)
	}
	return nil
}

// MarkSynced makes the table a replica, which loses its colocation and storage policies.
func (t *Table) MarkSynced() {
	t.Props[PropSynced], t.Colocate = "true", ""
	delete(t.Props, PropStoragePolicy)
	delete(t.Props, DynamicPrefix+PropStoragePolicy)
	for _, p := range t.Partitions {
		p.Policy = ""
	}
}

func (b *builder) columns() error {
	hidden, err := b.hiddenColumns()
	if err != nil {
		return err
	}
	var columns Columns
	for _, d := range slices.Concat(b.def.Columns, hidden) {
		switch {
		case columns.Find(d.Name) != nil:
			return Refuse("Duplicate column name '%s'", d.Name)
		case d.Agg != "" && b.def.Keys != AggKeys:
			return Refuse("%s table should not specify aggregate type for non-key column[%s]", b.def.Keys, d.Name)
		case d.AutoIncrement && !d.Type.Is(BigInt):
			return Refuse("the auto increment must be BIGINT type.")
		case d.AutoIncrement:
			b.NextAutoID = d.AutoStart
		}
		if err := d.resolve(b.def.Keys, b.MergeOnWrite(), b.rules); err != nil {
			return err
		}
		d.ClusterKey = 1 + slices.IndexFunc(b.def.ClusterKeys, func(name string) bool { return strings.EqualFold(name, d.Name) })
		columns = append(columns, d.Column)
	}
	b.Indexes = []*Index{b.NewIndex(b.nextID(), b.Name, b.def.Keys, columns)}
	return nil
}

// NewIndex makes an index for the table, numbering its columns afresh.
func (t *Table) NewIndex(id int64, name string, keys KeysType, columns Columns) *Index {
	ix := &Index{ID: id, Name: name, Keys: keys, Columns: slices.Clone(columns), SchemaHash: rand.Int32(), MaxUniqueID: -1}
	for i := range ix.Columns {
		ix.Columns[i].UniqueID = t.nextUniqueID(ix)
	}
	return ix
}

// nextUniqueID hands out a column id. A table without light schema change has none.
func (t *Table) nextUniqueID(ix *Index) int {
	if t.Props.Bool(PropLightChange) {
		ix.MaxUniqueID++
	}
	return ix.MaxUniqueID
}

func (b *builder) hiddenColumns() ([]ColumnDef, error) {
	var hidden []ColumnDef
	unique := b.def.Keys == UniqueKeys
	if unique {
		hidden = append(hidden, hiddenColumn(DeleteSignColumn, Type{Kind: TinyInt}))
	}
	if b.Props[propRowColumns] != "" {
		b.Props[propRowStore] = "true"
	}
	if b.Props.Bool(propRowStore) {
		hidden = append(hidden, hiddenColumn(RowStoreColumn, Type{Kind: String, Len: MaxString}))
	}
	if unique {
		hidden = append(hidden, hiddenColumn(VersionColumn, Type{Kind: BigInt}))
	}
	if b.Props.Bool(propSkipBitmap) {
		hidden = append(hidden, hiddenColumn(SkipBitmapColumn, Type{Kind: Bitmap}))
	}
	sequence := b.def.SequenceType
	delete(b.def.Props, PropSequenceType)
	if name, ok := b.def.Props.Take(PropSequenceColumn); ok {
		i := slices.IndexFunc(b.def.Columns, func(d ColumnDef) bool { return strings.EqualFold(d.Name, name) })
		if i < 0 {
			return nil, Refuse("The specified sequence column[%s] not exists", name)
		}
		b.Props[PropSequenceColumn], sequence = b.def.Columns[i].Name, &b.def.Columns[i].Type
	}
	if sequence == nil {
		return hidden, nil
	}
	return append(hidden, hiddenColumn(SequenceColumn, *sequence)), checkSequence(b.def.Keys, *sequence)
}

func checkSequence(keys KeysType, typ Type) error {
	switch {
	case keys != UniqueKeys:
		return Refuse("sequence column only support UNIQUE_KEYS")
	case !typ.IsInteger() && !typ.IsTime():
		return Refuse("sequence type only support integer types and date types")
	}
	return nil
}

func (b *builder) distribution() error {
	switch {
	case b.def.Distribution != nil:
		b.Distribution = *b.def.Distribution
	case b.Keys() == DupKeys:
		b.Distribution = Distribution{Buckets: DefaultBuckets, Auto: true}
	default:
		return Refuse("Create olap table should contain distribution desc")
	}
	b.Props["_auto_bucket"] = strconv.FormatBool(b.Distribution.Auto)
	if err := b.checkDistributionColumns(b.Distribution); err != nil {
		return err
	}
	b.Distribution.Columns = b.Columns().Pick(b.Distribution.Columns).Names()
	return nil
}

func (t *Table) checkDistributionColumns(d Distribution) error {
	switch {
	case d.Buckets < 1:
		return Refuse("Number of hash distribution should be greater than zero.")
	case len(d.Columns) == 0 && t.Keys() == UniqueKeys:
		return Refuse("Create unique keys table should not contain random distribution desc")
	}
	for _, name := range d.Columns {
		switch c := t.Columns().Find(name); {
		case c == nil:
			return Refuse("Distribution column(%s) doesn't exist", name)
		case !c.Key && t.Keys() != DupKeys:
			return Refuse("Distribution column[%s] is not key column", name)
		}
	}
	return nil
}

func (b *builder) partitioning() error {
	for _, name := range b.Partitioning.Columns {
		switch c := b.Columns().Find(name); {
		case c == nil:
			return Refuse("partition key %s is not exists", name)
		case !c.Key && b.Keys() != DupKeys:
			return Refuse("The partition column could not be aggregated column")
		case b.Partitioning.Kind == Range && !c.Type.IsInteger() && !c.Type.IsTime():
			return Refuse("Column[%s] type[%s] cannot be a range partition key.", name, c.Type.Kind)
		case b.Partitioning.Unit != "" && c.Nullable:
			return Refuse("AUTO RANGE PARTITION doesn't support NULL column")
		}
	}
	b.Partitioning.Columns = b.Columns().Pick(b.Partitioning.Columns).Names()
	dynamic, err := b.TakeDynamic(b.def.Props)
	maps.Copy(b.Props, dynamic)
	return err
}

func (b *builder) indexes() (err error) {
	for _, def := range b.def.Secondary {
		if b.Secondary, err = addSecondary(b.Secondary, def, b.Columns(), b.nextID()); err != nil {
			return err
		}
	}
	if list, ok := b.def.Props.Take(propBloomColumns); ok {
		if b.BloomColumns, err = parseBloomColumns(list, b.Columns(), b.Keys()); err != nil {
			return err
		}
	}
	b.BloomFPP, _ = b.def.Props.Take(propBloomFPP)
	for _, def := range b.def.Rollups {
		rollup, err := b.NewRollup(def, b.nextID())
		if err != nil {
			return err
		}
		b.Indexes = append(b.Indexes, rollup)
	}
	return nil
}

func (b *builder) partitions() error {
	defs := b.def.Partitions
	if !b.Partitioned() {
		defs = []PartitionDef{{Name: b.Name}}
	}
	for _, def := range defs {
		if err := CheckPartitionName(def.Name); err != nil && b.Partitioned() {
			return err
		}
		if b.HasPartitionName(def.Name) {
			return Refuse("Duplicated named partition: %s", def.Name)
		}
		p, err := b.NewPartition(def)
		if err != nil {
			return err
		}
		b.Partitions = append(b.Partitions, p)
	}
	return nil
}
