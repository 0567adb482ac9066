package fe

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

func (c *Cluster) addDatabase(db *database) { c.databases[db.Name], c.byID[db.ID] = db, db }

func (s *stmt) createDatabase() error {
	switch exists := s.databases[s.DB] != nil || s.DB == informationSchema; {
	case exists && s.IfExists:
		return nil
	case exists:
		return refuse("Can't create database '%s'; database exists", s.DB)
	}
	if err := catalog.CheckDatabaseName(s.DB); err != nil {
		return err
	}
	s.journal()
	s.addDatabase(&database{Database: catalog.NewDatabase(s.nextID(), s.DB, s.Props), txns: newTxnLog()})
	return nil
}

func (s *stmt) dropDatabase() error {
	db := s.databases[s.DB]
	switch {
	case db == nil && s.IfExists:
		return nil
	case db == nil:
		return refuse("Can't drop database '%s'; database doesn't exist", s.DB)
	case !s.Force:
		if err := db.checkPublished("database", db.Name, func(write) bool { return true }); err != nil {
			return err
		}
	}
	s.journal()
	delete(s.databases, db.Name)
	delete(s.byID, db.ID)
	s.discard(&recycled{db: db}, s.Force)
	return nil
}

func (s *stmt) alterDatabase() error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	for _, t := range db.Tables() {
		if s.Props.Bool(catalog.PropBinlog) && t.Kind != catalog.View && !t.Props.Bool(catalog.PropBinlog) {
			return refuse("binlog is not enable in table[%s] in db [%s]", t.Name, db.Name)
		}
	}
	before := db.Props.Clone()
	if maps.Copy(db.Props, s.Props); !maps.Equal(before, db.Props) {
		s.record(db, nil, wire.BinlogAlterDatabaseProperty, fields{"dbId": db.ID, "dbName": db.Name, "properties": s.Props})
	}
	return nil
}

func (s *stmt) renameDatabase() error {
	db, err := s.database(s.DB)
	switch {
	case err != nil:
		return err
	case s.databases[s.Arg] != nil:
		return refuse("Database name[%s] is already used", s.Arg)
	}
	delete(s.databases, db.Name)
	db.Name = s.Arg
	s.addDatabase(db)
	return nil
}

// setQuota heeds only the transaction quota, since the sandbox's data takes no room.
func (s *stmt) setQuota() error {
	db, err := s.database(s.DB)
	if err != nil || !s.All {
		return err
	}
	quota, err := strconv.Atoi(s.Arg)
	if err != nil {
		return refuse("invalid data volume:%s", s.Arg)
	} else if quota <= 0 {
		return refuse("Transaction quota size must larger than 0")
	}
	db.TxnQuota, db.Props["transactionQuotaSize"] = quota, s.Arg
	return nil
}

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
func (s *stmt) recoveredName() string {
	if s.Arg != "" {
		return s.Arg
	}
	return s.Names[0]
}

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

// createNamed notes a resource or a storage policy. The sandbox never moves data to one.
func (s *stmt) createNamed() error {
	if resource, ok := s.Props["storage_resource"]; ok && !s.named["CREATE RESOURCE"+resource] {
		return refuse("storage resource doesn't exist: %s", resource)
	}
	if s.named[s.Verb+s.Arg] && !s.IfExists {
		return refuse("%s already exist", s.Arg)
	}
	s.named[s.Verb+s.Arg] = true
	return nil
}

func (c *Cluster) checkPolicy(name string) error {
	if name != "" && !c.named["CREATE STORAGE POLICY"+name] {
		return refuse("Storage policy does not exist. name: %s", name)
	}
	return nil
}
