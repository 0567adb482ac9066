package fe

import (
	"context"
	"iter"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// placement says where in the catalog a tablet is.
type placement struct {
	*catalog.Tablet
	db        *database
	table     *catalog.Table
	partition *catalog.Partition
	index     int64
	reported  agent.TabletInfo
}

// current reports whether the tablet is in a table that queries can see.
func (c *Cluster) current(at *placement) bool {
	return c.exists(at.db, at.table) && at.table.Has(at.partition) && at.partition.Tablets[at.index] != nil
}

// reported is what a backend last said of a tablet.
func (c *Cluster) reported(tablet *catalog.Tablet) agent.TabletInfo {
	return orZero(c.tablets[tablet.ID]).reported
}

// replicasOf yields every replica of a partition's tablets of one index.
func replicasOf(p *catalog.Partition, index int64) iter.Seq2[*catalog.Tablet, *catalog.Replica] {
	return func(yield func(*catalog.Tablet, *catalog.Replica) bool) {
		for _, tablet := range p.Tablets[index] {
			for _, r := range tablet.Replicas {
				if !yield(tablet, r) {
					return
				}
			}
		}
	}
}

// allReplicas yields every replica of a partition's tablets.
func allReplicas(p *catalog.Partition) iter.Seq2[*catalog.Tablet, *catalog.Replica] {
	return func(yield func(*catalog.Tablet, *catalog.Replica) bool) {
		for index := range p.Tablets {
			for tablet, r := range replicasOf(p, index) {
				if !yield(tablet, r) {
					return
				}
			}
		}
	}
}

func (c *Cluster) addTablet(db *database, t *catalog.Table, p *catalog.Partition, index, version int64, backends []int64) *catalog.Tablet {
	tablet := &catalog.Tablet{ID: c.nextID()}
	for _, id := range backends {
		c.backend(id).placed++
		tablet.Replicas = append(tablet.Replicas, &catalog.Replica{ID: c.nextID(), Backend: id, Version: version, LastSuccess: version})
	}
	p.Tablets[index] = append(p.Tablets[index], tablet)
	c.tablets[tablet.ID] = &placement{Tablet: tablet, db: db, table: t, partition: p, index: index}
	return tablet
}

// place gives a partition an id and new tablets, which are empty up to the version.
func (c *Cluster) place(db *database, t *catalog.Table, p *catalog.Partition, version int64) error {
	p.ID, p.Visible, p.Committed, p.VisibleTime = c.nextID(), version, version, time.Now()
	p.Tablets = map[int64][]*catalog.Tablet{}
	medium := p.Medium
	if p.AnyMedium {
		medium = ""
	}
	for _, ix := range t.Indexes {
		for range p.Distribution.Buckets {
			backends, err := c.chooseBackends(p.Replicas, medium)
			if err != nil {
				return err
			}
			c.addTablet(db, t, p, ix.ID, version, catalog.Map(backends, func(b *backend) int64 { return b.id }))
		}
	}
	return nil
}

func createRequest(t *catalog.Table, ix *catalog.Index, p *catalog.Partition, tablet *catalog.Tablet, r *catalog.Replica) *agent.CreateTabletRequest {
	models := map[catalog.KeysType]agent.KeysType{catalog.DupKeys: agent.DuplicateKeys, catalog.UniqueKeys: agent.UniqueKeys, catalog.AggKeys: agent.AggregateKeys}
	return &agent.CreateTabletRequest{
		TabletID: tablet.ID, ReplicaID: r.ID, TableID: t.ID, PartitionID: p.ID, Version: r.Version, Medium: agentMedium(p.Medium),
		MergeOnWrite: t.MergeOnWrite(), Binlog: &agent.BinlogConfig{Enable: t.Props.Bool(catalog.PropBinlog)},
		Schema: agent.TabletSchema{
			ShortKeyColumns: int16(ix.Columns.ShortKeyCount()), SchemaHash: ix.SchemaHash, KeysType: models[ix.Keys], Columns: agentColumns(ix.Columns),
		},
	}
}

// createTablets has the backends make the tablets of partitions that have been placed.
func (b *batch) createTablets(t *catalog.Table, parts []*catalog.Partition, restoring bool) {
	for _, p := range parts {
		for _, ix := range t.Indexes {
			for tablet, r := range replicasOf(p, ix.ID) {
				request := createRequest(t, ix, p, tablet, r)
				request.InRestoreMode = restoring
				b.require(r.Backend, agent.Task{Type: agent.TaskCreate, Create: request})
			}
		}
	}
}

// build places new partitions and waits until their tablets exist.
func (c *Cluster) build(ctx context.Context, db *database, t *catalog.Table, parts []*catalog.Partition) error {
	for i, p := range parts {
		if err := c.place(db, t, p, 1); err != nil {
			c.erase(parts[:i+1]...) // the others may be copies, which still list their originals' tablets
			return err
		}
	}
	b := c.newBatch()
	b.createTablets(t, parts, false)
	if err := b.wait(ctx); err != nil {
		c.erase(parts...)
		return refuse("Failed to create partition[%s]. Error: %v", parts[0].Name, err)
	}
	return nil
}

// erase forgets partitions' tablets. A backend is told to drop them when it next reports them.
func (c *Cluster) erase(parts ...*catalog.Partition) {
	for _, p := range parts {
		for tablet := range allReplicas(p) {
			delete(c.tablets, tablet.ID)
		}
	}
}

func (c *Cluster) eraseIndex(t *catalog.Table, ix *catalog.Index) {
	for _, p := range t.Partitions {
		for _, tablet := range p.Tablets[ix.ID] {
			delete(c.tablets, tablet.ID)
		}
	}
	t.RemoveIndex(ix)
}

func (c *Cluster) noteTablets(b *backend, reports map[int64]agent.TabletReport) {
	for id, report := range reports {
		at := c.tablets[id]
		if at == nil {
			c.tell(b.id, agent.Task{Type: agent.TaskDrop, Drop: &agent.DropTabletRequest{TabletID: id}})
			continue
		}
		for _, info := range report.Infos {
			at.reported = info
			for _, txnID := range info.TxnIDs {
				if !at.db.txns.needs(txnID) {
					c.clearTxn(b.id, txnID)
				}
			}
		}
	}
}

// repairReplicas has each replica that missed a version clone it from another.
func (c *Cluster) repairReplicas() {
	for r, at := range c.damaged {
		if r.LastFailed == 0 || c.tablets[at.ID] == nil {
			delete(c.damaged, r)
			continue
		}
		version, target := at.partition.Visible, c.backend(r.Backend)
		request := &agent.CloneRequest{
			TabletID: at.ID, ReplicaID: r.ID, TableID: at.table.ID, PartitionID: at.partition.ID, Version: version, Medium: agentMedium(at.partition.Medium),
		}
		for _, other := range c.readable(at.Tablet, version) {
			request.Sources = append(request.Sources, other.describe())
		}
		ix := catalog.Find(at.table.Ready(), func(ix *catalog.Index) bool { return ix.ID == at.index })
		t := &task{Task: agent.Task{Type: agent.TaskClone, Signature: at.ID, Clone: request}, backend: target, fragile: true}
		if !target.alive || request.Sources == nil || ix == nil || c.tasks[t.key()] != nil || c.settings.Bool("disable_tablet_scheduler") {
			continue
		}
		request.SchemaHash = ix.SchemaHash
		t.finish = func(result *agent.FinishTaskRequest) bool {
			if result.Status.Code == wire.OK {
				r.Repaired(version)
			}
			return true
		}
		c.submit(t)
	}
}

// readable returns the live backends that have a tablet's version.
func (c *Cluster) readable(tablet *catalog.Tablet, version int64) (backends []*backend) {
	for _, r := range tablet.Replicas {
		if b := c.backend(r.Backend); b.alive && r.Version >= version {
			backends = append(backends, b)
		}
	}
	return backends
}
