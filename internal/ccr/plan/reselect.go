package plan

// Reselect has the tables follow patterns that the operator has changed, as if each had been
// renamed into the job or out of it: it is copied, or its table on the target is set aside.
func (s *State) Reselect() {
	for _, t := range s.Sorted() {
		if s.misselected(t) {
			s.review(t, "the job's patterns now select it")
			s.ViewsDue = true // they may read it
		}
	}
}

func (s *State) misselected(t *Table) bool {
	return !s.spec.IsTableJob() && !t.Async && t.Wanted != (s.TargetName(t.Name) != "")
}

// reselecting holds from a change of the patterns until the job has acted on it.
func (s *State) reselecting() bool { return s.find(s.misselected) != nil }
