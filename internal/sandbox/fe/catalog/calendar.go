package catalog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// Truncate rounds a time down to the start of a unit such as "month".
func Truncate(t time.Time, unit string) time.Time {
	y, m, d := t.Date()
	switch strings.ToLower(unit) {
	case "year":
		m, d = 1, 1
	case "quarter":
		m, d = (m-1)/3*3+1, 1
	case "month":
		d = 1
	case "week":
		d -= (int(t.Weekday()) + 6) % 7
	case "day":
	default:
		return t.Truncate(clockUnit(unit))
	}
	return time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
}

// Advance adds n units to a time.
func Advance(t time.Time, n int, unit string) time.Time {
	switch strings.ToLower(unit) {
	case "year":
		return t.AddDate(n, 0, 0)
	case "quarter":
		return t.AddDate(0, 3*n, 0)
	case "month":
		return t.AddDate(0, n, 0)
	case "week":
		return t.AddDate(0, 0, 7*n)
	case "day":
		return t.AddDate(0, 0, n)
	default:
		return t.Add(time.Duration(n) * clockUnit(unit))
	}
}

func clockUnit(unit string) time.Duration {
	return cmp.Or(map[string]time.Duration{"hour": time.Hour, "minute": time.Minute}[strings.ToLower(unit)], time.Second)
}

// Period is the range of one unit that starts at the given time.
func Period(start time.Time, unit string) Bounds {
	return Bounds{
		Lower: Key{{Text: start.Format(time.DateTime)}},
		Upper: Key{{Text: Advance(start, 1, unit).Format(time.DateTime)}},
	}
}

// AutoPartition defines the partition that Doris makes for a row that fits no other.
func (t *Table) AutoPartition(key Key) (PartitionDef, error) {
	if t.Partitioning.Kind == Range {
		at, ok := ParseTime(key[0].Text)
		if !ok {
			return PartitionDef{}, Refuse("date literal [%s] is invalid", key[0])
		}
		start := Truncate(at, t.Partitioning.Unit)
		return PartitionDef{Name: start.Format("p20060102150405"), Bounds: Period(start, t.Partitioning.Unit)}, nil
	}
	name := "p" + Join(key, "", func(v Value) string {
		if v.Null {
			return "X"
		}
		return nameSafe(v.Text) + strconv.Itoa(len(utf16.Encode([]rune(v.Text))))
	})
	if len(name) > 50 {
		return PartitionDef{}, Refuse("Partition name's length is over limit of 50. abort to create.")
	}
	return PartitionDef{Name: name, Bounds: Bounds{In: []Key{key}}}, nil
}

func nameSafe(text string) string {
	var name strings.Builder
	if strings.HasPrefix(text, "-") {
		name.WriteByte('_')
	}
	for _, r := range text {
		if '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			name.WriteRune(r)
		} else {
			fmt.Fprintf(&name, "%x", r)
		}
	}
	return name.String()
}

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
