package cutover

import (
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// A setting is one property of a table. Doris takes one at a time.
type setting struct {
	table, key, value string
	// optional marks one that depends on what else the cluster has, such as a storage policy.
	optional bool
}

func (s setting) statement(database string) string {
	return "ALTER TABLE " + doris.Name(database, s.table) + " SET " + doris.Properties(map[string]string{s.key: s.value})
}

// promotion returns the settings for the target's tables, under the names that they have by now.
func promotion(state *plan.State, target *doris.Catalog) (settings []setting) {
	for _, t := range state.Sorted() {
		if t.Target == nil || target.Tables[t.Target.ID] == nil {
			continue
		}
		name := target.Tables[t.Target.ID].Name
		settings = append(settings, setting{table: name, key: "is_being_synced", value: "false"})
		for _, key := range slices.Sorted(maps.Keys(t.Suspended)) {
			if key != plan.DynamicEnable {
				settings = append(settings, setting{name, key, t.Suspended[key], true})
			}
		}
		if t.Scheduled() {
			settings = append(settings, setting{table: name, key: plan.DynamicEnable, value: "true"})
		}
	}
	return settings
}

// stopCalendar returns the settings that keep the old source from adding and dropping partitions
// by itself. Unlike is_being_synced, they take no time for each partition.
func stopCalendar(state *plan.State, source *doris.Catalog) (settings []setting) {
	for _, t := range state.Sorted() {
		if meta := source.Tables[t.ID]; t.Target != nil && meta != nil && t.Scheduled() {
			settings = append(settings, setting{table: meta.Name, key: plan.DynamicEnable, value: "false"})
		}
	}
	return settings
}

// demotion returns all the settings for the old source's tables.
func demotion(state *plan.State, source *doris.Catalog) []setting {
	settings := stopCalendar(state, source)
	for _, t := range state.Sorted() {
		if meta := source.Tables[t.ID]; t.Target != nil && meta != nil {
			settings = append(settings, setting{table: meta.Name, key: "is_being_synced", value: "true"})
		}
	}
	return settings
}

// reverseSpec returns the spec for the way back. Each side keeps its account and its host mapping.
// Where the job has placed replicas its own way, the reverse job places them as most of the old
// source's tables have them, of which sources are the definitions.
func reverseSpec(spec job.Spec, name string, state *plan.State, sources map[int64]doris.Definition) job.Spec {
	back := spec
	back.Name, back.Source, back.Target = name, spec.Target, spec.Source
	if spec.IsTableJob() {
		back.Target.Table = state.SourceName()
	}
	// It finds its tables in place, and whatever else the old source has is not its to displace.
	back.AllowTableExists, back.CleanTarget = false, false
	back.Delay, back.StopAt = 0, job.StopAt{} // it has to catch up, for the switchover back
	// The rates were chosen for the other cluster.
	back.MaxRowsPerSecond, back.MaxLoadsPerSecond = 0, 0
	back.ReplicationNum, back.ReplicationAllocation = 0, ""
	if spec.Allocation() != "" {
		back.ReplicationAllocation = commonest(state, sources, "replication_allocation")
	}
	if spec.Medium == job.MediumHDD || spec.Medium == job.MediumSSD {
		back.Medium = job.Medium(commonest(state, sources, "storage_medium"))
	}
	return back
}

func commonest(state *plan.State, sources map[int64]doris.Definition, key string) (most string) {
	counts := map[string]int{}
	for _, t := range state.Sorted() {
		if value := sources[t.ID].Properties[key]; t.Wanted && value != "" {
			if counts[value]++; counts[value] > counts[most] {
				most = value
			}
		}
	}
	return most
}
