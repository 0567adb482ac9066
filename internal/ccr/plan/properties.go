package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

const binlogOffCause = `the source does not log this table; run ALTER TABLE ... SET ("binlog.enable" = "true") there`

// baseKey is a property's key without the prefix for defaults or for dynamic partitions.
func baseKey(key string) string {
	return strings.TrimPrefix(strings.TrimPrefix(key, "default."), "dynamic_partition.")
}

// withheld are the properties that are never replayed: they are about the source cluster,
// or would end the replication.
var withheld = []string{"is_being_synced", "colocate_with", "storage_policy", "storage_cooldown_time", "light_schema_change", "binlog.enable"}

// modifyProperties sends one statement a property, as Doris demands, but for the binlog's
// and the dynamic partitions', which go in a group each.
func (a *alteration) modifyProperties(c *binlog.ModifyProperties) {
	if c.Properties["binlog.enable"] == "false" {
		a.halt(a.table, HoldBinlogOff, binlogOffCause)
		return
	}
	properties := maps.Clone(c.Properties)
	maps.DeleteFunc(properties, func(key, _ string) bool { return slices.Contains(withheld, baseKey(key)) })
	a.place(properties)

	groups := map[string]map[string]string{}
	for key, value := range properties {
		group := key
		if prefix, _, _ := strings.Cut(key, "."); prefix == "binlog" || prefix == "dynamic_partition" {
			group = prefix
		}
		if groups[group] == nil {
			groups[group] = map[string]string{}
		}
		groups[group][key] = value
	}
	if dynamic := groups["dynamic_partition"]; dynamic != nil {
		a.holdDynamic(dynamic)
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		step := a.alter("SET %s", doris.Properties(groups[group]))
		if slices.Contains(placement, baseKey(group)) {
			step.OnRefusal = Ignore
		}
	}
}

// holdDynamic keeps the target from scheduling partitions of its own, and remembers the
// source's setting for the day that the job is desynced.
func (a *alteration) holdDynamic(properties map[string]string) {
	if on, err := strconv.ParseBool(properties[DynamicEnable]); err == nil {
		a.table.Dynamic = strconv.FormatBool(on)
		a.touch(a.table)
	} else if a.table.Dynamic == "" {
		return
	}
	properties[DynamicEnable] = "false"
}
