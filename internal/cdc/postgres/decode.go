package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// relation is a table, with the order in which the log has its columns at present.
type relation struct {
	table
	width int
	// places has each column's index in a tuple, or -1 in rows that are older than the column.
	places []int
}

func newRelation(t table, fields []field) *relation {
	rel := &relation{table: t, width: len(fields), places: slices.Repeat([]int{-1}, len(t.Columns))}
	for place, f := range fields {
		if i := t.def.find(f.Num); i >= 0 {
			rel.places[i] = place
		}
	}
	return rel
}

// decode handles a message of pgoutput's protocol 1, which sends a transaction after its commit.
func (r *reader) decode(ctx context.Context, page *source.Page, c *cursor) error {
	switch kind := c.byte(); kind {
	case 'B':
		r.commit, r.time, r.begun = lsn(c.uint64()), c.time(), false
		if xid := c.uint32(); !r.visible.sees(xid) {
			r.unseen = append(r.unseen, xid)
		}
	case 'C':
		c.take(9)
		r.commit = 0
		r.pass(page, lsn(c.uint64()))
	case 'I', 'U', 'D':
		if rel := r.relations[c.uint32()]; rel != nil {
			return r.write(page, rel, c)
		}
	case 'T':
		count := c.uint32()
		for c.byte(); count > 0 && !c.short; count-- {
			if rel := r.relations[c.uint32()]; rel != nil {
				r.yield(page, source.Event{Kind: source.Truncate, Table: rel.ID})
			}
		}
	case 'R':
		if rel := r.relations[c.uint32()]; rel != nil {
			return r.reshape(ctx, page, rel, c)
		}
	case 'Y', 'O': // a type's name, a transaction's origin
	default:
		return fmt.Errorf("the source has sent a pgoutput message of the unknown kind %q", kind)
	}
	return nil
}

func (r *reader) yield(page *source.Page, event source.Event) {
	if !r.begun {
		r.begun = true
		page.Events = append(page.Events, source.Event{Kind: source.Begin, Txn: r.commit.String(), Time: r.time})
	}
	event.Time = r.time
	page.Events = append(page.Events, event)
}

func (r *reader) write(page *source.Page, rel *relation, c *cursor) error {
	r.before, r.after = r.before[:0], r.after[:0]
	for more := true; more; more = len(c.rest) > 0 {
		if c.byte() == 'N' {
			r.after = c.tuple(r.after[:0])
		} else {
			r.before = c.tuple(r.before[:0])
		}
	}
	if c.short {
		return nil // which the caller reports
	}
	if before, after := len(r.before), len(r.after); before != 0 && before != rel.width || after != 0 && after != rel.width {
		return fmt.Errorf("the source has sent a row of table %s that does not have its %d columns", rel.Name, rel.width)
	}
	for place, old := range r.before {
		if len(r.after) > 0 && r.after[place].kind == cellUnchanged && old.kind == cellText {
			r.after[place] = old
		}
	}
	if rel.keyless(r.before) || rel.keyless(r.after) {
		r.alter(page, rel, source.Change{Lost: "the log has a change to it without the key; its replica identity has to cover the key"})
		return nil
	}
	event, whole := source.Event{Kind: source.Write, Table: rel.ID}, true
	if len(r.before) > 0 {
		event.Before = rel.key(page, r.before)
	}
	if len(r.after) > 0 {
		event.After, whole = rel.row(page, r.after)
	}
	r.yield(page, event)
	if !whole {
		r.holes = append(r.holes, newHole(len(page.Events)-1, rel, r.after))
	}
	return nil
}

func (rel *relation) keyless(tuple []cell) bool {
	return len(tuple) > 0 && slices.ContainsFunc(rel.Key, func(i int) bool { return rel.places[i] < 0 || tuple[rel.places[i]].kind != cellText })
}

func (rel *relation) key(page *source.Page, tuple []cell) source.Row {
	row := page.NewRow(len(rel.Columns))
	for i := range row {
		row[i].Null = true
	}
	for _, i := range rel.Key {
		page.Text, row[i] = encode(page.Text, rel.def.Attributes[i].Base, tuple[rel.places[i]].text)
	}
	return row
}

func (rel *relation) row(page *source.Page, tuple []cell) (row source.Row, whole bool) {
	row, whole = page.NewRow(len(rel.Columns)), true
	for i, place := range rel.places {
		switch c := &rel.Columns[i]; {
		case c.Excluded:
			row[i].Null = true
		case place < 0 && c.Backfill != nil:
			row[i].Text = []byte(*c.Backfill)
		case place >= 0 && tuple[place].kind == cellText:
			page.Text, row[i] = encode(page.Text, rel.def.Attributes[i].Base, tuple[place].text)
		default:
			row[i].Null = true
			whole = whole && (place < 0 || tuple[place].kind != cellUnchanged)
		}
	}
	return row, whole
}

// reshape handles a Relation message, which comes before a table's first row and after
// anything that may have changed it.
func (r *reader) reshape(ctx context.Context, page *source.Page, rel *relation, c *cursor) error {
	message, identity := c.relation()
	if c.short {
		return nil // which the caller reports
	}
	fits := func(fields []field) bool { return slices.EqualFunc(fields, message, alike) }
	switch earlier := slices.IndexFunc(rel.def.Earlier, fits); {
	case fits(rel.def.fields()):
		r.relations[rel.def.OID] = newRelation(rel.table, rel.def.fields())
	case earlier >= 0 && r.commit <= rel.def.Since:
		r.relations[rel.def.OID] = newRelation(rel.table, rel.def.Earlier[earlier])
	case r.commit < rel.def.Since:
		r.alter(page, rel, source.Change{Lost: "the log has rows that are older than its known columns"})
	default:
		if err := r.follow(ctx, page, rel, message); err != nil {
			return err
		}
	}
	// What is logged of a partition's old rows is up to that partition.
	if rel = r.relations[rel.def.OID]; rel != nil && !rel.def.Partitioned &&
		slices.ContainsFunc(rel.Key, func(i int) bool { return rel.places[i] < 0 || !identity[rel.places[i]] }) {
		r.alter(page, rel, source.Change{Lost: "its replica identity no longer covers its key"})
	}
	return nil
}

// relation returns the fields of a Relation message, and which of them are the replica identity.
func (c *cursor) relation() (fields []field, identity []bool) {
	_, _, _ = c.string(), c.string(), c.byte() // the schema, the name, the kind of identity
	for n := c.uint16(); n > 0 && !c.short; n-- {
		identity = append(identity, c.byte()&1 != 0)
		fields = append(fields, field{Name: c.string(), Type: c.uint32(), Typmod: int32(c.uint32())})
	}
	return fields, identity
}

func (r *reader) follow(ctx context.Context, page *source.Page, rel *relation, message []field) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	catalog, err := ask(ctx, r.db, func(ctx context.Context, conn *pgx.Conn) (*definition, error) {
		return r.db.definition(ctx, conn, rel.def.OID)
	})
	if err != nil {
		return err
	}
	if catalog == nil {
		r.alter(page, rel, source.Change{Lost: "it was altered, and has been dropped since"})
		return nil
	}
	now, doubt := r.db.derive(rel.table, catalog, message, r.commit)
	if doubt != "" {
		// Not Recopy: the cause may lie further on in the log, and the rows up to there must not follow the copy.
		r.alter(page, rel, source.Change{Lost: doubt})
		return nil
	}
	r.alter(page, rel, source.Change{New: now.Table})
	r.relations[rel.def.OID] = newRelation(now, now.def.fields())
	return nil
}

// alter yields a change, and forgets the table as it was.
func (r *reader) alter(page *source.Page, rel *relation, change source.Change) {
	delete(r.relations, rel.def.OID)
	r.yield(page, alteration(rel, change))
}

func alteration(rel *relation, change source.Change) source.Event {
	change.Old = rel.Table
	return source.Event{Kind: source.Schema, Schema: &source.Alteration{Changes: []source.Change{change}}}
}
