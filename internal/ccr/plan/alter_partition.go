package plan

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Only the bounds are taken from the record's SQL, which lacks buckets and placement.
var partitionBounds = regexp.MustCompile(`(?s)^ADD (?:TEMPORARY )?PARTITION \x60.*?\x60 *(.*?) *(?:\("version_info" = "\d+"\))?;?$`)

func temporary(temp bool) string {
	if temp {
		return "TEMPORARY "
	}
	return ""
}

func (a *alteration) addPartition(c *binlog.AddPartition) error {
	p := c.Partition
	bounds := partitionBounds.FindStringSubmatch(c.SQL)
	if bounds == nil {
		return fmt.Errorf("the record that adds partition %s has an unknown form", p.Name)
	}
	if !a.mirror.partitioned() {
		bounds[1] = ""
	}
	by := "RANDOM"
	if p.Distribution.Type == "HASH" {
		var columns []string
		for _, column := range p.Distribution.Columns {
			columns = append(columns, column.Name)
		}
		by = "HASH(" + doris.Names(columns) + ")"
	}
	clause := strings.TrimSpace(doris.Name(p.Name) + " " + bounds[1])
	step := a.alter("ADD %sPARTITION %s DISTRIBUTED BY %s BUCKETS %d", temporary(c.Temp), clause, by, p.Distribution.Buckets)
	if placed := a.placePartition(c.Placement); len(placed) > 0 {
		step.SQL += " PROPERTIES " + doris.Properties(placed) // Doris ignores those that follow the bounds
	}
	step.Added = &Partition{SourceID: p.ID, Name: p.Name, Temp: c.Temp}
	return nil
}

// dropPartition passes over a partition that the copy never had.
func (a *alteration) dropPartition(c *binlog.DropPartition) {
	if p := a.mirror.partition(c.Name, c.Temp); p != nil {
		a.alter("DROP %sPARTITION %s", temporary(c.Temp), doris.Name(p.Name))
	}
}

func (a *alteration) renamePartition(c *binlog.RenamePartition) error {
	if c.Old == "" {
		return errors.New("the source renamed a partition, and its record does not say which")
	}
	a.alter("RENAME PARTITION %s %s", doris.Name(c.Old), doris.Name(c.New))
	return nil
}

// partitions finds the target's partitions for names at the source.
func (a *alteration) partitions(names []string, temp bool) (found []*Partition, err error) {
	for _, name := range names {
		p := a.mirror.partition(name, temp)
		if p == nil {
			return nil, fmt.Errorf("the source changed %spartition %s, which the copy lacks", strings.ToLower(temporary(temp)), name)
		}
		found = append(found, p)
	}
	return found, nil
}

func namesAndIDs(partitions []*Partition) (list string, ids []int64) {
	var names []string
	for _, p := range partitions {
		names, ids = append(names, p.Name), append(ids, p.ID)
	}
	return doris.Names(names), ids
}

func (a *alteration) replacePartitions(c *binlog.ReplacePartitions) error {
	old, err := a.partitions(c.Old, false)
	if err != nil {
		return err
	}
	temp, err := a.partitions(c.Temp, true)
	if err != nil {
		return err
	}
	// A hollow partition would show its readers no rows. The old one can stand in for it
	// until the next overwrite, if that changes no name, range or bucket count.
	var hollow []*Partition
	if !c.KeepNames && slices.EqualFunc(old, temp, func(o, t *Partition) bool { return o.Range == t.Range }) {
		for i := len(temp) - 1; i >= 0; i-- {
			if temp[i].Hollow && temp[i].Buckets == old[i].Buckets {
				old[i].SourceID, hollow = temp[i].SourceID, append(hollow, temp[i])
				a.miss(a.table, old[i], a.Position+1)
				old, temp = slices.Delete(old, i, i+1), slices.Delete(temp, i, i+1)
				a.touch(a.table)
			}
		}
	}
	for _, p := range temp {
		if p.Hollow {
			a.miss(a.table, p, a.Position+1)
		}
	}
	if len(temp) > 0 {
		oldNames, _ := namesAndIDs(old)
		tempNames, ids := namesAndIDs(temp)
		properties := map[string]string{"strict_range": fmt.Sprint(c.StrictRange), "use_temp_partition_name": fmt.Sprint(c.KeepNames)}
		a.alter("REPLACE PARTITION (%s) WITH TEMPORARY PARTITION (%s) PROPERTIES %s", oldNames, tempNames, doris.Properties(properties)).Promoted = ids
	}
	for _, p := range hollow {
		a.alter("DROP TEMPORARY PARTITION %s", doris.Name(p.Name))
	}
	return nil
}

func (a *alteration) truncate(c *binlog.Truncate) error {
	sql := "TRUNCATE TABLE " + a.quoted(a.mirror.Name)
	if c.Whole || !a.mirror.partitioned() {
		a.run(sql).Emptied = slices.Sorted(maps.Keys(a.mirror.Partitions))
		return nil
	}
	partitions, err := a.partitions(c.Partitions(), false)
	names, ids := namesAndIDs(partitions)
	a.run(sql + " PARTITIONS (" + names + ")").Emptied = ids
	return err
}

// modifyPartitions follows the source's placement as far as the job's own rules let it.
// Rows do not depend on it, so a refusal is only noted.
func (a *alteration) modifyPartitions(c *binlog.ModifyPartitions) {
	var now []wire.PartitionMeta
	if t := a.source.Tables[a.table.ID]; t != nil {
		now = t.Partitions
	}
	for _, modified := range c.Partitions {
		at := slices.IndexFunc(now, func(p wire.PartitionMeta) bool { return p.ID == modified.ID })
		properties := a.placePartition(modified.Placement)
		for _, p := range a.mirror.Partitions {
			same := p.SourceID == modified.ID || (p.SourceID == 0 && at >= 0 && p.Range == now[at].Range)
			if same && len(properties) > 0 {
				a.alter("MODIFY %sPARTITION %s SET %s", temporary(p.Temp), doris.Name(p.Name), doris.Properties(properties)).OnRefusal = Ignore
			}
		}
	}
}
