package fe

import (
	"cmp"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// stored looks up the table whose partitions or tablets a statement asks for.
func (s *stmt) stored() (*catalog.Table, error) {
	db, err := s.database(s.DB)
	if err != nil {
		return nil, err
	}
	if t := db.Table(s.Name.Table); t != nil && t.Kind == catalog.View {
		return nil, catalog.NotFound("Type of %s doesn't match, expected data tables=[OLAP, HMS_EXTERNAL_TABLE, "+
			"MAX_COMPUTE_EXTERNAL_TABLE, PAIMON_EXTERNAL_TABLE]", t.Name)
	}
	return db.Stored(s.Name.Table)
}

func (s *stmt) showPartitions() (*result, error) {
	t, err := s.stored()
	if err != nil {
		return nil, err
	}
	return s.listPartitions(t, s.Verb == "SHOW TEMPORARY PARTITIONS"), nil
}

func (c *Cluster) listPartitions(t *catalog.Table, temp bool) *result {
	r := newResult(`PartitionId PartitionName VisibleVersion VisibleVersionTime State PartitionKey Range DistributionKey Buckets
		ReplicationNum StorageMedium CooldownTime RemoteStoragePolicy LastConsistencyCheckTime DataSize IsInMemory ReplicaAllocation
		IsMutable SyncWithBaseTables UnsyncTables CommittedVersion RowCount`)
	for _, p := range t.Sorted(temp) {
		used, state := c.measure([]*catalog.Partition{p}, t.Base()), catalog.Normal
		if p.Restoring {
			state = catalog.InRestore
		}
		r.add(p.ID, p.Name, p.Visible, p.VisibleTime, state, strings.Join(t.Partitioning.Columns, ", "), t.RangeText(p),
			cmp.Or(strings.Join(p.Distribution.Columns, ", "), "RANDOM"), p.Distribution.Buckets, p.Replicas.Total(), p.Medium,
			"9999-12-31 15:59:59", p.Policy, nil, size(used.bytes), false, p.Replicas, !p.Immutable, true, nil, p.Committed, used.rows)
	}
	return r
}

// usage is what the backends last reported. The bytes are those of all replicas.
type usage struct{ bytes, replicas, rows int64 }

func (c *Cluster) measure(parts []*catalog.Partition, ix *catalog.Index) (u usage) {
	for _, p := range parts {
		for _, tablet := range p.Tablets[ix.ID] {
			info, n := c.reported(tablet), int64(len(tablet.Replicas))
			u = usage{u.bytes + n*info.DataSize, u.replicas + n, u.rows + info.RowCount}
		}
	}
	return u
}

func (s *stmt) showData() (*result, error) {
	t, err := s.stored()
	if err != nil {
		return nil, err
	}
	r, name, total := newResult("TableName IndexName Size ReplicaCount RowCount RemoteSize"), t.Name, usage{}
	for _, ix := range t.Ready() {
		used := s.measure(t.Partitions, ix)
		r.add(name, ix.Name, size(used.bytes), used.replicas, used.rows, size(0))
		name, total.bytes, total.replicas = "", total.bytes+used.bytes, total.replicas+used.replicas
	}
	r.add("", "Total", size(total.bytes), total.replicas, "", size(0))
	return r, nil
}

func (s *stmt) showTablets() (*result, error) {
	t, err := s.stored()
	if err != nil {
		return nil, err
	}
	parts, err := namedPartitions(t, s.Partitions.Names, s.Partitions.Temp, "Unknown partition: %s")
	return s.listTablets(parts, t.Indexes), err
}

func (c *Cluster) listTablets(parts []*catalog.Partition, indexes []*catalog.Index) *result {
	r := newResult("TabletId ReplicaId BackendId SchemaHash Version LstSuccessVersion LstFailedVersion LstFailedTime LocalDataSize RemoteDataSize RowCount State")
	for _, p := range parts {
		for _, ix := range indexes {
			for tablet, replica := range replicasOf(p, ix.ID) {
				info := c.reported(tablet)
				r.add(tablet.ID, replica.ID, replica.Backend, ix.SchemaHash, replica.Version, replica.LastSuccess,
					cmp.Or(replica.LastFailed, -1), nil, info.DataSize, 0, info.RowCount, catalog.Normal)
			}
		}
	}
	return r
}
