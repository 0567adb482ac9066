package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// Copy is a batch of tables for one BACKUP and one RESTORE.
type Copy struct {
	Number int64   `json:"number"`
	Tables []int64 `json:"tables"`
	// Alone keeps the batch out of a BACKUP that it would share with other jobs.
	Alone bool `json:"alone,omitempty"`
	// InPlace, for a batch of one table, restricts the copy to some partitions.
	InPlace *InPlace `json:"in_place,omitempty"`
}

// InPlace names the partitions to restore over, which have these names on both sides.
// With none, the restore only makes the FE parse the table's materialized views.
type InPlace struct {
	Table      string           `json:"table"`
	Partitions map[string]int64 `json:"partitions"` // to their source ids
	// Versions are those that the job left them at, where it knows.
	Versions map[string]int64 `json:"versions,omitempty"`
}

// Check returns a *ForeignChange unless each partition is as the job left it, or as restored.
func (in *InPlace) Check(seen *wire.TableMeta, restored map[string]doris.SnapshotPartition) error {
	if seen == nil {
		return missing(in.Table)
	}
	for _, p := range seen.Partitions {
		if left := in.Versions[p.Name]; left != 0 && p.VisibleVersion != left && p.VisibleVersion != restored[p.Name].Version {
			return foreignWrite(p, left)
		}
	}
	return nil
}

// Copied is how one table's copy ended.
type Copied struct {
	Err error
	// Touched says that a restore was sent before the copy failed.
	Touched bool
	// Source is the table in the snapshot, and Traits what it looked like just before.
	Source  doris.SnapshotTable
	Barrier int64
	Traits  []string
	// Since are the source's traits after the restore, if they were read.
	Since []string
	// Target is the restored table.
	Target Observed
	Bytes  int64
	// Unparsed says that the target could not read the table's synchronous materialized views.
	Unparsed bool
}

// lastingDifferences lists the traits in which the restored table differs from its source both
// before and after the copy. Any other is due to DDL that ran just before the backup, or after it.
func (c Copied) lastingDifferences() []string {
	restored := c.Target.Traits()
	before, after := differences(c.Traits, restored), differences(c.Since, restored)
	return slices.DeleteFunc(before, func(trait string) bool { return c.Since != nil && !slices.Contains(after, trait) })
}

// Reasons why a table was left out of its batch.
var (
	ErrGone      = errors.New("the table is gone from the source")
	ErrBinlogOff = errors.New("the table's binlog is off")
	// ErrLater says that nothing failed, but the table has to wait for another batch.
	ErrLater = errors.New("left for another batch")
)

// maxAttempts is how often a table is copied alone, in vain, before it is halted. With the
// default stall_after that takes a quarter of an hour.
const maxAttempts = 10

// NextCopy forms a batch of the tables that wait for one. If there is none yet, it says
// when there will be, or returns the zero time.
func (s *State) NextCopy() (c *Copy, wake time.Time) {
	limit := s.spec.CopyBatchTables
	for _, t := range s.Sorted() {
		r := &t.Repair
		switch {
		case !t.awaitsCopy() || r.Copy != 0:
			continue
		case r.NotBefore.After(s.Now()):
			if wake.IsZero() || r.NotBefore.Before(wake) {
				wake = r.NotBefore
			}
			continue
		case c == nil:
			s.LastCopy++
			c = &Copy{Number: s.LastCopy, InPlace: t.inPlace(), Alone: r.Failure != nil || r.Partial}
		case r.Partial || c.InPlace != nil || len(c.Tables) >= min(limit, cmp.Or(r.BatchLimit, limit)):
			continue
		}
		limit = min(limit, cmp.Or(r.BatchLimit, limit))
		c.Tables, r.Copy = append(c.Tables, t.ID), c.Number
		s.touch(t)
	}
	return c, wake
}

func (t *Table) inPlace() *InPlace {
	if !t.Repair.Partial {
		return nil
	}
	in := &InPlace{Table: t.Target.Name, Partitions: map[string]int64{}, Versions: map[string]int64{}}
	for _, p := range t.Target.Partitions {
		if p.Stale {
			in.Partitions[p.Name], in.Versions[p.Name] = p.SourceID, p.Version
		}
	}
	return in
}

// Awaiting lists the tables that still wait for a copy's result.
func (s *State) Awaiting(c Copy) (tables []*Table) {
	for _, id := range c.Tables {
		if t := s.Tables[id]; t != nil && t.Repair.Copy == c.Number {
			tables = append(tables, t)
		}
	}
	return tables
}

// FinishCopy enters a batch's results, by source table id.
func (s *State) FinishCopy(c Copy, results map[int64]Copied) {
	s.Misaligned = true
	for _, t := range s.Awaiting(c) {
		t.Repair.Copy = 0
		s.touch(t)
		s.disturb(t)
		switch result := results[t.ID]; {
		case result.Err != nil:
			if result.Touched && c.InPlace != nil {
				t.Target.forgetStaleVersions()
			}
			s.copyFailed(t, c, result.Err)
		case c.InPlace != nil:
			s.partitionsCopied(t, result)
		default:
			s.stage(t, c, result)
		}
	}
}

func (m *Mirror) forgetStaleVersions() {
	for _, p := range m.Partitions {
		if p.Stale {
			p.Version = 0
		}
	}
}

func (s *State) stage(t *Table, c Copy, result Copied) {
	m := &Mirror{Barrier: result.Barrier, Bytes: result.Bytes, Unparsed: result.Unparsed, Indexes: map[int64]string{}}
	m.observe(result.Target)
	m.Tolerated = result.lastingDifferences()
	for name, from := range result.Source.Partitions {
		p := m.partition(name, false)
		if p == nil || len(m.Partitions) != len(result.Source.Partitions) {
			s.copyFailed(t, c, errors.New("the restored table has other partitions than its snapshot"))
			return
		}
		p.SourceID, p.Version = from.ID, from.Version
		for name, index := range from.Indexes {
			if m.Indexes[index.ID] = ""; slices.Contains(m.Rollups, name) {
				m.Indexes[index.ID] = name
			}
		}
	}
	if change := m.Check(result.Target.Meta); change != nil {
		s.copyFailed(t, c, errors.New("the restored table is not its snapshot: "+change.What))
		return
	}
	t.Staged = m
}

func (s *State) partitionsCopied(t *Table, result Copied) {
	for name, from := range result.Source.Partitions {
		if p := t.Target.partition(name, false); p != nil {
			p.Version, p.Barrier, p.Stale = from.Version, result.Barrier, false
			delete(t.Target.Missed, p.ID)
		}
	}
	if len(result.Source.Partitions) > 0 {
		s.Note("copied", t.Label(), "the partitions as of commit seq %d are in place", result.Barrier)
	}
	t.Repair, t.Target.Unparsed = Repair{}, result.Unparsed
	s.stream(t)
}

// installed has a table stream from its new copy, unless its materialized views need mending.
//
// A restore parses such a view's original statement, which names the table. Under a staging
// name that works only if the table is on the target already. Once it is, a restore of no
// partitions at all has the statement parsed again.
func (s *State) installed(t *Table) {
	t.Target, t.Seq = t.Staged, t.Staged.Barrier
	t.Staged, t.Repair, t.Dynamic = nil, Repair{}, ""
	s.ViewsDue = s.ViewsDue || len(s.Views) > 0 // one may have been waiting for this table
	s.Note("copied", t.Label(), "the copy as of commit seq %d is in place", t.Seq)
	if t.Repair.Partial = t.Target.Unparsed && t.Name == t.Target.Name; !t.Repair.Partial {
		s.stream(t)
	}
}

func (s *State) stream(t *Table) {
	if t.Target.Unparsed {
		s.Note("warning", t.Label(), "the target could not parse the table's synchronous materialized views, as when they "+
			"name another table or database; they are kept up to date, but drop and create them again before loading into the target")
	}
	s.resume(t)
}

func (s *State) copyFailed(t *Table, c Copy, err error) {
	r := &t.Repair
	change, foreign := errors.AsType[*ForeignChange](err)
	switch {
	case errors.Is(err, ErrLater):
		return
	case foreign:
		s.Foreign(t, *change)
		return
	case errors.Is(err, ErrGone):
		s.stop(t, job.TableGone, "", "dropped at the source before it could be copied")
		return
	case errors.Is(err, ErrBinlogOff):
		s.stop(t, job.TableHalted, HoldBinlogOff, binlogOffCause)
	case errors.Is(err, doris.ErrAsyncView):
		s.excludeAsyncView(t)
	case c.InPlace != nil && len(c.InPlace.Partitions) == 0: // the rows are right without it
		t.Repair = Repair{}
		s.stream(t)
		return
	case doris.Passing(err):
		s.retryCopy(t, c, err)
		return
	case c.InPlace != nil:
		s.widen(t, err.Error())
		return
	case errors.Is(err, doris.ErrCooledData) && len(c.Tables) == 1 && c.Alone:
		s.stop(t, job.TableNotReplicated, HoldUnsupported, "Doris cannot back up a table with data cooled to remote storage")
	case r.Attempts+1 >= maxAttempts:
		s.stop(t, job.TableHalted, HoldCopyFailed, fmt.Sprintf("%d copies failed; remove the cause, then resume the job. The last: %v", maxAttempts, err))
	default:
		s.retryCopy(t, c, err)
		return
	}
	s.Note(string(t.State), t.Label(), "%s", t.Cause)
}

// retryCopy halves a failed batch until the table at fault stands alone, and only then
// counts attempts.
func (s *State) retryCopy(t *Table, c Copy, err error) {
	r := &t.Repair
	failure := job.Failure{Message: fmt.Sprintf("copying %s: %v", t.Label(), err), Since: s.Now().UTC()}
	if r.Failure != nil {
		failure.Since = r.Failure.Since
	} else {
		s.Note("copy_failed", t.Label(), "%v", err)
	}
	r.Failure, r.BatchLimit = &failure, max(1, len(c.Tables)/2)
	switch {
	case len(c.Tables) > 1:
	case errors.Is(err, doris.ErrTempPartitions):
		// Usually an INSERT OVERWRITE at work. It may take long, and waiting costs nothing.
		r.Failure.Message += "; drop them, or set ignore_backup_tmp_partitions on the source"
		r.NotBefore = s.Now().Add(min(100*time.Millisecond+s.Now().Sub(failure.Since)/4, 30*time.Second))
	case doris.Passing(err): // about the clusters, so there is no end to the attempts
		r.NotBefore = s.Now().Add(min(s.spec.StallAfter/10+s.Now().Sub(failure.Since)/4, 2*time.Minute))
	default:
		r.Attempts++
		r.NotBefore = s.Now().Add(backoff(r.Attempts, s.spec.StallAfter/10))
	}
}

// EndFullCopy notes when no table waits for the job's full copy any more.
func (s *State) EndFullCopy() {
	if s.InFullCopy && !s.ViewsDue && !s.Copying() {
		s.InFullCopy, s.StreamingAt = false, s.Now().UTC()
		s.Note("full_copy_done", "", "no table waits for its copy any more")
	}
}

// Copying reports whether a table waits for its share of a full copy, or for its creation.
func (s *State) Copying() bool {
	return s.find(func(t *Table) bool { return t.State == job.TableCopying }) != nil
}
