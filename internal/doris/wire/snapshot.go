package wire

// LocalRepository is the built-in repository that leaves a snapshot on the BEs.
const LocalRepository = "__keep_on_local__"

// SnapshotLocal is the only snapshot type that getSnapshot serves.
const SnapshotLocal int32 = 1

// GetSnapshotRequest is the argument of getSnapshot.
type GetSnapshotRequest struct {
	User           string  `thrift:"2"`
	Password       string  `thrift:"3"`
	DB             string  `thrift:"4"`
	Table          *string `thrift:"5"`
	Label          string  `thrift:"7"`
	SnapshotName   string  `thrift:"8"` // required, and unused
	SnapshotType   int32   `thrift:"9"`
	EnableCompress bool    `thrift:"10,omitempty"`
}

// GetSnapshotResult answers getSnapshot.
type GetSnapshotResult struct {
	Status        Status   `thrift:"1"`
	Meta          []byte   `thrift:"2"`
	JobInfo       []byte   `thrift:"3"` // JSON
	MasterAddress *Address `thrift:"4"`
	Compressed    bool     `thrift:"5,omitempty"` // both blobs are gzip
	ExpiredAt     int64    `thrift:"6,omitempty"` // Unix milliseconds
	CommitSeq     int64    `thrift:"7,omitempty"`
}

// TableRef picks a table out of a snapshot.
type TableRef struct {
	Table string  `thrift:"1"`
	Alias *string `thrift:"3"` // an empty alias makes a table with an empty name
}

// RestoreSnapshotRequest is the argument of restoreSnapshot.
type RestoreSnapshotRequest struct {
	User            string            `thrift:"2"`
	Password        string            `thrift:"3"`
	DB              string            `thrift:"4"`
	Label           string            `thrift:"7"`
	RepoName        string            `thrift:"8"`
	TableRefs       []TableRef        `thrift:"9"`
	Properties      map[string]string `thrift:"10"` // must not be nil
	Meta            []byte            `thrift:"11"`
	JobInfo         []byte            `thrift:"12"`
	CleanTables     bool              `thrift:"13,omitempty"`
	CleanPartitions bool              `thrift:"14,omitempty"`
	AtomicRestore   bool              `thrift:"15,omitempty"`
	Compressed      bool              `thrift:"16,omitempty"`
	ForceReplace    bool              `thrift:"17,omitempty"`
}

// GetMasterTokenRequest is the argument of getMasterToken.
type GetMasterTokenRequest struct {
	User     string `thrift:"2"`
	Password string `thrift:"3"`
}

// GetMasterTokenResult answers getMasterToken.
type GetMasterTokenResult struct {
	Status        Status   `thrift:"1"`
	Token         string   `thrift:"2,omitempty"`
	MasterAddress *Address `thrift:"3"`
}
