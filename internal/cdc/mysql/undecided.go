package mysql

import (
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
)

type savepoint struct {
	name string
	mark int64
}

func (r *reader) startHolding() {
	if r.txn.spool == nil {
		r.txn.spool, r.txn.foreign = &binlog.Spool{Budget: &r.budget}, map[uint64]bool{}
	}
}

// hold keeps a table map or rows undecoded. No statement can alter their table before
// the transaction has ended.
func (r *reader) hold(e binlog.Event) error {
	if e.Type == binlog.TableMap {
		table, err := e.Table()
		if err != nil {
			return err
		}
		r.txn.foreign[table.ID] = !r.owns(table.Database)
	}
	if r.txn.foreign[e.TableID()] {
		return nil
	}
	return r.txn.spool.Add(e)
}

func (r *reader) replayOne() error {
	e, ok, err := r.replay.Next()
	if ok {
		return r.apply(e)
	} else if err == nil {
		r.replay.Close()
		r.replay = nil
		r.commit()
	}
	return err
}

// savepointName makes up for the quotes, which depend on the session's settings.
func savepointName(text []byte) string { return strings.ToLower(strings.Trim(string(text), "`\"")) }

func (r *reader) setSavepoint(name []byte) {
	r.startHolding()
	point := savepoint{savepointName(name), r.txn.spool.Size()}
	r.txn.savepoints = append(r.txn.savepoints, point)
}

func (r *reader) rollBackTo(text []byte) {
	name := savepointName(text)
	for i, point := range slices.Backward(r.txn.savepoints) {
		if point.name == name {
			r.txn.spool.Cut(point.mark)
			r.txn.savepoints = r.txn.savepoints[:i+1]
			return
		}
	}
	r.txn.undone = true // a savepoint from before the first row is not logged
}

func (r *reader) prepareXA() {
	r.startHolding()
	r.prepared = append(r.prepared, prepared{r.txn.xid, r.cursor.position(), r.txn.spool})
	r.txn.spool = nil
	r.commit()
}

func (r *reader) commitXA(xid []byte) {
	if r.txn.spool = r.decide(string(xid)); r.txn.spool == nil && !r.txn.old {
		r.recopy(r.tracker.Tables(), "an XA transaction has committed that was prepared before the part of the binlog that the job has read")
	}
	r.commit()
}

func (r *reader) rollBackXA(xid []byte) {
	r.decide(string(xid)).Close()
	r.commit()
}
