package agent

import "github.com/dorisync/dorisync/internal/doris/wire"

// LoadTxnBeginRequest is the argument of loadTxnBegin.
type LoadTxnBeginRequest struct {
	User      string         `thrift:"2"`
	Password  string         `thrift:"3"`
	DB        string         `thrift:"4"`
	Table     string         `thrift:"5"`
	UserIP    string         `thrift:"6,omitempty"`
	Label     string         `thrift:"7"`
	Timeout   int64          `thrift:"10,omitempty"` // seconds
	RequestID *wire.UniqueID `thrift:"11"`
	BackendID int64          `thrift:"15,omitempty"`
}

// LoadTxnBeginResult answers loadTxnBegin.
type LoadTxnBeginResult struct {
	Status    wire.Status `thrift:"1"`
	TxnID     int64       `thrift:"2,omitempty"`
	JobStatus string      `thrift:"3,omitempty"` // of the load that has the label: RUNNING or FINISHED
	DBID      int64       `thrift:"4,omitempty"`
}

// The values of StreamLoadPutRequest's enums.
const (
	FileStream int32 = 2

	FormatCSV  int32 = 0
	FormatJSON int32 = 9

	MergeAppend int32 = 0
	MergeMerge  int32 = 1
	MergeDelete int32 = 2

	UpdateFixedColumns int32 = 1
)

// StreamLoadPutRequest is the argument of streamLoadPut. The stand-in FE needs to heed only
// the fields down to TempPartitions: the BE applies the others itself when it gets no plan.
type StreamLoadPutRequest struct {
	User           string `thrift:"2"`
	Password       string `thrift:"3"`
	DB             string `thrift:"4"`
	Table          string `thrift:"5"`
	TxnID          int64  `thrift:"8"`
	Partitions     string `thrift:"15,omitempty"` // names, joined by commas
	TempPartitions bool   `thrift:"22,omitempty"`

	UserIP          string        `thrift:"6,omitempty"`
	LoadID          wire.UniqueID `thrift:"7"`
	FileType        int32         `thrift:"9"`
	Format          int32         `thrift:"10"`
	Columns         string        `thrift:"12,omitempty"`
	Where           string        `thrift:"13,omitempty"`
	Strict          bool          `thrift:"19,omitempty"`
	JSONPaths       string        `thrift:"24,omitempty"`
	RPCTimeoutMS    int64         `thrift:"25,omitempty"`
	MergeType       int32         `thrift:"27"`
	DeleteCondition string        `thrift:"28,omitempty"`
	SequenceColumn  string        `thrift:"29,omitempty"`
	HiddenColumns   string        `thrift:"39,omitempty"`
	PartialUpdate   bool          `thrift:"45,omitempty"`
	BackendID       int64         `thrift:"48,omitempty"`
	UpdateMode      int32         `thrift:"57,omitempty"`
}

// StreamLoadPutResult answers streamLoadPut. The stand-in FE fills in only
// Params.Fragment.Sink.Table.
type StreamLoadPutResult struct {
	Status wire.Status     `thrift:"1"`
	Params *FragmentParams `thrift:"3"`
}

// LoadTxnCommitRequest is the argument of loadTxnCommit and loadTxnPreCommit.
type LoadTxnCommitRequest struct {
	User         string                  `thrift:"2"`
	Password     string                  `thrift:"3"`
	DB           string                  `thrift:"4"`
	Table        string                  `thrift:"5"`
	UserIP       string                  `thrift:"6,omitempty"`
	TxnID        int64                   `thrift:"7"`
	Sync         bool                    `thrift:"8"`
	CommitInfos  []wire.TabletCommitInfo `thrift:"9"`
	RPCTimeoutMS int64                   `thrift:"12,omitempty"` // the FE waits half of it for the publish
	Token        string                  `thrift:"13,omitempty"` // in place of a password
	DBID         int64                   `thrift:"14,omitempty"`
}

// LoadTxnRollbackRequest is the argument of loadTxnRollback.
type LoadTxnRollbackRequest struct {
	User     string `thrift:"2"`
	Password string `thrift:"3"`
	DB       string `thrift:"4"`
	Table    string `thrift:"5"`
	UserIP   string `thrift:"6,omitempty"`
	TxnID    int64  `thrift:"7"`
	Reason   string `thrift:"8"`
	Token    string `thrift:"11,omitempty"` // in place of a password
	DBID     int64  `thrift:"12,omitempty"`
}

// LoadTxn2PCRequest is the argument of loadTxn2PC. It has TxnID or Label.
type LoadTxn2PCRequest struct {
	User         string `thrift:"2"`
	Password     string `thrift:"3"`
	DB           string `thrift:"4"`
	UserIP       string `thrift:"5,omitempty"`
	TxnID        int64  `thrift:"6,omitempty"`
	Operation    string `thrift:"7"` // commit or abort
	RPCTimeoutMS int64  `thrift:"10,omitempty"`
	Label        string `thrift:"11,omitempty"`
}

// OlapTableSink tells a BE where a load's rows go.
type OlapTableSink struct {
	TxnID       int64          `thrift:"2"`
	DBID        int64          `thrift:"3"`
	TableID     int64          `thrift:"4"`
	NumReplicas int32          `thrift:"6"`
	Schema      SinkSchema     `thrift:"10"`
	Partition   SinkPartitions `thrift:"11"`
	Location    SinkLocation   `thrift:"12"`
	Nodes       SinkNodes      `thrift:"13"`
}

// SinkSchema lists the indexes to write. The stand-in FE must put the base index first, and
// needs no Slots. A column of another index that has no Define gets the value of the base
// column of its name (less ShadowPrefix), else its default.
type SinkSchema struct {
	Slots          []Slot      `thrift:"4" json:",omitempty"`
	Indexes        []SinkIndex `thrift:"6"`
	PartialUpdate  bool        `thrift:"8,omitempty" json:",omitempty"`
	PartialColumns []string    `thrift:"9" json:",omitempty"`
}

// SinkIndex is the base index, a rollup or a shadow index.
type SinkIndex struct {
	ID         int64    `thrift:"1"`
	SchemaHash int32    `thrift:"3"`
	Columns    []Column `thrift:"4"`
	Where      *Expr    `thrift:"6" json:",omitempty"` // of a materialized view
}

// SinkPartitions says how rows are spread. Its names are those of base columns.
type SinkPartitions struct {
	DistributedBy []string        `thrift:"5"` // none means random
	Partitions    []SinkPartition `thrift:"6"`
	PartitionedBy []string        `thrift:"7"`
	Functions     []Expr          `thrift:"8" json:",omitempty"` // of a real FE: what createPartition is to get in place of the columns
	Automatic     bool            `thrift:"9,omitempty"`         // a row that fits nowhere leads to createPartition
	AutoOverwrite bool            `thrift:"11,omitempty"`        // INSERT OVERWRITE ... PARTITION (*)
	OverwriteID   int64           `thrift:"12,omitempty"`
	Fake          bool            `thrift:"13,omitempty"` // Partitions is a placeholder
}

// SinkPartition is one partition. Its bounds are literals (see Literal), and a bound may
// have fewer of them than there are columns.
type SinkPartition struct {
	ID         int64          `thrift:"1"`
	NumBuckets int32          `thrift:"4"`
	Indexes    []IndexTablets `thrift:"5"`
	StartKeys  []ExprNode     `thrift:"6" json:",omitempty"` // inclusive; none is unbounded
	EndKeys    []ExprNode     `thrift:"7" json:",omitempty"` // exclusive; none is unbounded
	InKeys     [][]ExprNode   `thrift:"8" json:",omitempty"`
	IsDefault  bool           `thrift:"10,omitempty" json:",omitempty"`
}

// IndexTablets lists an index's tablets in bucket order.
type IndexTablets struct {
	IndexID int64   `thrift:"1"`
	Tablets []int64 `thrift:"2"`
}

// SinkLocation says which BEs hold each tablet.
type SinkLocation struct {
	Tablets []TabletLocation `thrift:"4"`
}

// TabletLocation lists the BEs to write a tablet's rows to.
type TabletLocation struct {
	TabletID   int64   `thrift:"1"`
	BackendIDs []int64 `thrift:"2"`
}

// SinkNodes gives the BEs' addresses.
type SinkNodes struct {
	Nodes []Node `thrift:"2"`
}

// Node is a BE, as other BEs reach it.
type Node struct {
	ID       int64  `thrift:"1"`
	Host     string `thrift:"3"`
	BrpcPort int32  `thrift:"4"`
}

// NullableText is one value of a partition column.
type NullableText struct {
	Value  string `thrift:"1"`
	IsNull bool   `thrift:"2"`
}

// CreatePartitionRequest is the argument of createPartition. Without
// SinkPartitions.Functions its values are those of the rows, and several may lead to one partition.
type CreatePartitionRequest struct {
	TxnID    int64            `thrift:"1"`
	DBID     int64            `thrift:"2"`
	TableID  int64            `thrift:"3"`
	Values   [][]NullableText `thrift:"4"`
	Endpoint string           `thrift:"5,omitempty"`
}

// ReplacePartitionRequest is the argument of replacePartition, which answers with a
// temporary partition for each one named.
type ReplacePartitionRequest struct {
	OverwriteID  int64   `thrift:"1"`
	DBID         int64   `thrift:"2"`
	TableID      int64   `thrift:"3"`
	PartitionIDs []int64 `thrift:"4"`
}

// CreatePartitionResult answers createPartition and replacePartition.
type CreatePartitionResult struct {
	Status     wire.Status      `thrift:"1"`
	Partitions []SinkPartition  `thrift:"2"`
	Tablets    []TabletLocation `thrift:"3"`
	Nodes      []Node           `thrift:"4"`
}

// AutoIncrementRequest is the argument of getAutoIncrementRange.
type AutoIncrementRequest struct {
	DBID     int64 `thrift:"1"`
	TableID  int64 `thrift:"2"`
	ColumnID int64 `thrift:"3"` // its unique id
	Length   int64 `thrift:"4"`
}

// AutoIncrementResult answers getAutoIncrementRange.
type AutoIncrementResult struct {
	Status wire.Status `thrift:"1"`
	Start  int64       `thrift:"2"`
	Length int64       `thrift:"3"`
}
