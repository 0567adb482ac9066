package fe

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// recycled is a dropped database, table or partition: the last of the three that is set.
type recycled struct {
	db        *database
	table     *catalog.Table
	partition *catalog.Partition
	dropped   time.Time
}

func (r *recycled) describe() (kind, name string, id int64) {
	switch {
	case r.partition != nil:
		return "Partition", r.partition.Name, r.partition.ID
	case r.table != nil:
		return "Table", r.table.Name, r.table.ID
	default:
		return "Database", r.db.Name, r.db.ID
	}
}

// discard puts an object that has left the catalog into the recycle bin, or erases it.
func (c *Cluster) discard(r *recycled, force bool) {
	switch r.dropped = time.Now(); {
	case !force:
		c.recycled = append(c.recycled, r)
	case r.partition != nil:
		c.erase(r.partition)
	case r.table != nil:
		c.erase(r.table.Partitions...)
	default:
		for _, t := range r.db.Tables() {
			c.erase(t.Partitions...)
		}
	}
}

// findRecycled returns the last object of a kind to be dropped that has the statement's
// name and, if it gives one, id.
func (s *stmt) findRecycled(kind string, within func(*recycled) bool) *recycled {
	for _, r := range slices.Backward(s.recycled) {
		if k, name, id := r.describe(); k == kind && name == s.Names[0] && within(r) && (len(s.Names) == 1 || s.Names[1] == strconv.FormatInt(id, 10)) {
			return r
		}
	}
	return nil
}

func (c *Cluster) reclaim(r *recycled) {
	c.recycled = slices.DeleteFunc(c.recycled, func(other *recycled) bool { return other == r })
}

// recoveredName is the name after AS, or else the old one.
func (s *stmt) recoveredName() string { return cmp.Or(s.Arg, s.Names[0]) }

func (s *stmt) recoverDatabase() error {
	r := s.findRecycled("Database", func(*recycled) bool { return true })
	switch {
	case s.databases[s.recoveredName()] != nil:
		return refuse("Database[%s] already exists", s.recoveredName())
	case r == nil:
		return refuse("Unknown database '%s' or database id '-1'", s.Names[0])
	}
	s.reclaim(r)
	r.db.Name = s.recoveredName()
	s.addDatabase(r.db)
	return nil
}

func (s *stmt) recoverTable() error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	r := s.findRecycled("Table", func(r *recycled) bool { return r.db == db })
	switch {
	case db.Table(s.recoveredName()) != nil:
		return tableExists(s.recoveredName())
	case r == nil:
		return refuse("Unknown table '%s' or table id '-1' in %s", s.Names[0], db.Name)
	}
	s.reclaim(r)
	t := r.table
	t.Rename(s.recoveredName())
	db.Add(t)
	payload := fields{"dbId": db.ID, "newDbName": "", "tableId": t.ID, "tableName": t.Name, "partitionId": -1, "partitionName": "", "newPartitionName": ""}
	if s.Arg != "" {
		payload["newTableName"] = s.Arg
	}
	s.recordWith(db, t, wire.BinlogRecover, payload, binlog.Record{Recovers: binlog.Dropped{Tables: []int64{t.ID}}})
	return nil
}

func (s *stmt) recoverPartition() error {
	db, t, err := s.target()
	if err != nil {
		return err
	}
	r := s.findRecycled("Partition", func(r *recycled) bool { return r.table == t })
	switch {
	case t.HasPartitionName(s.recoveredName()):
		return refuse("partition[%s] already exist in table[%s]", s.recoveredName(), t.Name)
	case r == nil:
		return refuse("No partition named '%s' or partition id '-1' in table %s", s.Names[0], t.Name)
	case t.State != catalog.Normal:
		return t.CheckIdle()
	case t.CheckOverlap(r.partition, t.Select(false)) != nil:
		return refuse("Can not recover partition[%s]. Partition item conflict.", s.Names[0])
	case !slices.Equal(slices.Sorted(maps.Keys(r.partition.Tablets)), slices.Sorted(slices.Values(indexIDs(t)))):
		return refuse("table's index not equal with partition's index. table's index=%v, partition's index=%v",
			indexIDs(t), slices.Sorted(maps.Keys(r.partition.Tablets)))
	}
	s.reclaim(r)
	p := r.partition
	p.Name, p.Distribution.Columns, t.Partitions = s.recoveredName(), t.Distribution.Columns, append(t.Partitions, p)
	t.Touch(time.Now())
	payload := fields{"dbId": db.ID, "newDbName": "", "tableId": t.ID, "tableName": t.Name, "newTableName": "", "partitionId": p.ID, "partitionName": s.Names[0]}
	if s.Arg != "" {
		payload["newPartitionName"] = s.Arg
	}
	s.recordWith(db, t, wire.BinlogRecover, payload, binlog.Record{Recovers: binlog.Dropped{Partitions: []int64{p.ID}}})
	return nil
}
