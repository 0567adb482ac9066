package plan

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// pending returns the statements that are owed, with nothing of ALTER TABLE x but its clauses.
func (f *fixture) pending() string {
	var statements []string
	for _, step := range f.Pending {
		statements = append(statements, strings.TrimPrefix(step.SQL, "ALTER TABLE `db`.`x` "))
	}
	return strings.Join(statements, "; ")
}

func TestRecordsBecomeStatements(t *testing.T) {
	added := &binlog.AddPartition{
		SQL:       "ADD PARTITION `p3` VALUES [(\"1\"), (\"2\")) (\"version_info\" = \"1\");",
		Partition: binlog.Partition{ID: 13, Name: "p3", Distribution: binlog.Distribution{Type: "HASH", Buckets: 4, Columns: []binlog.Column{{Name: "k"}}}},
	}
	added.Replicas.Allocation = "tag.location.default: 3"
	for want, change := range map[string]any{
		"ADD PARTITION `p3` VALUES [(\"1\"), (\"2\")) DISTRIBUTED BY HASH(`k`) BUCKETS 4 PROPERTIES (\"replication_allocation\" = \"tag.location.default: 1\")": added,

		"DROP PARTITION `p1`":                        &binlog.DropPartition{Name: "p1"},
		"RENAME PARTITION `p1` `order`":              &binlog.RenamePartition{Old: "p1", New: "order"},
		"TRUNCATE TABLE `db`.`x`":                    &binlog.Truncate{Whole: true},
		"TRUNCATE TABLE `db`.`x` PARTITIONS (`p2`)":  &binlog.Truncate{SQL: "PARTITIONS (p2)"},
		"DROP COLUMN `c`":                            &binlog.ModifyColumns{SQL: "ALTER TABLE `other`.`name` DROP COLUMN `c`"},
		"RENAME COLUMN `a` `b`":                      &binlog.RenameColumn{Old: "a", New: "b"},
		"RENAME ROLLUP `r1` `r3`":                    &binlog.RenameRollup{IndexID: 101, Old: "r1", New: "r3"},
		"DROP INDEX IF EXISTS `i`":                   &binlog.ModifyIndexes{Changed: []binlog.Index{{Name: "i"}}},
		`SET ("a" = "1"); SET ("b" = "2")`:           &binlog.ModifyProperties{Properties: map[string]string{"a": "1", "b": "2", "colocate_with": "g"}},
		`SET ("dynamic_partition.enable" = "false")`: &binlog.ModifyProperties{Properties: map[string]string{"dynamic_partition.enable": "true"}},
	} {
		f := newFixture(t, job.Spec{ReplicationNum: 1})
		f.Apply(f.record(change, x), f.source)
		f.restart()
		f.equal("statements", f.pending(), want)
	}
}

func TestWhatCannotBeReplayedRecopiesOnlyItsTable(t *testing.T) {
	index := []binlog.Index{{Name: "i"}}
	for cause, change := range map[string]any{
		"rewrote the table":     &binlog.AlterJob{Type: "SCHEMA_CHANGE", State: "FINISHED"},
		"new index i":           &binlog.ModifyIndexes{Changed: index, After: index},
		"recovered a partition": &binlog.Recover{TableID: x, PartitionID: 11},
		"which the copy lacks":  &binlog.ReplacePartitions{Old: []string{"p1"}, Temp: []string{"t"}},
		"cannot be told":        &binlog.RenameRollup{IndexID: 102, Old: "r1", New: "r3"},
		"type 99":               &binlog.Unknown{Reason: "type 99"},
		"ON UPDATE": &binlog.ModifyColumns{
			SQL: "ALTER TABLE `db`.`x` ADD COLUMN `c` datetime", Schemas: map[int64][]binlog.Column{100: {{Name: "c", Visible: true, OnUpdate: true}}},
		},
	} {
		f := newFixture(t, job.Spec{})
		f.Apply(f.record(change, x), f.source)
		f.equal(cause, []string{f.states(), f.pending()}, []string{"x: repairing, y: streaming", ""})
		if got := f.Tables[x].Cause; !strings.Contains(got, cause) {
			t.Errorf("the cause is %q, want it to say %q", got, cause)
		}
	}
}

func TestOneRecordDropsSeveralRollups(t *testing.T) {
	f := newFixture(t, job.Spec{})
	f.source.Tables[x] = meta(x, "x")
	f.Apply(f.record(&binlog.DropRollup{Name: "r1"}, x), f.source)
	f.equal("statements", f.pending(), "DROP ROLLUP `r1`; DROP ROLLUP `r2`")
}
