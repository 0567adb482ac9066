package cdc

import (
	"context"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/plan"
)

// A lane holds a table's changes on their way to Doris. It lasts as long as the table stays
// as it is.
type lane struct {
	table   *plan.Table
	encoder *plan.Encoder
	// lines are the changes from the mark first on. Those before sent are with a batch, and
	// are kept only for the chunks that were read meanwhile. Their bytes never change.
	lines       plan.Lines
	first, sent mark
	copier      *copier // nil unless the table is being copied
}

// A mark is a place among all the lines that a lane has had.
type mark struct{ bytes, rows int64 }

func (l *lane) end() mark {
	return mark{l.first.bytes + int64(len(l.lines.Text)), l.first.rows + l.lines.Rows}
}

// since returns the lines from a mark on.
func (l *lane) since(m mark) plan.Lines {
	return plan.Lines{Text: l.lines.Text[m.bytes-l.first.bytes:], Rows: l.end().rows - m.rows}
}

// trim forgets the lines that nothing will send again, and returns their size.
func (l *lane) trim() int {
	keep := l.sent
	if l.copier != nil && len(l.copier.chunks) > 0 {
		keep = earlier(keep, l.copier.chunks[0].from)
	}
	rest, freed := l.since(keep), keep.bytes-l.first.bytes
	if freed > 0 {
		l.lines.Text, l.lines.Rows, l.first = append([]byte(nil), rest.Text...), rest.Rows, keep
	}
	return int(freed)
}

func earlier(a, b mark) mark {
	if b.bytes < a.bytes {
		return b
	}
	return a
}

// openLanes gives a lane to each table that takes rows. All tables are in line.
func (s *session) openLanes(ctx context.Context) {
	for _, t := range s.state.Sorted() {
		if !t.Flowing() || s.lanes[t.Source.ID] != nil {
			continue
		}
		l := &lane{table: t, encoder: s.state.Encoder(t)}
		if s.lanes[t.Source.ID] = l; t.Copy.Stage != "" {
			l.copier = s.newCopier(ctx, t)
			s.copying = append(s.copying, l)
		}
	}
}

// closeLanes drops the lanes of some tables, and aborts their chunks.
func (s *session) closeLanes(ctx context.Context, tables []int64) error {
	if len(tables) == 0 {
		return nil
	}
	hadChunks := false
	for id, l := range s.lanes {
		if !slices.Contains(tables, l.table.Number) {
			continue
		}
		delete(s.lanes, id)
		if s.buffered -= len(l.lines.Text); l.copier != nil {
			hadChunks = hadChunks || len(l.copier.chunks) > 0
			l.copier.cancel()
			s.copying = slices.DeleteFunc(s.copying, func(other *lane) bool { return other == l })
			s.monitor.succeed(l.table.Number)
		}
	}
	if hadChunks {
		return s.sweep(ctx)
	}
	return nil
}
