package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Stranger is something on the target that is not one of the job's tables.
type Stranger struct {
	ID   int64 // zero for a view or an external table
	View bool
}

// Strangers picks them out of a listing of the target.
func (s *State) Strangers(objects map[string]doris.ObjectKind) map[string]Stranger {
	strangers := map[string]Stranger{}
	for name, kind := range objects {
		strangers[name] = Stranger{View: kind == doris.ViewObject}
	}
	for _, m := range s.mirrors() {
		delete(strangers, m.Name)
	}
	return strangers
}

// Contested lists the strangers that NextMove may have to set aside, and so needs the ids of.
func (s *State) Contested(strangers map[string]Stranger) (names []string) {
	wanted := map[string]bool{}
	for _, t := range s.Tables {
		wanted[s.TargetName(t.Name)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(strangers)) {
		if !strangers[name].View && (wanted[name] || s.surplus(name)) {
			names = append(names, name)
		}
	}
	return names
}

// surplus reports whether a full copy clears away a target table that the source lacks.
func (s *State) surplus(name string) bool {
	return s.spec.CleanTarget && s.InFullCopy && s.TargetName(name) != "" && s.named(name) == nil
}

func (s *State) named(name string) *Table {
	return s.find(func(t *Table) bool { return t.Name == name })
}

func (s *State) holder(targetName string) *Table {
	return s.find(func(t *Table) bool { return t.Target != nil && t.Target.Name == targetName })
}

// NextMove returns the next statement that brings the target's names in line with the
// source's, or false when they are. It goes by the state alone, so it does not matter
// whether a record, an audit or a finished copy has put them out of line.
// It keeps strangers up to date with the step.
func (s *State) NextMove(strangers map[string]Stranger) (Step, bool) {
	if step := s.keepDisplaced(strangers); step != nil {
		return *step, true
	}
	tables := s.Sorted()
	for _, move := range []func(*Table, map[string]Stranger) *Step{s.retire, s.follow, s.establish} {
		for _, t := range tables {
			if s.Tables[t.ID] != t {
				continue
			}
			if step := move(t, strangers); step != nil {
				return *step, true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(strangers)) {
		if strangers[name].ID != 0 && s.surplus(name) {
			return *s.evict(name, strangers, "the source has no table of this name"), true
		}
	}
	return Step{}, false
}

// retire disposes of the target table of a source table that the job no longer takes.
func (s *State) retire(t *Table, strangers map[string]Stranger) *Step {
	m := t.Target
	if t.Wanted || m == nil {
		return nil
	}
	successor := s.find(func(u *Table) bool { return s.TargetName(u.Name) == m.Name })
	switch {
	case successor != nil && successor.Target == nil:
		s.passOn(t, successor)
		return nil
	case m.Foreign && !s.spec.IsTableJob():
		s.Note("left", m.Name, "%s; the table stays on the target, since someone else has changed it", t.Cause)
		strangers[m.Name], t.Target = Stranger{ID: m.ID}, nil
		s.touch(t)
		s.review(t, "")
		return nil
	case successor != nil || s.spec.IsTableJob(): // the successor swaps with it first, so that the name never lacks a table
		return nil
	}
	step := s.setAside(m, cmp.Or(t.Was, m.Name), t.Cause)
	step.Tables = []int64{t.ID}
	return step
}

// passOn leaves a table in place for its readers until the successor to its name is copied.
func (s *State) passOn(t, successor *Table) {
	successor.Target, t.Target = t.Target, nil
	if successor.Create != "" {
		s.recopy(successor, "the table was dropped and created again")
	} else if !successor.Repair.Ordered && successor.State == job.TableRepairing && (successor.Target.Foreign || s.needsApproval(successor)) {
		s.Copies.Table-- // it has not begun, and now it will not
		s.recopy(successor, successor.Cause)
	}
	s.touch(successor)
	s.touch(t)
	s.review(t, "")
}

// follow renames a target table after its source table.
func (s *State) follow(t *Table, strangers map[string]Stranger) *Step {
	m, name := t.Target, s.TargetName(t.Name)
	if name == "" || m == nil || m.Name == name {
		return nil
	}
	switch _, taken := strangers[name]; {
	case taken && s.mayDisplace(t, name):
		return s.evict(name, strangers, nameNeeded)
	case taken: // its old name may be another table's next
		s.yield(t, name)
		step := s.setAside(m, m.Name, "renamed at the source to a name that the target has given to something else")
		step.Tables = []int64{t.ID}
		return step
	}
	step := s.renameStep(m, name)
	step.Tables = []int64{t.ID}
	if other := s.holder(name); other != nil {
		step = s.swap(other.Target, m)
		step.Tables = []int64{t.ID, other.ID}
	}
	return step
}

// establish creates a new table, or puts a finished copy in place.
func (s *State) establish(t *Table, strangers map[string]Stranger) *Step {
	name := s.TargetName(t.Name)
	if name == "" || (t.Create == "" && t.Staged == nil) {
		return nil
	}
	stranger, taken := strangers[name]
	switch {
	case taken && !s.mayDisplace(t, name):
		s.yield(t, name)
		return nil
	case taken && stranger.ID == 0:
		return s.evict(name, strangers, nameNeeded)
	case taken && t.Staged == nil:
		s.recopy(t, "the target has another table of this name")
		t.Repair.Ordered = true // it may outlast the full copy that allowed it
		return nil
	case t.Staged == nil:
		return s.createStep(t, name)
	case taken:
		return s.install(t, &Mirror{ID: stranger.ID, Name: name, Foreign: true}, strangers)
	}
	return s.install(t, t.Target, strangers)
}

// mayDisplace reports whether t may take a name from whatever holds it on the target.
func (s *State) mayDisplace(t *Table, name string) bool {
	return t.Repair.Ordered || s.InFullCopy || s.spec.CleanTarget || s.spec.AllowTableExists || s.MayOverwriteView(name)
}

func (s *State) yield(t *Table, name string) {
	s.halt(t, HoldForeign, "the target has somebody else's table or view called "+name+"; order a recopy to displace it")
}

// install puts a staged copy in the place of old, which may be nil, in one statement.
func (s *State) install(t *Table, old *Mirror, strangers map[string]Stranger) *Step {
	step := s.renameStep(t.Staged, s.TargetName(t.Name))
	if old != nil {
		cause := "replaced by a copy: " + t.Cause
		if old.Foreign {
			cause = "replaced by a copy, though it held somebody else's data"
		}
		step = s.swap(old, t.Staged)
		step.Moves[old.ID], step.Keeps = "", kept(old.ID, old.Name, cause)
		step.Keeps.Names = append(step.Keeps.Names, t.Staged.Name)
		strangers[t.Staged.Name] = Stranger{ID: old.ID}
		delete(strangers, old.Name)
	}
	step.Tables, step.Install = []int64{t.ID}, true
	return step
}

// keepDisplaced renames a table that a swap has left under a staging name, before the
// sweep takes it for a staging table.
func (s *State) keepDisplaced(strangers map[string]Stranger) *Step {
	for _, name := range slices.Sorted(maps.Keys(s.Displaced)) {
		if _, there := strangers[name]; there {
			delete(strangers, name)
			step := s.renameStep(&Mirror{Name: name}, s.Displaced[name])
			step.Moves = nil
			return step
		}
	}
	s.Displaced = nil
	return nil
}

const nameNeeded = "a table of the source needs its name"

func (s *State) evict(name string, strangers map[string]Stranger, cause string) *Step {
	stranger := strangers[name]
	delete(strangers, name)
	if stranger.View {
		step := &Step{SQL: "DROP VIEW IF EXISTS " + s.quoted(name)}
		if v := s.View(name); !v.Created || v.Halted {
			step.ForeignView = name
		}
		s.DropView(name)
		return step
	}
	return s.setAside(&Mirror{ID: stranger.ID, Name: name}, name, cause)
}

func kept(id int64, was, cause string) *Kept {
	return &Kept{ID: id, Was: was, Cause: cause, Names: []string{keptName(was, id)}}
}

func (s *State) setAside(m *Mirror, was, cause string) *Step {
	k := kept(m.ID, was, cause)
	step := s.renameStep(m, k.Names[0])
	step.Moves[m.ID], step.Keeps = "", k
	return step
}

func (s *State) renameStep(m *Mirror, name string) *Step {
	return &Step{
		SQL:   fmt.Sprintf("ALTER TABLE %s RENAME %s", s.quoted(m.Name), doris.Name(name)),
		Watch: []string{m.Name, name},
		Moves: map[int64]string{m.ID: name},
	}
}

// swap exchanges two tables' names, atomically for their readers.
func (s *State) swap(a, b *Mirror) *Step {
	return &Step{
		SQL:   fmt.Sprintf(`ALTER TABLE %s REPLACE WITH TABLE %s PROPERTIES ("swap" = "true")`, s.quoted(a.Name), doris.Name(b.Name)),
		Watch: []string{a.Name, b.Name},
		Moves: map[int64]string{a.ID: b.Name, b.ID: a.Name},
	}
}

func (s *State) createStep(t *Table, name string) *Step {
	d := doris.ParseDefinition(t.Create)
	switch {
	case slices.Contains(s.Skip, t.Seq):
		s.skipCreation(t)
	case d.HasInvertedIndex():
		s.recopy(t, "a new table's inverted indexes need the source's ids")
	case d.HasAutoBuckets():
		s.recopy(t, "a new table's automatic bucket counts have to be the source's")
	case !d.BinlogEnabled():
		s.stop(t, job.TableHalted, HoldBinlogOff, binlogOffCause)
	default:
		s.place(d.Properties)
		d.Properties["is_being_synced"] = "true"
		return &Step{
			SQL: d.Create(s.spec.Target.Database, name), Setup: settingsFor(t.Create),
			Tables: []int64{t.ID}, Watch: []string{name}, Creates: true, OnRefusal: Recopy,
		}
	}
	return nil
}

// settingsFor returns the session settings without which Doris refuses some column types.
func settingsFor(sql string) (settings []string) {
	sql = strings.ToLower(sql)
	if strings.Contains(sql, "agg_state<") {
		settings = append(settings, "SET enable_agg_state = true")
	}
	if wideDecimal.MatchString(sql) {
		settings = append(settings, "SET enable_decimal256 = true")
	}
	return settings
}

func (s *State) quoted(table string) string { return doris.Name(s.spec.Target.Database, table) }
