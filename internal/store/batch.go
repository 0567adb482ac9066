package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"time"
)

const (
	// A transaction whose client has been silent for idleLimit is ended by the server, so a
	// frozen node holds no row until its lease is out. lockLimit is shorter, so that none of
	// that node's other transactions can inherit the row and hold it as long again.
	idleLimit = 2 * time.Second
	lockLimit = time.Second
	// lockPatience is how long a write is tried again while its rows are locked.
	lockPatience = 10 * time.Second
	// A pooled connection that the server has dropped, as in a restart, fails within this time.
	// Then the next one is tried.
	droppedWithin = time.Second

	// A round trip stays well within the smallest packet limit of any server, and its reply
	// within a socket's buffer.
	tripBytes      = 1 << 20
	tripStatements = 500
)

// A batch is one transaction. None of its statements needs the result of another, so a
// server gets them all in one round trip, and the commit in a second.
type batch []statement

type statement struct {
	sql  string
	args []any
	// orElse, if set, rolls the batch back when the statement finds no row.
	orElse error
	// endsTrip holds back the statements after it until its result is known.
	endsTrip bool
}

func (b *batch) add(sql string, args ...any) { b.require(nil, sql, args...) }

func (b *batch) require(orElse error, sql string, args ...any) {
	*b = append(*b, statement{sql: sql, args: args, orElse: orElse})
}

func (b batch) flush() { b[len(b)-1].endsTrip = true }

func (s *Store) write(ctx context.Context, b batch) error { return s.writeTo(ctx, s.writer, b) }

func (s *Store) writeTo(ctx context.Context, db *sql.DB, b batch) error {
	for started, dropped := time.Now(), 0; ; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		unsent, err := s.transact(ctx, db, b)
		if unsent && dropped < writers && time.Since(started) < droppedWithin {
			dropped++
		} else if !s.dialect.contended(err) || time.Since(started) > lockPatience {
			return err
		}
	}
}

// transact reports unsent if its connection broke before the commit was sent.
func (s *Store) transact(ctx context.Context, db *sql.DB, b batch) (unsent bool, _ error) {
	connecting, cancel := s.dialect.bound(ctx)
	defer cancel()
	conn, err := db.Conn(connecting)
	if err != nil {
		return false, unavailable(err)
	}
	defer conn.Close()

	for rest := slices.Concat(s.dialect.begin, b); len(rest) > 0 && err == nil; {
		n := tripLength(rest)
		err, rest = s.send(ctx, conn, rest[:n]), rest[n:]
	}
	// A commit is not cancelled, so that its caller learns the outcome if anybody can.
	ctx = context.WithoutCancel(ctx)
	committing := err == nil
	if committing {
		err = s.send(ctx, conn, s.dialect.commit)
	}
	if err != nil && s.send(ctx, conn, s.dialect.rollback) != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // closing it rolls back too
		return !committing && errors.Is(err, ErrUnavailable), err
	}
	return false, err
}

// tripLength counts the statements that go in the next round trip.
func tripLength(b batch) int {
	size := 0
	for i, st := range b {
		for _, arg := range st.args {
			text, _ := arg.(string)
			size += len(text)
		}
		if i == tripStatements || i > 0 && (size > tripBytes || b[i-1].endsTrip) {
			return i
		}
	}
	return len(b)
}

func (s *Store) send(ctx context.Context, conn *sql.Conn, trip batch) error {
	ctx, cancel := s.dialect.bound(ctx)
	defer cancel()
	trip = slices.Clone(trip)
	for i := range trip {
		trip[i].sql = s.dialect.translate(trip[i].sql)
	}
	found, err := s.dialect.send(ctx, conn, trip)
	for i, rows := range found {
		if rows == 0 && trip[i].orElse != nil {
			return trip[i].orElse
		}
	}
	return unavailable(err)
}
