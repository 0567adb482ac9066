package agent

import "github.com/dorisync/dorisync/internal/doris/wire"

// TaskType says what a Task is for.
type TaskType int32

// The task types that a sandbox BE acts on. It ignores the others.
const (
	TaskCreate           TaskType = 0
	TaskDrop             TaskType = 1
	TaskClone            TaskType = 3
	TaskMigrate          TaskType = 4
	TaskMakeSnapshot     TaskType = 8
	TaskReleaseSnapshot  TaskType = 9
	TaskCheckConsistency TaskType = 10
	TaskDownload         TaskType = 12
	TaskMove             TaskType = 14
	TaskPush             TaskType = 15
	TaskPublish          TaskType = 16
	TaskClearTxn         TaskType = 18
	TaskUpdateMeta       TaskType = 21
	TaskAlter            TaskType = 22
	TaskAlterIndex       TaskType = 30
	TaskGCBinlog         TaskType = 31
)

// Task is one element of submit_tasks, with the request that its Type calls for. The BE
// answers each with finishTask, unless its Signature is -1. It drops a task whose Type and
// Signature are those of one that is still running.
type Task struct {
	ProtocolVersion  int32                    `thrift:"1"`
	Type             TaskType                 `thrift:"2"`
	Signature        int64                    `thrift:"3"`
	Create           *CreateTabletRequest     `thrift:"5"`
	Drop             *DropTabletRequest       `thrift:"6"`
	Clone            *CloneRequest            `thrift:"8"`
	Push             *PushRequest             `thrift:"9"`
	Migrate          *MigrateRequest          `thrift:"12"`
	CheckConsistency *CheckConsistencyRequest `thrift:"13"`
	Download         *DownloadRequest         `thrift:"15"`
	Snapshot         *SnapshotRequest         `thrift:"16"`
	ReleaseSnapshot  *ReleaseSnapshotRequest  `thrift:"17"`
	Publish          *PublishRequest          `thrift:"19"`
	ClearTxn         *ClearTxnRequest         `thrift:"21"`
	Move             *MoveRequest             `thrift:"22"`
	Alter            *AlterTabletRequest      `thrift:"24"`
	UpdateMeta       *UpdateMetaRequest       `thrift:"26"`
	AlterIndex       *AlterIndexRequest       `thrift:"32"`
	GCBinlog         *GCBinlogRequest         `thrift:"33"`
}

// AgentResult answers submit_tasks, make_snapshot and release_snapshot.
type AgentResult struct { //nolint:revive // Result is the FE's answer; this is the BE's
	Status       wire.Status `thrift:"1"`
	SnapshotPath string      `thrift:"2,omitempty"`
}

// FinishTaskRequest is the argument of finishTask.
type FinishTaskRequest struct {
	Backend           wire.Backend              `thrift:"1"`
	Type              TaskType                  `thrift:"2"`
	Signature         int64                     `thrift:"3"`
	Status            wire.Status               `thrift:"4"`
	ReportVersion     int64                     `thrift:"5"`
	Tablets           []TabletInfo              `thrift:"6"` // create, push, clone, migrate
	Checksum          *int64                    `thrift:"7"`
	RequestVersion    int64                     `thrift:"8,omitempty"`
	SnapshotPath      string                    `thrift:"10,omitempty"` // without /<tablet>/<schema hash>
	ErrorTabletIDs    []int64                   `thrift:"11"`
	SnapshotFiles     []string                  `thrift:"12"`
	DownloadedTablets []int64                   `thrift:"14"`
	SuccTablets       map[int64]int64           `thrift:"17"` // publish: the keys have the version
	DeltaRows         map[int64]map[int64]int64 `thrift:"19"` // publish: by table, then base tablet
}

// BinlogConfig says whether a tablet keeps its rowsets for download.
type BinlogConfig struct {
	Enable bool `thrift:"1"`
}

// CreateTabletRequest makes a tablet that is empty up to Version.
type CreateTabletRequest struct {
	TabletID      int64         `thrift:"1"`
	Schema        TabletSchema  `thrift:"2"`
	Version       int64         `thrift:"3"`
	Medium        Medium        `thrift:"5"`
	InRestoreMode bool          `thrift:"6,omitempty"`
	BaseTabletID  int64         `thrift:"7,omitempty"` // outside a restore, an AlterTabletRequest will follow
	TableID       int64         `thrift:"9"`
	PartitionID   int64         `thrift:"10"`
	ReplicaID     int64         `thrift:"17"`
	MergeOnWrite  bool          `thrift:"19"`
	Binlog        *BinlogConfig `thrift:"21"`
}

// DropTabletRequest removes a tablet, unless ReplicaID is set and is another's.
type DropTabletRequest struct {
	TabletID  int64 `thrift:"1"`
	ReplicaID int64 `thrift:"3"`
}

// CloneRequest copies a tablet from the first of Sources that has Version.
type CloneRequest struct {
	TabletID    int64          `thrift:"1"`
	SchemaHash  int32          `thrift:"2"`
	Sources     []wire.Backend `thrift:"3"`
	Medium      Medium         `thrift:"4"`
	Version     int64          `thrift:"5"`
	ReplicaID   int64          `thrift:"11"`
	PartitionID int64          `thrift:"12"`
	TableID     int64          `thrift:"13"`
}

// MigrateRequest moves a tablet to another of its BE's disks.
type MigrateRequest struct {
	TabletID int64  `thrift:"1"`
	Medium   Medium `thrift:"3"`
}

// PushDelete is the only PushRequest.Type that a sandbox BE takes.
const PushDelete int32 = 1

// PushRequest stores a DELETE's conditions under a transaction.
type PushRequest struct {
	TabletID    int64       `thrift:"1"`
	Type        int32       `thrift:"6"`
	Conditions  []Condition `thrift:"9"` // all must hold
	TxnID       int64       `thrift:"11"`
	PartitionID int64       `thrift:"12"`
	Columns     []Column    `thrift:"16"` // the index's, as they are now
}

// Condition compares the column that has this name in PushRequest.Columns.
type Condition struct {
	Column string   `thrift:"1"`
	Op     string   `thrift:"2"` // = != < <= > >=, IS (NULL or NOT NULL), *= (IN), !*= (NOT IN)
	Values []string `thrift:"3"`
}

// CheckConsistencyRequest asks for the checksum of a tablet's rows.
type CheckConsistencyRequest struct {
	TabletID int64 `thrift:"1"`
	Version  int64 `thrift:"3"`
}

// SnapshotRequest freezes a tablet in <path>/<tablet>/<schema hash>.
type SnapshotRequest struct {
	TabletID   int64 `thrift:"1"`
	SchemaHash int32 `thrift:"2"`
	Version    int64 `thrift:"3,omitempty"`  // set in a backup; zero is the newest
	Timeout    int64 `thrift:"5,omitempty"`  // seconds to keep it
	CopyBinlog bool  `thrift:"13,omitempty"` // for a clone
}

// ReleaseSnapshotRequest removes a snapshot.
type ReleaseSnapshotRequest struct {
	Path string `thrift:"1"`
}

// DownloadRequest fills local snapshots from those of another cluster.
type DownloadRequest struct {
	JobID     int64            `thrift:"1"`
	Snapshots []RemoteSnapshot `thrift:"7"`
}

// RemoteSnapshot pairs two snapshots. Both paths end in /<tablet>/<schema hash>.
type RemoteSnapshot struct {
	LocalTabletID  int64        `thrift:"1"`
	LocalPath      string       `thrift:"2"`
	RemoteTabletID int64        `thrift:"3"`
	RemoteBackend  int64        `thrift:"4"`
	RemoteAddress  wire.Address `thrift:"5"` // HTTP
	RemotePath     string       `thrift:"6"`
	RemoteToken    string       `thrift:"7"`
}

// MoveRequest replaces a tablet's content with a download.
type MoveRequest struct {
	TabletID   int64  `thrift:"1"`
	SchemaHash int32  `thrift:"2"`
	Source     string `thrift:"3"` // a RemoteSnapshot's LocalPath
	JobID      int64  `thrift:"4"`
}

// PublishRequest gives the rowsets of a transaction or sub-transaction their versions.
// On a merge-on-write tablet it waits a while for the version before, then fails that tablet.
type PublishRequest struct {
	TxnID         int64              `thrift:"1"`
	Partitions    []PartitionVersion `thrift:"2"`
	BaseTabletIDs wire.Set[int64]    `thrift:"4"` // the tablets to count in DeltaRows
}

// PartitionVersion is the version that a transaction makes in a partition.
type PartitionVersion struct {
	PartitionID int64 `thrift:"1"`
	Version     int64 `thrift:"2"`
}

// ClearTxnRequest discards what a transaction has not published.
type ClearTxnRequest struct {
	TxnID        int64   `thrift:"1"`
	PartitionIDs []int64 `thrift:"2"` // empty is all
}

// AlterTabletRequest fills a shadow tablet or a rollup from its base tablet. Each new column
// comes from its Param, else from the base column of its name (less ShadowPrefix), else
// from its default.
type AlterTabletRequest struct {
	BaseTabletID int64            `thrift:"1"`
	NewTabletID  int64            `thrift:"2"`
	Version      int64            `thrift:"5"`
	Params       []AlterParam     `thrift:"7"`
	Descriptors  *DescriptorTable `thrift:"9"`  // names the slots that a real FE's Params use
	Columns      []Column         `thrift:"10"` // the base index's, as they are now
}

// AlterParam computes a new column. The column named WhereSign filters rows instead.
type AlterParam struct {
	Column string `thrift:"1"`
	Expr   *Expr  `thrift:"3"`
}

// WhereSign names the AlterParam that is a materialized view's WHERE clause.
const WhereSign = "__DORIS_WHERE_SIGN__"

// AlterIndexRequest builds or drops inverted indexes, which changes no row.
type AlterIndexRequest struct {
	TabletID int64 `thrift:"1"`
}

// UpdateMetaRequest changes tablets' settings.
type UpdateMetaRequest struct {
	Tablets []TabletMetaInfo `thrift:"1"`
}

// TabletMetaInfo holds the settings to change; the others are zero.
type TabletMetaInfo struct {
	TabletID    int64         `thrift:"1"`
	PartitionID int64         `thrift:"3,omitempty"`
	ReplicaID   int64         `thrift:"8,omitempty"`
	Binlog      *BinlogConfig `thrift:"9"`
}

// GCBinlogRequest removes binlog entries.
type GCBinlogRequest struct {
	Tablets []TabletVersion `thrift:"1"`
}

// TabletVersion names the last version whose entry is to go.
type TabletVersion struct {
	TabletID int64 `thrift:"1"`
	Version  int64 `thrift:"2"`
}
