package tablet

import (
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

const maxCopies = 1000

// Tamper rewrites the published rowsets, and returns how many rows it has picked. The binlog
// and the images that were taken keep theirs.
func (t *Tablet) Tamper(how agent.Tampering) (picked int, _ error) {
	if how.Copies != nil && (*how.Copies < 0 || *how.Copies > maxCopies) {
		return 0, fmt.Errorf("copies is %d: give 0 to %d", *how.Copies, maxCopies)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unfilled { // it has no rows yet, and reset would end its wait for them
		return 0, nil
	}
	rowsets := make([]*published, len(t.rowsets))
	for i, p := range t.rowsets {
		var n int
		var err error
		if rowsets[i], n, err = p.tampered(how); err != nil {
			return 0, err
		}
		picked += n
	}
	t.reset(t.version)
	for _, p := range rowsets {
		t.append(p)
		t.indexKeys(p)
	}
	return picked, nil
}

func (p *published) tampered(how agent.Tampering) (_ *published, picked int, err error) {
	rowset := *p.Rowset
	rowset.Rows = nil
	next, key := &published{Version: p.Version, Rowset: &rowset}, Find(rowset.Columns, how.Column)
	for i, row := range p.Rowset.Rows {
		copies := 1
		if key >= 0 && row[key] == value.Of(how.Value) {
			if row, err = withValues(row, rowset.Columns, how.Set); err != nil {
				return nil, 0, err
			}
			if picked++; how.Copies != nil {
				copies = *how.Copies
			}
		}
		for range copies {
			if rowset.Rows = append(rowset.Rows, row); i < len(p.DeletedAt) {
				next.DeletedAt = append(next.DeletedAt, p.DeletedAt[i])
			}
		}
	}
	return next, picked, nil
}

func withValues(row value.Row, columns []agent.Column, values map[string]value.Value) (_ value.Row, err error) {
	row = slices.Clone(row)
	for name, v := range values {
		at := Find(columns, name)
		if at < 0 {
			return nil, fmt.Errorf("the rows have no column %q", name)
		}
		if row[at] = v; v.Valid {
			if row[at], err = columns[at].ValueType().Parse(v.Text); err != nil {
				return nil, fmt.Errorf("column %s: %w", name, err)
			}
		}
	}
	return row, nil
}
