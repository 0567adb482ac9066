package cdc

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// A model is a source of one table in memory, whose timing a test decides.
// A position is the number of transactions so far.
type model struct {
	// afterRead runs between the read of a chunk and its first row. atEvent runs before an event
	// is read, and may fail the reader.
	afterRead func(context.Context, source.Chunk)
	atEvent   func(ctx context.Context, txn, event int) error

	mu     sync.Mutex
	rows   map[int]string
	log    [][]write
	chunks int
	open   int // readers
}

// A write with no value is a delete.
type write struct {
	id    int
	value string
}

var modelTable = &source.Table{ID: "1", Name: "t", Key: []int{0}, Columns: []source.Column{
	{ID: 1, Name: "id", Type: source.Type{Kind: source.Int}}, {ID: 2, Name: "v", Type: source.Type{Kind: source.String}},
}}

func (w write) row() source.Row {
	return source.Row{{Text: []byte(strconv.Itoa(w.id))}, {Text: []byte(w.value)}}
}

func number[T ~string](text T) int {
	n, _ := strconv.Atoi(string(text))
	return n
}

func (m *model) commit(writes ...write) source.Position {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range writes {
		if m.rows[w.id] = w.value; w.value == "" {
			delete(m.rows, w.id)
		}
	}
	m.log = append(m.log, writes)
	return source.Position(strconv.Itoa(len(m.log)))
}

func (m *model) look() (rows map[int]string, chunks, open int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.rows), m.chunks, m.open
}

func (*model) Check(context.Context) ([]string, error)    { return nil, nil }
func (*model) Dismantle(context.Context) error            { return nil }
func (*model) Watch(context.Context, *source.Table) error { return nil }
func (*model) Reached(at, goal source.Position) bool      { return number(at) >= number(goal) }
func (*model) Close()                                     {}

func (*model) Retention(context.Context, source.Position) (source.Retention, error) {
	return source.Retention{}, nil
}

func (*model) Relate(known, surveyed []*source.Table) []source.Change {
	if len(known) > 0 {
		return nil
	}
	return []source.Change{{New: surveyed[0], Recopy: "it is new"}}
}

func (m *model) Establish(ctx context.Context, _ string) (source.Position, error) { return m.Head(ctx) }

func (m *model) Head(context.Context) (source.Position, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return source.Position(strconv.Itoa(len(m.log))), nil
}

func (m *model) Survey(ctx context.Context) ([]*source.Table, source.Position, error) {
	head, err := m.Head(ctx)
	return []*source.Table{modelTable}, head, err
}

func within(rows map[int]string, chunk source.Chunk) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(id int) bool {
		return chunk.After != "" && id <= number(chunk.After) || chunk.Through != "" && id > number(chunk.Through)
	})
}

func (m *model) Split(_ context.Context, _ *source.Table, after source.Bound, n int) (source.Bound, error) {
	rows, _, _ := m.look()
	if ids := within(rows, source.Chunk{After: after}); len(ids) > n {
		return source.Bound(strconv.Itoa(ids[n-1])), nil
	}
	return "", nil
}

func (m *model) Copy(ctx context.Context, _ *source.Table, chunk source.Chunk, emit func(source.Row) error) error {
	rows, _, _ := m.look()
	if m.afterRead != nil {
		m.afterRead(ctx, chunk)
	}
	for _, id := range within(rows, chunk) {
		if err := emit(write{id, rows[id]}.row()); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.chunks++
	return ctx.Err()
}

func (m *model) Stream(_ context.Context, after source.Position, _ []*source.Table) (source.Reader, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open++
	return &modelReader{m: m, txn: number(after)}, nil
}

// A modelReader yields one event a page.
type modelReader struct {
	m          *model
	txn, event int
}

func (r *modelReader) Confirm(source.Position) {}

func (r *modelReader) Close() error {
	r.m.mu.Lock()
	defer r.m.mu.Unlock()
	r.m.open--
	return nil
}

func (r *modelReader) Read(ctx context.Context, page *source.Page) error {
	r.m.mu.Lock()
	log := r.m.log
	r.m.mu.Unlock()
	e := source.Event{Kind: source.Commit, Time: time.Now()}
	if r.txn < len(log) && r.m.atEvent != nil {
		if err := r.m.atEvent(ctx, r.txn, r.event); err != nil {
			return err
		}
	}
	switch r.event++; {
	case r.txn == len(log):
		r.event = 0
		time.Sleep(5 * time.Millisecond)
	case r.event == 1:
		e = source.Event{Kind: source.Begin, Txn: strconv.Itoa(r.txn)}
	case r.event > len(log[r.txn])+1:
		r.txn, r.event = r.txn+1, 0
	case log[r.txn][r.event-2].value == "":
		e = source.Event{Kind: source.Write, Table: modelTable.ID, Before: log[r.txn][r.event-2].row()}
	default:
		e = source.Event{Kind: source.Write, Table: modelTable.ID, After: log[r.txn][r.event-2].row()}
	}
	if e.Kind == source.Commit {
		e.Position = source.Position(strconv.Itoa(r.txn))
	}
	page.Events = append(page.Events, e)
	return ctx.Err()
}
