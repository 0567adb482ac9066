package binlog

// Upsert is a transaction that became visible: a load, an update or a delete.
type Upsert struct {
	Label  string                `json:"label"`
	Tables map[int64]UpsertTable `json:"tableRecords"`
	// SubTxns orders the statements of an explicit transaction.
	SubTxns []int64 `json:"stids"`
}

// UpsertTable is one table's share of a transaction.
type UpsertTable struct {
	Partitions []UpsertPartition `json:"partitionRecords"`
	// Indexes are those that the load wrote. It is empty if a replicator made the load.
	Indexes []int64 `json:"indexIds"`
	// Rows counts the rows by tablet. Older versions leave it out.
	Rows map[int64]int64 `json:"deltaRows"`
}

// UpsertPartition is one new version of a partition. A partition appears once for each
// statement that wrote it.
type UpsertPartition struct {
	ID      int64  `json:"partitionId"`
	Range   string `json:"range"`
	Version int64  `json:"version"`
	Temp    bool   `json:"isTempPartition"`
	SubTxn  int64  `json:"stid"`
}
