package binlog

import "strings"

// CreateTable is a new table or view.
type CreateTable struct {
	TableID int64  `json:"tableId"`
	Name    string `json:"tableName"`
	SQL     string `json:"sql"`
}

// IsOLAP tells a table that holds rows from views and external tables. It goes by the
// statement, because older versions do not give the type.
func (c *CreateTable) IsOLAP() bool {
	return strings.HasPrefix(c.SQL, "CREATE TABLE") && strings.Contains(c.SQL, "\n) ENGINE=OLAP")
}

// IsAsyncView tells an asynchronous materialized view, which only older versions log.
func (c *CreateTable) IsAsyncView() bool { return strings.HasPrefix(c.SQL, "CREATE MATERIALIZED VIEW") }

// DropTable is the end of a table or view.
type DropTable struct {
	TableID int64  `json:"tableId"`
	Name    string `json:"tableName"`
}

// RenameTable gives a table another name.
type RenameTable struct {
	TableID int64  `json:"tb"`
	Name    string `json:"nT"`
	Old     string `json:"oT"` // older versions leave it out
}

// ReplaceTable gives the name of the old table to the new one. The old one takes the new
// one's name, or without Swap is dropped.
type ReplaceTable struct {
	OldID   int64  `json:"origTblId"`
	OldName string `json:"origTblName"`
	NewID   int64  `json:"newTblName"` // an id, whatever its key says
	NewName string `json:"actualNewTblName"`
	Swap    bool   `json:"swapTable"`
}

// Recover brings a table or a partition back from the recycle bin, under its old ids.
type Recover struct {
	TableID     int64  `json:"tableId"`
	Name        string `json:"tableName"`
	NewName     string `json:"newTableName"`
	PartitionID int64  `json:"partitionId"` // -1 for a table
}

// AlterView changes a view's query or comment.
type AlterView struct{}

// AlterDatabase sets properties of the database.
type AlterDatabase struct{}

// ModifyProperties sets properties of a table.
type ModifyProperties struct {
	Properties map[string]string `json:"properties"`
}

// ModifyComment changes the comments of columns, or without any that of the table.
type ModifyComment struct {
	Table   string            `json:"tblComment"`
	Columns map[string]string `json:"colToComment"`
}

// ModifyBuckets changes the bucket count of future partitions.
type ModifyBuckets struct {
	Type    string `json:"type"`
	Auto    bool   `json:"autoBucket"`
	Buckets int    `json:"bucketNum"`
	Columns string `json:"columnsName"` // quoted, with commas between
}

// DistributeRandomly turns a hash distribution into a random one.
type DistributeRandomly struct{}
