package tablet

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// Read returns the rows that a query would see. Version zero is the newest, and nil columns
// are those of the newest load.
func (t *Tablet) Read(version int64, columns []agent.Column) (*agent.ReadResult, error) {
	image, err := t.Freeze(version, false)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		columns = image.Meta.Columns
	}
	rows := []value.Row{}
	for _, visible := range image.visibleRows(columns) {
		rows = append(rows, visible...)
	}
	l, model := layoutOf(columns), image.Meta.Model
	if image.Meta.MergeOnWrite {
		model = agent.DuplicateKeys
	}
	rows = slices.DeleteFunc(l.merge(model, rows), l.deleted)
	return &agent.ReadResult{Version: image.Version, Columns: columns, Rows: rows}, nil
}

// visibleRows returns, for each rowset, the rows that no bitmap and no DELETE hides.
func (m *Image) visibleRows(columns []agent.Column) [][]value.Row {
	visible := make([][]value.Row, len(m.Rowsets))
	versionColumn := Find(columns, agent.VersionColumn)
	var deletes []*Rowset
	for i, p := range slices.Backward(m.Rowsets) {
		hidden, view := hiddenBy(deletes, p.Rowset), project(p.Rowset.Columns, columns)
		for j, row := range p.Rowset.Rows {
			if j < len(p.DeletedAt) && p.DeletedAt[j] != 0 || hidden(row) {
				continue
			}
			row = view.apply(row)
			if versionColumn >= 0 {
				row[versionColumn] = value.Of(strconv.FormatInt(p.Version, 10))
			}
			visible[i] = append(visible[i], row)
		}
		if len(p.Rowset.Conditions) > 0 {
			deletes = append(deletes, p.Rowset)
		}
	}
	return visible
}

// hiddenBy returns a test of r's rows. Each DELETE sees them under its own columns, so it
// still holds after one of those is dropped.
func hiddenBy(deletes []*Rowset, r *Rowset) func(value.Row) bool {
	var tests []func(value.Row) bool
	for _, d := range deletes {
		if matches, err := d.predicate(); err == nil { // checked before it was stored
			view := project(r.Columns, d.Columns)
			tests = append(tests, func(row value.Row) bool { return matches(view.apply(row)) })
		}
	}
	return func(row value.Row) bool {
		return slices.ContainsFunc(tests, func(test func(value.Row) bool) bool { return test(row) })
	}
}

// Fill builds a shadow tablet or a rollup from all versions that its base tablet has. Those
// are read as the columns given, and convert returns nil for a row to leave out. Versions that
// loads have written to both tablets since are kept.
func (t *Tablet) Fill(base *Image, columns []agent.Column, convert func(value.Row) (value.Row, error)) error {
	own := t.Meta().Columns
	var rowsets []published
	for i, rows := range base.visibleRows(columns) {
		converted := &Rowset{Columns: own}
		for _, row := range rows {
			row, err := convert(row)
			if err != nil {
				return fmt.Errorf("version %d: %w", base.Rowsets[i].Version, err)
			}
			if row != nil {
				converted.Rows = append(converted.Rows, row)
			}
		}
		rowsets = append(rowsets, published{Version: base.Rowsets[i].Version, Rowset: t.Merge(nil, converted)})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.unfilled {
		return nil
	}
	t.reset(base.Version)
	for _, p := range rowsets {
		t.add(p.Version, &Staged{Rowset: p.Rowset})
	}
	t.advance()
	return nil
}
