package plan

import (
	"errors"
	"fmt"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// adopt takes over a table that the user has made, or halts.
func (s *State) adopt(t *Table, name string, info *doris.TableInfo, columns []Column, target Target) error {
	held, unfit := s.match(name, info, columns)
	if unfit != nil {
		s.Halt(t, "the target's table %s %v; alter or drop it, or give the table another target name, and resume the job", name, unfit)
		return nil
	}
	full, err := target.HasRows(name)
	if err != nil {
		return err
	}
	// A job that starts without a copy goes on from the rows that the user has loaded.
	start := s.spec.CDC.Start
	clash := full && (t.Copy.Stage != "" || start != job.StartLatest && start != job.StartAt)
	if clash && !s.spec.AllowTableExists {
		s.Halt(t, "the target's table %s has rows of its own; empty or drop it, or set allow_table_exists to have it replaced, and resume the job", name)
		return nil
	}
	t.Live = held
	s.touch(t)
	if s.Note("schema", t, "table %s exists, and is used as it is", name); clash {
		s.Recopy(t, "the target's table had rows of its own")
	}
	return nil
}

// match pairs the columns of the user's table with the source's, by name. Its error
// completes a sentence about that table.
func (s *State) match(name string, info *doris.TableInfo, wanted []Column) (*Held, error) {
	switch {
	case !info.Unique:
		return nil, errors.New("is no Unique Key table, so it cannot take updates and deletes")
	case info.SequenceColumn != "" || info.Sequenced && !s.OnePhase:
		return nil, errors.New("has a sequence column, which would decide in place of the source's order")
	}
	held := &Held{Name: name, Foreign: true, MergeOnRead: !info.MergeOnWrite, Sequenced: info.Sequenced}
	for _, theirs := range info.Columns {
		c := Column{Name: theirs.Name, Type: typeOf(theirs), Key: theirs.Key, Default: theirs.Default}
		var ours Column
		if i := columnNamed(wanted, c.Name); i >= 0 {
			ours = wanted[i]
		}
		switch c.ID, c.For = ours.ID, ours.For; {
		case c.Key != ours.Key:
			return nil, fmt.Errorf("has another key than the source, in the column %s", c.Name)
		case !c.Key && !theirs.Nullable && (c.ID != 0 || c.Default == nil):
			return nil, fmt.Errorf("cannot take deletes, since its column %s is NOT NULL", c.Name)
		case c.ID != 0 && !suits(c.Type, ours.Type):
			return nil, fmt.Errorf("would change values, since its column %s is %s and not %s", c.Name, spell(c.Type), spell(ours.Type))
		}
		held.Columns = append(held.Columns, c)
	}
	for _, c := range wanted {
		if c.Key && columnNamed(held.Columns, c.Name) < 0 {
			return nil, fmt.Errorf("lacks the key column %s", c.Name)
		}
	}
	return held, nil
}

func typeOf(c doris.ColumnInfo) source.Type {
	switch kind := source.Kind(c.Kind); kind {
	case "CHAR", source.Varchar:
		return source.Type{Kind: source.Varchar, Size: c.Size}
	case source.Decimal:
		return source.Type{Kind: kind, Size: c.Size, Scale: c.Scale}
	case source.DateTime:
		return source.Type{Kind: kind, Scale: c.Scale}
	default:
		return source.Type{Kind: kind}
	}
}
