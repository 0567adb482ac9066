package tablet

import (
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Staged is a rowset that waits for its version.
//
// On a merge-on-write tablet it carries the first part of its delete bitmap: the rows that it
// replaces among the versions up to seen. Publish looks only at the versions after those, as
// Doris does. So if MarkReplaced is left out, old and new rows of a key both stay visible.
type Staged struct {
	Rowset *Rowset

	generation int
	seen       int64
	replaced   []location
	outdated   []int // its own rows that lose to a larger sequence value
}

// A location is a stored row.
type location struct {
	in       *published
	row      int
	sequence value.Value
}

func (l location) delete(version int64) {
	if l.in.DeletedAt[l.row] == 0 {
		l.in.DeletedAt[l.row] = version
	}
}

// Merge returns r with its rows sorted and merged by key, after those of an earlier part of
// the same load, which may be nil.
func (t *Tablet) Merge(earlier, r *Rowset) *Rowset {
	merged := *r
	if earlier != nil {
		merged.Rows = slices.Concat(earlier.Rows, r.Rows)
	} else {
		merged.Rows = slices.Clone(r.Rows)
	}
	if len(merged.Rows) > 1 {
		merged.Rows = layoutOf(r.Columns).merge(t.Meta().Model, merged.Rows)
	}
	return &merged
}

// Stage readies a rowset for Publish. MarkReplaced must follow.
func (t *Tablet) Stage(r *Rowset) *Staged {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.Given != nil {
		return &Staged{Rowset: r} // its sequence values are not known until it is published
	}
	return &Staged{Rowset: r, generation: t.generation, seen: t.version}
}

// MarkReplaced computes s's delete bitmap against the rows that are published now.
func (t *Tablet) MarkReplaced(s *Staged) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.meta.MergeOnWrite || s.seen == 0 || len(s.Rowset.Rows) == 0 {
		return
	}
	l := layoutOf(s.Rowset.Columns)
	for i, row := range s.Rowset.Rows {
		switch old, ok := t.keys[l.key(row)]; {
		case !ok:
		case l.supersedes(row, old.sequence):
			s.replaced = append(s.replaced, old)
		default:
			s.outdated = append(s.outdated, i)
		}
	}
}

// completeBitmap applies s's bitmap, and extends it to the versions that s has not seen.
func (t *Tablet) completeBitmap(p *published, s *Staged) {
	if s.generation != t.generation {
		s = &Staged{}
	}
	p.DeletedAt = make([]int64, len(p.Rowset.Rows))
	for _, old := range s.replaced {
		old.delete(p.Version)
	}
	for _, i := range s.outdated {
		p.DeletedAt[i] = p.Version
	}
	l := layoutOf(p.Rowset.Columns)
	for i, row := range p.Rowset.Rows {
		key := l.key(row)
		switch old, ok := t.keys[key]; {
		case !ok || old.in.Version <= s.seen || p.DeletedAt[i] != 0:
		case l.supersedes(row, old.sequence):
			old.delete(p.Version)
		default:
			p.DeletedAt[i] = p.Version
		}
		if p.DeletedAt[i] == 0 {
			t.keys[key] = location{in: p, row: i, sequence: l.sequenceOf(row)}
		}
	}
}

// indexKeys enters the rows of a rowset whose bitmap is complete.
func (t *Tablet) indexKeys(p *published) {
	l := layoutOf(p.Rowset.Columns)
	for i, deletedAt := range p.DeletedAt {
		if row := p.Rowset.Rows[i]; deletedAt == 0 {
			t.keys[l.key(row)] = location{in: p, row: i, sequence: l.sequenceOf(row)}
		}
	}
}

// completePartialUpdate fills the columns that r was not given from the rows that it replaces,
// so that the binlog holds whole rows.
func (t *Tablet) completePartialUpdate(r *Rowset) {
	if r.Given == nil {
		return
	}
	l := layoutOf(r.Columns)
	defaults := project(nil, r.Columns).apply(nil)
	rows := make([]value.Row, len(r.Rows))
	for i, row := range r.Rows {
		rows[i] = slices.Clone(defaults)
		if old, ok := t.keys[l.key(row)]; ok {
			stored := project(old.in.Rowset.Columns, r.Columns).apply(old.in.Rowset.Rows[old.row])
			if !l.deleted(stored) {
				rows[i] = stored
			} else if l.sequence >= 0 {
				rows[i][l.sequence] = old.sequence
			}
		}
		for j, given := range r.Given {
			if given {
				rows[i][j] = row[j]
			}
		}
	}
	r.Rows, r.Given = rows, nil
}

// DropDeleteMarkers does to a merge-on-write tablet what shows of a base compaction: a deleted
// key is forgotten, and with it the sequence value that kept older rows out.
func (t *Tablet) DropDeleteMarkers() {
	t.mu.Lock()
	defer t.mu.Unlock()
	signs := map[*published]int{}
	maps.DeleteFunc(t.keys, func(_ string, at location) bool {
		sign, known := signs[at.in]
		if !known {
			sign = Find(at.in.Rowset.Columns, agent.DeleteSignColumn)
			signs[at.in] = sign
		}
		marker := sign >= 0 && at.in.Rowset.Rows[at.row][sign].True()
		if marker {
			at.delete(t.version)
		}
		return marker
	})
}
