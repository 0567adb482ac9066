package schema

import (
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// A server prints definitions in utf8mb3, with a question mark for each character beyond
// U+FFFF. The log has only a label's number, so the true labels have to come from elsewhere.

// Doubtful reports whether a printed label may stand for another.
func Doubtful(label string) bool { return strings.Contains(label, "?") }

func (c Column) hasDoubtfulLabel() bool {
	return (c.Charset == binary || charBytes(c.Charset) == 4) && slices.ContainsFunc(c.Labels, Doubtful)
}

// printsAs reports whether a server could print some labels as the others.
func printsAs(labels, printed []string) bool {
	mask := func(r rune) rune {
		if r > 0xffff {
			return '?'
		}
		return r
	}
	return slices.EqualFunc(labels, printed, func(a, b string) bool { return a == b || strings.Map(mask, a) == b })
}

// Unmask gives a described table the true labels of its Masked columns, by their names.
func Unmask(described *source.Table, labels map[string][]string) {
	t, err := Native(described)
	if err != nil || len(labels) == 0 {
		return
	}
	for i, c := range t.Columns {
		if c.Masked && printsAs(labels[c.Name], c.Labels) {
			t.Columns[i].Labels, t.Columns[i].Masked = labels[c.Name], false
		}
	}
	described.Native = t.encode()
}
