package agent

import "github.com/dorisync/dorisync/internal/doris/wire"

// Result answers the calls that return only a status.
type Result struct {
	Status wire.Status `thrift:"1"`
}

// MasterInfo is the argument of heartbeat. A BE follows another Address only with a larger
// Epoch, and sends its reports at once when either changes.
type MasterInfo struct {
	Address   wire.Address `thrift:"1"` // the master's Thrift port
	ClusterID int32        `thrift:"2"`
	Epoch     int64        `thrift:"3"`
	Token     string       `thrift:"4,omitempty"` // guards snapshot downloads
	BackendIP string       `thrift:"5,omitempty"`
	HTTPPort  int32        `thrift:"6,omitempty"`
	BackendID int64        `thrift:"8,omitempty"`
	AuthToken string       `thrift:"13,omitempty"`
}

// BackendInfo is a BE's account of itself.
type BackendInfo struct {
	BePort    int32  `thrift:"1"`
	HTTPPort  int32  `thrift:"2"`
	BrpcPort  int32  `thrift:"4"`
	Version   string `thrift:"5"`
	StartTime int64  `thrift:"6"` // Unix milliseconds
	Memory    int64  `thrift:"10"`
}

// HeartbeatResult answers heartbeat.
type HeartbeatResult struct {
	Status wire.Status `thrift:"1"`
	Info   BackendInfo `thrift:"2"`
}

// Medium is a kind of disk.
type Medium int32

// The media.
const (
	HDD Medium = iota
	SSD
)

// Disk is one of a BE's data directories.
type Disk struct {
	RootPath  string `thrift:"1"`
	Total     int64  `thrift:"2"`
	DataUsed  int64  `thrift:"3"`
	Healthy   bool   `thrift:"4"`
	Available int64  `thrift:"5"`
	PathHash  int64  `thrift:"6"`
	Medium    Medium `thrift:"7"`
}

// TabletInfo is the state of one replica.
type TabletInfo struct {
	TabletID     int64   `thrift:"1"`
	SchemaHash   int32   `thrift:"2"`
	Version      int64   `thrift:"3"` // the highest with no gap below it
	VersionHash  int64   `thrift:"4"`
	RowCount     int64   `thrift:"5"`
	DataSize     int64   `thrift:"6"`
	Medium       Medium  `thrift:"7"`
	TxnIDs       []int64 `thrift:"8"` // written long ago, and still not published
	VersionCount int64   `thrift:"9"`
	PathHash     int64   `thrift:"10"`
	VersionMiss  bool    `thrift:"11,omitempty"`
	PartitionID  int64   `thrift:"13"`
	ReplicaID    int64   `thrift:"15"`
}

// TabletReport wraps exactly one TabletInfo.
type TabletReport struct {
	Infos []TabletInfo `thrift:"1"`
}

// ReportRequest is the argument of report. Exactly one of its maps is not nil.
type ReportRequest struct {
	Backend       wire.Backend                 `thrift:"1"`
	ReportVersion int64                        `thrift:"2,omitempty"`
	Tasks         map[TaskType]wire.Set[int64] `thrift:"3"` // the signatures that are running
	Tablets       map[int64]TabletReport       `thrift:"4"`
	Disks         map[string]Disk              `thrift:"5"`
	Cores         int32                        `thrift:"11,omitempty"`
	Executors     int32                        `thrift:"12,omitempty"`
}

// TabletStat feeds the sizes that SHOW prints.
type TabletStat struct {
	TabletID       int64 `thrift:"1"`
	DataSize       int64 `thrift:"2"`
	RowCount       int64 `thrift:"3"`
	VersionCount   int64 `thrift:"4"`
	VisibleVersion int64 `thrift:"7"`
}

// TabletStatResult answers get_tablet_stat.
type TabletStatResult struct {
	Unused map[int64]TabletStat `thrift:"1"` // must not be nil
	Stats  []TabletStat         `thrift:"2"`
}
