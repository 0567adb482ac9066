package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// keepers are the engines that keep the rows of a table which is given to them.
var keepers = []string{"innodb", "myisam", "aria", "rocksdb"}

// compare sets the Backfill of a table's new columns, and returns why that is not enough
// to get its rows from the old table's.
func compare(old, t *Table, options job.TableOptions) (recopy string) {
	switch was := (&Table{Source: old.Source, Columns: t.Columns}); {
	case t.Source.Problem != "":
		return ""
	case old.Source.Problem != "":
		return "it could not be replicated so far"
	case !was.wasKey(t.Source.Key):
		recopy = "its key has changed"
	case t.Engine != old.Engine && !slices.Contains(keepers, t.Engine):
		recopy = "its engine has changed to " + t.Engine
	}
	computes := slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Generated && !options.Excludes(c.Name) })
	for i, c := range t.Columns {
		out, why := &t.Source.Columns[i], ""
		switch n := old.columnByID(c.ID); {
		case n >= 0 && computes && !c.readsAs(old.Columns[n]):
			why = "has changed, and a generated column may depend on it"
		case out.Excluded:
		case n < 0:
			var ok bool
			if out.Backfill, ok = c.backfill(); !ok {
				why = "was added with values that the log does not give"
			}
		case old.Source.Columns[n].Excluded:
			why = "is no longer excluded"
		case slices.Contains(t.Source.Key, i) && !c.sortsAs(old.Columns[n]):
			why = "may sort in another way, and a copy goes by the order of the key"
		case !c.keeps(old.Columns[n], options.AsText(c.Name)):
			why = "has changed in a way that can alter its values"
		}
		if why != "" {
			recopy = cmp.Or(recopy, fmt.Sprintf("column %s %s", c.Name, why))
		}
	}
	return recopy
}

// readsAs reports whether an expression makes the same of a column as before.
func (c Column) readsAs(old Column) bool {
	if c.Type == Varchar && c.Length > old.Length {
		c.Length = old.Length
	}
	return c.sameType(old) && (c.Nullable || !old.Nullable)
}

// keeps reports whether a column has each value that it had. If it is stored as text,
// the values must also be written as they were.
func (c Column) keeps(old Column, asText bool) bool {
	switch {
	case old.Nullable && !c.Nullable, c.AutoIncrement && !old.AutoIncrement, c.Generated != old.Generated, old.Masked && !c.Masked:
		return false
	case c.sameType(old):
		return true
	case c.Type.integer() && old.Type.integer():
		grows := integerBits[c.Type] - integerBits[old.Type]
		return c.Unsigned == old.Unsigned && grows >= 0 || old.Unsigned && grows > 0
	case c.Type.character() && old.Type.character():
		return c.keepsText(old)
	case c.Type.binary() && old.Type.binary():
		return c.Type != Binary && c.Length >= old.Length
	case c.Type != old.Type, c.Unsigned && !old.Unsigned:
		return false
	case c.Scale != old.Scale && (asText || c.dorisType().Kind == source.String):
		return false
	}
	switch c.Type {
	case Decimal:
		return c.Scale >= old.Scale && c.Precision-c.Scale >= old.Precision-old.Scale
	case Float, Double:
		return c.Precision == 0
	case DateTime, Timestamp:
		return c.Scale >= old.Scale
	case Bit:
		return c.Length >= old.Length
	case Enum, Set:
		return c.keepsLabels(old)
	}
	return false
}

func (c Column) keepsText(old Column) bool {
	if !converts(old.Charset, c.Charset) || c.Type == Char && old.Type != Char { // CHAR drops trailing spaces
		return false
	}
	if c.Type != Text {
		return c.Length >= old.Length
	}
	sameBytes := c.Charset == old.Charset || old.Charset == utf8mb3 && c.Charset == utf8mb4
	if old.Type == Text && (sameBytes || c.Length == longBytes) { // no value is larger than a packet
		return c.Length >= old.Length
	}
	return c.Length >= old.Length*charBytes(c.Charset)
}

// keepsLabels relies on the server to find each value's label again by its text, and to
// do so under the column's collation.
func (c Column) keepsLabels(old Column) bool {
	if !converts(old.Charset, c.Charset) {
		return false
	}
	if len(c.Labels) >= len(old.Labels) && slices.Equal(c.Labels[:len(old.Labels)], old.Labels) {
		return true
	}
	spelling := make(map[string]string, len(c.Labels))
	for _, label := range c.Labels {
		spelling[strings.ToLower(label)] = label
	}
	if c.Type == Set || len(spelling) < len(c.Labels) { // a set's text has the labels in their order
		return false
	}
	return !slices.ContainsFunc(old.Labels, func(label string) bool {
		now, ok := spelling[strings.ToLower(label)]
		return !ok || now != label
	})
}
