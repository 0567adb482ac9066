package fe

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

func (s *stmt) showProc() (*result, error) {
	var r *result
	switch path := strings.Split(strings.Trim(s.Arg, "/"), "/"); {
	case path[0] == "dbs":
		r = s.procDatabases(path[1:])
	case path[0] == "backends" && len(path) == 2:
		r = procDisks(s.backend(parseID(path[1])))
	case path[0] == "transactions" && len(path) == 3:
		r = procTransactions(s.byID[parseID(path[1])], path[2])
	case len(path) > 1:
	case path[0] == "backends":
		r = s.listBackends()
	case path[0] == "frontends":
		r = s.listFrontends()
	case path[0] == "binlog":
		r = s.procBinlog()
	}
	if r == nil {
		return nil, refuse("Proc path '%s' doesn't exist", s.Arg)
	}
	return r, nil
}

// procDatabases, like the others here, returns nil for a path that leads nowhere.
func (c *Cluster) procDatabases(path []string) *result {
	if len(path) == 0 {
		r := newResult("DbId DbName TableNum RunningTransactionNum TransactionQuota")
		for _, db := range c.sortedDatabases() {
			r.add(db.ID, db.Name, len(db.Tables()), len(db.txns.running), c.txnQuota(db))
		}
		return r
	}
	switch db := c.byID[parseID(path[0])]; {
	case db == nil:
		return nil
	case len(path) == 1:
		r := newResult("TableId TableName IndexNum PartitionColumnName PartitionNum State Type")
		for _, t := range db.Tables() {
			r.add(t.ID, t.Name, len(t.Ready()), strings.Join(t.Partitioning.Columns, ", "), len(t.Select(false)), t.State, t.Kind)
		}
		return r
	default:
		return c.procTable(db.TableByID(parseID(path[1])), path[2:])
	}
}

func (c *Cluster) procTable(t *catalog.Table, path []string) *result {
	switch {
	case t == nil || t.Kind == catalog.View || len(path) == 0:
		return nil
	case path[0] == "indexes" && len(path) == 1:
		r := newResult("Table IndexId NonUnique KeyName SeqInIndex ColumnName Collation Cardinality SubPart Packed Null IndexType Comment Properties")
		for _, ix := range t.Secondary {
			r.add(t.Name, ix.ID, "", ix.Name, "", strings.Join(ix.Columns, ","), "", "", "", "", "", ix.Type, ix.Comment, ix.PropsSQL())
		}
		return r
	case path[0] != "partitions" && path[0] != "temp_partitions":
		return nil
	case len(path) == 1:
		return c.listPartitions(t, path[0] == "temp_partitions")
	}
	switch parts := catalog.Filter(t.Partitions, func(p *catalog.Partition) bool { return p.ID == parseID(path[1]) }); {
	case len(parts) == 0 || len(path) > 3:
		return nil
	case len(path) == 3:
		return c.listTablets(parts, catalog.Filter(t.Indexes, func(ix *catalog.Index) bool { return ix.ID == parseID(path[2]) }))
	}
	r := newResult("IndexId IndexName State LastConsistencyCheckTime")
	for _, ix := range t.Indexes {
		state := "NORMAL"
		if ix.Building {
			state = "SHADOW"
		}
		r.add(ix.ID, ix.Name, state, nil)
	}
	return r
}

func procTransactions(db *database, state string) *result {
	switch {
	case db == nil:
	case state == "running":
		return listTransactions(slices.Collect(maps.Values(db.txns.running)))
	case state == "finished":
		return listTransactions(db.txns.finished)
	}
	return nil
}

func procDisks(b *backend) *result {
	if b == nil {
		return nil
	}
	r := newResult("RootPath DataUsedCapacity OtherUsedCapacity AvailCapacity TotalCapacity TotalUsedPct State PathHash StorageMedium")
	for _, path := range slices.Sorted(maps.Keys(b.disks)) {
		disk, medium := b.disks[path], catalog.HDD
		if disk.Medium == agentMedium(catalog.SSD) {
			medium = catalog.SSD
		}
		r.add(path, size(disk.DataUsed), size(disk.Total-disk.Available-disk.DataUsed), size(disk.Available), size(disk.Total),
			usedShare(disk.Available, disk.Total), "ONLINE", disk.PathHash, medium)
	}
	return r
}

func (c *Cluster) procBinlog() *result {
	r := newResult(`Name Type Id Dropped BinlogLength BinlogSize FirstBinlogCommittedTime ReadableFirstBinlogCommittedTime
		LastBinlogCommittedTime ReadableLastBinlogCommittedTime BinlogTtlSeconds BinlogMaxBytes BinlogMaxHistoryNums`)
	c.binlog.Each(func(dbID, tableID int64, s *binlog.Stream, limits catalog.Props) {
		const dropped = "(dropped)"
		name, kind, id := dropped, "db", dbID
		if tableID != binlog.WholeDatabase {
			kind, id = "table", tableID
			if db, t, err := c.tableByID(dbID, tableID); err == nil {
				name = db.Name + "." + t.Name
			}
		} else if db := c.byID[dbID]; db != nil {
			name = db.Name
		}
		const beforeDummy = -2
		all := s.Lag(beforeDummy)
		first, last := *all.FirstTimestamp, *all.LastTimestamp
		r.add(name, kind, id, name == dropped, *all.Lag, s.Size(), first, time.UnixMilli(first), last, time.UnixMilli(last),
			limits[catalog.PropBinlogTTL], limits[catalog.PropBinlogBytes], limits[catalog.PropBinlogCount])
	})
	return r
}
