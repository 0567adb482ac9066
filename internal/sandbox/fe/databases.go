package fe

import (
	"maps"
	"strconv"

	"github.com/dorisync/dorisync/internal/doris/wire"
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
	if err != nil || !s.TxnQuota {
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
