package wire

import "fmt"

// BinlogType says what a binlog record is about.
type BinlogType int32

// The record types, in the order of their numbers. Later versions of Doris add more.
const (
	BinlogUpsert BinlogType = iota
	BinlogAddPartition
	BinlogCreateTable
	BinlogDropPartition
	BinlogDropTable
	BinlogAlterJob
	BinlogModifyColumns
	BinlogDummy
	BinlogAlterDatabaseProperty
	BinlogModifyTableProperty
	BinlogBarrier
	BinlogModifyPartitions
	BinlogReplacePartitions
	BinlogTruncateTable
	BinlogRenameTable
	BinlogRenameColumn
	BinlogModifyComment
	BinlogModifyViewDef
	BinlogReplaceTable
	BinlogModifyInvertedIndexes
	BinlogIndexChangeJob
	BinlogRenameRollup
	BinlogRenamePartition
	BinlogDropRollup
	BinlogRecover
	BinlogModifyBucketNum
	BinlogModifyDistributionType
)

var binlogTypeNames = [...]string{
	BinlogUpsert:                 "UPSERT",
	BinlogAddPartition:           "ADD_PARTITION",
	BinlogCreateTable:            "CREATE_TABLE",
	BinlogDropPartition:          "DROP_PARTITION",
	BinlogDropTable:              "DROP_TABLE",
	BinlogAlterJob:               "ALTER_JOB",
	BinlogModifyColumns:          "MODIFY_TABLE_ADD_OR_DROP_COLUMNS",
	BinlogDummy:                  "DUMMY",
	BinlogAlterDatabaseProperty:  "ALTER_DATABASE_PROPERTY",
	BinlogModifyTableProperty:    "MODIFY_TABLE_PROPERTY",
	BinlogBarrier:                "BARRIER",
	BinlogModifyPartitions:       "MODIFY_PARTITIONS",
	BinlogReplacePartitions:      "REPLACE_PARTITIONS",
	BinlogTruncateTable:          "TRUNCATE_TABLE",
	BinlogRenameTable:            "RENAME_TABLE",
	BinlogRenameColumn:           "RENAME_COLUMN",
	BinlogModifyComment:          "MODIFY_COMMENT",
	BinlogModifyViewDef:          "MODIFY_VIEW_DEF",
	BinlogReplaceTable:           "REPLACE_TABLE",
	BinlogModifyInvertedIndexes:  "MODIFY_TABLE_ADD_OR_DROP_INVERTED_INDICES",
	BinlogIndexChangeJob:         "INDEX_CHANGE_JOB",
	BinlogRenameRollup:           "RENAME_ROLLUP",
	BinlogRenamePartition:        "RENAME_PARTITION",
	BinlogDropRollup:             "DROP_ROLLUP",
	BinlogRecover:                "RECOVER_INFO",
	BinlogModifyBucketNum:        "MODIFY_DISTRIBUTION_BUCKET_NUM",
	BinlogModifyDistributionType: "MODIFY_DISTRIBUTION_TYPE",
}

func (t BinlogType) String() string {
	if t < 0 || int(t) >= len(binlogTypeNames) {
		return fmt.Sprintf("binlog type %d", int32(t))
	}
	return binlogTypeNames[t]
}

// Binlog is one record of a database's log.
type Binlog struct {
	CommitSeq         int64      `thrift:"1"`
	Timestamp         int64      `thrift:"2"` // Unix milliseconds, or -1
	Type              BinlogType `thrift:"3"`
	DBID              int64      `thrift:"4"`
	TableIDs          []int64    `thrift:"5"`
	Data              string     `thrift:"6,omitempty"` // JSON
	Belong            int64      `thrift:"7,omitempty"`
	TableRef          int64      `thrift:"8"`
	RemoveEnableCache bool       `thrift:"9"`
}

// GetBinlogRequest is the argument of getBinlog and getBinlogLag.
type GetBinlogRequest struct {
	User              string  `thrift:"2"`
	Password          string  `thrift:"3"`
	DB                string  `thrift:"4"`
	Table             *string `thrift:"5"`
	TableID           *int64  `thrift:"6"` // wins over Table, and negative is the database
	UserIP            string  `thrift:"7,omitempty"`
	PrevCommitSeq     *int64  `thrift:"9"`
	NumAcquired       int64   `thrift:"10,omitempty"`
	AllowFollowerRead bool    `thrift:"11,omitempty"`
}

// GetBinlogResult answers getBinlog.
type GetBinlogResult struct {
	Status        Status   `thrift:"1"`
	Binlogs       []Binlog `thrift:"3"`
	MasterAddress *Address `thrift:"6"`
}

// GetBinlogLagResult answers getBinlogLag. Older FEs send only Lag.
type GetBinlogLagResult struct {
	Status         Status   `thrift:"1"`
	Lag            *int64   `thrift:"2"`
	MasterAddress  *Address `thrift:"3"`
	FirstCommitSeq *int64   `thrift:"4"`
	LastCommitSeq  *int64   `thrift:"5"`
	FirstTimestamp *int64   `thrift:"6"`
	LastTimestamp  *int64   `thrift:"7"`
	NextCommitSeq  *int64   `thrift:"8"`
	NextTimestamp  *int64   `thrift:"9"`
}

// LockBinlogRequest is the argument of lockBinlog.
type LockBinlogRequest struct {
	User          string  `thrift:"2"`
	Password      string  `thrift:"3"`
	DB            string  `thrift:"4"`
	Table         *string `thrift:"5"`
	TableID       *int64  `thrift:"6"`
	JobUniqueID   string  `thrift:"8"`
	LockCommitSeq *int64  `thrift:"9"`
}

// LockBinlogResult answers lockBinlog.
type LockBinlogResult struct {
	Status          Status   `thrift:"1"`
	LockedCommitSeq *int64   `thrift:"2"`
	MasterAddress   *Address `thrift:"3"`
}
