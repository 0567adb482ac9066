package agent

import "github.com/dorisync/dorisync/internal/doris/wire"

// FragmentList is the part of a real FE's plan that one BE is to run.
type FragmentList struct {
	Fragments   []FragmentParams `thrift:"1"`
	Descriptors *DescriptorTable `thrift:"2"`
	Coordinator *wire.Address    `thrift:"4"`
}

// FragmentParams is one fragment of a plan, and what it takes to run it.
type FragmentParams struct {
	QueryID      wire.UniqueID        `thrift:"2"`
	FragmentID   int32                `thrift:"3"`
	Senders      map[int32]int32      `thrift:"4"` // the instances that feed each exchange node
	Descriptors  *DescriptorTable     `thrift:"5"`
	Destinations []Destination        `thrift:"7"`
	Coordinator  *wire.Address        `thrift:"10"`
	BackendID    int64                `thrift:"18"`
	Fragment     Fragment             `thrift:"23"`
	Instances    []Instance           `thrift:"24"`
	Txn          *TxnParams           `thrift:"27"`
	FileScans    map[int32]FileParams `thrift:"29"`
}

// Destination is an instance that a fragment sends rows to.
type Destination struct {
	Brpc wire.Address `thrift:"3"`
}

// Instance is one of the parallel runs of a fragment on one BE.
type Instance struct {
	ScanRanges map[int32][]Boxed[ScanRange] `thrift:"3"` // by plan node
}

// TxnParams marks the fragment of a transaction of INSERT ... VALUES, which the BE commits.
type TxnParams struct {
	NeedTxn bool   `thrift:"1"`
	Token   string `thrift:"2"`
	DB      string `thrift:"4"`
	Table   string `thrift:"5"`
	TxnID   int64  `thrift:"7"`
	DBID    int64  `thrift:"9"`
}

// ScanRange is one piece of a scan's input.
type ScanRange struct {
	Tablet *struct {
		Version  string `thrift:"3"`
		TabletID int64  `thrift:"5"`
	} `thrift:"4"`
	File *Boxed[struct {
		Params *FileParams `thrift:"2"`
	}] `thrift:"8"`
	Numbers  *Boxed[Boxed[int64]] `thrift:"9"` // how many the numbers() table has
	Metadata *struct {
		Partitions *TableName `thrift:"9"`
	} `thrift:"10"`
}

// TableName is the argument of partitions().
type TableName struct {
	Catalog  string `thrift:"1"`
	Database string `thrift:"2"`
	Table    string `thrift:"3"`
}

// FileParams says how the fields of a load's file become a table's columns.
type FileParams struct {
	DestTuple  int32           `thrift:"5"`
	FileSlots  []Boxed[int32]  `thrift:"7"`
	DestExprs  map[int32]Expr  `thrift:"10"`
	Defaults   map[int32]Expr  `thrift:"11"` // for the fields that a JSON row lacks
	Copied     map[int32]int32 `thrift:"12"` // the file slot of each column that is only cast
	PreFilters []Expr          `thrift:"20"`
}

// Fragment is a tree of plan nodes, in prefix order, that feeds a sink.
type Fragment struct {
	Plan   *Boxed[[]PlanNode] `thrift:"2"`
	Output []Expr             `thrift:"4"`
	Sink   DataSink           `thrift:"5"`
}

// DataSink is where a fragment's rows go.
type DataSink struct {
	Exchange *Boxed[int32]  `thrift:"2"` // the node that receives them
	Client   *struct{}      `thrift:"3"`
	Table    *OlapTableSink `thrift:"7"`
}

// The types of plan node that a sandbox BE runs.
const (
	OlapScanNode    int32 = 0
	SchemaScanNode  int32 = 3
	AggregationNode int32 = 6
	SortNode        int32 = 8
	ExchangeNode    int32 = 9
	SelectNode      int32 = 11
	MetaScanNode    int32 = 13
	EmptySetNode    int32 = 18
	UnionNode       int32 = 19
	DataGenNode     int32 = 28
	FileScanNode    int32 = 29
)

// PlanNode is one operator of a plan.
type PlanNode struct {
	ID          int32   `thrift:"1"`
	Type        int32   `thrift:"2"`
	NumChildren int32   `thrift:"3"`
	Limit       int64   `thrift:"4"` // negative is none
	Tuples      []int32 `thrift:"5"`
	Conjuncts   []Expr  `thrift:"7"`
	Aggregation *struct {
		GroupBy   []Expr `thrift:"1"`
		Functions []Expr `thrift:"2"`
		Tuple     int32  `thrift:"4"`
	} `thrift:"12"`
	Sort *struct {
		Order  Order `thrift:"1"`
		Offset int64 `thrift:"3"`
	} `thrift:"13"`
	Exchange   *Exchange   `thrift:"15"`
	SchemaScan *SchemaScan `thrift:"22"`
	MetaScan   *MetaScan   `thrift:"24"`
	OlapScan   *struct {
		Tuple   int32    `thrift:"1"`
		Columns []Column `thrift:"8"`
	} `thrift:"18"`
	Union   *Union        `thrift:"28"`
	DataGen *Boxed[int32] `thrift:"43"` // its tuple

	// The projections run in turn, each into its tuple.
	InnerProjections [][]Expr `thrift:"104"`
	InnerTuples      []int32  `thrift:"105"`
	Projections      []Expr   `thrift:"101"`
	OutputTuple      int32    `thrift:"102"`
}

// Union joins the rows of its children and rows of constants.
type Union struct {
	Tuple     int32    `thrift:"1"`
	Results   [][]Expr `thrift:"2"` // for each child
	Constants [][]Expr `thrift:"3"`
}

// Exchange takes the rows of other fragments, and may merge them in order.
type Exchange struct {
	Order  *Order `thrift:"2"`
	Offset int64  `thrift:"3"`
}

// Order says how to sort rows, after Slots, if any, has projected them.
type Order struct {
	By         []Expr `thrift:"1"`
	Ascending  []bool `thrift:"2"`
	NullsFirst []bool `thrift:"3"`
	Slots      []Expr `thrift:"4"`
}

// UserIdentity is the user whose privileges bound what a system table shows.
type UserIdentity struct {
	Name     string `thrift:"1"`
	Host     string `thrift:"2"`
	IsDomain bool   `thrift:"3"`
}

// SchemaScan reads a table of information_schema.
type SchemaScan struct {
	Tuple int32         `thrift:"1"`
	Table string        `thrift:"2"`
	User  *UserIdentity `thrift:"11"`
}

// MetaScan reads a table function such as frontends().
type MetaScan struct {
	Tuple int32         `thrift:"1"`
	Type  int32         `thrift:"2"`
	User  *UserIdentity `thrift:"3"`
}

// DescriptorTable names a plan's slots.
type DescriptorTable struct {
	Slots []Slot `thrift:"1"`
}

// Slot is one column of a tuple.
type Slot struct {
	ID       int32    `thrift:"1"`
	TupleID  int32    `thrift:"2"`
	Type     TypeDesc `thrift:"3"`
	Name     string   `thrift:"8"`
	UniqueID int32    `thrift:"11"`
}

// ExecStatus is the argument of reportExecStatus.
type ExecStatus struct {
	ProtocolVersion int32                   `thrift:"1"`
	QueryID         wire.UniqueID           `thrift:"2"`
	Status          wire.Status             `thrift:"5"`
	Done            bool                    `thrift:"6"`
	LoadCounters    map[string]string       `thrift:"11"`
	CommitInfos     []wire.TabletCommitInfo `thrift:"14"`
	BackendID       int64                   `thrift:"16"`
	FragmentID      int32                   `thrift:"19"`
	TxnID           int64                   `thrift:"29,omitempty"`
	FirstError      string                  `thrift:"33,omitempty"`
}
