package fe

import (
	"maps"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// A filling is a partition of the target, and the snapshot's that it is filled from.
type filling struct {
	table     *catalog.Table
	partition *catalog.Partition
	source    partitionInfo
	indexes   map[*catalog.Index]indexInfo
	fresh     bool // the restore makes its tablets
}

// plan is the step out of PENDING. It makes all checks, and places what is new.
func (j *restoreJob) plan() error {
	for _, name := range j.info.tableNames() {
		if err := j.claim(name); err != nil {
			return err
		}
	}
	for _, name := range j.info.viewNames() {
		if local := j.local(name); local != nil && local.Kind != catalog.View {
			return refuse("The local table %s with the same name but a different type of backup meta.", local.Name)
		}
	}
	for _, name := range j.info.tableNames() {
		if err := j.planTable(j.local(name), j.sources[name]); err != nil {
			return err
		}
	}
	for _, name := range j.info.viewNames() {
		if err := j.planView(j.local(name), j.sources[name]); err != nil {
			return err
		}
	}
	return nil
}

// local returns what has the name that one of the snapshot's objects is to get, or nil.
func (j *restoreJob) local(source string) *catalog.Table { return j.db.Table(j.info.target(source)) }

// claim keeps other jobs off a table that is to be overwritten.
func (j *restoreJob) claim(source string) error {
	switch t := j.local(source); {
	case t == nil:
	case t.Kind != catalog.OLAP:
		return refuse("Only support restore OLAP table: %s", t.Name)
	case t.State != catalog.Normal:
		return refuse("Table %s's state is not NORMAL: %s", t.Name, t.State)
	case len(t.Select(true)) > 0:
		return refuse("Do not support restoring table with temp partitions")
	case j.atomic:
		t.InAtomicRestore = true
	default:
		t.State = catalog.InRestore
		for _, p := range t.Partitions {
			_, p.Restoring = j.info.Tables[source].Partitions[p.Name]
		}
	}
	return nil
}

func (j *restoreJob) planTable(local, source *catalog.Table) error {
	if local == nil {
		return j.planNewTable(source, nil)
	}
	if local.Colocate != "" || j.keepColocation && source.Colocate != "" {
		return refuse("Not support to restore to local table %s with colocate group.", source.Name)
	}
	switch err := j.checkAlike(local, source); {
	case err != nil && j.force:
		return j.planNewTable(source, nil)
	case err != nil:
		return err
	case j.atomic:
		return j.planNewTable(source, local)
	}
	for _, p := range j.listed(source) {
		if err := j.planInPlace(local, source.Name, p); err != nil {
			return err
		}
	}
	return nil
}

// listed returns the partitions of a snapshot's table that the job info names.
func (j *restoreJob) listed(source *catalog.Table) []*catalog.Partition {
	return catalog.Map(catalog.HashOrder(maps.Keys(j.info.Tables[source.Name].Partitions)), func(name string) *catalog.Partition {
		return source.Partition(name, false)
	})
}

func (j *restoreJob) checkAlike(local, source *catalog.Table) error {
	if local.Partitioning.Kind != source.Partitioning.Kind {
		return refuse("Table's partition type is different. local table: %s, local type: %s, another table: %s, another type: %s",
			local.Name, local.Partitioning.Kind, source.Name, source.Partitioning.Kind)
	}
	shared := catalog.Filter(partitionNames(source.Partitions), local.HasPartitionName)
	if local.Signature(shared) != source.Signature(shared) {
		return refuse("Table %s already exist but with different schema", local.Name)
	}
	for _, p := range j.listed(source) {
		if mine := local.Partition(p.Name, false); mine != nil && !local.SameBounds(mine.Bounds, p.Bounds) {
			return refuse("Partition %s in table %s has different partition item with partition in repository", p.Name, local.Name)
		}
	}
	return nil
}

// planInPlace overwrites the partition of the same name, or adds one.
func (j *restoreJob) planInPlace(local *catalog.Table, source string, p *catalog.Partition) error {
	switch mine, replicas := local.Partition(p.Name, false), j.allocation(p).Total(); {
	case mine != nil && mine.Replicas.Total() != replicas:
		return refuse("Partition %s in table %s has different replication num '%d' with partition in repository, which is %d",
			p.Name, local.Name, mine.Replicas.Total(), replicas)
	case mine != nil:
		j.fill(local, mine, source, false)
		return nil
	case !local.Partitioned():
		return refuse("No partition exist in single partitioned table %s", local.Name)
	case local.CheckOverlap(p, local.Partitions) != nil:
		return refuse("Partition %s in table %s has conflict partition item with existing items", p.Name, local.Name)
	}
	return j.planNewPartition(local, p, source)
}

func (j *restoreJob) allocation(source *catalog.Partition) catalog.Allocation {
	if j.keepReplicas {
		return source.Replicas
	}
	return j.replicas
}

func (j *restoreJob) planNewPartition(t *catalog.Table, p *catalog.Partition, source string) error {
	p.Replicas = j.allocation(p)
	j.fill(t, p, source, true)
	if err := j.cluster.place(j.db, t, p, p.Visible); err != nil {
		return refuse("%s", catalog.Message(err))
	}
	return nil
}

// fill pairs a partition with the snapshot's, index by index, by their names.
func (j *restoreJob) fill(t *catalog.Table, p *catalog.Partition, source string, fresh bool) {
	f := filling{table: t, partition: p, source: j.info.Tables[source].Partitions[p.Name], indexes: map[*catalog.Index]indexInfo{}, fresh: fresh}
	for _, ix := range t.Indexes {
		f.indexes[ix] = f.source.Indexes[ix.Name]
	}
	j.fillings = append(j.fillings, f)
}

// planNewTable makes a snapshot's table the target's own. If it is to replace one of the
// same schema, it takes that one's media and backends.
func (j *restoreJob) planNewTable(t, replaced *catalog.Table) error {
	c := j.cluster
	t.Partitions, t.ID, t.Version, t.State = j.listed(t), c.nextID(), 1, catalog.InRestore
	if j.allowLoad {
		t.State = catalog.InRestoreWithLoad
	}
	for _, ix := range t.Indexes {
		ix.ID, ix.Query = c.nextID(), strings.ReplaceAll(ix.Query, j.info.Database, j.db.Name)
	}
	if c.settings.Bool("restore_reset_index_id") {
		for i := range t.Secondary {
			t.Secondary[i].ID = c.nextID()
		}
	}
	if !j.keepReplicas {
		t.Props[catalog.PropAllocation] = j.replicas.String()
	}
	if !j.keepDynamic && t.Props[catalog.PropDynamicEnable] != "" {
		t.Props[catalog.PropDynamicEnable] = "false"
	}
	t.MarkSynced()
	for _, p := range t.Partitions {
		if err := j.planNewPartition(t, p, t.Name); err != nil {
			return err
		}
	}
	if replaced != nil {
		moveIn(t, replaced)
	}
	j.stage(t)
	return nil
}

// moveIn puts a new table's replicas next to those of the one that it replaces.
func moveIn(t, replaced *catalog.Table) {
	t.Props[catalog.PropMedium] = replaced.Props[catalog.PropMedium]
	for _, p := range t.Partitions {
		old := replaced.Partition(p.Name, false)
		if old == nil {
			continue
		}
		p.Medium = old.Medium
		for _, ix := range t.Indexes {
			for bucket, tablet := range old.Tablets[replaced.Index(ix.Name).ID] {
				if replicas := p.Tablets[ix.ID][bucket].Replicas; len(replicas) == len(tablet.Replicas) {
					for i, r := range tablet.Replicas {
						replicas[i].Backend = r.Backend
					}
				}
			}
		}
	}
}

func (j *restoreJob) planView(local, view *catalog.Table) error {
	same := local != nil && local.Signature(nil) == view.Signature(nil)
	from, to := j.info.Database, j.db.Name
	if !j.cluster.old() {
		from, to = "`internal`.`"+from+"`.`", "`internal`.`"+to+"`.`"
	}
	view.Query = strings.ReplaceAll(view.Query, from, to)
	if local != nil && !same && !j.force && local.Signature(nil) != view.Signature(nil) {
		return refuse("View %s already exist but with different schema", local.Name)
	}
	if local == nil || j.atomic {
		view.ID, view.State = j.cluster.nextID(), catalog.Normal
		j.stage(view)
	}
	return nil
}

// stage gives a new table or view the name that it has while the restore runs.
func (j *restoreJob) stage(t *catalog.Table) {
	name := j.info.target(t.Name)
	if j.atomic {
		name = catalog.AtomicRestorePrefix + name
	}
	t.Rename(name)
	j.staged = append(j.staged, t)
}
