package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// holders lists the transactions that hold a lock on any of the relations $1, with their
// modes. A transaction's xid stays with it when it is prepared, and its virtual id may not.
const holders = `
	WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted AND pid IS DISTINCT FROM pg_backend_pid()),
	holders AS (
		SELECT l.mode, l.virtualtransaction AS virtual, x.transactionid::text AS xid,
			coalesce('process ' || l.pid, 'prepared transaction ' || x.transactionid, 'a prepared transaction') AS who
		FROM locks l LEFT JOIN locks x ON x.virtualtransaction = l.virtualtransaction AND x.locktype = 'transactionid'
		WHERE l.relation = ANY ($1) AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()))`

func (def *definition) relations() []uint32 {
	oids := []uint32{def.OID}
	for _, h := range def.Heaps {
		oids = append(oids, h.OID)
	}
	return oids
}

// outwaitWriters returns when each transaction that has written to a table so far is over and visible.
func (d *database) outwaitWriters(ctx context.Context, conn *pgx.Conn, def *definition) error {
	ids, err := column[string](ctx, conn, holders+`
		SELECT DISTINCT id FROM holders, unnest(ARRAY[virtual, xid]) id
		WHERE mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND id IS NOT NULL`, def.relations())
	if err != nil || len(ids) == 0 {
		return err
	}
	var open []string
	err = poll(ctx, d.patience, func() (bool, error) {
		open, err = column[string](ctx, conn, holders+"SELECT DISTINCT who FROM holders WHERE virtual = ANY ($2) OR xid = ANY ($2)", def.relations(), ids)
		return len(open) == 0, err
	})
	if errors.Is(err, errImpatient) {
		return fmt.Errorf("table %s cannot be copied until the transactions that have written to it end; waiting for %s", def.Name, strings.Join(open, ", "))
	}
	return err
}

// blocked adds to a lock's timeout who may have caused it.
func blocked(ctx context.Context, conn *pgx.Conn, def *definition, cause error) error {
	who, err := column[string](ctx, conn, holders+`
		SELECT DISTINCT who || ' (' || mode || ')' FROM holders WHERE mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')`, def.relations())
	if err != nil || len(who) == 0 {
		return fmt.Errorf("waiting for a lock on table %s: %w", def.Name, cause)
	}
	return fmt.Errorf("table %s is locked; waiting for %s: %w", def.Name, strings.Join(who, ", "), cause)
}

// snapshot says which transactions had ended at some moment, by the 32 bits that the log gives.
type snapshot struct {
	taken   bool
	next    uint32
	running []uint32
}

func (s *snapshot) sees(xid uint32) bool {
	return s.taken && int32(xid-s.next) < 0 && !slices.Contains(s.running, xid)
}

func (s *snapshot) take(ctx context.Context, conn *pgx.Conn) error {
	s.taken = true
	return conn.QueryRow(ctx, `
		SELECT pg_snapshot_xmax(s)::text::int8 & 4294967295, ARRAY(SELECT pg_snapshot_xip(s)::text::int8 & 4294967295)
		FROM pg_current_snapshot() s`).Scan(&s.next, &s.running)
}

// settle waits until queries see the transactions that the reader has begun. A commit is in
// the log before that, and for as long as a synchronous standby takes. No event leaves the
// reader sooner, so whatever is read from a table after a reader's position has all before it.
func (r *reader) settle(ctx context.Context) error {
	if len(r.unseen) == 0 {
		return nil
	}
	err := r.db.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		return poll(ctx, r.db.patience, func() (bool, error) {
			err := r.visible.take(ctx, conn)
			r.unseen = slices.DeleteFunc(r.unseen, r.visible.sees)
			return len(r.unseen) == 0, err
		})
	})
	if errors.Is(err, errImpatient) {
		return fmt.Errorf("transaction %d is committed but not yet visible; it is probably waiting for a synchronous standby, see pg_stat_replication", r.unseen[0])
	}
	return err
}
