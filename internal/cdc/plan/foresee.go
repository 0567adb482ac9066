package plan

import (
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// Foresee plans the first step for each table of a new job, and returns the causes for which
// some would be halted, by name.
func Foresee(spec job.Spec, tables []*source.Table, target Target) (map[string]string, error) {
	s, err := Restore(job.Job{Spec: spec}, nil)
	if err != nil {
		return nil, err
	}
	s.Unique = func() string { return "" } // no step is performed
	s.Begin("", "", tables)
	causes := map[string]string{}
	for _, t := range s.Sorted() {
		if _, err := s.Next(t, target); err != nil {
			return causes, err
		} else if t.State == job.TableHalted {
			causes[t.Source.Name] = t.Cause
		}
	}
	return causes, nil
}
