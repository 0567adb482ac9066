package job

import (
	"maps"
	"slices"
	"strings"
)

// SharesTarget reports whether two jobs are sure to write to the same table. Where that
// depends on the sources, it is left to the jobs, which halt on a table that is another's.
func (s Spec) SharesTarget(other Spec) bool {
	switch {
	case !s.Target.sameDatabase(other.Target):
		return false
	case s.CDC != nil || other.CDC != nil:
		if s.takesTableOf(other) || other.takesTableOf(s) {
			return true
		}
	case s.IsTableJob() || other.IsTableJob():
		return s.Target.Table == other.Target.Table
	}
	if !s.sameSource(other) || !slices.Equal(s.Include, other.Include) || !slices.Equal(s.Exclude, other.Exclude) {
		return false
	}
	return !s.renames() && !other.renames()
}

func (e Endpoint) sameDatabase(other Endpoint) bool {
	return e.Host == other.Host && e.QueryPort == other.QueryPort && e.Database == other.Database
}

func (s Spec) sameSource(other Spec) bool {
	if s.Kind() != other.Kind() || !s.Source.sameDatabase(other.Source) {
		return false
	}
	return s.CDC == nil || s.CDC.withDefaults().Schema == other.CDC.withDefaults().Schema
}

// takesTableOf reports whether s writes to the target of a table that other names.
func (s Spec) takesTableOf(other Spec) bool {
	targets := map[string]bool{}
	for _, name := range s.namedTables() {
		targets[s.targetOf(name)] = true
	}
	sameSource := s.sameSource(other)
	return slices.ContainsFunc(other.namedTables(), func(name string) bool {
		target := other.targetOf(name)
		return targets[target] || sameSource && s.Selects(name) && s.targetOf(name) == target
	})
}

// namedTables lists the source tables that the job takes and that its spec spells out.
func (s Spec) namedTables() []string {
	if s.IsTableJob() {
		return []string{s.Source.Table}
	}
	names := slices.DeleteFunc(slices.Clone(s.Include), func(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) })
	if s.CDC != nil {
		names = slices.AppendSeq(names, maps.Keys(s.CDC.Tables))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !s.Selects(name) })
}

func (s Spec) targetOf(table string) string {
	switch {
	case s.IsTableJob():
		return s.Target.Table
	case s.CDC != nil:
		return s.CDC.Of(table).Target
	}
	return table
}

func (s Spec) renames() bool {
	return slices.ContainsFunc(s.namedTables(), func(name string) bool { return s.targetOf(name) != name })
}
