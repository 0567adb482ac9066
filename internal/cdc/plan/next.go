package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Target answers questions about the job's Doris database.
type Target interface {
	// Describe returns nil for a table that does not exist.
	Describe(table string) (*doris.TableInfo, error)
	HasRows(table string) (bool, error)
	// Replicas is how many a new table should have, or zero for Doris's default.
	Replicas() int
}

// Next returns the next statement that brings a table in line, which may be about another
// table that is in its way. It returns nil once there is none.
func (s *State) Next(t *Table, target Target) (*Step, error) {
	for {
		before := len(s.journal.Tables)
		step, err := s.next(t, target)
		if step != nil || err != nil || len(s.journal.Tables) == before {
			return step, err
		}
	}
}

// next returns a step, or changes the state, or does neither because all is in line.
func (s *State) next(t *Table, target Target) (*Step, error) {
	switch {
	case s.Tables[t.Number] != t:
		return nil, nil
	case !t.Followed() && t.Live == nil:
		s.forget(t)
		return nil, nil
	case t.State == job.TableGone && !s.keepsDropped():
		return s.makeWay(t), nil
	case !t.Flowing():
		return nil, nil
	}
	columns, err := s.wanted(t)
	switch {
	case err != nil:
		s.Halt(t, "%v", err)
		return nil, nil
	case t.Live == nil || t.Live.Name != s.targetName(t):
		return s.place(t, columns, target)
	case t.Written() == nil:
		return s.stage(t, columns, target)
	case t.Truncate:
		after, name := *t, t.Written().Name
		after.Truncate = false
		return &Step{SQL: "TRUNCATE TABLE " + s.name(name), Number: t.Number, After: &after, On: name, Repeatable: true, Note: "table " + name + " is truncated"}, nil
	case t.Copy.Stage == Whole || t.Copy.Stage == Swapping:
		return s.finish(t, target)
	}
	return s.alter(t, columns), nil
}

// place gives a table its name in Doris.
func (s *State) place(t *Table, columns []Column, target Target) (*Step, error) {
	name := s.targetName(t)
	if holder := s.holder(name); holder != nil {
		if holder.Followed() && !holder.Lost && s.targetName(holder) == name {
			s.Halt(t, "table %s goes to the target table %s already; give one of them another target name", holder.Source.Name, name)
			return nil, nil
		}
		if holder.Flowing() && s.holder(s.targetName(holder)) == nil {
			return s.next(holder, target) // it can go straight to its own place
		}
		return s.makeWay(holder), nil
	}
	info, err := target.Describe(name)
	switch {
	case err != nil:
		return nil, err
	case info == nil && t.Live == nil:
		step, held := s.create(t, name, columns, target)
		step.After, step.Note = t.writing(held), "table "+name+" is created"
		return step, nil
	case info == nil:
		return s.rename(t, name), nil
	case t.Live == nil:
		return nil, s.adopt(t, name, info, columns, target)
	}
	s.Halt(t, "it is to be renamed to %s, and the target has a table of that name; drop or rename that, and resume the job", name)
	return nil, nil
}

func (s *State) holder(name string) *Table {
	return s.find(func(t *Table) bool { return t.Live != nil && t.Live.Name == name })
}

func (s *State) rename(t *Table, to string) *Step {
	after, from := *t, t.Live.Name
	after.Live = t.Live.named(to)
	return &Step{
		SQL: "ALTER TABLE " + s.name(from) + " RENAME " + doris.Name(to), Number: t.Number, After: &after, On: from,
		Note: fmt.Sprintf("table %s is renamed to %s", from, to),
	}
}

// makeWay has a table give up its name.
func (s *State) makeWay(t *Table) (step *Step) {
	switch was := t.Live.Name; {
	case t.Followed():
		return s.rename(t, s.asideName(was, "moved"))
	case t.State == job.TableGone && !s.keepsDropped():
		name := s.ownName("kept")
		step = s.rename(t, name)
		step.Retires = &Retired{Name: name, Was: was, Cause: "dropped at the source"}
	default:
		step = s.rename(t, s.asideName(was, "dropped"))
	}
	step.After = nil
	return step
}

func (s *State) create(t *Table, name string, columns []Column, target Target) (*Step, *Held) {
	properties := map[string]string{"enable_unique_key_merge_on_write": "true", "light_schema_change": "true"}
	if s.OnePhase {
		maps.Copy(properties, sequenceProperty)
	}
	maps.Copy(properties, s.spec.CDC.Properties)
	maps.Copy(properties, s.spec.CDC.Of(t.Source.Name).Properties)
	if properties["replication_num"] == "" && properties["replication_allocation"] == "" {
		if allocation := s.spec.Allocation(); allocation != "" {
			properties["replication_allocation"] = allocation
		} else if replicas := target.Replicas(); replicas > 0 {
			properties["replication_num"] = strconv.Itoa(replicas)
		}
	}
	var definitions, key []string
	for _, c := range columns {
		if definitions = append(definitions, c.definition(false)); c.Key {
			key = append(key, c.Name)
		}
	}
	sql := fmt.Sprintf("CREATE TABLE %s (\n  %s\n) UNIQUE KEY (%s)", s.name(name), strings.Join(definitions, ",\n  "), doris.Names(key))
	if t.Source.Comment != "" {
		sql += " COMMENT " + comment(t.Source.Comment)
	}
	sql += fmt.Sprintf(" DISTRIBUTED BY HASH (%s) BUCKETS AUTO PROPERTIES %s", doris.Names(key), doris.Properties(properties))
	held := &Held{Name: name, Columns: columns, Sequenced: s.OnePhase, MergeOnRead: !strings.EqualFold(properties["enable_unique_key_merge_on_write"], "true")}
	return &Step{SQL: sql, Number: t.Number, On: name}, held
}

// stage makes the table that a recopy goes to.
func (s *State) stage(t *Table, columns []Column, target Target) (*Step, error) {
	info, err := target.Describe(t.Live.Name)
	if err != nil {
		return nil, err
	} else if info == nil {
		s.Vanish(t, t.Live.Name)
		return nil, nil
	}
	name := s.ownName("copy")
	step, held := s.create(t, name, columns, target)
	if t.Live.Foreign {
		if held, err = s.match(name, info, columns); err != nil {
			s.Halt(t, "the target's table %s %v; alter or drop it, and resume the job", t.Live.Name, err)
			return nil, nil
		}
		step.SQL = "CREATE TABLE " + s.name(name) + " LIKE " + s.name(t.Live.Name)
	}
	step.After, step.Makes = t.writing(held), name
	return step, nil
}

// finish puts a whole copy to use. A staging table first gets the name that the old table is
// to be kept under, so that whichever of the two has that name is the one to recycle.
func (s *State) finish(t *Table, target Target) (*Step, error) {
	after := *t
	after.State, after.Cause, after.Copy, after.Staging, after.Outlived = job.TableStreaming, "", Copy{}, nil, false
	if !s.Streams() {
		after.State = job.TableCopied
	}
	note := fmt.Sprintf("table %s is copied, with %d rows", t.Source.Name, t.Copy.Rows)
	if !t.Copy.Beside {
		*t = after
		s.touch(t)
		s.Note("copy", t, "%s", note)
		return nil, nil
	}
	var infos []*doris.TableInfo
	for _, name := range []string{t.Live.Name, t.Staging.Name} {
		info, err := target.Describe(name)
		if err != nil {
			return nil, err
		} else if info == nil {
			s.Vanish(t, name)
			return nil, nil
		}
		infos = append(infos, info)
	}
	live, staging := infos[0], infos[1]
	if t.Copy.Stage == Whole {
		return s.nameForKeeping(t, staging), nil
	}
	after.Live = t.Staging.named(t.Live.Name)
	step := &Step{
		SQL:    fmt.Sprintf(`ALTER TABLE %s REPLACE WITH TABLE %s PROPERTIES ("swap" = "true")`, s.name(t.Live.Name), doris.Name(t.Staging.Name)),
		Number: t.Number, After: &after, On: t.Live.Name, Note: note + "; the table that it replaces is now " + t.Staging.Name,
		Partition: cmp.Or(t.Copy.Partition, lastPartition(live)),
	}
	// A swap that was taken for lost may have come late, and a second one would undo it.
	if slices.Contains(live.Partitions, t.Copy.Partition) || t.Copy.Partition == 0 && len(live.Partitions) == 0 {
		s.Done(step)
		return nil, nil
	}
	return step, nil
}

// lastPartition returns zero for a table of the user's that has none so far.
func lastPartition(info *doris.TableInfo) int64 {
	return slices.Max(append([]int64{0}, info.Partitions...))
}

func (s *State) nameForKeeping(t *Table, staging *doris.TableInfo) *Step {
	after, name := *t, ""
	step := &Step{Number: t.Number, After: &after, On: t.Staging.Name, Uses: t.Staging.Name}
	if s.keepsDropped() && t.holdsDropped() {
		name = s.asideName(t.Live.Name, "replaced")
	} else {
		name = s.ownName("kept")
		step.Retires = &Retired{Name: name, Was: t.Live.Name, Cause: "replaced by a new copy: " + t.Cause}
	}
	step.SQL = "ALTER TABLE " + s.name(t.Staging.Name) + " RENAME " + doris.Name(name)
	after.Staging, after.Copy.Stage, after.Copy.Partition = t.Staging.named(name), Swapping, lastPartition(staging)
	return step
}

// holdsDropped reports whether a table that is to be replaced may have the only values of
// something that the source has dropped.
func (t *Table) holdsDropped() bool {
	return t.Outlived || slices.ContainsFunc(t.Live.Columns, func(c Column) bool {
		i := columnNamed(t.Staging.Columns, c.Name)
		return c.ID == 0 || i < 0 || t.Staging.Columns[i].ID != c.ID
	})
}
