package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The ways to partition a table.
const (
	Unpartitioned = "UNPARTITIONED"
	Range         = "RANGE"
	List          = "LIST"
)

// Partitioning says how a table's rows are split into partitions.
type Partitioning struct {
	Kind    string
	Columns []string
	Auto    bool
	Unit    string // what date_trunc keeps, for automatic ranges
}

// Distribution says how a partition's rows are split into tablets.
type Distribution struct {
	Columns []string // none for random distribution
	Buckets int
	Auto    bool
}

// Kind is HASH or RANDOM.
func (d Distribution) Kind() string {
	if len(d.Columns) == 0 {
		return "RANDOM"
	}
	return "HASH"
}

// Bounds are the rows that a partition takes: a range, a list, or with neither, the rest.
type Bounds struct {
	Lower, Upper Key
	In           []Key
}

// PartitionDef is a partition as a statement gives it.
type PartitionDef struct {
	Name        string
	IfNotExists bool
	Temp        bool
	Bounds
	Distribution *Distribution
	Props        Props
}

// Partition is a part of a table with a version of its own.
type Partition struct {
	ID   int64
	Name string
	Temp bool
	Bounds
	Distribution Distribution
	Replicas     Allocation
	Medium       string
	AnyMedium    bool // the medium was not asked for, so a backend without it will do
	Policy       string
	Immutable    bool
	Restoring    bool `json:"-"`

	Visible     int64
	Committed   int64
	VisibleTime time.Time
	Tablets     map[int64][]*Tablet // by index id, in bucket order
}

// Partitioned reports whether the table has a PARTITION BY.
func (t *Table) Partitioned() bool { return t.Partitioning.Kind != Unpartitioned }

// PartitionKeys returns the types of the partition columns.
func (t *Table) PartitionKeys() Keys {
	return Map(t.Columns().Pick(t.Partitioning.Columns), func(c Column) Type { return c.Type })
}

// Partition returns the named real or temporary partition, or nil.
func (t *Table) Partition(name string, temp bool) *Partition {
	return Find(t.Partitions, func(p *Partition) bool { return p.Name == name && p.Temp == temp })
}

// HasPartitionName reports whether a real or a temporary partition has the name.
func (t *Table) HasPartitionName(name string) bool {
	return t.Partition(name, false) != nil || t.Partition(name, true) != nil
}

// Has reports whether p is still in the table.
func (t *Table) Has(p *Partition) bool { return slices.Contains(t.Partitions, p) }

// Select returns the real or the temporary partitions.
func (t *Table) Select(temp bool) []*Partition {
	return Filter(t.Partitions, func(p *Partition) bool { return p.Temp == temp })
}

// Sorted returns the real or the temporary partitions, in the order of their bounds.
func (t *Table) Sorted(temp bool) []*Partition { return t.sort(t.Select(temp)) }

func (t *Table) sort(parts []*Partition) []*Partition {
	keys := t.PartitionKeys()
	return slices.SortedStableFunc(slices.Values(parts), func(a, b *Partition) int {
		return cmp.Or(keys.Compare(a.Lower, b.Lower), slices.CompareFunc(a.In, b.In, keys.Compare))
	})
}

// RemovePartitions takes partitions out.
func (t *Table) RemovePartitions(gone ...*Partition) {
	t.Partitions = Filter(t.Partitions, func(p *Partition) bool { return !slices.Contains(gone, p) })
}

// RangeText is the partition's bounds as getMeta and UPSERT records spell them.
func (t *Table) RangeText(p *Partition) string {
	keys := t.PartitionKeys()
	switch {
	case !t.Partitioned():
		return ""
	case p.Upper != nil:
		return "[" + keys.describeKey(p.Lower) + ".." + keys.describeKey(p.Upper) + ")"
	case p.In == nil:
		return "[" + keys.describe("default key") + "]"
	default:
		return "[" + Join(p.In, ", ", keys.describeKey) + "]"
	}
}

// SameBounds reports whether two partitions take the same rows.
func (t *Table) SameBounds(a, b Bounds) bool {
	keys := t.PartitionKeys()
	return keys.Compare(a.Lower, b.Lower) == 0 && keys.Compare(a.Upper, b.Upper) == 0 && len(a.In) == len(b.In) &&
		!slices.ContainsFunc(a.In, func(k Key) bool { return !keys.contains(b.In, k) })
}

// Holds reports whether a row with the key belongs within the bounds.
func (t *Table) Holds(b Bounds, key Key) bool {
	keys := t.PartitionKeys()
	if b.Upper == nil {
		return keys.contains(b.In, key)
	}
	fromStart := keys.Compare(b.Lower, keys.Lowest()) == 0 // also takes NULL
	return (fromStart || keys.Compare(b.Lower, key) <= 0) && keys.Compare(key, b.Upper) < 0
}

// NewPartition checks a definition against the table. The partition that it returns has
// no id and no tablets, and is not in the table yet.
func (t *Table) NewPartition(def PartitionDef) (*Partition, error) {
	if t.HasPartitionName(def.Name) {
		return nil, Refuse("Duplicate partition name %s", def.Name)
	}
	p := &Partition{
		Name: def.Name, Temp: def.Temp, Distribution: t.Distribution, Replicas: t.Props.Allocation(),
		Medium: t.Props[PropMedium], AnyMedium: t.Props[PropMedium] == HDD, Policy: t.Props[PropStoragePolicy],
	}
	if def.Distribution != nil {
		if err := t.CheckDistribution(*def.Distribution); err != nil {
			return nil, err
		}
		p.Distribution = *def.Distribution
	}
	props := def.Props.Clone()
	delete(props, "version_info")
	if err := p.Set(props); err != nil {
		return nil, err
	}
	var err error
	if p.Bounds, err = t.parseBounds(def); err != nil {
		return nil, err
	}
	return p, t.CheckOverlap(p, t.Select(p.Temp))
}

// Set applies the properties of ADD PARTITION or MODIFY PARTITION.
func (p *Partition) Set(given Props) error {
	props := given.Clone()
	replicas, err := props.TakeAllocation("")
	if err != nil {
		return err
	}
	if replicas != nil {
		p.Replicas = replicas
	}
	if medium, ok := props.Take(PropMedium); ok {
		if p.Medium, err = parseMedium(medium); err != nil {
			return err
		}
		p.AnyMedium = false
	}
	if mutable, ok := props.Take("mutable"); ok {
		p.Immutable = !strings.EqualFold(mutable, "true")
	}
	if policy, ok := props.Take(PropStoragePolicy); ok {
		p.Policy = policy
	}
	delete(props, "storage_cooldown_time")
	delete(props, "in_memory")
	return props.CheckNoneLeft()
}

// CheckDistribution refuses a partition's distribution that differs from the table's in
// more than the bucket count.
func (t *Table) CheckDistribution(d Distribution) error {
	if d.Kind() != t.Distribution.Kind() {
		return Refuse("Cannot assign different distribution type. default is: %s", t.Distribution.Kind())
	}
	if err := t.checkDistributionColumns(d); err != nil {
		return err
	}
	if !slices.EqualFunc(d.Columns, t.Distribution.Columns, strings.EqualFold) {
		list := func(names []string) string {
			return Join(t.Columns().Pick(names), ", ", func(c Column) string { return c.SQL(t.Keys(), Current) })
		}
		return Refuse("Cannot assign hash distribution with different distribution cols. new is: [%s] default is: [%s]",
			list(d.Columns), list(t.Distribution.Columns))
	}
	return nil
}

func (t *Table) parseBounds(def PartitionDef) (b Bounds, err error) {
	keys := t.PartitionKeys()
	switch {
	case t.Partitioning.Kind == List && def.Upper != nil:
		return b, Refuse("You can only use in values to create list partitions")
	case t.Partitioning.Kind == Range && def.Upper == nil:
		return b, Refuse(`Range partition expected 'VALUES [LESS THAN or [("xxx" ,...), ("xxx", ...))]'`)
	case t.Partitioning.Kind == Range:
		return t.parseRange(def)
	}
	if i := slices.IndexFunc(keys, Type.IsText); i >= 0 && def.In == nil {
		return b, Refuse("Invalid list value format: %sInvalid data type for creating infinity: %s", Prefix, keys[i])
	}
	for _, given := range def.In {
		if len(given) != len(keys) {
			return b, Refuse("partition key desc list size[%d] is not equal to partition column size[%d]", len(given), len(keys))
		}
		key, err := keys.Parse(given)
		if err != nil {
			return b, Refuse("Invalid list value format: %s", Message(err))
		}
		b.In = append(b.In, key)
	}
	return b, nil
}

func (t *Table) parseRange(def PartitionDef) (b Bounds, err error) {
	keys := t.PartitionKeys()
	if b.Lower, err = keys.Parse(def.Lower); err == nil {
		b.Upper, err = keys.Parse(def.Upper)
	}
	if err != nil {
		return b, Refuse("Invalid range value format： %s", Message(err))
	}
	if len(def.Upper) == 1 && def.Upper[0].Max {
		b.Upper = slices.Repeat(def.Upper, len(keys))
	}
	if def.Lower == nil { // LESS THAN starts where the partition before it ends
		for _, p := range t.Sorted(def.Temp) {
			if keys.Compare(p.Upper, b.Upper) < 0 {
				b.Lower = p.Upper
			}
		}
	}
	if keys.Compare(b.Lower, b.Upper) >= 0 {
		return b, Refuse("Invalid range value format： %sThe lower values must smaller than upper values", Prefix)
	}
	return b, nil
}

// CheckOverlap refuses a partition that shares rows with one of the others.
func (t *Table) CheckOverlap(p *Partition, others []*Partition) error {
	keys := t.PartitionKeys()
	for _, other := range slices.Backward(t.sort(others)) {
		switch {
		case p.Upper != nil && keys.Compare(p.Lower, other.Upper) < 0 && keys.Compare(other.Lower, p.Upper) < 0:
			return Refuse("Range %s is intersected with range: %s", t.RangeText(p), t.RangeText(other))
		case p.Upper == nil && p.In == nil && other.In == nil:
			return Refuse("Invalid list value format: %sThe partition key[%s] in partition item[()] is conflict with "+
				"current partitionKeys[%s]", Prefix, keys.sql(keys.Lowest()), keys.sql(keys.Lowest()))
		}
		if i := slices.IndexFunc(p.In, func(k Key) bool { return keys.contains(other.In, k) }); i >= 0 {
			return Refuse("Invalid list value format: %sThe partition key[%s] in partition item[%s] is conflict with "+
				"current partitionKeys[%s]", Prefix, keys.sql(p.In[i]), keys.itemSQL(p.In), keys.listSQL(other.In))
		}
	}
	return nil
}

// itemSQL is listSQL as a statement's own list is spelled.
func (types Keys) itemSQL(in []Key) string {
	text := strings.ReplaceAll(types.listSQL(in), `"`, "'")
	if len(types) == 1 {
		return strings.NewReplacer("(('", "('", "'),('", "','", "'))", "')").Replace(text)
	}
	return text
}

func (types Keys) listSQL(in []Key) string {
	if len(in) == 1 {
		return types.sql(in[0])
	}
	return "(" + Join(in, ",", types.sql) + ")"
}

// CheckReplacement checks that temporary partitions can take the place of real ones.
func (t *Table) CheckReplacement(old, temps []*Partition, strict bool) error {
	if strict && t.Partitioned() && !slices.EqualFunc(t.cover(old), t.cover(temps), t.SameBounds) {
		if keys, a, b := t.PartitionKeys(), t.sort(old)[0].Lower, t.sort(temps)[0].Lower; keys.Compare(a, b) != 0 {
			return Refuse("2 range lists are not stricly matched. %s vs. %s", keys.describeKey(a), keys.describeKey(b))
		}
		text := func(parts []*Partition) string { return Join(t.sort(parts), ", ", t.RangeText) }
		return Refuse("2 range lists are not stricly matched. [%s] vs. [%s]", text(old), text(temps))
	}
	kept := Filter(t.Select(false), func(p *Partition) bool { return !slices.Contains(old, p) })
	for _, p := range temps {
		if err := t.CheckOverlap(p, kept); err != nil {
			return err
		}
	}
	return nil
}

// cover merges the bounds of partitions as far as they touch.
func (t *Table) cover(parts []*Partition) []Bounds {
	var merged []Bounds
	for _, p := range t.sort(parts) {
		if n := len(merged) - 1; n >= 0 && t.PartitionKeys().Compare(merged[n].Upper, p.Lower) == 0 {
			merged[n].Upper, merged[n].In = p.Upper, slices.Concat(merged[n].In, p.In)
		} else {
			merged = append(merged, p.Bounds)
		}
	}
	return merged
}

// AddPartitionSQL is the clause in an ADD_PARTITION record. It has no bucket count.
func (t *Table) AddPartitionSQL(p *Partition) string {
	text, keys := "ADD PARTITION "+Quote(p.Name)+" ", t.PartitionKeys()
	if p.Temp {
		text = "ADD TEMPORARY" + strings.TrimPrefix(text, "ADD")
	}
	switch {
	case !t.Partitioned():
		return text
	case p.Upper != nil:
		text += fmt.Sprintf("VALUES [%s, %s)", keys.sql(p.Lower), keys.sql(p.Upper))
	case p.In != nil:
		text += "VALUES IN (" + Join(p.In, ",", keys.sql) + ")"
	}
	return text + fmt.Sprintf(` ("version_info" = "%d");`, p.Visible)
}
