package postgres

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// describe applies the job's options to a definition.
func (d *database) describe(def *definition) table {
	t := table{&source.Table{ID: strconv.FormatUint(uint64(def.OID), 10), Name: def.Name, Comment: def.Comment, Rows: def.Rows}, def}
	options := d.Spec.CDC.Of(def.Name)
	for _, a := range def.Attributes {
		c := source.Column{ID: a.Num, Name: a.Name, Type: a.dorisType(), Comment: a.Comment, Excluded: options.Excludes(a.Name)}
		if a.Missing != nil && !c.Excluded {
			_, value := encode(nil, a.Base, []byte(*a.Missing))
			c.Backfill = new(string(value.Text))
		}
		t.Columns = append(t.Columns, c)
	}
	if len(options.Key) > 0 {
		t.Key, t.Problem = t.namedKey(options.Key)
	} else {
		t.Key, t.Problem = t.bestKey(d.streams())
	}
	t.Problem = cmp.Or(t.Problem, d.unreadable(t))
	if d.streams() {
		t.Problem = cmp.Or(t.Problem, t.unlogged(), d.unpublished(def))
	}
	t.Native, _ = json.Marshal(def) // it holds nothing that could fail
	return t
}

const deferrableKey = "its key is DEFERRABLE, so two rows can hold one key for a moment; make the constraint NOT DEFERRABLE, or name another key in the table's options"

func (t table) namedKey(names []string) (key []int, problem string) {
	for _, name := range names {
		i := slices.IndexFunc(t.Columns, func(c source.Column) bool { return c.Name == name })
		if i < 0 {
			i = slices.IndexFunc(t.Columns, func(c source.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		switch {
		case i < 0 || t.Columns[i].Excluded || slices.Contains(key, i):
			return nil, fmt.Sprintf("the key column %s is missing, generated, excluded or named twice; correct the key in the table's options", name)
		case !t.def.Attributes[i].NotNull:
			return nil, fmt.Sprintf("the key column %s can be NULL; make it NOT NULL, or name another key", name)
		}
		key = append(key, i)
	}
	enforces := func(deferrable bool) func(index) bool {
		return func(x index) bool {
			return x.Deferrable == deferrable && !slices.ContainsFunc(x.Columns, func(num int) bool { return !slices.Contains(key, t.def.find(num)) })
		}
	}
	if slices.ContainsFunc(t.def.Indexes, enforces(true)) && !slices.ContainsFunc(t.def.Indexes, enforces(false)) {
		return nil, deferrableKey
	}
	return key, ""
}

// bestKey prefers a key that the log carries. Failing that, unlogged has the remedy.
func (t table) bestKey(streams bool) (best []int, problem string) {
	problem = "it has no primary key, and no unique index on NOT NULL columns that are neither excluded nor generated; add one, or name a key in the table's options"
	for _, x := range t.def.Indexes {
		var key []int
		for _, num := range x.Columns {
			key = append(key, t.def.find(num))
		}
		switch {
		case slices.ContainsFunc(key, func(i int) bool { return i < 0 || t.Columns[i].Excluded || !t.def.Attributes[i].NotNull }):
		case x.Deferrable && streams:
			problem = deferrableKey
		case !streams || t.uncovered(key) == nil:
			return key, ""
		case best == nil:
			best = key
		}
	}
	if best != nil {
		return best, ""
	}
	return nil, problem
}

// uncovered returns a heap whose replica identity lacks a column of a key.
func (t table) uncovered(key []int) *heap {
	for _, h := range t.def.Heaps {
		if !h.Full && slices.ContainsFunc(key, func(i int) bool { return !slices.Contains(h.Identity, t.Columns[i].ID) }) {
			return &h
		}
	}
	return nil
}

func (t table) unlogged() string {
	for _, h := range t.def.Heaps {
		if h.Unlogged {
			return fmt.Sprintf("%s is unlogged or foreign, so its changes are not in the WAL; run ALTER TABLE %[1]s SET LOGGED, or exclude the table", h.Name)
		}
		if h.Computed {
			return fmt.Sprintf("the replica identity of %s has a generated column, so the server would refuse its updates and deletes if it were published; "+
				"run ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT, or USING INDEX, with a key that has no such column", h.Name)
		}
	}
	if h := t.uncovered(t.Key); h != nil {
		return fmt.Sprintf("the replica identity of %s does not cover the key; run ALTER TABLE %[1]s REPLICA IDENTITY FULL, or USING INDEX with the key's index", h.Name)
	}
	return ""
}

func (d *database) unreadable(t table) string {
	user := quote(d.Spec.Source.User)
	for i, a := range t.def.Attributes {
		if a.Denied && !t.Columns[i].Excluded {
			return fmt.Sprintf("the job may not read its column %s; run GRANT SELECT ON %s TO %s", a.Name, quote(t.def.Schema, t.def.Name), user)
		}
	}
	if t.def.RowSecurity {
		return fmt.Sprintf("row security would hide rows from a copy; run ALTER ROLE %s BYPASSRLS", user)
	}
	return ""
}

func (d *database) unpublished(def *definition) string {
	m, publication := def.Membership, quote(d.publication)
	switch {
	case m.OID == 0 && !d.ownsPublication():
		return fmt.Sprintf("it is not in the publication; run ALTER PUBLICATION %s ADD TABLE %s", publication, def.target())
	case m.OID == 0 && !def.Owned:
		return fmt.Sprintf("only its owner may publish it; grant the owner's role to %s, or give the job a publication of yours", quote(d.Spec.Source.User))
	case m.OID == 0:
		return ""
	case m.Filtered:
		return fmt.Sprintf("the publication %s has a row filter or a column list for it; publish the whole table, and exclude columns in the table's options", publication)
	case m.Partial:
		return partialPublication(d.publication)
	case m.ByLeaf && def.Partitioned:
		return fmt.Sprintf("its changes are published under its partitions' names; run ALTER PUBLICATION %s SET (publish_via_partition_root = true)", publication)
	case m.Generated && len(def.Generated) > 0:
		return fmt.Sprintf("its generated columns are published; run ALTER PUBLICATION %s SET (publish_generated_columns = none)", publication)
	}
	return ""
}

func partialPublication(name string) string {
	return fmt.Sprintf("the publication leaves out some kinds of change; run ALTER PUBLICATION %s SET (%s)", quote(name), publishAll)
}
