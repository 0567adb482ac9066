package mysql

import (
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// maxBindings bounds the table maps that are remembered from one transaction to the next.
const maxBindings = 4096

// transaction is the group of events that is being read.
//
// Its rows are passed on as they come, since the log has next to nothing but what is
// committed. The exceptions announce themselves: rows after a SAVEPOINT or an XA START go to
// a spool until their fate is known.
type transaction struct {
	binlog.Start
	open bool
	// old says that the engine has it already, and announced that it has been sent a Begin.
	old, announced bool
	time           uint32
	// statements counts those that went to the tracker.
	statements      int
	written, halted []*schema.Table

	xid        string
	spool      *binlog.Spool
	savepoints []savepoint
	// foreign has the ids of other databases' tables, whose rows are not worth a spool.
	foreign map[uint64]bool
	// undone says that it has taken back rows which had been passed on.
	undone bool
}

func (r *reader) open(e binlog.Event) error {
	start, err := e.Start(r.txn.Start)
	if err != nil {
		return err
	}
	if r.txn.open {
		return fmt.Errorf("%w: the transaction %s has no end", binlog.ErrMalformed, r.name())
	}
	if len(r.bindings) > maxBindings {
		clear(r.bindings)
	}
	r.txn = transaction{Start: start, open: true, old: r.had(start.ID), time: e.Time, written: r.txn.written[:0]}
	if start.Prepares {
		r.startHolding()
	}
	return nil
}

// follow takes an event inside a group.
func (r *reader) follow(e binlog.Event) error {
	r.txn.time = e.Time
	switch {
	case e.Type == binlog.TableMap || e.HasRows():
		if r.txn.spool != nil {
			return r.hold(e)
		} else if !r.txn.old {
			return r.apply(e)
		}
	case e.Type == binlog.XID, e.Type == binlog.XAPrepare && e.OnePhase():
		r.commit()
	case e.Type == binlog.XAPrepare:
		r.prepareXA()
	case e.Type == binlog.Query, e.Type == binlog.CompressedQuery, e.Type == binlog.LoadQuery:
		return r.statement(e)
	default:
		return fmt.Errorf("the binlog has an event of the unknown type %d, which may change rows; use a version of dorisync that knows this server", e.Type)
	}
	return nil
}

// name is the same each time that the transaction is read.
func (r *reader) name() string {
	if r.txn.ID.Number == 0 {
		return string(r.cursor.position())
	}
	r.text = r.txn.ID.Append(r.text[:0])
	return string(r.text)
}

func (r *reader) now() time.Time { return time.Unix(int64(r.txn.time), 0) }

// announce comes before each event that stands inside a transaction.
func (r *reader) announce() {
	if !r.txn.announced {
		r.txn.announced = true
		r.emit(source.Event{Kind: source.Begin, Txn: r.name(), Time: r.now()})
	}
}

// alter tells of a change to the tables in the midst of a transaction.
func (r *reader) alter(a *source.Alteration) {
	if a != nil {
		r.announce()
		r.emit(source.Event{Kind: source.Schema, Schema: a, Time: r.now()})
	}
}

func (r *reader) halt(t *schema.Table, why string) {
	if !slices.Contains(r.txn.halted, t) {
		r.txn.halted = append(r.txn.halted, t)
		r.alter(&source.Alteration{Changes: []source.Change{{Old: t.Source, New: t.Source, Halt: why}}})
	}
}

// recopy has the engine copy those of some tables again that still yield rows.
func (r *reader) recopy(tables []*schema.Table, why string) {
	var changes []source.Change
	for _, t := range r.tracker.Tables() {
		if t.Yields() && slices.Contains(tables, t) {
			changes = append(changes, source.Change{Old: t.Source, New: t.Source, Recopy: why})
		}
	}
	if changes != nil {
		r.alter(&source.Alteration{Changes: changes})
	}
}

// commit ends the group, though only after the rows that it has held back.
func (r *reader) commit() {
	spool := r.txn.spool
	if r.txn.spool = nil; spool != nil && !r.txn.old {
		r.replay = spool
		return
	}
	spool.Close()
	if r.txn.undone {
		r.recopy(r.txn.written, "the binlog has rows of a transaction that was rolled back")
	}
	r.txn.open = false
	if r.complete(r.txn.ID); !r.txn.old {
		r.emit(source.Event{Kind: source.Commit, Position: r.position(), Time: r.now()})
	}
}

// rollBack is rare: a server logs such a transaction only if it could not undo all of it.
func (r *reader) rollBack() {
	r.txn.spool.Close()
	r.txn.spool, r.txn.undone = nil, true
	r.commit()
}
