package binlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// AddPartition is a new partition, whoever made it.
type AddPartition struct {
	SQL       string    `json:"sql"`
	Temp      bool      `json:"isTempPartition"`
	Partition Partition `json:"partition"`
	Placement
}

// Partition is the part of the FE's partition object that SQL leaves out.
type Partition struct {
	ID           int64
	Name         string
	Distribution Distribution
}

// Distribution says how a partition's rows spread over buckets.
type Distribution struct {
	Type    string   `json:"type"` // HASH or RANDOM
	Buckets int      `json:"bucketNum"`
	Columns []Column `json:"distributionColumns"`
}

// UnmarshalJSON accepts the short keys of Doris 3 and the long ones before it.
func (p *Partition) UnmarshalJSON(data []byte) error {
	var keys struct {
		ID       int64        `json:"id"`
		Name     string       `json:"nm"`
		LongName string       `json:"name"`
		Dist     Distribution `json:"di"`
		LongDist Distribution `json:"distributionInfo"`
	}
	err := json.Unmarshal(data, &keys)
	if keys.Dist.Type == "" {
		keys.Dist = keys.LongDist
	}
	*p = Partition{ID: keys.ID, Name: cmp.Or(keys.Name, keys.LongName), Distribution: keys.Dist}
	return err
}

// Placement says where a partition's replicas live.
type Placement struct {
	Data struct {
		Medium string `json:"storageMedium"`
	} `json:"dataProperty"`
	Replicas struct {
		Allocation Allocation `json:"allocMap"`
	} `json:"replicaAlloc"`
}

// Allocation is a replica allocation as DDL spells it, or empty if the record has none.
type Allocation string

// UnmarshalJSON reads a list of [tag, count] pairs, which is {} when empty.
func (a *Allocation) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return nil
	}
	var pairs [][2]json.RawMessage
	if err := json.Unmarshal(data, &pairs); err != nil {
		return err
	}
	var parts []string
	for _, pair := range pairs {
		var tag struct{ Type, Value string }
		if err := json.Unmarshal(pair[0], &tag); err != nil {
			return err
		}
		parts = append(parts, fmt.Sprintf("tag.%s.%s: %s", tag.Type, tag.Value, pair[1]))
	}
	slices.Sort(parts)
	*a = Allocation(strings.Join(parts, ", "))
	return nil
}

// DropPartition is the end of a partition.
type DropPartition struct {
	Name string `json:"partitionName"`
	Temp bool   `json:"isTempPartition"`
}

// RenamePartition gives a partition another name. Older versions lack Old.
type RenamePartition struct {
	Old string `json:"oP"`
	New string `json:"nP"`
}

// ModifyPartitions moves partitions' replicas.
type ModifyPartitions struct {
	Partitions []struct {
		ID int64 `json:"partitionId"`
		Placement
	} `json:"infos"`
}

// ReplacePartitions puts temporary partitions in the place of real ones, as INSERT
// OVERWRITE does at its end.
type ReplacePartitions struct {
	Old         []string `json:"partitions"`
	Temp        []string `json:"tempPartitions"`
	StrictRange bool     `json:"strictRange"`
	KeepNames   bool     `json:"useTempPartitionName"`
}

// Truncate replaces partitions with empty ones, whose ids are in no record.
type Truncate struct {
	Whole bool `json:"isEntireTable"`
	// Old names the replaced partitions by id. Older versions have only SQL.
	Old map[int64]string `json:"op"`
	SQL string           `json:"rawSql"`
}

// Partitions names the truncated partitions. It is meant for a record that is not Whole.
func (t *Truncate) Partitions() []string {
	var names []string
	if _, list, ok := strings.Cut(t.SQL, "("); ok {
		list, _, _ = strings.Cut(list, ")")
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.Trim(name, " `"))
		}
		return names
	}
	for _, name := range t.Old {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
