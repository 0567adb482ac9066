package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// lsn is an offset in the WAL.
type lsn uint64

func parseLSN(text string) (lsn, error) {
	high, low, _ := strings.Cut(text, "/")
	h, err1 := strconv.ParseUint(high, 16, 32)
	l, err2 := strconv.ParseUint(low, 16, 32)
	if err1 != nil || err2 != nil {
		return 0, fmt.Errorf("%q is no position in PostgreSQL's log; give an LSN such as 0/16B3748", text)
	}
	return lsn(h<<32 | l), nil
}

func (l lsn) String() string { return fmt.Sprintf("%X/%X", uint32(l>>32), uint32(l)) }

// position is written LSN@system.timeline. The transactions whose commit records start
// below its LSN are before it.
type position struct {
	lsn      lsn
	system   string
	timeline uint32
	// early, which is written as a final +, says that some of those may not be visible yet.
	// It is never so with a reader's positions.
	early bool
}

func (p position) encode() source.Position {
	text := fmt.Sprintf("%s@%s.%d", p.lsn, p.system, p.timeline)
	if p.early {
		text += "+"
	}
	return source.Position(text)
}

// parsePosition also takes a bare LSN, which then is of no known system.
func parsePosition(text source.Position) (p position, err error) {
	rest, early := strings.CutSuffix(string(text), "+")
	offset, origin, full := strings.Cut(rest, "@")
	if p.lsn, err = parseLSN(offset); err != nil || !full {
		return p, err
	}
	system, timeline, _ := strings.Cut(origin, ".")
	n, err := strconv.ParseUint(timeline, 10, 32)
	if err != nil {
		return p, fmt.Errorf("the position %q names no timeline; give only the LSN before its @", text)
	}
	return position{p.lsn, system, uint32(n), early}, nil
}

// Reached implements source.Source.
func (*database) Reached(at, goal source.Position) bool {
	a, err1 := parsePosition(at)
	g, err2 := parsePosition(goal)
	return err1 == nil && err2 == nil && a.lsn >= g.lsn
}

// Head implements source.Source.
func (d *database) Head(ctx context.Context) (source.Position, error) {
	if !d.streams() {
		return "", nil
	}
	p, err := ask(ctx, d, head)
	if err != nil {
		return "", err
	}
	return p.encode(), nil
}

// head is where the next record goes, since an asynchronous commit is visible before it is flushed.
func head(ctx context.Context, conn *pgx.Conn) (position, error) {
	p := position{early: true}
	var flushed, page, segment lsn
	err := conn.QueryRow(ctx, `
		SELECT (pg_current_wal_insert_lsn() - '0/0')::int8, (pg_current_wal_flush_lsn() - '0/0')::int8,
			current_setting('wal_block_size')::int8, pg_size_bytes(current_setting('wal_segment_size')),
			system_identifier::text, ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8
		FROM pg_control_system()`).Scan(&p.lsn, &flushed, &page, &segment, &p.system, &p.timeline)
	if err != nil {
		return p, fmt.Errorf("reading the end of the WAL: %w", err)
	}
	if p.lsn = recordEnd(p.lsn, page, segment); flushed < p.lsn {
		// A reader sees only what is flushed, and only a commit has the tail flushed soon.
		_, err = conn.Exec(ctx, "SELECT pg_current_xact_id()")
	}
	return p, err
}

// recordEnd steps back over the header of an empty page, which no reader gets past.
func recordEnd(insert, page, segment lsn) lsn {
	const shortHeader, longHeader = 24, 40
	switch {
	case insert%segment == longHeader:
		return insert - longHeader
	case insert%page == shortHeader:
		return insert - shortHeader
	}
	return insert
}
