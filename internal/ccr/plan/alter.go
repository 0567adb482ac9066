package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

// Apply takes a record that is not a load, and leaves the statements that replay it Pending.
// source has the record's table as it is now, if NeedsSource asked for it.
func (s *State) Apply(r binlog.Record, source *doris.Catalog) {
	if r.Seq > s.Position {
		s.track(r)
	}
	for _, id := range r.Tables {
		t := s.Tables[id]
		if r.Change == nil || ChangesNames(r) || !s.due(t, r.Seq) {
			continue
		}
		s.disturb(t)
		a := alteration{State: s, table: t, mirror: t.Target, source: source}
		if err := a.replay(r.Change); err != nil {
			s.recopy(t, err.Error())
		} else if a.steps != nil {
			s.Pending, s.PendingSeq = append(s.Pending, a.steps...), r.Seq
		}
	}
	s.Advance(r.Seq, r.Millis)
}

// NeedsSource reports whether Apply needs the source's catalog for a record.
func (s *State) NeedsSource(r binlog.Record) bool {
	switch r.Change.(type) {
	case *binlog.DropRollup, *binlog.RenameRollup, *binlog.ModifyPartitions:
		return s.due(s.Tables[first(r.Tables)], r.Seq)
	}
	return false
}

// track does what a record means whether or not its table is streaming.
func (s *State) track(r binlog.Record) {
	if ChangesNames(r) {
		s.changeNames(r)
		return
	}
	switch c := r.Change.(type) {
	case *binlog.AlterView:
		s.ViewsDue = !s.spec.IsTableJob()
	case *binlog.AlterJob:
		if t := s.Tables[first(r.Tables)]; t != nil {
			t.Altering, t.Shadows = c.State != "FINISHED" && c.State != "CANCELLED", slices.Sorted(maps.Keys(c.Shadows))
			if c.State == "FINISHED" {
				t.Shadows = nil
			}
			s.touch(t)
		}
	}
}

// forgetAlterJobs is for a position that jumps, perhaps over the record of such a job's end.
// Audits would wait for that record for ever.
func (s *State) forgetAlterJobs() {
	for _, t := range s.Tables {
		if t.Altering {
			t.Altering = false
			s.touch(t)
		}
	}
}

// Unreadable returns an error for a record that can be neither understood nor pinned on
// a table. The job has to stop there, until the operator skips it.
func (s *State) Unreadable(r binlog.Record) error {
	c, unknown := r.Change.(*binlog.Unknown)
	if !unknown || len(r.Tables) > 0 || r.Seq <= s.Position || slices.Contains(s.Skip, r.Seq) {
		return nil
	}
	return fmt.Errorf("commit seq %d: %s, and it names no table; upgrade dorisync, or pass it with 'dorisync skip'", r.Seq, c.Reason)
}

// An alteration renders one record's DDL for one table. An error from it is the reason
// to recopy the table instead.
type alteration struct {
	*State
	table  *Table
	mirror *Mirror
	source *doris.Catalog
	steps  []Step
}

func (a *alteration) replay(change any) error {
	switch c := change.(type) {
	case *binlog.AddPartition:
		return a.addPartition(c)
	case *binlog.DropPartition:
		a.dropPartition(c)
	case *binlog.RenamePartition:
		return a.renamePartition(c)
	case *binlog.ReplacePartitions:
		return a.replacePartitions(c)
	case *binlog.ModifyPartitions:
		a.modifyPartitions(c)
	case *binlog.Truncate:
		return a.truncate(c)
	case *binlog.ModifyColumns:
		return a.modifyColumns(c)
	case *binlog.RenameColumn:
		a.alter("RENAME COLUMN %s %s", doris.Name(c.Old), doris.Name(c.New))
	case *binlog.RenameRollup:
		return a.renameRollup(c)
	case *binlog.DropRollup:
		return a.dropRollups(c)
	case *binlog.ModifyIndexes:
		return a.modifyIndexes(c)
	case *binlog.BuildIndex:
		a.buildIndex(c)
	case *binlog.ModifyComment:
		return a.modifyComment(c)
	case *binlog.ModifyProperties:
		a.modifyProperties(c)
	case *binlog.ModifyBuckets:
		a.modifyBuckets(c)
	case *binlog.DistributeRandomly:
		a.alter(`SET ("distribution_type" = "random")`)
	case *binlog.AlterJob:
		if c.State == "FINISHED" {
			return fmt.Errorf("the source rewrote the table (%s), and that is in no binlog", strings.ToLower(strings.ReplaceAll(c.Type, "_", " ")))
		}
	case *binlog.Recover:
		return errors.New("the source recovered a partition")
	case *binlog.Unknown:
		return errors.New(c.Reason)
	}
	return nil
}

// run adds a statement and returns its step, which is valid until the next one is added.
func (a *alteration) run(sql string) *Step {
	a.steps = append(a.steps, Step{SQL: sql, Tables: []int64{a.table.ID}, Watch: []string{a.mirror.Name}, OnRefusal: Recopy})
	return &a.steps[len(a.steps)-1]
}

func (a *alteration) alter(format string, args ...any) *Step {
	return a.run("ALTER TABLE " + a.quoted(a.mirror.Name) + " " + fmt.Sprintf(format, args...))
}

func (a *alteration) modifyComment(c *binlog.ModifyComment) error {
	if len(c.Columns) == 0 {
		comment, err := doris.Verbatim(c.Table)
		a.alter("MODIFY COMMENT %s", comment)
		return err
	}
	var clauses []string
	for _, column := range slices.Sorted(maps.Keys(c.Columns)) {
		comment, err := doris.Verbatim(c.Columns[column])
		if err != nil {
			return err
		}
		clauses = append(clauses, fmt.Sprintf("MODIFY COLUMN %s COMMENT %s", doris.Name(column), comment))
	}
	a.alter("%s", strings.Join(clauses, ", "))
	return nil
}

func (a *alteration) modifyBuckets(c *binlog.ModifyBuckets) {
	by, buckets := cmp.Or(c.Type, "HASH"), fmt.Sprint(c.Buckets)
	if by == "HASH" {
		by += "(" + c.Columns + ")"
	}
	if c.Auto {
		buckets = "AUTO"
	}
	a.alter("MODIFY DISTRIBUTION DISTRIBUTED BY %s BUCKETS %s", by, buckets)
}
