package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// ForeignChange is something on the target that no intent of ours explains.
type ForeignChange struct {
	What    string
	Missing bool // the table is no longer under its name
}

func (c *ForeignChange) Error() string { return c.What }

func missing(table string) *ForeignChange {
	return &ForeignChange{What: fmt.Sprintf("the table %s was dropped, renamed or replaced", table), Missing: true}
}

func foreignWrite(p wire.PartitionMeta, left int64) *ForeignChange {
	return &ForeignChange{What: fmt.Sprintf("someone else wrote to partition %s: it is at version %d, and the job left it at %d", p.Name, p.VisibleVersion, left)}
}

// Watched reports whether the job answers for what a table's mirror holds.
func (t *Table) Watched() bool { return t.Target != nil && !t.Target.Foreign }

// Check compares a target table with how we left it. A restore keeps the source's versions
// and each load adds exactly one, so any other version is somebody else's write. It holds
// only while none of our own transactions on the table is between commit and publish.
// seen may be nil, for a table that the target lacks.
func (m *Mirror) Check(seen *wire.TableMeta) *ForeignChange {
	if seen == nil || seen.ID != m.ID || seen.Name != m.Name {
		return missing(m.Name)
	}
	if m.Foreign {
		return nil
	}
	for _, p := range seen.Partitions {
		switch ours := m.Partitions[p.ID]; {
		case ours == nil:
			return &ForeignChange{What: fmt.Sprintf("partition %s was added, truncated or overwritten", p.Name)}
		case ours.Name != p.Name:
			return &ForeignChange{What: fmt.Sprintf("partition %s was renamed to %s", ours.Name, p.Name)}
		case ours.Version != p.VisibleVersion && !ours.Stale:
			return foreignWrite(p, ours.Version)
		}
	}
	switch {
	case len(seen.Partitions) != len(m.Partitions):
		return &ForeignChange{What: "a partition was dropped"}
	case len(seen.Partitions) > 0 && !slices.Equal(m.Rollups, rollups(seen)):
		return &ForeignChange{What: "a rollup was added, dropped or renamed"}
	}
	return nil
}

// CheckDefinition finds foreign DDL that leaves the layout alone.
func (m *Mirror) CheckDefinition(d doris.Definition) *ForeignChange {
	if m.Foreign || m.Fingerprint == "" || m.Fingerprint == fingerprint(d) {
		return nil
	}
	return &ForeignChange{What: "someone else altered the table"}
}

// Admits reports whether a step's tables are as we left them, so that it destroys nothing
// of anybody else's. If they are not, the step is out of date.
func (s *State) Admits(step Step, now Outcome) bool {
	admits := true
	for _, id := range step.Tables {
		t := s.Tables[id]
		if m := t.Staged; m != nil && slices.Contains(step.Watch, m.Name) {
			if change := m.Check(now.Tables[m.Name].Meta); change != nil {
				s.LostStaged(t, "in the staging table, "+change.What)
				admits = false
			}
		}
		if m := t.Target; m != nil && slices.Contains(step.Watch, m.Name) {
			seen := now.Tables[m.Name]
			if change := cmp.Or(m.Check(seen.Meta), m.CheckDefinition(seen.Definition)); change != nil {
				s.Foreign(t, *change)
				admits = false
			}
		}
	}
	return admits
}
