package cdc

import (
	"context"
	"net"
	"slices"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// A lane holds a table's changes on their way to Doris. It lasts as long as the table stays
// as it is.
type lane struct {
	table   *plan.Table
	encoder *plan.Encoder
	// open takes the next changes. pieces are the earlier ones from the mark first on, and never
	// change. Those before sent are kept only for the chunks that were read meanwhile.
	open        plan.Lines
	pieces      []piece
	first, sent mark
	copier      *copier // nil unless the table is being copied
}

// pieceBytes is about the size of the pieces that rows travel in. One buffer for a whole load
// would leave several times its size as garbage while it grew.
const pieceBytes = 256 << 10

type piece struct {
	text []byte
	rows int64
}

// A mark counts the pieces that a lane has had.
type mark int

// write returns by how many bytes the lane has grown.
func (l *lane) write(before, after source.Row) (int, error) {
	size := len(l.open.Text)
	err := l.encoder.Write(&l.open, before, after)
	grown := len(l.open.Text) - size
	if len(l.open.Text) >= pieceBytes {
		l.end()
		l.open.Text = make([]byte, 0, pieceBytes+pieceBytes/8)
	}
	return grown, err
}

// end returns the mark after the last change.
func (l *lane) end() mark {
	if l.open.Rows > 0 {
		l.pieces = append(l.pieces, piece{l.open.Text, l.open.Rows})
	}
	l.open.Text, l.open.Rows = nil, 0
	return l.first + mark(len(l.pieces))
}

// since returns the changes from a mark on.
func (l *lane) since(m mark) (text net.Buffers, rows int64) {
	l.end()
	for _, p := range l.pieces[m-l.first:] {
		text, rows = append(text, p.text), rows+p.rows
	}
	return text, rows
}

// trim forgets the pieces before a mark that no chunk needs, and returns their size.
func (l *lane) trim(keep mark) (freed int) {
	if l.copier != nil && len(l.copier.chunks) > 0 {
		keep = min(keep, l.copier.chunks[0].from)
	}
	for _, p := range l.pieces[:keep-l.first] {
		freed += len(p.text)
	}
	l.pieces, l.first = slices.Delete(l.pieces, 0, int(keep-l.first)), keep
	return freed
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
		if l.copier != nil {
			hadChunks = hadChunks || len(l.copier.chunks) > 0
			l.copier.stop()
			s.copying = slices.DeleteFunc(s.copying, func(other *lane) bool { return other == l })
			s.monitor.succeed(l.table.Number)
		}
		s.buffered -= l.trim(l.end())
	}
	if hadChunks {
		return s.sweep(ctx)
	}
	return nil
}
