package wire

// BeginTxnRequest is the argument of beginTxn.
type BeginTxnRequest struct {
	User      string    `thrift:"2"`
	Password  string    `thrift:"3"`
	DB        string    `thrift:"4"`
	TableIDs  []int64   `thrift:"5"`
	UserIP    string    `thrift:"6,omitempty"`
	Label     string    `thrift:"7"`
	Timeout   *int64    `thrift:"9"` // seconds
	RequestID *UniqueID `thrift:"10"`
	SubTxnNum int64     `thrift:"13,omitempty"`
}

// BeginTxnResult answers beginTxn. The first of SubTxnIDs is TxnID.
type BeginTxnResult struct {
	Status        Status   `thrift:"1"`
	TxnID         int64    `thrift:"2,omitempty"`
	JobStatus     string   `thrift:"3,omitempty"`
	DBID          int64    `thrift:"4,omitempty"`
	MasterAddress *Address `thrift:"5"`
	SubTxnIDs     []int64  `thrift:"6"`
}

// TabletCommitInfo names one replica that holds a transaction's rowset.
type TabletCommitInfo struct {
	TabletID  int64 `thrift:"1"`
	BackendID int64 `thrift:"2"`
}

// SubTxnInfo is one table's share of a transaction, and makes one version.
type SubTxnInfo struct {
	SubTxnID    int64              `thrift:"1"`
	TableID     int64              `thrift:"2"`
	CommitInfos []TabletCommitInfo `thrift:"3"`
	Type        int32              `thrift:"4"`
}

// CommitTxnRequest is the argument of commitTxn.
type CommitTxnRequest struct {
	User         string             `thrift:"2"`
	Password     string             `thrift:"3"`
	DB           string             `thrift:"4"`
	UserIP       string             `thrift:"5,omitempty"`
	TxnID        int64              `thrift:"6"`
	CommitInfos  []TabletCommitInfo `thrift:"7"`
	RPCTimeoutMS int64              `thrift:"10,omitempty"` // the FE waits half of it for the publish
	DBID         int64              `thrift:"12,omitempty"`
	TxnInsert    bool               `thrift:"13,omitempty"` // SubTxnInfos stands in for CommitInfos
	SubTxnInfos  []SubTxnInfo       `thrift:"14"`
	OnlyCommit   bool               `thrift:"15,omitempty"`
}

// RollbackTxnRequest is the argument of rollbackTxn.
type RollbackTxnRequest struct {
	User     string `thrift:"2"`
	Password string `thrift:"3"`
	DB       string `thrift:"4"`
	UserIP   string `thrift:"5,omitempty"`
	TxnID    int64  `thrift:"6"`
	Reason   string `thrift:"7,omitempty"`
	DBID     int64  `thrift:"12,omitempty"`
}

// Result answers commitTxn, rollbackTxn, restoreSnapshot and release_snapshot.
type Result struct {
	Status        Status   `thrift:"1"`
	MasterAddress *Address `thrift:"2"`
}

// WaitingTxnStatusRequest is the argument of waitingTxnStatus.
type WaitingTxnStatusRequest struct {
	DBID  int64  `thrift:"1"`
	TxnID int64  `thrift:"2,omitempty"`
	Label string `thrift:"3,omitempty"`
}

// WaitingTxnStatusResult answers waitingTxnStatus.
type WaitingTxnStatusResult struct {
	Status      Status `thrift:"1"`
	TxnStatusID *int32 `thrift:"2"`
}
