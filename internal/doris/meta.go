package doris

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Address is a host and a port.
type Address = wire.Address

// Catalog is a database's tables, down to their replicas, as they are now.
type Catalog struct {
	DatabaseID int64
	Tables     map[int64]*wire.TableMeta
	// Dropped holds the tables, partitions and indexes whose removal is in the binlog.
	// An id that is missing and not listed here went without a record.
	Dropped map[int64]bool
}

// Named returns the table of that name, or nil.
func (c *Catalog) Named(name string) *wire.TableMeta {
	for _, t := range c.Tables {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Catalog reads all OLAP tables of a database.
func (c *Cluster) Catalog(ctx context.Context, database string) (*Catalog, error) {
	return c.getMeta(ctx, database, nil)
}

// TablesByID reads those of the given tables that exist.
func (c *Cluster) TablesByID(ctx context.Context, database string, ids ...int64) (*Catalog, error) {
	tables := make([]wire.GetMetaTable, len(ids))
	for i, id := range ids {
		tables[i].ID = id
	}
	return c.getMeta(ctx, database, tables)
}

// TablesByName reads those of the given tables that exist.
func (c *Cluster) TablesByName(ctx context.Context, database string, names ...string) (*Catalog, error) {
	tables := make([]wire.GetMetaTable, len(names))
	for i, name := range names {
		tables[i].Name = name
	}
	return c.getMeta(ctx, database, tables)
}

func (c *Cluster) getMeta(ctx context.Context, database string, tables []wire.GetMetaTable) (*Catalog, error) {
	req := &wire.GetMetaRequest{User: c.config.User, Password: c.password(), DB: &wire.GetMetaDB{Name: database, Tables: tables}}
	res, err := call(ctx, c, 4*c.config.CallTimeout, "getMeta", req, func(r *wire.GetMetaResult) wire.Status { return r.Status })
	if err != nil {
		return nil, err
	}
	db := res.DB
	if db == nil {
		return nil, refusal(c.config.Role+" cluster", "getMeta", fmt.Sprintf("unknown database %q", database))
	}
	catalog := &Catalog{DatabaseID: db.ID, Tables: map[int64]*wire.TableMeta{}, Dropped: map[int64]bool{}}
	for i := range db.Tables {
		t := &db.Tables[i]
		for p := range t.Partitions {
			t.Partitions[p].Range = NormalRange(t.Partitions[p].Range)
		}
		catalog.Tables[t.ID] = t
	}
	for _, id := range slices.Concat(db.DroppedTables, db.DroppedPartitions, db.DroppedIndexes) {
		catalog.Dropped[id] = true
	}
	for _, dropped := range []map[int64]int64{db.DroppedTableMap, db.DroppedPartitionMap, db.DroppedIndexMap} {
		for id := range dropped {
			catalog.Dropped[id] = true
		}
	}
	return catalog, nil
}

var (
	timeRange    = regexp.MustCompile(`types: \[[^\]]*(DATETIME|TIMESTAMP)`)
	zeroFraction = regexp.MustCompile(`(\d\d:\d\d:\d\d)\.0+\b`)
)

// NormalRange makes a partition's range comparable between clusters. Replayed DDL turns
// a bound of 00:00:00.000 into 00:00:00.
func NormalRange(text string) string {
	if !timeRange.MatchString(text) {
		return text
	}
	return zeroFraction.ReplaceAllString(text, "$1")
}

// Backend is one BE, at the addresses that the host mapping gives it.
type Backend struct {
	ID    int64
	Alive bool
	RPC   Address
	HTTP  Address
	// Mapped says that the host mapping has changed an address.
	Mapped bool
}

// Backends lists the BEs by id, dead ones too.
func (c *Cluster) Backends(ctx context.Context) (map[int64]Backend, error) {
	req := &wire.GetBackendMetaRequest{User: c.config.User, Password: c.password()}
	res, err := call(ctx, c, c.config.CallTimeout, "getBackendMeta", req, func(r *wire.GetBackendMetaResult) wire.Status { return r.Status })
	if err != nil {
		return nil, err
	}
	backends := map[int64]Backend{}
	for _, b := range res.Backends {
		rpc, http := c.config.Hosts.address(b.Host, b.BePort), c.config.Hosts.address(b.Host, b.HTTPPort)
		mapped := rpc != Address{Host: b.Host, Port: b.BePort} || http != Address{Host: b.Host, Port: b.HTTPPort}
		backends[b.ID] = Backend{ID: b.ID, Alive: b.Alive, RPC: rpc, HTTP: http, Mapped: mapped}
	}
	return backends, nil
}
