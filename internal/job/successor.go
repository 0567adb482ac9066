package job

import (
	"fmt"
	"slices"
)

// CheckSuccessor refuses a change to a spec that the job's stored state would not survive.
func (s Spec) CheckSuccessor(next Spec) error {
	s, next = s.WithDefaults(), next.WithDefaults()
	type setting struct {
		name string
		same bool
	}
	fixed := []setting{
		{"name", s.Name == next.Name},
		{"kind of source", s.Kind() == next.Kind()},
		{"source database", s.Source.Database == next.Source.Database && s.Source.Table == next.Source.Table},
		{"target database", s.Target.Database == next.Target.Database && s.Target.Table == next.Target.Table},
	}
	if a, b := s.CDC, next.CDC; a != nil && b != nil {
		fixed = append(fixed, setting{"schema", a.Schema == b.Schema}, setting{"start", a.Start == b.Start && a.Position == b.Position},
			setting{"slot or publication", a.Slot == b.Slot && a.Publication == b.Publication})
	}
	if i := slices.IndexFunc(fixed, func(f setting) bool { return !f.same }); i >= 0 {
		return &InvalidError{Problem: fmt.Sprintf("this job cannot change its %s; create another job", fixed[i].name)}
	}
	return nil
}
