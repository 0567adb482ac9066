package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ShowCreate is the statement that SHOW CREATE TABLE gives.
func (t *Table) ShowCreate(release Release) string { return t.createSQL(release, false) }

// CreateRecordSQL is the statement in a CREATE_TABLE record. It also has the rollups, and
// marks the table as a replica.
func (t *Table) CreateRecordSQL(release Release) string { return t.createSQL(release, true) }

// createSQL has Doris's flaws: many names are not quoted and many values not escaped,
// so the statement may not parse.
func (t *Table) createSQL(release Release, forSync bool) string {
	if t.Kind == View {
		return t.viewSQL(release)
	}
	items := Map(t.Columns().Visible(), func(c Column) string { return c.SQL(t.Keys(), release) })
	items = append(items, Map(t.Secondary, func(ix SecondaryIndex) string { return ix.SQL(release) })...)
	head := "CREATE TABLE "
	if t.Temporary {
		head = "CREATE TEMPORARY TABLE "
	} else if t.Kind == AsyncView {
		head = "CREATE MATERIALIZED VIEW "
	}
	lines := []string{head + Quote(t.Name) + " (", "  " + strings.Join(items, ",\n  "), ") ENGINE=" + string(t.Kind)}
	lines = append(lines, t.keysSQL()...)
	if !isBlank(t.Comment) {
		lines = append(lines, "COMMENT '"+escapeQuotes(t.Comment)+"'")
	}
	if t.Partitioned() {
		lines = append(lines, t.partitioningSQL(), "("+Join(t.Sorted(false), ",\n", t.partitionSQL)+")")
	}
	lines = append(lines, t.Distribution.SQL())
	if forSync && len(t.Indexes) > 1 {
		lines = append(lines, "ROLLUP (", Join(t.Indexes[1:], ",\n", func(ix *Index) string {
			return ix.Name + " (" + strings.Join(ix.Columns.Names(), ", ") + ")"
		}), ")")
	}
	return strings.Join(append(lines, "PROPERTIES (", strings.Join(t.propsSQL(release, forSync), ",\n"), ");"), "\n")
}

// viewSQL lists the columns, which older releases do not.
func (t *Table) viewSQL(release Release) string {
	text := "CREATE VIEW " + Quote(t.Name)
	if release == Current {
		text += "\n(" + Join(t.Columns(), ",", func(c Column) string {
			if c.Comment == "" {
				return c.Name
			}
			return c.Name + " comment '" + c.Comment + "'"
		}) + ")\n"
	}
	if !isBlank(t.Comment) {
		text += " COMMENT '" + t.Comment + "'"
	}
	return text + " AS " + t.Query + ";"
}

func (t *Table) keysSQL() (lines []string) {
	if keys := t.Columns().Keys(); len(keys) > 0 {
		model := map[KeysType]string{DupKeys: "DUPLICATE", UniqueKeys: "UNIQUE", AggKeys: "AGGREGATE"}[t.Keys()]
		lines = append(lines, model+" KEY("+Join(keys.Names(), ", ", Quote)+")")
	}
	if cluster := Filter(t.Columns(), func(c Column) bool { return c.ClusterKey > 0 }); len(cluster) > 0 {
		slices.SortFunc(cluster, func(a, b Column) int { return a.ClusterKey - b.ClusterKey })
		lines = append(lines, "CLUSTER BY ("+Join(Columns(cluster).Names(), ", ", Quote)+")")
	}
	return lines
}

func (t *Table) partitioningSQL() string {
	switch p, columns := t.Partitioning, Join(t.Partitioning.Columns, ", ", Quote); {
	case p.Auto && p.Kind == Range:
		return "AUTO PARTITION BY RANGE (date_trunc(" + columns + ", '" + p.Unit + "'))"
	case p.Auto:
		return "AUTO PARTITION BY LIST (" + columns + ")"
	case p.Kind == Range:
		return "PARTITION BY RANGE(" + columns + ")"
	default:
		return "PARTITION BY LIST (" + columns + ")"
	}
}

func (t *Table) partitionSQL(p *Partition) string {
	text, keys := "PARTITION "+p.Name, t.PartitionKeys()
	switch {
	case p.Upper != nil:
		text += " VALUES [" + keys.sql(p.Lower) + ", " + keys.sql(p.Upper) + ")"
	case p.In != nil && len(keys) == 1:
		text += " VALUES IN (" + Join(p.In, ",", func(k Key) string {
			value := keys.sql(k)
			return value[1 : len(value)-1]
		}) + ")"
	case p.In != nil:
		text += " VALUES IN (" + Join(p.In, ",", keys.sql) + ")"
	}
	if p.Policy != "" {
		text += "(" + Assignment(PropStoragePolicy, p.Policy) + ")"
	}
	return text
}

// SQL is the DISTRIBUTED BY clause.
func (d Distribution) SQL() string {
	by, buckets := "RANDOM", strconv.Itoa(d.Buckets)
	if len(d.Columns) > 0 {
		by = "HASH(" + Join(d.Columns, ", ", Quote) + ")"
	}
	if d.Auto {
		buckets = "AUTO"
	}
	return "DISTRIBUTED BY " + by + " BUCKETS " + buckets
}

// propList collects the lines of a PROPERTIES clause.
type propList struct {
	props, defaults Props
	lines           []string
}

func (l *propList) put(key, value string) { l.lines = append(l.lines, Assignment(key, value)) }

func (l *propList) putIf(show bool, key, value string) {
	if show {
		l.put(key, value)
	}
}

func (l *propList) always(keys ...string) {
	for _, key := range keys {
		l.put(key, l.props[key])
	}
}

// changed shows the properties that are not at their defaults.
func (l *propList) changed(keys ...string) {
	for _, key := range keys {
		l.putIf(l.props[key] != cmp.Or(l.defaults[key], tableProps[key].initial) && l.props[key] != "false", key, l.props[key])
	}
}

func (t *Table) propsSQL(release Release, forSync bool) []string {
	l := &propList{props: t.Props, defaults: release.defaults()}
	l.put("replication_allocation", t.Props[PropAllocation])
	l.always(PropMinLoadReplicas)
	l.putIf(len(t.BloomColumns) > 0, propBloomColumns, strings.Join(t.BloomColumns, ", "))
	l.put(PropSynced, strconv.FormatBool(forSync || t.Props.Bool(PropSynced)))
	l.putIf(forSync && t.Distribution.Auto, "_auto_bucket", "true")
	l.putIf(t.Colocate != "", PropColocate, t.Colocate)
	if t.Props[PropDynamicEnable] != "" {
		l.dynamic()
	}
	l.changed("partition.retention_count")
	l.put(PropMedium, strings.ToLower(t.Props[PropMedium]))
	l.always("storage_format", propIndexFormat)
	l.changed(propCompression, "estimate_partition_size")
	l.putIf(t.Keys() == UniqueKeys, PropMergeOnWrite, t.Props[PropMergeOnWrite])
	l.changed(propSkipBitmap)
	l.putIf(t.Props.Bool(PropLightChange), PropLightChange, "true")
	l.changed(PropStoragePolicy, PropSequenceColumn)
	if c := t.Columns().Find(SequenceColumn); c != nil && t.Props[PropSequenceColumn] == "" {
		l.put(PropSequenceType, c.Type.Internal())
	}
	if t.Props.Bool(propRowStore) {
		l.changed(propRowColumns)
		l.putIf(t.Props[propRowColumns] == "", propRowStore, "true")
		l.always("row_store_page_size")
	}
	l.changed("storage_page_size", "storage_dict_page_size", "skip_write_index_on_load", "compaction_policy")
	if t.Props["compaction_policy"] == "time_series" {
		for _, name := range []string{"goal_size_mbytes", "file_count_threshold", "time_threshold_seconds", "empty_rowsets_threshold", "level_threshold"} {
			l.always("time_series_compaction_" + name)
		}
	}
	l.always("disable_auto_compaction")
	l.changed("variant_enable_flatten_nested")
	l.always(PropBinlog, PropBinlogTTL, PropBinlogBytes, PropBinlogCount)
	l.always("enable_single_replica_compaction", "group_commit_interval_ms", "group_commit_data_bytes")
	l.putIf(t.MergeOnWrite(), PropLightDelete, t.Props[PropLightDelete])
	l.changed(propNoKeys)
	l.putIf(t.InAtomicRestore, "in_atomic_restore", "true")
	return l.lines
}

func (l *propList) dynamic() {
	unit := strings.ToLower(l.props[DynamicPrefix+"time_unit"])
	fallback := Props{"replication_allocation": l.props[PropAllocation], "hot_partition_num": "0", "start_day_of_" + unit: "1"}
	for _, prop := range dynamicProps {
		value := cmp.Or(l.props[DynamicPrefix+prop[0]], fallback[prop[0]])
		l.putIf(value != "" || prop[0] == PropStoragePolicy, DynamicPrefix+prop[0], value)
	}
}

// Signature is what a restore compares between a snapshot's table and the one that it
// would overwrite: the name, the schemas, and the named partitions' buckets.
func (t *Table) Signature(partitions []string) string {
	parts := []string{t.Name, t.Query, fmt.Sprint(t.BloomColumns, t.Partitioning.Kind, t.Partitioning.Columns)}
	for _, ix := range t.Ready() {
		parts = append(parts, ix.Name+Join(ix.Columns, ",", func(c Column) string {
			return fmt.Sprint(c.Name, c.Type, c.Key, c.Nullable, c.Agg, c.ClusterKey, c.defaultClause(escapeQuotes))
		}))
	}
	for _, name := range partitions {
		d := t.Partition(name, false).Distribution
		parts = append(parts, fmt.Sprint(name, d.Columns, d.Buckets))
	}
	for _, ix := range t.Secondary {
		parts = append(parts, fmt.Sprint(ix.Name, ix.Type, ix.Columns))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
