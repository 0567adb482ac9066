package fe

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// addPartition makes a partition's tablets, and then adds it.
func (c *Cluster) addPartition(ctx context.Context, db *database, t *catalog.Table, def catalog.PartitionDef) error {
	present := func() bool { return def.IfNotExists && t.HasPartitionName(def.Name) }
	if err := t.CheckIdle(); err != nil || present() {
		return err
	}
	p, err := t.NewPartition(def)
	if err != nil {
		return err
	}
	indexes := indexIDs(t)
	if err := c.build(ctx, db, t, []*catalog.Partition{p}); err != nil {
		return err
	}
	_, conflict := t.NewPartition(def)
	if err := cmp.Or(c.checkUnchanged(db, t, indexes), conflict); err != nil {
		if c.erase(p); present() {
			return nil
		}
		return err
	}
	c.attach(db, t, p)
	return nil
}

func (c *Cluster) attach(db *database, t *catalog.Table, p *catalog.Partition) {
	t.Partitions = append(t.Partitions, p)
	payload := c.spelling().AddPartition(t, p)
	payload["dbId"] = db.ID
	c.record(db, t, wire.BinlogAddPartition, payload)
}

// growPartitions returns the automatic partitions for some rows, adding those that are missing.
func (c *Cluster) growPartitions(ctx context.Context, db *database, t *catalog.Table, keys []catalog.Key) (parts []*catalog.Partition, err error) {
	for _, key := range keys {
		def, err := t.AutoPartition(key)
		if def.IfNotExists = true; err == nil && !t.HasPartitionName(def.Name) {
			err = c.addPartition(ctx, db, t, def)
		}
		if err != nil {
			return nil, err
		}
		if p := t.Partition(def.Name, false); p != nil && !slices.Contains(parts, p) {
			parts = append(parts, p)
		}
	}
	return parts, nil
}

func (c *Cluster) scheduleAllPartitions() {
	for _, db := range c.sortedDatabases() {
		for _, t := range db.Tables() {
			c.schedulePartitions(c.term, db, t)
		}
	}
}

// schedulePartitions is one round of dynamic partitioning. What fails is left for the next.
func (c *Cluster) schedulePartitions(ctx context.Context, db *database, t *catalog.Table) {
	if !t.Dynamic() || t.CheckIdle() != nil {
		return
	}
	wanted, expired := t.DynamicPlan(time.Now())
	for _, p := range expired {
		c.dropPartition(db, t, p, false)
	}
	for _, def := range wanted {
		if err := c.addPartition(ctx, db, t, def); err != nil {
			c.config.Logger.Debug("dynamic partition not added", "table", t.Name, "partition", def.Name, "error", err)
		}
	}
}

func (a *alteration) checkManualPartitions(temp bool) error {
	switch t := a.table; {
	case !t.Partitioned() && !temp:
		return refuse("Alter table [%s] failed. Not a partitioned table", t.Name)
	case t.Dynamic() && !temp:
		return refuse("Cannot add/drop partition on a Dynamic Partition Table, Use command `ALTER TABLE %s SET "+
			"(\"dynamic_partition.enable\" = \"false\")` firstly.", t.Name)
	}
	return nil
}

func (a *alteration) addPartitions(c syntax.Clause) error {
	for _, def := range c.Partitions {
		if err := cmp.Or(catalog.CheckPartitionName(def.Name), a.checkManualPartitions(def.Temp)); err != nil {
			return err
		}
		if err := a.addPartition(a.ctx, a.db, a.table, def); err != nil {
			return err
		}
	}
	return nil
}

func (a *alteration) dropNamedPartition(c syntax.Clause) error {
	p, err := a.table.Partition(c.Name, c.Temp), a.checkManualPartitions(c.Temp)
	switch {
	case err != nil || p == nil && c.IfExists:
		return err
	case p == nil:
		return refuse("Error in list of partitions to %s", c.Name)
	case !c.Force && !c.Temp:
		if err := a.db.checkPublished("partition", p.Name, func(w write) bool { return w.partition == p }); err != nil {
			return err
		}
	}
	a.dropPartition(a.db, a.table, p, c.Force)
	return nil
}

func (c *Cluster) dropPartition(db *database, t *catalog.Table, p *catalog.Partition, force bool) {
	t.RemovePartitions(p)
	c.discard(&recycled{db: db, table: t, partition: p}, force || p.Temp)
	sql, recycleTime, version := "DROP PARTITION "+catalog.Quote(p.Name), time.Now().UnixMilli(), int64(0)
	if p.Temp {
		sql, recycleTime = strings.Replace(sql, "DROP", "DROP TEMPORARY", 1), -1
	}
	if force {
		sql, recycleTime = sql+" FORCE", -1
	}
	if loaded(p) && !p.Temp {
		t.Touch(time.Now())
		version = t.Version
	}
	c.recordWith(db, t, wire.BinlogDropPartition, fields{
		"dbId": db.ID, "tableId": t.ID, "pid": p.ID, "partitionName": p.Name, "isTempPartition": p.Temp, "forceDrop": force,
		"recycleTime": recycleTime, "sql": sql, "version": version, "versionTime": t.VersionTime.UnixMilli(),
	}, dropsPartitions([]*catalog.Partition{p}))
}

func (a *alteration) renamePartition(c syntax.Clause) error {
	t, p := a.table, a.table.Partition(c.Name, false)
	switch {
	case !t.Partitioned():
		return refuse("Table[%s] is single partitioned. no need to rename partition name.", t.Name)
	case c.Name == c.Arg:
		return refuse("Same partition name")
	case p == nil:
		return refuse("Partition[%s] does not exists", c.Name)
	case t.HasPartitionName(c.Arg):
		return refuse("Partition name[%s] is already used", c.Arg)
	}
	if err := catalog.CheckPartitionName(c.Arg); err != nil {
		return err
	}
	p.Name = c.Arg
	a.log(wire.BinlogRenamePartition, renamed(a.db, t, fields{"p": p.ID, "nP": c.Arg, "oP": c.Name}))
	return nil
}

func (a *alteration) replaceNamedPartitions(c syntax.Clause) error {
	old, err := namedPartitions(a.table, c.Names, false, "Partition[%s] does not exist")
	temps, tempErr := namedPartitions(a.table, c.Temps, true, "Temp partition[%s] does not exist")
	if err = cmp.Or(err, tempErr); err != nil {
		return err
	}
	return a.replacePartitions(a.db, a.table, old, temps, c)
}

// replacePartitions makes temporary partitions real, with the options of the clause.
func (c *Cluster) replacePartitions(db *database, t *catalog.Table, old, temps []*catalog.Partition, clause syntax.Clause) error {
	strict, keepNames := !strings.EqualFold(clause.Props["strict_range"], "false"), clause.Props.Bool("use_temp_partition_name")
	if err := t.CheckReplacement(old, temps, strict); err != nil {
		return err
	}
	t.Touch(time.Now())
	payload := fields{
		"dbId": db.ID, "dbName": db.Name, "tblId": t.ID, "tblName": t.Name, "partitions": partitionNames(old), "tempPartitions": partitionNames(temps),
		"strictRange": strict, "useTempPartitionName": keepNames, "force": clause.Force, "partitionIds": partitionIDs(old),
		"version": t.Version, "versionTime": t.VersionTime.UnixMilli(),
	}
	t.RemovePartitions(old...)
	for _, p := range old {
		c.discard(&recycled{db: db, table: t, partition: p}, clause.Force)
	}
	for i, p := range temps {
		if p.Temp = false; !keepNames && len(old) == len(temps) {
			p.Name = old[i].Name
		}
	}
	c.recordWith(db, t, wire.BinlogReplacePartitions, payload, dropsPartitions(old))
	return nil
}

// modifyPartitions is MODIFY PARTITION, and SET of an unpartitioned table's replicas.
func (a *alteration) modifyPartitions(c syntax.Clause) error {
	parts, err := namedPartitions(a.table, c.Names, false, "Partition[%s] does not exist in table["+strings.ReplaceAll(a.table.Name, "%", "%%")+"]")
	replicas, replicasErr := c.Props.Clone().TakeAllocation("")
	if err = cmp.Or(err, replicasErr, new(catalog.Partition).Set(c.Props), a.checkPolicy(c.Props[catalog.PropStoragePolicy])); err != nil {
		return err
	}
	if _, err := a.chooseBackends(replicas, ""); err != nil {
		return err
	}
	tableProps := catalog.Props{}
	if c.Verb == "SET" {
		tableProps[catalog.PropAllocation], a.table.Props[catalog.PropAllocation] = replicas.String(), replicas.String()
	}
	infos := catalog.Map(parts, func(p *catalog.Partition) fields {
		_ = p.Set(c.Props) // tried above
		a.rebalance(p)
		return fields{
			"dbId": a.db.ID, "tableId": a.table.ID, "partitionId": p.ID, "dataProperty": binlog.DataProperty(p), "isInMemory": false,
			"replicaAlloc": binlog.Allocation(replicas), "storagePolicy": c.Props[catalog.PropStoragePolicy], "tableProperties": tableProps,
		}
	})
	a.log(wire.BinlogModifyPartitions, fields{"infos": infos})
	return nil
}

// rebalance gives each tablet as many replicas as its partition asks for. A new one starts
// out lacking every version, so that it is cloned.
func (c *Cluster) rebalance(p *catalog.Partition) {
	for _, tablets := range p.Tablets {
		for _, tablet := range tablets {
			tablet.Replicas = tablet.Replicas[:min(len(tablet.Replicas), p.Replicas.Total())]
			for _, b := range c.liveBackends() {
				if len(tablet.Replicas) < p.Replicas.Total() && !slices.ContainsFunc(tablet.Replicas, func(r *catalog.Replica) bool { return r.Backend == b.id }) {
					r := &catalog.Replica{ID: c.nextID(), Backend: b.id, Version: -1, LastFailed: p.Visible}
					tablet.Replicas, c.damaged[r] = append(tablet.Replicas, r), c.tablets[tablet.ID]
				}
			}
		}
	}
}

func (s *stmt) setPartitionVersion() error {
	_, t, err := s.target()
	if err != nil {
		return err
	}
	p := catalog.Find(t.Partitions, func(p *catalog.Partition) bool { return p.ID == s.Props.Int("partition_id") })
	if p == nil {
		return refuse("Failed to set partition visible version. Partition %s not exists.", s.Props["partition_id"])
	}
	p.Visible, p.Committed = s.Props.Int("visible_version"), s.Props.Int("visible_version")
	return nil
}
