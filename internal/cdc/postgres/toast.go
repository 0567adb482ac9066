package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// An UPDATE's record leaves out the large values that it did not change, so they are read from
// the table. That may give a later value, or no row, but then a later record puts it right.

const (
	fillBytes = 4 << 20 // of one batch, and a row more
	fillRows  = 1024
)

// hole is a Write that lacks values.
type hole struct {
	event   int // in the page
	rel     *relation
	key     [][]byte // as the server prints it
	columns []int

	filled bool
	values []source.Value // nil if the row is gone
	lost   string         // why the table no longer has them
}

func newHole(event int, rel *relation, tuple []cell) hole {
	h := hole{event: event, rel: rel}
	for _, i := range rel.Key {
		h.key = append(h.key, bytes.Clone(tuple[rel.places[i]].text))
	}
	for i, place := range rel.places {
		if place >= 0 && tuple[place].kind == cellUnchanged && !rel.Columns[i].Excluded {
			h.columns = append(h.columns, i)
		}
	}
	return h
}

// release moves held events to a page, as many as it takes with their holes filled.
func (r *reader) release(ctx context.Context, page *source.Page) error {
	for ; r.next < len(r.held.Events) && !page.Full(); r.next++ {
		event := r.held.Events[r.next]
		if len(r.holes) > 0 && r.holes[0].event == r.next {
			if err := r.fill(ctx); err != nil {
				return err
			}
			h := r.holes[0]
			r.holes[0], r.holes = hole{}, r.holes[1:]
			event = r.patch(event, h)
		}
		if event.Kind != 0 {
			event.Before, event.After = copyRow(page, event.Before), copyRow(page, event.After)
			page.Events = append(page.Events, event)
			clear(r.held.Events[r.next].After) // which would keep the large values alive
		}
	}
	return nil
}

func (r *reader) patch(event source.Event, h hole) source.Event {
	switch {
	case h.lost != "":
		r.abandon(h.rel)
		return alteration(h.rel, source.Change{Lost: h.lost})
	case h.values == nil:
		event.After = nil
	default:
		for k, i := range h.columns {
			event.After[i] = h.values[k]
		}
	}
	return event
}

// abandon forgets a table, and blanks the events that are held for it.
func (r *reader) abandon(rel *relation) {
	delete(r.relations, rel.def.OID)
	r.holes = slices.DeleteFunc(r.holes, func(h hole) bool { return h.rel.ID == rel.ID })
	for i, event := range r.held.Events {
		if event.Table == rel.ID || event.Schema != nil && event.Schema.Changes[0].Old.ID == rel.ID {
			r.held.Events[i] = source.Event{}
		}
	}
}

func copyRow(page *source.Page, row source.Row) source.Row {
	if row == nil {
		return nil
	}
	copied := page.NewRow(len(row))
	for i, value := range row {
		if start := len(page.Text); !value.Null {
			page.Text = append(page.Text, value.Text...)
			value.Text = page.Text[start:len(page.Text):len(page.Text)]
		}
		copied[i] = value
	}
	return copied
}

// fill reads the values of the first hole, and of further ones in the same columns.
func (r *reader) fill(ctx context.Context) error {
	first := &r.holes[0]
	if first.filled {
		return nil
	}
	batch, budget := []*hole{}, fillBytes
	for i := range r.holes {
		h := &r.holes[i]
		for _, value := range h.values {
			budget -= len(value.Text)
		}
		if !h.filled && h.rel == first.rel && slices.Equal(h.columns, first.columns) && len(batch) < r.batch {
			batch = append(batch, h)
		}
	}
	if budget <= 0 {
		batch = batch[:1]
	}
	err := r.db.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		return r.db.hold(ctx, conn, first.rel.table, func(def *definition) error {
			if def == nil {
				for _, h := range batch {
					h.filled = true
				}
				return nil
			}
			text, types, lost := first.lookup(def)
			if lost != "" {
				first.filled, first.lost = true, lost
				return nil
			}
			return r.fetch(ctx, conn.PgConn(), text, types, batch, budget)
		})
	})
	if hasCode(err, noPrivilege) { // which must not hold up the other tables
		first.filled, first.lost = true, fmt.Sprint("the log leaves out a large value, which the job may no longer read: ", err)
		return nil
	}
	return err
}

// lookup returns the statement that reads a hole's values, with the names that the table has now.
func (h *hole) lookup(def *definition) (text string, types []uint32, lost string) {
	var values, conditions []string
	for k, i := range slices.Concat(h.rel.Key, h.columns) {
		was := h.rel.def.Attributes[i]
		j := def.find(was.Num)
		if j < 0 || def.Attributes[j].Base != was.Base || def.Attributes[j].BaseTypmod != was.BaseTypmod {
			return "", nil, fmt.Sprintf("the log leaves out a large value, and the column %s has been dropped or altered since", was.Name)
		}
		if now := def.Attributes[j]; k < len(h.key) {
			conditions, types = append(conditions, fmt.Sprintf("%s = $%d", now.operand(), k+1)), append(types, now.Base)
		} else {
			values = append(values, quote(now.Name))
		}
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 1", strings.Join(values, ", "), def.target(), strings.Join(conditions, " AND ")), types, ""
}

// fetch runs a lookup for each hole, in one round trip. What exceeds the budget is left for later.
func (r *reader) fetch(ctx context.Context, conn *pgconn.PgConn, text string, types []uint32, holes []*hole, budget int) error {
	if _, err := conn.Prepare(ctx, "", text, types); err != nil {
		return err
	}
	var batch pgconn.Batch
	for _, h := range holes {
		batch.ExecPrepared("", h.key, nil, nil)
	}
	results := conn.ExecBatch(ctx, &batch)
	size, count := 0, 0
	for ; count < len(holes) && (count == 0 || size < budget) && results.NextResult(); count++ {
		h, result := holes[count], results.ResultReader()
		for h.filled = true; result.NextRow(); {
			for k, text := range result.Values() {
				value := source.Value{Null: true}
				if text != nil {
					_, value = encode(make([]byte, 0, len(text)), h.rel.def.Attributes[h.columns[k]].Base, text)
				}
				h.values, size = append(h.values, value), size+len(text)
			}
		}
		_, _ = result.Close() // results has its error
	}
	r.batch = min(max(fillBytes/2*count/(size+1), 1), 4*r.batch, fillRows)
	return results.Close()
}
