package fe

import (
	"context"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

func (f *frontend) getMeta(ctx context.Context, req *wire.GetMetaRequest) (*wire.GetMetaResult, error) {
	if req.DB == nil {
		return nil, notSet("db")
	}
	c := f.cluster
	db := c.databases[req.DB.Name]
	if req.DB.ID != 0 {
		db = c.byID[req.DB.ID]
	}
	if db == nil {
		return nil, nil
	}
	tables := catalog.Map(req.DB.Tables, func(t wire.GetMetaTable) *catalog.Table {
		if t.ID != 0 {
			return db.TableByID(t.ID)
		}
		return db.Table(t.Name)
	})
	if req.DB.Tables == nil {
		tables = db.Tables()
	}
	tables = catalog.Filter(tables, func(t *catalog.Table) bool { return t != nil && t.Kind != catalog.View })
	if err := c.login(credentials{req.User, req.Password, peerHost(ctx)}, privSelect, db.Name, tableNames(tables)...); err != nil {
		return nil, err
	}
	meta := &wire.DBMeta{ID: db.ID, Name: db.Name}
	for _, t := range tables {
		meta.Tables = append(meta.Tables, c.tableMeta(t))
	}
	ids := func(seqs map[int64]int64) []int64 { return append([]int64{}, slices.Sorted(maps.Keys(seqs))...) }
	partitions, dropped, indexes := c.binlog.Dropped(db.ID)
	meta.DroppedPartitions, meta.DroppedTables, meta.DroppedIndexes = ids(partitions), ids(dropped), ids(indexes)
	if !c.old() {
		meta.DroppedPartitionMap, meta.DroppedTableMap, meta.DroppedIndexMap = partitions, dropped, indexes
	}
	return &wire.GetMetaResult{DB: meta}, nil
}

func tableNames(tables []*catalog.Table) []string {
	return catalog.Map(tables, func(t *catalog.Table) string { return t.Name })
}

func (c *Cluster) tableMeta(t *catalog.Table) wire.TableMeta {
	meta := wire.TableMeta{ID: t.ID, Name: t.Name}
	if !c.old() {
		meta.Type = string(t.Kind)
	}
	tablet := func(tablet *catalog.Tablet) wire.TabletMeta {
		return wire.TabletMeta{ID: tablet.ID, Replicas: catalog.Map(tablet.Replicas, func(r *catalog.Replica) wire.ReplicaMeta {
			return wire.ReplicaMeta{ID: r.ID, BackendID: r.Backend, Version: r.Version}
		})}
	}
	for _, p := range slices.Concat(t.Select(false), t.Select(true)) {
		meta.Partitions = append(meta.Partitions, wire.PartitionMeta{
			ID: p.ID, Name: p.Name, Range: t.RangeText(p), VisibleVersion: p.Visible,
			Indexes: catalog.Map(t.Indexes, func(ix *catalog.Index) wire.IndexMeta {
				return wire.IndexMeta{ID: ix.ID, Name: ix.Name, Tablets: catalog.Map(p.Tablets[ix.ID], tablet)}
			}),
		})
	}
	return meta
}

func (f *frontend) getBackendMeta(ctx context.Context, req *wire.GetBackendMetaRequest) (*wire.GetBackendMetaResult, error) {
	if err := f.cluster.login(credentials{req.User, req.Password, peerHost(ctx)}, "", ""); err != nil {
		return nil, err
	}
	return &wire.GetBackendMetaResult{Backends: catalog.Map(f.cluster.backends, (*backend).describe)}, nil
}

func (f *frontend) getMasterToken(ctx context.Context, req *wire.GetMasterTokenRequest) (*wire.GetMasterTokenResult, error) {
	if err := f.cluster.login(credentials{req.User, req.Password, peerHost(ctx)}, "", ""); err != nil {
		return nil, failure{wire.NotAuthorized, catalog.Message(err)}
	}
	return &wire.GetMasterTokenResult{Token: f.cluster.token}, nil
}
