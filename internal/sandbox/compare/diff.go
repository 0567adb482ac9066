package compare

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxExamples bounds the rows or lines that one difference quotes.
const maxExamples = 5

// Diff compares two copies. Tables pair up by the names that they are listed under.
func Diff(source, target *Database, o Options) Report {
	var report Report
	d := differ{options: o, report: &report, moved: source.Name != target.Name}
	wanted := maps.Clone(source.Tables)
	maps.DeleteFunc(wanted, func(_ string, t *Table) bool { return !o.replicates(t) })
	pairs(d, "table", wanted, target.Tables, func(d differ, s, t *Table) {
		report.Tables++
		report.Rows += len(s.Rows())
		d.table(s, t)
	})
	return report
}

// A differ records the differences in one place, such as a partition of a table.
type differ struct {
	options Options
	report  *Report
	place   string
	moved   bool // the databases have different names
}

func (d differ) in(format string, args ...any) differ {
	if d.place != "" {
		d.place += ", "
	}
	d.place += fmt.Sprintf(format, args...)
	return d
}

func (d differ) add(format string, args ...any) {
	d.report.Differences = append(d.report.Differences, d.place+": "+fmt.Sprintf(format, args...))
}

func equal[T comparable](d differ, want, got T) {
	if want != got {
		d.add("the target has %v, not %v", got, want)
	}
}

// pairs reports the keys that only one side has, and compares the values of the others.
func pairs[T any](d differ, noun string, source, target map[string]T, compare func(d differ, s, t T)) {
	all := map[string]T{}
	maps.Copy(all, source)
	maps.Copy(all, target)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		s, atSource := source[key]
		t, atTarget := target[key]
		switch d := d.in("%s %s", noun, key); {
		case !atTarget:
			d.add("missing on the target")
		case !atSource:
			d.add("only on the target")
		default:
			compare(d, s, t)
		}
	}
}

func (d differ) table(s, t *Table) {
	if s.Kind != t.Kind {
		equal(d, s.Kind, t.Kind)
		return
	}
	if d.options.MixedVersions {
		d.in("definition").lines(versionless(s.Definition), versionless(t.Definition))
	} else {
		d.in("definition").lines(s.Definition, t.Definition)
	}
	want, got := d.properties(s.Properties, t.Properties)
	pairs(d, "property", want, got, equal)
	pairs(d, "columns of", s.Columns, t.Columns, func(d differ, want, got []string) {
		if s.Name != t.Name || d.moved {
			want, got = withoutExpressions(want), withoutExpressions(got)
		}
		d.lines(want, got)
	})
	pairs(d, "id of index", s.IndexIDs, t.IndexIDs, equal)

	// The target need not have a temporary partition yet, but must not keep one for longer.
	partitions := maps.Clone(s.Partitions)
	maps.DeleteFunc(partitions, func(name string, p *Partition) bool { return p.Temporary && t.Partitions[name] == nil })
	pairs(d, "partition", partitions, t.Partitions, differ.partition)
}

var expressions = regexp.MustCompile(` (DefineExpr|WhereClause)=.*`)

// withoutExpressions drops what defines the columns of a synchronous materialized view. Doris
// gets that by parsing the view's statement again, which it cannot do once the table or its
// database has another name.
func withoutExpressions(columns []string) (lines []string) {
	for _, line := range columns {
		lines = append(lines, expressions.ReplaceAllString(line, ""))
	}
	return lines
}

// ownProperties differ in every job: a synced table makes no partitions by itself.
var ownProperties = []string{"is_being_synced", "dynamic_partition.enable"}

// properties returns those that the target should have and has, without those that are its own.
func (d differ) properties(source, target map[string]string) (want, got map[string]string) {
	want, got = maps.Clone(source), maps.Clone(target)
	for key := range want {
		switch strings.TrimPrefix(key, "dynamic_partition.") {
		case "colocate_with", "storage_policy": // Doris removes them from a synced table
			if delete(want, key); got[key] == "" {
				delete(got, key)
			}
		case "replication_allocation":
			if d.options.Allocation != "" {
				want[key] = d.options.Allocation
			}
		}
	}
	own := func(key, _ string) bool {
		_, atSource := source[key]
		_, atTarget := target[key]
		return slices.Contains(ownProperties, key) || slices.Contains(d.options.Ignore, key) ||
			d.options.OwnMedium && strings.HasSuffix(key, "storage_medium") ||
			d.options.MixedVersions && atSource != atTarget
	}
	maps.DeleteFunc(want, own)
	maps.DeleteFunc(got, own)
	return want, got
}

func (d differ) partition(s, t *Partition) {
	if s.Temporary || t.Temporary {
		equal(d.in("temporary"), s.Temporary, t.Temporary)
		return
	}
	equal(d.in("range"), s.Range, t.Range)
	equal(d.in("version"), s.Version, t.Version)
	if d.options.Allocation != "" {
		equal(d.in("replicas"), d.options.Allocation, t.Allocation)
	} else {
		equal(d.in("replicas"), s.Allocation, t.Allocation)
	}
	if !d.options.OwnMedium {
		equal(d.in("medium"), s.Medium, t.Medium)
	}
	if equal(d.in("buckets"), s.Buckets, t.Buckets); s.Buckets != t.Buckets {
		return
	}
	pairs(d, "index", s.Indexes, t.Indexes, func(d differ, s, t []Shard) {
		if equal(d.in("shards"), len(s), len(t)); len(s) == len(t) {
			for i := range s {
				d.in("bucket %d", i).shard(s[i], t[i])
			}
		}
	})
}

func (d differ) shard(s, t Shard) {
	want := s.current()
	if want == nil || t.current() == nil {
		d.add("no live replica has the visible version, on one side or both")
		return
	}
	for _, replica := range s {
		if !replica.Stale {
			d.in("the source's own %s", replica.Name).multiset("rows", texts(want.Rows), texts(replica.Rows))
		}
	}
	for _, replica := range t {
		switch d := d.in("%s", replica.Name); {
		case !replica.Stale:
			d.multiset("rows", texts(want.Rows), texts(replica.Rows))
		case !d.options.StaleReplicas:
			d.add("behind the partition's version")
		}
	}
}

func texts(rows []Row) []string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = row.String()
	}
	return texts
}

// lines compares two lists whose order matters.
func (d differ) lines(want, got []string) {
	if d.multiset("lines", want, got) && !slices.Equal(want, got) {
		d.add("the target has the order %q, not %q", got, want)
	}
}

// multiset compares two lists whose order does not matter, and reports whether they are equal.
func (d differ) multiset(noun string, want, got []string) bool {
	missing, surplus := subtract(want, got), subtract(got, want)
	if len(missing) > 0 {
		d.add("missing %s (%d): %s", noun, len(missing), examples(missing))
	}
	if len(surplus) > 0 {
		d.add("surplus %s (%d): %s", noun, len(surplus), examples(surplus))
	}
	return len(missing)+len(surplus) == 0
}

func subtract(a, b []string) (rest []string) {
	counts := make(map[string]int, len(b))
	for _, s := range b {
		counts[s]++
	}
	for _, s := range a {
		if counts[s]--; counts[s] < 0 {
			rest = append(rest, s)
		}
	}
	return rest
}

func examples(list []string) string {
	if len(list) > maxExamples {
		list = append(list[:maxExamples:maxExamples], "...")
	}
	return strings.Join(list, "; ")
}
