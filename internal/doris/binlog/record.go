// Package binlog decodes the records of Doris's binlog. It hides the differences between
// versions: older spellings of keys, and DDL that arrives wrapped in a BARRIER.
package binlog

import (
	"encoding/json"
	"fmt"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Record is one change at the source.
type Record struct {
	Seq        int64
	Millis     int64 // the source's clock, or -1
	DatabaseID int64
	Type       wire.BinlogType
	Tables     []int64
	// Change points to one of this package's payload types. It is nil for a record that
	// changes nothing in a table.
	Change any
}

// Unknown stands for a record that cannot be read: a newer type, or a broken payload.
type Unknown struct{ Reason string }

var payloads = map[wire.BinlogType]func() any{
	wire.BinlogUpsert:                 payload[Upsert],
	wire.BinlogAddPartition:           payload[AddPartition],
	wire.BinlogCreateTable:            payload[CreateTable],
	wire.BinlogDropPartition:          payload[DropPartition],
	wire.BinlogDropTable:              payload[DropTable],
	wire.BinlogAlterJob:               payload[AlterJob],
	wire.BinlogModifyColumns:          payload[ModifyColumns],
	wire.BinlogAlterDatabaseProperty:  payload[AlterDatabase],
	wire.BinlogModifyTableProperty:    payload[ModifyProperties],
	wire.BinlogBarrier:                payload[barrier],
	wire.BinlogModifyPartitions:       payload[ModifyPartitions],
	wire.BinlogReplacePartitions:      payload[ReplacePartitions],
	wire.BinlogTruncateTable:          payload[Truncate],
	wire.BinlogRenameTable:            payload[RenameTable],
	wire.BinlogRenameColumn:           payload[RenameColumn],
	wire.BinlogModifyComment:          payload[ModifyComment],
	wire.BinlogModifyViewDef:          payload[AlterView],
	wire.BinlogReplaceTable:           payload[ReplaceTable],
	wire.BinlogModifyInvertedIndexes:  payload[ModifyIndexes],
	wire.BinlogIndexChangeJob:         payload[BuildIndex],
	wire.BinlogRenameRollup:           payload[RenameRollup],
	wire.BinlogRenamePartition:        payload[RenamePartition],
	wire.BinlogDropRollup:             payload[DropRollup],
	wire.BinlogRecover:                payload[Recover],
	wire.BinlogModifyBucketNum:        payload[ModifyBuckets],
	wire.BinlogModifyDistributionType: payload[DistributeRandomly],
}

func payload[T any]() any { return new(T) }

// barrier is a BACKUP's mark, unless it wraps a record of a type that its release line lacks.
type barrier struct {
	Type    wire.BinlogType `json:"binlogType"`
	Wrapped string          `json:"binlog"`
}

// Decode reads a record. One that cannot be read has an *Unknown as its Change.
func Decode(b wire.Binlog) Record {
	r := Record{Seq: b.CommitSeq, Millis: b.Timestamp, DatabaseID: b.DBID, Type: b.Type, Tables: b.TableIDs}
	newPayload, ok := payloads[b.Type]
	if !ok {
		r.Change = &Unknown{fmt.Sprintf("this version of dorisync does not know %s", b.Type)}
		return r
	}
	r.Change = newPayload()
	if err := json.Unmarshal([]byte(b.Data), r.Change); err != nil {
		r.Change = &Unknown{fmt.Sprintf("unreadable %s record: %v", b.Type, err)}
	}
	if inner, ok := r.Change.(*barrier); ok {
		if inner.Wrapped != "" {
			b.Type, b.Data = inner.Type, inner.Wrapped
			return Decode(b)
		}
		r.Change = nil
	}
	return r
}
