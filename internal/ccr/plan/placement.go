package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// placement are the properties that a Placer governs.
var placement = []string{"replication_num", "replication_allocation", "min_load_replica_num", "storage_medium", "hot_partition_num"}

// Placer applies a job's rules for replicas and storage media, alike to copies and to DDL.
type Placer struct {
	allocation string
	rule       job.Medium
	media      map[string]int
}

// NewPlacer takes the count of the target's BEs by the media that they have, if known.
func NewPlacer(spec job.Spec, media map[string]int) Placer {
	return Placer{allocation: spec.Allocation(), rule: spec.WithDefaults().Medium, media: media}
}

// Medium returns the target's medium, HDD or SSD, for data that has the given one at the source.
func (p Placer) Medium(source string) string {
	source = strings.ToUpper(source)
	other := map[string]string{"HDD": "SSD", "SSD": "HDD"}[source]
	switch {
	case p.rule == job.MediumHDD || p.rule == job.MediumSSD:
		return strings.ToUpper(string(p.rule))
	case p.rule == job.MediumAdaptive && p.media[source] == 0 && p.media[other] > 0:
		return other
	}
	return source
}

// place rewrites a table's properties.
func (p Placer) place(properties map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		value := properties[key]
		switch base := baseKey(key); {
		case p.allocation != "" && (base == "replication_num" || base == "replication_allocation"):
			delete(properties, key)
			properties[strings.TrimSuffix(key, base)+"replication_allocation"] = p.allocation
		case p.allocation != "" && base == "min_load_replica_num":
			properties[key] = "-1" // the source's may exceed our replicas
		case base == "storage_medium" && value != "":
			properties[key] = strings.ToLower(p.Medium(value))
		case base == "hot_partition_num" && p.Medium("SSD") != "SSD":
			properties[key] = "0"
		}
	}
}

func (p Placer) placePartition(source binlog.Placement) map[string]string {
	properties := map[string]string{}
	if allocation := string(source.Replicas.Allocation); allocation != "" {
		properties["replication_allocation"] = cmp.Or(p.allocation, allocation)
	}
	if source.Data.Medium != "" {
		properties["storage_medium"] = p.Medium(source.Data.Medium)
	}
	return properties
}

// AfterRestore returns the statements that finish placing a restored table. A restore
// puts every partition on HDD, and leaves the defaults for future ones as the source's.
// media has the source's medium by partition name, where it matters.
func (p Placer) AfterRestore(database string, restored Observed, media map[string]string) (statements []string) {
	alter := "ALTER TABLE " + doris.Name(database, restored.Meta.Name)
	var onSSD []string
	for _, partition := range restored.Meta.Partitions {
		source := media[partition.Name]
		if partition.Range == "" { // it has been renamed along with its table
			source = first(slices.Collect(maps.Values(media)))
		}
		if p.Medium(cmp.Or(source, "HDD")) == "SSD" {
			onSSD = append(onSSD, partition.Name)
		}
	}
	if onSSD != nil {
		statements = append(statements, fmt.Sprintf(`%s MODIFY PARTITION (%s) SET ("storage_medium" = "SSD")`, alter, doris.Names(onSSD)))
	}
	placed := maps.Clone(restored.Definition.Properties)
	p.place(placed)
	for _, key := range slices.Sorted(maps.Keys(placed)) {
		if key != "replication_allocation" && !strings.EqualFold(placed[key], restored.Definition.Properties[key]) {
			statements = append(statements, alter+" SET "+doris.Properties(map[string]string{key: placed[key]}))
		}
	}
	return statements
}
