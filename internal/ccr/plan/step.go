package plan

import (
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Step is one DDL statement for the target, and what it means for the state once it has
// run. It is plain data, so that whoever finds it stored as an intent can finish it.
type Step struct {
	SQL   string   `json:"sql"`
	Setup []string `json:"setup,omitempty"` // session settings that SQL needs
	// Tables are the source ids of the tables concerned. The first is the one it is about.
	Tables []int64 `json:"tables,omitempty"`
	// Watch names the target's tables that SQL changes, makes or removes.
	Watch     []string  `json:"watch,omitempty"`
	OnRefusal OnRefusal `json:"on_refusal,omitempty"`

	// Moves gives target tables, by id, their new names. "" lets go of a table.
	Moves   map[int64]string `json:"moves,omitempty"`
	Install bool             `json:"install,omitempty"` // Staged becomes Target
	Keeps   *Kept            `json:"keeps,omitempty"`   // the first of Watch
	Creates bool             `json:"creates,omitempty"`
	// Surplus drops a partition that the source never had, also of a table that waits for a copy.
	Surplus bool `json:"surplus,omitempty"`
	// ForeignView is somebody else's view that SQL drops.
	ForeignView string `json:"foreign_view,omitempty"`
	// Columns, if set, are the ones that the table must have afterwards.
	Columns []string `json:"columns,omitempty"`
	// Added is a new partition; of its fields only SourceID, Name and Temp count.
	Added *Partition `json:"added,omitempty"`
	// Emptied and Promoted are target partitions that were truncated, or ceased to be temporary.
	Emptied  []int64 `json:"emptied,omitempty"`
	Promoted []int64 `json:"promoted,omitempty"`
	// Rollups gives rollups their new names. "" is for a dropped one.
	Rollups map[string]string `json:"rollups,omitempty"`
}

// Kept is a target table that is set aside for the recycler, instead of being dropped.
type Kept struct {
	ID    int64  `json:"id"`
	Was   string `json:"was"` // its name until then
	Cause string `json:"cause"`
	// Names are the one that it is kept under, and any that a swap gives it on its way there.
	Names []string `json:"names"`
}

// OnRefusal says what to do when the target refuses a statement for good.
type OnRefusal string

// The answers to a refusal. The zero value is to stall, and show the error.
const (
	Recopy OnRefusal = "recopy"
	Ignore OnRefusal = "ignore"
)

// Outcome is how the watched tables look, by name.
type Outcome struct {
	Tables  map[string]Observed
	Columns []string // of the step's table, if the step asks
}

// Digest changes with anything that a statement can do to the watched tables. Comparing
// it with the one from before tells whether a statement in doubt was applied.
func (o Outcome) Digest(names []string) string {
	var traits []string
	for _, name := range names {
		if t, ok := o.Tables[name]; ok {
			traits = append(traits, fmt.Sprint(name, t.Meta.ID, t.Definition.Lines, t.Definition.Properties, rollups(t.Meta)))
			for _, p := range t.Meta.Partitions {
				traits = append(traits, fmt.Sprint(name, p.ID, p.Name))
			}
		}
	}
	slices.Sort(traits)
	return digest(traits)
}

// Finish enters a step that has run into the state. It fails, and changes nothing, if a
// table is not where the step should have put it.
func (s *State) Finish(step Step, after Outcome) error {
	for id, name := range step.Moves {
		if seen, ok := after.Tables[name]; name != "" && (!ok || seen.Meta.ID != id) {
			return fmt.Errorf("after %s, the name %s does not belong to table %d", step.SQL, name, id)
		}
	}
	if _, ok := after.Tables[first(step.Watch)]; step.Creates && !ok {
		return fmt.Errorf("the table %s is missing after its creation", step.Watch[0])
	}
	for _, id := range step.Tables {
		t := s.Tables[id]
		s.move(t, step)
		if t.Target != nil {
			s.absorb(t, step, after)
		}
		s.touch(t)
		s.disturb(t)
		s.review(t, "")
	}
	if k := step.Keeps; k != nil {
		s.Note("set_aside", k.Was, "%s; the table is kept as %s until it is recycled", k.Cause, k.Names[0])
		if len(k.Names) > 1 {
			s.Displaced = map[string]string{k.Names[1]: k.Names[0]}
		}
	}
	s.dropPending()
	return nil
}

func (s *State) move(t *Table, step Step) {
	for _, m := range []**Mirror{&t.Target, &t.Staged} {
		if *m == nil {
			continue
		}
		if name, moved := step.Moves[(*m).ID]; moved && name == "" {
			*m = nil
		} else if moved {
			(*m).Name = name
		}
	}
	switch {
	case step.Install:
		s.installed(t)
	case step.Creates:
		t.Target = &Mirror{Name: step.Watch[0]}
	}
}

// absorb updates a table's mirror from the outcome, and checks that outcome.
func (s *State) absorb(t *Table, step Step, after Outcome) {
	m := t.Target
	seen, ok := after.Tables[m.Name]
	if !ok || (m.ID != 0 && m.ID != seen.Meta.ID) {
		return // not watched, or gone, which the next check reports
	}
	m.observe(seen)
	for _, p := range m.Partitions {
		if a := step.Added; a != nil && p.Name == a.Name {
			p.SourceID, p.Temp = a.SourceID, a.Temp
		}
		if slices.Contains(step.Emptied, p.ID) {
			p.SourceID = 0 // some versions keep a partition that is empty already
			delete(m.Missed, p.ID)
		}
		p.Temp = p.Temp && !slices.Contains(step.Promoted, p.ID)
	}
	for id, name := range m.Indexes {
		if renamed, ok := step.Rollups[name]; ok && renamed == "" {
			delete(m.Indexes, id)
		} else if ok {
			m.Indexes[id] = renamed
		}
	}

	switch {
	case step.Creates:
		s.checkCreation(t, seen)
	case step.Columns != nil && !slices.Equal(step.Columns, after.Columns):
		m.Fingerprint = "" // the target may have begun a heavy change, and finish it any time
		s.recopy(t, "replaying a column change gave other columns than the source has")
	}
}

func (s *State) checkCreation(t *Table, seen Observed) {
	logged := doris.ParseDefinition(t.Create)
	t.Create = ""
	t.Target.Tolerated = differences(traits(logged, nil), traits(seen.Definition, nil))
	s.resume(t)
	if !slices.Equal(logged.Shape(), seen.Definition.Shape()) {
		s.recopy(t, "replaying CREATE TABLE gave another definition than the source has")
	}
}

// Refused enters a step that the target has refused for good. It reports whether the job
// can go on.
func (s *State) Refused(step Step, why error) bool {
	if step.OnRefusal == "" {
		return false
	}
	t := s.Tables[step.Tables[0]]
	if step.OnRefusal == Recopy {
		s.recopy(t, fmt.Sprintf("replaying DDL failed: %v", why))
	} else {
		s.Note("not_applied", t.Label(), "%v", why)
	}
	s.dropPending()
	return true
}

// NextPending returns the next statement of the record being replayed. They all run before
// anything else does. Those of a table that has left the stream meanwhile are dropped.
func (s *State) NextPending() (Step, bool) {
	for ; len(s.Pending) > 0; s.dropPending() {
		t := s.Tables[s.Pending[0].Tables[0]]
		if t != nil && (t.State == job.TableStreaming || s.Pending[0].Surplus && t.Repair.Partial) && !slices.Contains(s.Skip, s.PendingSeq) {
			return s.Pending[0], true
		}
	}
	return Step{}, false
}

func (s *State) dropPending() {
	if s.Pending = s.Pending[min(1, len(s.Pending)):]; len(s.Pending) == 0 {
		s.Pending, s.PendingSeq = nil, 0
	}
}

func first[T any](list []T) (zero T) {
	if len(list) == 0 {
		return zero
	}
	return list[0]
}
