package catalog

import "slices"

// CheckAltered refuses stored properties that do not suit the table.
func (t *Table) CheckAltered(props Props) error {
	switch {
	case props[PropStoragePolicy] != "" && t.MergeOnWrite():
		return Refuse("Can not set UNIQUE KEY table that enables Merge-On-write with storage policy(%s)", props[PropStoragePolicy])
	case props["compaction_policy"] == "time_series" && t.Keys() == UniqueKeys:
		return Refuse("Time series compaction policy is not supported for unique key table")
	case props.Bool("enable_single_replica_compaction") && t.MergeOnWrite():
		return Refuse("enable_single_replica_compaction property is not supported for merge-on-write table")
	case props[PropLightDelete] != "" && !t.MergeOnWrite():
		return Refuse("%s property is only supported for unique merge-on-write table", PropLightDelete)
	case props["partition.retention_count"] != "" && t.Partitioning.Unit == "":
		return Refuse("Only AUTO RANGE PARTITION table could set partition.retention_count")
	}
	return nil
}

// NumberColumns turns on light schema change, which gives the columns their ids.
func (t *Table) NumberColumns() {
	t.Props[PropLightChange] = "true"
	for _, ix := range t.Indexes {
		ix.Columns = slices.Clone(ix.Columns)
		for i := range ix.Columns {
			ix.Columns[i].UniqueID = t.nextUniqueID(ix)
		}
	}
}

// DistributeRandomly has future rows go to any bucket.
func (t *Table) DistributeRandomly() error {
	switch {
	case t.Colocate != "":
		return Refuse("Cannot change distribution type of colocate table.")
	case t.Keys() == UniqueKeys:
		return Refuse("Cannot change distribution type of unique keys table.")
	case t.Columns().hasReplace():
		return Refuse("Cannot change distribution type of aggregate keys table which has value columns with REPLACE type.")
	case len(t.Distribution.Columns) == 0:
		return Refuse("Table %s is not hash distributed", t.Name)
	}
	t.Distribution.Columns = nil
	for _, p := range t.Partitions {
		p.Distribution.Columns = nil
	}
	return nil
}
