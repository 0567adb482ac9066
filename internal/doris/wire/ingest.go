package wire

// IngestBinlogRequest asks a target BE to download one version of a source tablet.
type IngestBinlogRequest struct {
	TxnID          int64     `thrift:"1,omitempty"`
	RemoteTabletID int64     `thrift:"2,omitempty"`
	BinlogVersion  int64     `thrift:"3,omitempty"`
	RemoteHost     string    `thrift:"4,omitempty"`
	RemotePort     string    `thrift:"5,omitempty"` // the source BE's HTTP port
	PartitionID    int64     `thrift:"6,omitempty"` // the target's
	LocalTabletID  int64     `thrift:"7,omitempty"`
	LoadID         *UniqueID `thrift:"8"`

	// With SingleReplica the BE downloads once, and Followers copy from it. A BE that lacks
	// the feature ignores both.
	SingleReplica bool              `thrift:"9,omitempty"`
	Followers     []FollowerReplica `thrift:"10"`

	// Between BEs only.
	FetchFromPeer bool   `thrift:"11,omitempty"`
	PeerHost      string `thrift:"12,omitempty"`
	PeerHTTPPort  string `thrift:"13,omitempty"`
	PeerToken     string `thrift:"14,omitempty"`
	RowsetMeta    []byte `thrift:"15"`
}

// FollowerReplica is a BE that holds another replica of the tablet.
type FollowerReplica struct {
	BackendID int64  `thrift:"1"`
	Host      string `thrift:"2"`
	BePort    int32  `thrift:"3"`
}

// IngestBinlogResult answers ingest_binlog. With Async set, OK means only "queued".
type IngestBinlogResult struct {
	Status Status `thrift:"1"`
	Async  *bool  `thrift:"2"`

	// The followers' backend ids. The status is OK even if some failed, and Succeeded is nil
	// if the BE has ingested only its own replica.
	Succeeded []int64 `thrift:"3"`
	Failed    []int64 `thrift:"4"`
}

// QueryIngestBinlogRequest is the argument of query_ingest_binlog.
type QueryIngestBinlogRequest struct {
	TxnID       int64     `thrift:"1,omitempty"`
	PartitionID int64     `thrift:"2,omitempty"`
	TabletID    int64     `thrift:"3,omitempty"`
	LoadID      *UniqueID `thrift:"4"`
}

// IngestState is how far an ingest has come. Unlike a Code, zero is an error.
type IngestState int32

// The states of an ingest.
const (
	IngestBadRequest IngestState = iota
	IngestUnknown
	IngestNotFound
	IngestOK
	IngestFailed
	IngestDoing
)

// QueryIngestBinlogResult answers query_ingest_binlog.
type QueryIngestBinlogResult struct {
	State   IngestState `thrift:"1"`
	Message string      `thrift:"2,omitempty"`
}
