package catalog

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DynamicPrefix opens the names of the dynamic partitioning properties.
const DynamicPrefix = "dynamic_partition."

// PropDynamicEnable switches dynamic partitioning.
const PropDynamicEnable = DynamicPrefix + "enable"

const noDynamicStart = "-2147483648"

// dynamicProps are in the order of SHOW CREATE TABLE, with their defaults.
var dynamicProps = [][2]string{
	{"enable", "true"}, {"time_unit"}, {"time_zone", "Etc/UTC"}, {"start", noDynamicStart}, {"end"}, {"prefix"},
	{"replication_allocation"}, {"buckets"}, {"create_history_partition", "false"}, {"history_partition_num", "-1"},
	{"hot_partition_num"}, {"reserved_history_periods", "NULL"}, {"storage_policy"}, {"storage_medium"},
	{"start_day_of_week"}, {"start_day_of_month"},
}

// Dynamic reports whether the scheduler owns the table's partitions.
func (t *Table) Dynamic() bool { return t.Props.Bool(PropDynamicEnable) && !t.Props.Bool(PropSynced) }

// TakeDynamic removes the dynamic partitioning properties from given, and returns them
// checked. If the table had none so far, it adds the defaults.
func (t *Table) TakeDynamic(given Props) (Props, error) {
	taken := Props{}
	if replicas, err := given.TakeAllocation(DynamicPrefix); err != nil {
		return nil, err
	} else if replicas != nil {
		taken[DynamicPrefix+"replication_allocation"] = replicas.String()
	}
	for _, prop := range dynamicProps {
		if value, ok := given.Take(DynamicPrefix + prop[0]); ok {
			taken[DynamicPrefix+prop[0]] = value
		}
	}
	if len(taken) == 0 || t.Props[PropDynamicEnable] != "" {
		return taken, nil
	}
	if t.Partitioning.Kind != Range || len(t.Partitioning.Columns) != 1 {
		return nil, Refuse("Dynamic partition only support single-column range partition")
	}
	for _, name := range []string{"time_unit", "prefix", "end"} {
		if taken[DynamicPrefix+name] == "" {
			return nil, Refuse("Must assign %s%s properties", DynamicPrefix, name)
		}
	}
	if unit := taken[DynamicPrefix+"time_unit"]; dynamicLayouts[strings.ToLower(unit)] == "" {
		return nil, Refuse("Unsupported time unit %s. Expect HOUR/DAY/WEEK/MONTH/YEAR.", unit)
	}
	for _, prop := range append([][2]string{{"buckets", strconv.Itoa(t.Distribution.Buckets)}}, dynamicProps...) {
		if key := DynamicPrefix + prop[0]; taken[key] == "" && prop[1] != "" {
			taken[key] = prop[1]
		}
	}
	return taken, nil
}

var dynamicLayouts = map[string]string{"hour": "2006010215", "day": "20060102", "week": "2006_", "month": "200601", "year": "2006"}

// DynamicPlan returns the partitions that the table should have now, and those that expired.
func (t *Table) DynamicPlan(now time.Time) (wanted []PartitionDef, expired []*Partition) {
	number := func(name string) int { return int(t.Props.Int(DynamicPrefix + name)) }
	unit := strings.ToLower(t.Props[DynamicPrefix+"time_unit"])
	today, first := Truncate(now.UTC(), unit), 0
	if t.Props[DynamicPrefix+"start"] != noDynamicStart {
		keys, oldest := t.PartitionKeys(), Period(Advance(today, number("start"), unit), unit).Lower
		expired = Filter(t.Select(false), func(p *Partition) bool { return keys[0].IsTime() && keys.Compare(p.Upper, oldest) <= 0 })
		if t.Props.Bool(DynamicPrefix + "create_history_partition") {
			first = number("start")
		}
	}
	if n := number("history_partition_num"); n > 0 && t.Props.Bool(DynamicPrefix+"create_history_partition") {
		first = max(number("start"), -n)
	}
	props := Props{}
	for _, name := range []string{"replication_allocation", PropMedium} {
		if value := t.Props[DynamicPrefix+name]; value != "" {
			props[name] = value
		}
	}
	for i := first; i <= number("end"); i++ {
		start := Advance(today, i, unit)
		name := t.Props[DynamicPrefix+"prefix"] + start.Format(dynamicLayouts[unit])
		if _, week := start.ISOWeek(); unit == "week" {
			name += fmt.Sprintf("%02d", week)
		}
		wanted = append(wanted, PartitionDef{
			Name: name, IfNotExists: true, Bounds: Period(start, unit), Props: props,
			Distribution: &Distribution{Columns: t.Distribution.Columns, Buckets: number("buckets")},
		})
	}
	return wanted, expired
}
