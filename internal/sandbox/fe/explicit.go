package fe

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// writeKind is how a statement changes rows, which decides what may share its transaction.
type writeKind int

const (
	queriedRows writeKind = iota // INSERT ... SELECT, UPDATE, and a DELETE that writes rows
	listedRows                   // INSERT ... VALUES
	deleteConditions
)

// writer stores a statement's rowsets under an id, and lists the replicas that took them.
type writer func(tx *txn, subID int64) ([]wire.TabletCommitInfo, error)

// explicitTxn is what BEGIN opens. Its statements are either all INSERT ... VALUES into one
// table, which make one ordinary load, or each a sub-transaction.
type explicitTxn struct {
	label    string
	tx       *txn // nil until the first statement
	listed   bool
	subs     []wire.SubTxnInfo
	inserted map[*catalog.Table]bool
}

func (c *Cluster) hasSubTxns() bool { return c.release() != catalog.Release21 }

func (s *stmt) beginExplicit() error {
	if s.explicit == nil {
		label := cmp.Or(s.Arg, fmt.Sprintf("txn_insert_%x-%x", rand.Uint64(), rand.Uint64()))
		s.explicit = &explicitTxn{label: label, inserted: map[*catalog.Table]bool{}}
	}
	return nil
}

func (s *stmt) commitExplicit() error {
	e := s.explicit
	if e == nil || len(e.subs) == 0 {
		s.rollback()
		return nil
	}
	s.explicit = nil
	return s.conclude(e.tx, e.subs, !e.listed)
}

func (s *session) rollback() {
	if s.explicit != nil && s.explicit.tx != nil {
		_ = s.abort(s.explicit.tx, "user rollback") // it may have timed out already
	}
	s.explicit = nil
}

func (s *stmt) checkInTransaction() error {
	if s.explicit != nil && !slices.Contains([]string{"INSERT INTO", "UPDATE", "DELETE FROM", "BEGIN", "COMMIT", "ROLLBACK"}, s.Verb) {
		return refuse("This is in a transaction, only insert, update, delete, commit, rollback is acceptable.")
	}
	return nil
}

// transact writes in the session's transaction, or else in one of its own that has the label.
func (s *stmt) transact(db *database, t *catalog.Table, label string, kind writeKind, write writer) error {
	if !s.exists(db, t) {
		return refuse("Unknown table '%s'", t.Name)
	}
	if s.explicit != nil {
		return s.writeInExplicit(db, t, kind, write)
	}
	tx, err := s.open(db, t, label)
	if err != nil && kind != deleteConditions {
		return refuse("begin transaction failed. %s", catalog.Message(err))
	} else if err != nil {
		return err
	}
	infos, err := write(tx, tx.id)
	if err != nil {
		_ = s.abort(tx, err.Error()) // something else may have aborted it
		return err
	}
	return s.conclude(tx, tx.whole(infos), false)
}

func (s *stmt) open(db *database, t *catalog.Table, label string) (*txn, error) {
	return s.begin(&txn{db: db, tables: []*catalog.Table{t}, label: label, timeout: s.variables.Int("insert_timeout")})
}

// conclude commits a statement's transaction. It succeeds even if the rows are slow to become visible.
func (s *stmt) conclude(tx *txn, subs []wire.SubTxnInfo, explicit bool) error {
	if err := s.commit(tx, subs, explicit); err != nil {
		_ = s.abort(tx, err.Error()) // something else may have aborted it
		return err
	}
	s.awaitFor(s.ctx, time.Duration(s.variables.Int("insert_visible_timeout_ms"))*time.Millisecond, tx.done)
	return nil
}

func (s *stmt) writeInExplicit(db *database, t *catalog.Table, kind writeKind, write writer) (err error) {
	e, subID := s.explicit, int64(0)
	switch {
	case !s.hasSubTxns() && kind != listedRows:
		return refuse("Insert into ** select is not supported in a transaction")
	case e.tx == nil:
		if e.tx, err = s.open(db, t, e.label); err != nil {
			return err
		}
		e.listed, subID = kind == listedRows, e.tx.id
	case e.listed != (kind == listedRows):
		return refuse("Transaction insert can not insert into values and insert into select at the same time")
	case e.listed && e.tx.tables[0] != t:
		return refuse("Only one table can be inserted in one transaction.")
	case e.listed:
		subID = e.tx.id
	case e.tx.db != db:
		return refuse("Transaction insert must be in the same database, expect db_id=%d", e.tx.db.ID)
	case kind == deleteConditions && e.inserted[t]:
		return refuse("Can not delete because there is a insert operation for the same table")
	default:
		subID = s.nextTxnID()
		e.tx.subIDs = append(e.tx.subIDs, subID)
	}
	if !slices.Contains(e.tx.tables, t) {
		e.tx.tables = append(e.tx.tables, t)
	}
	infos, err := write(e.tx, subID)
	if err != nil {
		return err
	}
	if !e.listed || e.subs == nil {
		e.subs = append(e.subs, wire.SubTxnInfo{SubTxnID: subID, TableID: t.ID})
	}
	last := &e.subs[len(e.subs)-1]
	last.CommitInfos, e.inserted[t] = append(last.CommitInfos, infos...), e.inserted[t] || kind != deleteConditions
	return nil
}
