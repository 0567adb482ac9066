package fe

import (
	"slices"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

type upsert struct {
	CommitSeq int64                  `json:"commitSeq"`
	TxnID     int64                  `json:"txnId"`
	TimeStamp int64                  `json:"timeStamp"`
	Label     string                 `json:"label"`
	DBID      int64                  `json:"dbId"`
	Tables    map[int64]*upsertTable `json:"tableRecords"`
	SubIDs    []int64                `json:"stids,omitempty"`
}

type upsertTable struct {
	Partitions []upsertPartition `json:"partitionRecords"`
	IndexIDs   []int64           `json:"indexIds,omitempty"`
	DeltaRows  map[int64]int64   `json:"deltaRows,omitempty"`
	written    []int64
}

type upsertPartition struct {
	ID      int64  `json:"partitionId"`
	Range   string `json:"range"`
	Version int64  `json:"version"`
	Temp    bool   `json:"isTempPartition"`
	SubID   int64  `json:"stid"`
}

func (c *Cluster) recordUpsert(tx *txn, writes []write) {
	u := &upsert{c.journal(), tx.id, tx.ended.UnixMilli(), tx.label, tx.db.ID, map[int64]*upsertTable{}, tx.subIDs}
	r := &binlog.Record{Versions: map[*catalog.Partition]int64{}}
	r.Binlog = wire.Binlog{CommitSeq: u.CommitSeq, Timestamp: u.TimeStamp, Type: wire.BinlogUpsert, DBID: tx.db.ID}
	for _, w := range writes {
		table := u.Tables[w.table.ID]
		if table == nil {
			table = &upsertTable{IndexIDs: tx.indexes[w.table.ID], DeltaRows: map[int64]int64{}, written: w.indexes}
			u.Tables[w.table.ID], r.TableIDs = table, append(r.TableIDs, w.table.ID)
			w.table.Touch(tx.ended)
		}
		entry := upsertPartition{w.partition.ID, w.table.RangeText(w.partition), w.version, w.partition.Temp, -1}
		if tx.subIDs != nil {
			entry.SubID = w.subID
		}
		table.Partitions, r.Versions[w.partition] = append(table.Partitions, entry), w.version
		for _, tablet := range w.partition.Tablets[w.table.Base().ID] {
			if !c.old() {
				table.DeltaRows[tablet.ID] += tx.deltaRows[published{subID: w.subID, tablet: tablet.ID}]
			}
		}
	}
	if len(tx.indexes) == 0 { // only a replayed record of a replicator's commit names its indexes
		r.Replayed = func() string {
			for _, table := range u.Tables {
				table.IndexIDs = table.written
			}
			return binlog.Encode(u)
		}
	}
	if r.Data = binlog.Encode(u); !slices.ContainsFunc(tx.tables, c.unlogged) {
		c.binlog.Append(r)
	}
}
