package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// carryOn has an inherited table stream, if its versions are the source's as of t.Seq.
// Partitions and columns that one side lacks are left to the first audit.
func (a adoption) carryOn(t *Table) {
	heir, source := a.heir(t.ID), a.Catalog.Tables[t.ID]
	if r := first(a.changes[t.ID]); r.Seq == a.heritage.Doubt && shows(t.Target, a.Estate.Tables[t.Target.Name], r.Change) {
		t.Seq = r.Seq
	}
	a.inheritIndexes(t)
	a.resume(t)
	if a.Lost[t.ID] && source != nil {
		a.recopyFor(job.ForLostBinlog, t, "the source removed the table's binlog before ccr-syncer had read it")
		return
	} else if source == nil || a.rewritten(t.ID) {
		return
	}

	want := a.bind(t, source)
	a.settleForgotten(t, want)
	var stale []*Partition
	for _, p := range slices.SortedFunc(maps.Keys(want), func(p, q *Partition) int { return strings.Compare(p.Name, q.Name) }) {
		if heir.Recopy != "" && (p.Range == "" || slices.Contains(heir.Partitions, p.Name)) {
			stale = append(stale, p)
		} else if p.Version != want[p] {
			a.haltAstray(t, p, want[p])
			return
		}
	}
	if stale != nil {
		a.healPartitions(t, heir.Recopy, stale...)
	}
}

// bind pairs the partitions that outlive the backlog with the source's, and returns the
// versions that they should have. The rows of the others are about to go.
func (a adoption) bind(t *Table, source *wire.TableMeta) map[*Partition]int64 {
	byRange := map[string][]wire.PartitionMeta{}
	for _, from := range source.Partitions {
		byRange[from.Range] = append(byRange[from.Range], from)
	}
	want := map[*Partition]int64{}
	for name, p := range a.survivors(t) {
		if p.Range == "" {
			name = source.Name
		}
		for _, from := range byRange[p.Range] {
			if len(byRange[p.Range]) > 1 && from.Name != name {
				continue // a temporary one
			}
			p.SourceID, p.Barrier, want[p] = from.ID, a.barriers[from.ID], from.VisibleVersion
			if before, loaded := a.versions[from.ID]; loaded {
				want[p] = before
			}
		}
	}
	return want
}

// settleForgotten takes the load in doubt for applied if Doris has forgotten its transaction,
// and each partition that it wrote stands at its version.
func (a adoption) settleForgotten(t *Table, want map[*Partition]int64) {
	if !a.Forgotten || a.doubted == nil || a.heritage.Doubt <= t.Seq {
		return
	}
	made := map[int64]int64{}
	for _, p := range a.doubted.Tables[t.ID].Partitions {
		made[p.ID] = max(made[p.ID], p.Version)
	}
	after := map[*Partition]int64{}
	for p := range want {
		if version, written := made[p.SourceID]; written && p.Barrier < a.heritage.Doubt {
			if after[p] = version; p.Version != version {
				return
			}
		}
	}
	if len(after) > 0 {
		maps.Copy(want, after)
		t.Seq = a.heritage.Doubt
		a.resume(t)
	}
}

func (a adoption) haltAstray(t *Table, p *Partition, want int64) {
	why := "ccr-syncer missed a load"
	if t.Target.Foreign = p.Version > want; t.Target.Foreign {
		why = "ccr-syncer applied a load twice, or someone else wrote to the target"
	}
	a.halt(t, HoldForeign, fmt.Sprintf(
		"%s: partition %s is at version %d, and the source had %d at commit seq %d; order a recopy to overwrite it",
		why, p.Name, p.Version, want, max(t.Seq, p.Barrier)))
}

// shows reports whether a table bears the mark of a statement in doubt. It knows those that
// are not safe to repeat.
func shows(m *Mirror, seen Observed, change any) bool {
	has := func(column string) bool {
		return slices.ContainsFunc(columns(seen.Definition.Lines), func(c [2]string) bool { return c[0] == column })
	}
	switch c := change.(type) {
	case *binlog.AddPartition:
		return !c.Temp && m.partition(c.Partition.Name, false) != nil
	case *binlog.RenamePartition:
		return m.partition(c.Old, false) == nil && m.partition(c.New, false) != nil
	case *binlog.RenameRollup:
		return !slices.Contains(m.Rollups, c.Old) && slices.Contains(m.Rollups, c.New)
	case *binlog.RenameColumn:
		return !has(c.Old) && has(c.New)
	case *binlog.DistributeRandomly:
		return slices.ContainsFunc(seen.Definition.Lines, func(line string) bool { return strings.HasPrefix(line, "DISTRIBUTED BY RANDOM") })
	case *binlog.ModifyColumns:
		after := slices.DeleteFunc(slices.Clone(m.baseSchema(c)), func(c binlog.Column) bool { return !c.Visible })
		// A MODIFY leaves the names alone, and its repeat is refused as changing nothing.
		return !strings.Contains(c.SQL, "MODIFY COLUMN") &&
			slices.EqualFunc(after, columns(seen.Definition.Lines), func(c binlog.Column, seen [2]string) bool { return c.Name == seen[0] })
	}
	return false
}

var columnLine = regexp.MustCompile("^\\s*`(.+?)` (\\w+?)(?:[vV][23])?\\b")

// columns returns the name and the kind of type for each line that defines a column. Unlike
// the rest of the line, those are spelled alike by all versions of Doris.
func columns(lines []string) (found [][2]string) {
	for _, line := range lines {
		if m := columnLine.FindStringSubmatch(line); m != nil {
			found = append(found, [2]string{m[1], strings.ToLower(m[2])})
		}
	}
	return found
}

// tolerate accepts the traits in which an inherited table differs from its source, unless
// the rows depend on them. ccr-syncer replays DDL less exactly, and that is worth no copy.
func (s *State) tolerate(t *Table, source, target []string) {
	if !t.Target.Inherited || !slices.Equal(columns(source), columns(target)) {
		return
	}
	m := t.Target
	m.Inherited = false
	m.Tolerated = withoutRollups(differences(source, target))
	if s.touch(t); len(m.Tolerated) > 0 {
		s.Note("warning", t.Label(), "the definition that ccr-syncer left differs from the source's in: %s", strings.Join(m.Tolerated, "; "))
	}
}
