package plan

import (
	"cmp"
	"maps"

	"github.com/dorisync/dorisync/internal/doris"
)

// DynamicEnable is the property that has Doris add and drop a table's partitions by the calendar.
const DynamicEnable = "dynamic_partition.enable"

// suspended are the properties that a replicated table goes without, and gets back when it is promoted.
var suspended = []string{DynamicEnable, "colocate_with", "storage_policy", "dynamic_partition.storage_policy"}

// NoteSuspended remembers them from the source's definition, since the source may be gone by then.
func (s *State) NoteSuspended(t *Table, source doris.Definition) {
	found := map[string]string{}
	for _, key := range suspended {
		if value := source.Properties[key]; value != "" && (key != DynamicEnable || value == "true") {
			found[key] = value
		}
	}
	if !maps.Equal(found, t.Suspended) {
		t.Suspended = found
		s.touch(t)
	}
}

// Scheduled reports whether the source's dynamic partitioning is on for the table.
func (t *Table) Scheduled() bool { return cmp.Or(t.Dynamic, t.Suspended[DynamicEnable]) == "true" }
