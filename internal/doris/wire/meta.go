package wire

// GetMetaRequest is the argument of getMeta.
type GetMetaRequest struct {
	User     string     `thrift:"2"`
	Password string     `thrift:"3"`
	UserIP   string     `thrift:"4,omitempty"`
	DB       *GetMetaDB `thrift:"6"`
}

// GetMetaDB picks a database. Nil Tables asks for all of them, and an empty list for none.
type GetMetaDB struct {
	ID     int64          `thrift:"1,omitempty"` // wins over Name
	Name   string         `thrift:"2,omitempty"`
	Tables []GetMetaTable `thrift:"4"`
}

// GetMetaTable picks a table.
type GetMetaTable struct {
	ID   int64  `thrift:"1,omitempty"` // wins over Name
	Name string `thrift:"2,omitempty"`
}

// GetMetaResult answers getMeta. For an unknown database it is OK, with no DB.
type GetMetaResult struct {
	Status        Status   `thrift:"1"`
	DB            *DBMeta  `thrift:"2"`
	MasterAddress *Address `thrift:"3"`
}

// DBMeta is a database as it is now. The dropped maps give the commit seq of each drop,
// for as long as its record is kept; older FEs have only the lists.
type DBMeta struct {
	ID                  int64           `thrift:"1"`
	Name                string          `thrift:"2"`
	Tables              []TableMeta     `thrift:"3"`
	DroppedPartitions   []int64         `thrift:"4"`
	DroppedTables       []int64         `thrift:"5"`
	DroppedIndexes      []int64         `thrift:"6"`
	DroppedPartitionMap map[int64]int64 `thrift:"7"`
	DroppedTableMap     map[int64]int64 `thrift:"8"`
	DroppedIndexMap     map[int64]int64 `thrift:"9"`
}

// TableMeta is an OLAP table. Its temporary partitions are listed too, unmarked.
type TableMeta struct {
	ID         int64           `thrift:"1"`
	Name       string          `thrift:"2"`
	Partitions []PartitionMeta `thrift:"4"`
	Type       string          `thrift:"5,omitempty"`
}

// IsAsyncView reports whether the table is an asynchronous materialized view.
func (t *TableMeta) IsAsyncView() bool { return t.Type == "MATERIALIZED_VIEW" }

// PartitionMeta lists the base index first, then rollups, then shadow indexes.
type PartitionMeta struct {
	ID             int64       `thrift:"1"`
	Name           string      `thrift:"2"`
	Range          string      `thrift:"4"`
	VisibleVersion int64       `thrift:"5"`
	Indexes        []IndexMeta `thrift:"7"`
}

// IndexMeta lists its tablets in bucket order.
type IndexMeta struct {
	ID      int64        `thrift:"1"`
	Name    string       `thrift:"2"`
	Tablets []TabletMeta `thrift:"3"`
}

// TabletMeta is one bucket of an index.
type TabletMeta struct {
	ID       int64         `thrift:"1"`
	Replicas []ReplicaMeta `thrift:"2"`
}

// ReplicaMeta is one copy of a tablet.
type ReplicaMeta struct {
	ID        int64 `thrift:"1"`
	BackendID int64 `thrift:"2"`
	Version   int64 `thrift:"3"`
}

// GetBackendMetaRequest is the argument of getBackendMeta.
type GetBackendMetaRequest struct {
	User     string `thrift:"2"`
	Password string `thrift:"3"`
	UserIP   string `thrift:"4,omitempty"`
}

// GetBackendMetaResult answers getBackendMeta. It lists dead BEs too.
type GetBackendMetaResult struct {
	Status        Status    `thrift:"1"`
	Backends      []Backend `thrift:"2"`
	MasterAddress *Address  `thrift:"3"`
}
