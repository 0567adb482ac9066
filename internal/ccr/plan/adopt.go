package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// Estate is the target as ccr-syncer left it, once none of its work is under way.
type Estate struct {
	Tables  map[string]Observed
	Objects map[string]doris.ObjectKind
	// Forgotten says that Doris no longer knows whether the load in doubt was committed.
	Forgotten bool
}

// An adoption turns a Heritage into tables.
type adoption struct {
	*State
	*Backlog
	Estate
	unclaimed map[string]Observed
}

// Adopt has a job that holds no tables yet go on from its Heritage. It reports whether it has
// halted a table, which is worth a second look at the binlog: Doris logs a change only after
// its catalog shows it.
//
// The job's position is one at which the names can be told. Tables that stand earlier are Behind.
func (s *State) Adopt(b *Backlog, e Estate) (halted bool) {
	a := adoption{s, b, e, maps.Clone(e.Tables)}
	if s.Heritage, s.Position = nil, b.From; !s.spec.IsTableJob() { // whose name on the target never changes
		s.Position = b.namesFrom()
	}
	s.Unverified, s.Misaligned, s.ViewsDue = false, true, !s.spec.IsTableJob()

	for _, ids := range [][]int64{slices.Collect(maps.Keys(b.Catalog.Tables)), slices.Collect(maps.Keys(b.heritage.Tables)), slices.Collect(maps.Keys(b.namings))} {
		for _, id := range ids {
			s.Tables[id] = &Table{ID: id}
		}
	}
	tables := s.Sorted()
	for _, pair := range []func(*Table){a.pairByID, a.pairByName, a.enter} {
		for _, t := range tables {
			pair(t)
		}
	}
	a.inheritViews()
	return s.find(func(t *Table) bool { return t.State == job.TableHalted }) != nil
}

func (a adoption) claim(name string) *Mirror {
	o, ok := a.unclaimed[name]
	if !ok {
		return nil
	}
	delete(a.unclaimed, name)
	m := &Mirror{Inherited: true}
	m.observe(o)
	for _, p := range o.Meta.Partitions {
		m.Partitions[p.ID].Version = p.VisibleVersion
	}
	return m
}

func (a adoption) pairByID(t *Table) {
	heir := a.heir(t.ID)
	if !a.Lost[t.ID] {
		t.Staged = a.claim(heir.Staged)
	}
	if a.spec.IsTableJob() { // older versions do not save its new id after a copy
		if a.heritage.Tables[t.ID] != nil {
			t.Target = a.claim(a.spec.Target.Table)
		}
		return
	}
	for name, o := range a.unclaimed {
		if o.Meta.ID == heir.TargetID {
			t.Target = a.claim(name)
		}
	}
}

// pairByName is for a table whose id on the target was not saved. ccr-syncer does the same.
func (a adoption) pairByName(t *Table) {
	if t.Target != nil || a.spec.IsTableJob() {
		return
	}
	name := a.nameAt(t.ID, a.Held(t.ID), a.heir(t.ID).Name)
	if seq, c := a.creation(t.ID); c != nil && seq == a.heritage.Doubt && name == "" {
		if o, ok := a.unclaimed[c.Name]; ok && o.pristine(doris.ParseDefinition(c.SQL)) {
			name = c.Name
		}
	}
	if a.unclaimed[name].Definition.Properties["is_being_synced"] == "true" {
		t.Target = a.claim(name)
	}
}

// pristine reports whether a table is as a CREATE TABLE leaves it.
func (o Observed) pristine(d doris.Definition) bool {
	for _, p := range o.Meta.Partitions {
		if p.VisibleVersion != 1 {
			return false
		}
	}
	return slices.Equal(columns(d.Shape()), columns(o.Definition.Shape()))
}

// enter gives a table its name and its state.
func (a adoption) enter(t *Table) {
	heir, source := a.heir(t.ID), a.Catalog.Tables[t.ID]
	otherwise := heir.Name
	if t.Target != nil && !a.spec.IsTableJob() {
		otherwise = t.Target.Name
	} else if otherwise == "" && source != nil {
		otherwise = source.Name
	}
	t.Name, t.Async = a.nameAt(t.ID, a.Position, otherwise), source != nil && source.IsAsyncView()
	a.touch(t)
	seq, created := a.creation(t.ID)

	switch {
	case t.Target == nil && t.Staged == nil && source == nil: // a view, or its rows are gone
		a.forget(t)
	case a.TargetName(t.Name) == "" || t.Async:
		a.review(t, "")
	case t.Staged != nil:
		t.Wanted, t.Seq = true, a.Held(t.ID)
		t.State, t.Cause, t.Staged.Barrier = job.TableRepairing, "copied by ccr-syncer", t.Seq
	case heir.Recopy != "" && source != nil && (heir.Partitions == nil || t.Target == nil):
		t.Wanted = true
		a.beginCopy(job.ForChange, t, heir.Recopy)
		t.Repair.Ordered = true
	case t.Target == nil:
		if created != nil && seq > a.Held(t.ID) {
			t.Create, t.Seq = created.SQL, seq
		}
		a.review(t, "ccr-syncer left no copy of the table")
	default:
		t.Wanted, t.Seq = true, a.Held(t.ID)
		a.carryOn(t)
	}
}

// inheritViews lets the job overwrite the target's views, as ccr-syncer did, and drop those
// that the backlog drops.
func (a adoption) inheritViews() {
	if a.spec.IsTableJob() {
		return
	}
	a.NoteLeftovers(a.Strangers(a.Objects))
	for id, namings := range a.namings {
		if last := namings[len(namings)-1]; a.Catalog.Tables[id] == nil && a.Objects[last.was] == doris.ViewObject {
			a.SetView(last.was, View{Created: true})
		}
	}
}

// inheritIndexes tells a table's indexes apart where the source's present names would mislead.
func (a adoption) inheritIndexes(t *Table) {
	m := t.Target
	m.Indexes = map[int64]string{}
	for _, r := range a.changes[t.ID] {
		if c, ok := r.Change.(*binlog.RenameRollup); ok {
			name := c.Old
			if r.Seq <= t.Seq {
				name = c.New
			}
			if slices.Contains(m.Rollups, name) && m.sourceIndex(name) == 0 {
				m.Indexes[c.IndexID] = cmp.Or(m.Indexes[c.IndexID], name)
			}
		}
	}
	if source := a.Catalog.Tables[t.ID]; source != nil {
		for _, index := range first(source.Partitions).Indexes {
			if slices.Contains(a.heritage.Shadows, index.ID) {
				t.Altering, t.Shadows = true, append(t.Shadows, index.ID)
			}
		}
	}
}
