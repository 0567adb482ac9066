package verify

import (
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// agreedTo reports whether an operator who has agreed to repair some differences has agreed to d.
// It is seen anew, so its versions, its row counts and its range of keys may have moved on.
func agreedTo(shown []job.Difference, d job.Difference) bool {
	var keys []job.Sample
	for _, s := range shown {
		switch {
		case s.Table != d.Table:
		case s.Kind == job.ForeignWrite: // the whole table, whoever wrote it
			return true
		case s.Kind == d.Kind && s.Part == d.Part && (s.Samples == nil || d.Samples == nil):
			return true
		default:
			keys = append(keys, s.Samples...)
		}
	}
	// Where Doris does not tell a foreign write from a fault, only the keys do.
	return d.Samples != nil && !slices.ContainsFunc(d.Samples, func(key job.Sample) bool { return !slices.Contains(keys, key) })
}

// exceeds reports whether a table's differences are more than the operator has agreed to.
func (v *run) exceeds(found []job.Difference) bool {
	return v.Request.Shown != 0 && slices.ContainsFunc(found, func(d job.Difference) bool { return !agreedTo(v.Agreed, d) })
}
