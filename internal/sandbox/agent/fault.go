package agent

import "github.com/dorisync/dorisync/internal/sandbox/value"

// Point is a place in a BE where a Fault can strike.
type Point string

// The steps of an ingest on the target, in order, and the clean-up after one that failed.
const (
	Ingest             Point = "ingest" // the tablet transaction is open, and nothing is downloaded
	IngestBinlogInfo   Point = "ingest-binlog-info"
	IngestRowsetMeta   Point = "ingest-rowset-meta"
	IngestSegment      Point = "ingest-segment"       // its file exists; not reached by a rowset without rows
	IngestBitmapSubmit Point = "ingest-bitmap-submit" // the task is refused; merge-on-write with rows only
	IngestBitmapWorker Point = "ingest-bitmap-worker" // the task fails; merge-on-write with rows only
	IngestCommit       Point = "ingest-commit"
	IngestFollower     Point = "ingest-follower" // this BE copies from its leader in a single-replica ingest
	IngestCleanup      Point = "ingest-cleanup"  // a downloaded file cannot be removed until Clear
)

// The other points.
const (
	BinlogLost   Point = "binlog-lost"   // a source answers 404 for a binlog entry, as after a clone
	MakeSnapshot Point = "make-snapshot" // in a backup, and in a restore
	Cooled       Point = "cooled"        // a backup is refused for good, as for data in remote storage
	Download     Point = "download"      // a restore fetches a tablet
	Move         Point = "move"          // a restore swaps a tablet's content
	Publish      Point = "publish"
	Alter        Point = "alter" // a heavy schema change or a rollup fills a tablet
	Create       Point = "create"
	Write        Point = "write" // a replica takes a load's rows
)

// The steps of a Stream Load, in order, on the BE that takes it. A load or a call that is held
// goes on when it is released, even if its client has hung up.
const (
	Load            Point = "load"              // the transaction is open, and no row is read
	NoTwoPhase      Point = "no-two-phase"      // a load in two phases is refused, as in the cloud
	TooManyVersions Point = "too-many-versions" // E-235
	LoadCommit      Point = "load-commit"       // the rows are written, and neither precommitted nor committed
	LoadCommitted   Point = "load-committed"    // the reply says Fail, though the load is precommitted or committed
	PublishTimeout  Point = "publish-timeout"   // the reply to a load in one phase says so
	LoadReply       Point = "load-reply"        // the reply to a load that succeeded is lost
)

// The second phase. Only a fault with no Table strikes it, since the call names none.
const (
	Commit      Point = "commit"       // the FE has not been told
	CommitReply Point = "commit-reply" // the reply to a commit that succeeded is lost
	Abort       Point = "abort"
	AbortReply  Point = "abort-reply"
)

// LoadPoints lists the points that go by a LoadScope.
var LoadPoints = []Point{
	Load, NoTwoPhase, TooManyVersions, LoadCommit, LoadCommitted, PublishTimeout, LoadReply, Commit, CommitReply, Abort, AbortReply,
}

// Points lists every Point.
var Points = append([]Point{
	Ingest, IngestBinlogInfo, IngestRowsetMeta, IngestSegment, IngestBitmapSubmit, IngestBitmapWorker,
	IngestCommit, IngestFollower, IngestCleanup, BinlogLost, MakeSnapshot, Cooled, Download, Move, Publish,
	Alter, Create, Write,
}, LoadPoints...)

// Fault makes one BE fail, or wait, each time that a tablet or a load in its scope passes a Point.
type Fault struct {
	Point Point `json:"point"`
	Hold  bool  `json:"hold,omitempty"`  // wait until the fault is cleared, then go on
	Times int   `json:"times,omitempty"` // zero is until it is cleared
	Skip  int   `json:"skip,omitempty"`  // passes to let through first, which are no hits
	Scope
	LoadScope
}

// LoadScope picks Stream Loads by name. An empty field picks all.
type LoadScope struct {
	Database string `json:"database,omitempty"`
	Table    string `json:"table,omitempty"`
}

// Scope picks tablets. A zero field picks all.
type Scope struct {
	TableID     int64 `json:"table_id,omitempty"`
	PartitionID int64 `json:"partition_id,omitempty"`
	TabletID    int64 `json:"tablet_id,omitempty"`
}

// FaultState is a Fault that has been armed and not cleared. It stays listed once spent.
type FaultState struct {
	Fault
	ID      int64 `json:"id"`
	Hits    int   `json:"hits"`
	Waiting int   `json:"waiting"` // held right now
}

// Settings are a BE's switches. All are off at first.
type Settings struct {
	AsyncIngest         bool `json:"async_ingest"`
	SingleReplicaIngest bool `json:"single_replica_ingest"`
	DisableBinlog       bool `json:"disable_binlog"` // as with enable_feature_binlog = false
	// SwallowBitmapFailure is a defect of Doris: an ingest whose delete-bitmap task fails goes on,
	// and answers OK. The rows that it should have replaced stay beside the new ones.
	SwallowBitmapFailure bool `json:"swallow_bitmap_failure"`
	// DiscardLoads is for benchmarks: a Stream Load's lines are counted as they come, and it commits without rows.
	DiscardLoads bool `json:"discard_loads"`
	// NoCompaction has /api/compaction/show list a rowset for each version. MaxVersions is shown as
	// max_tablet_version_num, or else 2000. Neither has a load refused.
	NoCompaction bool `json:"no_compaction"`
	MaxVersions  int  `json:"max_versions"`
}

// Stats is what a BE holds and has done, for the tablets of a Scope.
type Stats struct {
	Tablets         int `json:"tablets"`
	PendingTxns     int `json:"pending_txns"`     // tablet transactions neither published, aborted nor cleared
	DownloadedFiles int `json:"downloaded_files"` // fetched by an ingest, and neither in a rowset nor removed
	Snapshots       int `json:"snapshots"`        // neither released nor expired

	// These only grow, also when tablets are dropped.
	BinlogDownloads   int   `json:"binlog_downloads"`   // rowsets served to ingests
	SnapshotDownloads int   `json:"snapshot_downloads"` // tablets served to restores and clones
	Ingests           int   `json:"ingests"`            // that succeeded
	FailedIngests     int   `json:"failed_ingests"`
	FailedRemovals    int   `json:"failed_removals"`
	Loads             int   `json:"loads"` // Stream Loads that were precommitted or committed, by table
	LoadedRows        int64 `json:"loaded_rows"`
	LoadedBytes       int64 `json:"loaded_bytes"`
}

// Tampering changes stored rows behind the FE's back, with no new version, as a defect would.
type Tampering struct {
	Scope
	// Column and Value pick the rows.
	Column string `json:"column"`
	Value  string `json:"value"`
	// Set gives columns new values.
	Set map[string]value.Value `json:"set,omitempty"`
	// Copies is how often each row is stored afterwards, if not once.
	Copies *int `json:"copies,omitempty"`
}
