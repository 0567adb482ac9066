package plan

import (
	"errors"
	"fmt"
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
	var properties string
	if placed := a.placePartition(c.Placement); len(placed) > 0 {
		properties = doris.Properties(placed)
	}
	clause := strings.Join(slices.DeleteFunc([]string{doris.Name(p.Name), bounds[1], properties}, func(s string) bool { return s == "" }), " ")
	step := a.alter("ADD %sPARTITION %s DISTRIBUTED BY %s BUCKETS %d", temporary(c.Temp), clause, by, p.Distribution.Buckets)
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
func (a *alteration) partitions(names []string, temp bool) (found []string, ids []int64, err error) {
	for _, name := range names {
		p := a.mirror.partition(name, temp)
		if p == nil {
			return nil, nil, fmt.Errorf("the source changed %spartition %s, which the copy lacks", strings.ToLower(temporary(temp)), name)
		}
		found, ids = append(found, p.Name), append(ids, p.ID)
	}
	return found, ids, nil
}

func (a *alteration) replacePartitions(c *binlog.ReplacePartitions) error {
	old, _, err := a.partitions(c.Old, false)
	if err != nil {
		return err
	}
	temp, ids, err := a.partitions(c.Temp, true)
	if err != nil {
		return err
	}
	properties := map[string]string{"strict_range": fmt.Sprint(c.StrictRange), "use_temp_partition_name": fmt.Sprint(c.KeepNames)}
	step := a.alter("REPLACE PARTITION (%s) WITH TEMPORARY PARTITION (%s) PROPERTIES %s", doris.Names(old), doris.Names(temp), doris.Properties(properties))
	step.Promoted = ids
	return nil
}

func (a *alteration) truncate(c *binlog.Truncate) error {
	sql := "TRUNCATE TABLE " + a.quoted(a.mirror.Name)
	if c.Whole || !a.mirror.partitioned() {
		step := a.run(sql)
		for id := range a.mirror.Partitions {
			step.Emptied = append(step.Emptied, id)
		}
		return nil
	}
	names, ids, err := a.partitions(c.Partitions(), false)
	a.run(sql + " PARTITIONS (" + doris.Names(names) + ")").Emptied = ids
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
