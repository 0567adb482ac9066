package fe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// setProps is ALTER TABLE SET. The property decides what kind of change that is.
func (a *alteration) setProps(c syntax.Clause) error {
	keys := slices.Sorted(maps.Keys(c.Props))
	all := func(prefix string) bool {
		return strings.HasPrefix(keys[0], prefix) && strings.HasPrefix(keys[len(keys)-1], prefix)
	}
	switch key := keys[0]; {
	case all(catalog.DynamicPrefix):
		return a.setDynamic(c.Props.Clone())
	case all("binlog."):
		return a.setBinlog(c.Props)
	case len(keys) > 1:
		return refuse("Can only set one table property(without dynamic partition && binlog) at a time")
	case catalog.RewritesData(c.Props):
		change := a.table.NewChange(a.rules())
		if err := cmp.Or(a.checkNoTempPartitions(), change.SetProps(c.Props)); err != nil {
			return err
		}
		return a.apply(change)
	case key == catalog.PropColocate:
		return a.colocate(c.Props[key])
	case key == catalog.PropLightChange:
		return a.enableLightChange(c.Props.Bool(key))
	case key == "distribution_type":
		return a.randomize(c.Props[key])
	case key == "replication_num" || key == "replication_allocation":
		return a.setReplicas(c)
	case key == "default.replication_num" || key == catalog.PropAllocation:
		return a.setDefaultReplicas(c.Props.Clone())
	default:
		return a.setStored(c.Props)
	}
}

// store sets properties that have been checked, and records them.
func (a *alteration) store(props catalog.Props) error {
	t, merged := a.table, a.table.Props.Clone()
	maps.Copy(merged, props)
	if err := merged.CheckQuorum(); err != nil {
		return err
	}
	t.Props = merged
	list := props.Render(",", func(key, value string) string { return catalog.Assignment(key, value) + " " })
	a.log(wire.BinlogModifyTableProperty, fields{
		"dbId": a.db.ID, "tableId": t.ID, "tableName": t.Name, "properties": props, "sql": "SET (" + list + ")",
	})
	return nil
}

func (a *alteration) setDynamic(given catalog.Props) error {
	props, err := a.table.TakeDynamic(given)
	if err = cmp.Or(err, given.CheckNoneLeft(), a.checkPolicy(props[catalog.DynamicPrefix+catalog.PropStoragePolicy])); err != nil {
		return err
	}
	return a.store(props)
}

func (a *alteration) setBinlog(given catalog.Props) error {
	parsed, err := catalog.ParseAltered(given)
	props := a.table.Props.Binlog()
	switch maps.Copy(props, parsed); {
	case err != nil || maps.Equal(props, a.table.Props.Binlog()):
		return err
	case a.db.Props.Bool(catalog.PropBinlog) && !props.Bool(catalog.PropBinlog):
		return refuse("db binlog is enable, but table binlog is disable")
	}
	if err := a.updateTablets(&agent.BinlogConfig{Enable: props.Bool(catalog.PropBinlog)}); err != nil {
		return err
	}
	return a.store(props)
}

func (a *alteration) setStored(given catalog.Props) error {
	t := a.table
	props, err := catalog.ParseAltered(given)
	if err = cmp.Or(err, t.CheckAltered(props), a.checkPolicy(props[catalog.PropStoragePolicy])); err != nil {
		return err
	}
	if props[catalog.PropMinLoadReplicas] == "" {
		if err := a.updateTablets(nil); err != nil {
			return err
		}
	}
	if policy, ok := props[catalog.PropStoragePolicy]; ok {
		for _, p := range t.Partitions {
			p.Policy = policy
		}
	}
	return a.store(props)
}

// updateTablets waits until each replica has taken the table's new settings. A sandbox BE
// keeps only those of the binlog.
func (a *alteration) updateTablets(config *agent.BinlogConfig) error {
	byBackend := map[int64][]agent.TabletMetaInfo{}
	for _, p := range a.table.Select(false) {
		for tablet, r := range allReplicas(p) {
			byBackend[r.Backend] = append(byBackend[r.Backend], agent.TabletMetaInfo{TabletID: tablet.ID, Binlog: config})
		}
	}
	b := a.newBatch()
	for id, tablets := range byBackend {
		b.require(id, agent.Task{Type: agent.TaskUpdateMeta, UpdateMeta: &agent.UpdateMetaRequest{Tablets: tablets}})
	}
	if err := b.wait(a.ctx); err != nil {
		return refuse("Failed to update partition[%s]. tablet meta. Error: %v", a.table.Name, err)
	}
	if !a.exists(a.db, a.table) {
		return refuse("Unknown table '%s'", a.table.Name)
	}
	return nil
}

func (a *alteration) setReplicas(c syntax.Clause) error {
	if a.table.Partitioned() {
		return refuse("This is a partitioned table, you should specify partitions with MODIFY PARTITION clause. If you want to set " +
			"default replication number, please use 'default.replication_num' instead of 'replication_num' to escape misleading.")
	}
	return a.modifyPartitions(c)
}

func (a *alteration) setDefaultReplicas(given catalog.Props) error {
	replicas, err := given.TakeAllocation("default.")
	if err != nil {
		return err
	}
	if _, err := a.chooseBackends(replicas, ""); err != nil {
		return err
	}
	return a.store(catalog.Props{catalog.PropAllocation: replicas.String()})
}

func (a *alteration) colocate(group string) error {
	if err := a.checkColocation(a.db, a.table, group); err != nil {
		return err
	}
	a.table.Colocate = group
	a.journal()
	return nil
}

func (a *alteration) enableLightChange(on bool) error {
	switch t := a.table; {
	case on == t.Props.Bool(catalog.PropLightChange):
		return refuse("Table %s has already support light_schema_change=%t", t.Name, on)
	case !on:
		return refuse("Can not alter light_schema_change from true to false currently")
	}
	a.table.NumberColumns()
	a.journal()
	return nil
}

func (a *alteration) randomize(kind string) error {
	if !strings.EqualFold(kind, "random") {
		return refuse("Can only change distribution type from HASH to RANDOM")
	}
	if err := a.table.DistributeRandomly(); err != nil {
		return err
	}
	a.log(wire.BinlogModifyDistributionType, renamed(a.db, a.table, fields{"oT": nil, "oR": nil, "oP": nil}))
	return nil
}

// modifyBuckets sets the bucket count of future partitions. As in Doris, AUTO only sets it to the default.
func (a *alteration) modifyBuckets(c syntax.Clause) error {
	t, d := a.table, *c.Distribution
	switch {
	case t.Colocate != "":
		return refuse("Cannot change default bucket number of colocate table.")
	case !t.Partitioned():
		return refuse("Only support change partitioned table's distribution.")
	case d.Kind() != t.Distribution.Kind():
		return refuse("Cannot change distribution type when modify default distribution bucket num")
	case len(d.Columns) == 0:
		return refuse("not implemented")
	}
	if err := t.CheckDistribution(d); err != nil {
		return err
	}
	t.Distribution.Buckets = d.Buckets
	a.log(wire.BinlogModifyBucketNum, fields{
		"dbId": a.db.ID, "tableId": t.ID, "type": d.Kind(), "autoBucket": d.Auto, "bucketNum": d.Buckets,
		"columnsName": catalog.Join(t.Distribution.Columns, ", ", catalog.Quote),
	})
	return nil
}
