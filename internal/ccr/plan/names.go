package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	// ownPrefix starts the names of the tables that any dorisync makes for itself.
	ownPrefix = "__dorisync_"
	// KeptPrefix starts the names of the tables that were set aside.
	KeptPrefix  = ownPrefix + "kept_"
	stagePrefix = ownPrefix + "stage_"
)

// StagePrefix starts the names of a job's staging tables.
func StagePrefix(j job.Job) string { return stagePrefix + j.ID + "_" }

// keptName is unique by the table's id, and fits Doris's limit of 64 on a name's length.
func keptName(name string, id int64) string {
	suffix := fmt.Sprintf("_%d", id)
	room := 64 - len(KeptPrefix) - len(suffix)
	return KeptPrefix + strings.ToValidUTF8(name[:min(len(name), room)], "") + suffix
}

// scaffolding recognises the tables that a copy makes for a while: ours, and Doris's own.
func scaffolding(name string) bool {
	return strings.HasPrefix(name, ownPrefix) || strings.HasPrefix(name, "__doris_atomic_restore_prefix__")
}

// TargetName is the name on the target for a source table's, or "" if the job does not take it.
func (s *State) TargetName(name string) string {
	switch {
	case name == "" || scaffolding(name):
		return ""
	case s.spec.IsTableJob() && name == s.Follows:
		return s.spec.Target.Table
	case !s.spec.IsTableJob() && s.spec.Selects(name):
		return name
	}
	return ""
}

// SourceName is what a table job's table is called at the source by now.
func (s *State) SourceName() string { return cmp.Or(s.Follows, s.spec.Source.Table) }

// ChangesNames reports whether a record creates, drops or renames a table.
func ChangesNames(r binlog.Record) bool {
	switch c := r.Change.(type) {
	case *binlog.CreateTable, *binlog.DropTable, *binlog.RenameTable, *binlog.ReplaceTable:
		return true
	case *binlog.Recover:
		return c.PartitionID <= 0
	}
	return false
}

func (s *State) changeNames(r binlog.Record) {
	switch c := r.Change.(type) {
	case *binlog.CreateTable:
		s.create(r.Seq, c)
	case *binlog.DropTable:
		s.ViewsDue = s.ViewsDue || (s.Tables[c.TableID] == nil && !s.spec.IsTableJob())
		s.assign(map[int64]string{c.TableID: ""}, "")
	case *binlog.RenameTable:
		// After a change with no record, the followed name can belong to a table that the job does not know yet.
		if t := s.Tables[c.TableID]; s.spec.IsTableJob() && (c.Old == s.Follows || t != nil && t.Wanted) {
			s.Note("renamed", c.Name, "the source table %s is now called %s", s.Follows, c.Name)
			s.Follows = c.Name
		}
		s.assign(map[int64]string{c.TableID: c.Name}, "another table was renamed to this name")
	case *binlog.ReplaceTable:
		names := map[int64]string{c.NewID: c.OldName, c.OldID: ""}
		if c.Swap {
			names[c.OldID] = c.NewName
		}
		s.assign(names, "REPLACE TABLE gave this name to another table")
	case *binlog.Recover:
		s.ViewsDue = !s.spec.IsTableJob()
		s.assign(map[int64]string{c.TableID: cmp.Or(c.NewName, c.Name)}, "the table was recovered")
	}
}

func (s *State) create(seq int64, c *binlog.CreateTable) {
	if !c.IsOLAP() && !c.IsAsyncView() {
		s.ViewsDue = !s.spec.IsTableJob()
		return
	}
	if s.Tables[c.TableID] == nil { // else a listing has found it first
		s.Tables[c.TableID] = &Table{ID: c.TableID, Seq: seq, Create: c.SQL, Async: c.IsAsyncView()}
		s.assign(map[int64]string{c.TableID: c.Name}, "")
	}
}

// assign gives source tables new names, all at once. cause says why a table that the job
// takes only from now on has to be copied.
func (s *State) assign(names map[int64]string, cause string) {
	taken := map[string]int64{}
	for id, name := range names {
		if s.Tables[id] == nil {
			s.Tables[id] = &Table{ID: id}
		}
		s.rename(s.Tables[id], name)
		taken[name] = id
		if name == s.spec.Source.Table {
			s.Follows = name // a table job follows a rename only until its own name is back
		}
	}
	for _, t := range s.Sorted() {
		if id, ok := taken[t.Name]; ok && id != t.ID && t.Name != "" {
			s.rename(t, "") // it has gone with no record
		}
		s.review(t, cause)
	}
	s.Misaligned = true
	if s.audit != nil {
		s.audit.renamed = true
	}
}

func (s *State) rename(t *Table, name string) {
	if t.Repair.Partial && name != t.Name && s.TargetName(name) != "" { // or else review calls the repair off
		s.widen(t, "the table was renamed")
	}
	if name == "" && t.Name != "" && t.Target != nil {
		t.Was = t.Target.Name
	}
	t.Name = name
	s.touch(t)
}

// review starts or ends the replication of a table as its name demands.
func (s *State) review(t *Table, cause string) {
	wanted := s.TargetName(t.Name) != ""
	switch {
	case wanted && !t.Wanted && t.Async:
		s.excludeAsyncView(t)
	case wanted && !t.Wanted && t.Create != "":
		t.State = job.TableCopying
	case wanted && !t.Wanted:
		t.State = ""
		s.recopy(t, cause)
	case !wanted && (t.Wanted || t.State == ""):
		s.release(t)
	}
	if t.Wanted != wanted {
		t.Wanted = wanted
		s.touch(t)
	}
	if !wanted && t.Target == nil && (t.Name == "" || s.spec.IsTableJob() || scaffolding(t.Name)) {
		s.forget(t)
	}
}

func (s *State) release(t *Table) {
	switch {
	case s.spec.IsTableJob():
		s.stop(t, job.TableGone, "", fmt.Sprintf("%s was dropped or replaced at the source; the target keeps its rows", s.Follows))
		if t.Wanted {
			s.Note("gone", s.Follows, "%s", t.Cause)
		}
	case t.Name == "":
		s.stop(t, job.TableGone, "", "dropped at the source")
	default:
		s.stop(t, job.TableNotReplicated, "", "left out by the job's include and exclude patterns")
	}
}

func (s *State) forget(t *Table) {
	delete(s.Tables, t.ID)
	s.touch(t)
}

// Anchor starts a full copy. catalog has the source's names as of position.
func (s *State) Anchor(position int64, catalog *doris.Catalog, cause string) {
	s.Reselect()
	s.forgetAlterJobs()
	ordered := s.SourceDB != 0
	s.SourceDB, s.Position, s.Follows = catalog.DatabaseID, position, s.SourceName()
	s.InFullCopy, s.FullCopyCause, s.FullCopyAt = true, cause, s.Now().UTC()
	s.ViewsDue, s.Unverified, s.Skip, s.audit = !s.spec.IsTableJob(), false, nil, nil
	s.Copies.Full++
	if ordered {
		s.Recopies.Count(job.ForOrder)
	}
	s.Note("full_copy", "", "%s", cause)

	names := map[int64]string{}
	for _, t := range s.Tables {
		names[t.ID] = ""
	}
	for id, meta := range catalog.Tables {
		names[id] = meta.Name
		if t := s.listed(meta); s.TargetName(meta.Name) != "" {
			t.Wanted = true // so that assign orders no copy of its own
		}
	}
	s.assign(names, cause)
	for _, t := range s.Sorted() {
		if t.Wanted && t.Async {
			s.excludeAsyncView(t)
		} else if t.Wanted {
			s.stop(t, job.TableCopying, "", cause)
			t.Repair.Ordered = ordered
		}
	}
	for name, v := range s.Views {
		s.SetView(name, View{Created: v.Created})
	}
}

// listed returns the table that a catalog shows, which may be new to the job.
func (s *State) listed(meta *wire.TableMeta) *Table {
	if s.Tables[meta.ID] == nil {
		s.Tables[meta.ID] = &Table{ID: meta.ID, Async: meta.IsAsyncView()}
	}
	return s.Tables[meta.ID]
}

func (s *State) excludeAsyncView(t *Table) {
	t.Async = true
	s.stop(t, job.TableNotReplicated, HoldUnsupported, "Doris neither logs nor backs up an asynchronous materialized view; create it on the target")
}
