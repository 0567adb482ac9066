package plan

import (
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/doris"
)

// View is a source view, or anything else that holds a name but no rows.
//
// Views are not replayed from their records, which name neither the view nor all that it
// depends on. The target is given the source's current definition instead.
type View struct {
	// Source and Target sum up the two definitions as of the last time that one was sent.
	Source string `json:"source,omitempty"`
	Target string `json:"target,omitempty"`
	// Created says that the job has put a view of this name on the target.
	Created bool `json:"created,omitempty"`
	// Cause says why the target lacks the current definition.
	Cause string `json:"cause,omitempty"`
	// Halted says that someone else changed or dropped the target's view.
	Halted bool `json:"halted,omitempty"`
}

// ViewDigest sums up a view's definition.
func ViewDigest(v doris.View) string { return digest([]string{v.CreateOrReplace("", "")}) }

// View returns how a view stands, which is the zero value for one not seen before.
func (s *State) View(name string) View {
	if v := s.Views[name]; v != nil {
		return *v
	}
	return View{}
}

// SetView records how a view stands.
func (s *State) SetView(name string, v View) {
	old := s.Views[name]
	if old != nil && *old == v {
		return
	}
	if v.Cause != "" && (old == nil || old.Cause != v.Cause) {
		s.Note("not_replicated", name, "%s", v.Cause)
	}
	if v.Created {
		s.Leftovers = slices.DeleteFunc(slices.Clone(s.Leftovers), func(left string) bool { return left == name })
	}
	s.Views[name], s.items[viewItem(name)] = &v, v
}

// DropView forgets a view.
func (s *State) DropView(name string) {
	if s.Views[name] != nil {
		delete(s.Views, name)
		s.items[viewItem(name)] = nil
	}
}

// NoteLeftovers remembers the views that the target has when a full copy begins, as an
// earlier job may have left them.
func (s *State) NoteLeftovers(strangers map[string]Stranger) {
	s.Leftovers = nil
	for _, name := range slices.Sorted(maps.Keys(strangers)) {
		if strangers[name].View && s.TargetName(name) != "" {
			s.Leftovers = append(s.Leftovers, name)
		}
	}
}

// MayOverwriteView reports whether the target's view of that name is not one that somebody
// made or changed while the job ran.
func (s *State) MayOverwriteView(name string) bool {
	v := s.View(name)
	return !v.Halted && (v.Created || slices.Contains(s.Leftovers, name))
}

// TakesView reports whether the job replicates a view of that name now. It does not while
// one of its tables still has the name.
func (s *State) TakesView(name string) bool {
	return s.TargetName(name) != "" && s.named(name) == nil && s.holder(name) == nil
}
