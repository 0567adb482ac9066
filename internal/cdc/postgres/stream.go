package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// Stream implements source.Source.
func (d *database) Stream(ctx context.Context, after source.Position, known []*source.Table) (source.Reader, error) {
	from, err := parsePosition(after)
	if err != nil {
		return nil, err
	}
	r := &reader{db: open(d.Config), at: from, relations: map[uint32]*relation{}, batch: 16}
	r.db.patience, r.at.early = d.patience, false
	tables := map[uint32]table{}
	for _, k := range known {
		t, err := revive(k)
		if err != nil {
			return nil, err
		}
		if tables[t.def.OID] = t; t.Problem == "" {
			r.relations[t.def.OID] = newRelation(t, t.def.fields())
		}
	}
	if err := r.db.with(ctx, callTimeout, r.connect); err != nil {
		_ = r.Close() // the first error is the cause
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop = stop
	r.tasks.Go(func() { r.link.report(background) })
	if d.ownsPublication() {
		r.tasks.Go(func() { r.db.guard(background, tables) })
	}
	return r, nil
}

func (r *reader) connect(ctx context.Context, conn *pgx.Conn) error {
	d := r.db
	if err := d.displace(ctx, conn); err != nil {
		return err
	}
	replication, err := d.dial(ctx)
	if err != nil {
		return err
	}
	defer replication.Close(ctx) // unless the link has taken it over
	if r.at, err = continuation(ctx, replication, r.at); err != nil {
		return err
	}
	if _, err := d.continues(ctx, conn, r.at.lsn); err != nil {
		return err
	}
	if r.link, err = newLink(ctx, replication); err != nil {
		return err
	}
	command := fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%s')",
		quote(d.slot), r.at.lsn, strings.ReplaceAll(quote(d.publication), "'", "''"))
	if err := d.whenFree(ctx, conn, func() error { return r.link.start(ctx, command) }); err != nil {
		return err
	}
	// Only now can nobody else move the slot. The server would skip what is before it in silence.
	confirmed, err := d.continues(ctx, conn, r.at.lsn)
	r.link.confirm(confirmed)
	return err
}

// dial opens a replication connection.
func (d *database) dial(ctx context.Context) (*pgconn.PgConn, error) {
	pool, err := d.pool()
	if err != nil {
		return nil, err
	}
	config := &pool.Config().ConnConfig.Config // a copy
	config.RuntimeParams["replication"], config.RuntimeParams["statement_timeout"] = "database", "0"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("opening a replication connection, which needs a free one of max_wal_senders and no pooler in between: %w", err)
	}
	return conn, nil
}

// continues returns the slot's own position, if the slot has all the log after another.
func (d *database) continues(ctx context.Context, conn *pgx.Conn, after lsn) (lsn, error) {
	published, _, err := d.findPublication(ctx, conn)
	if err != nil {
		return 0, err
	}
	s, err := d.findSlot(ctx, conn)
	switch {
	case err != nil:
		return 0, err
	case s.flaw() != "":
		return 0, source.Gap("the slot %s %s", d.slot, s.flaw())
	case s.Confirmed > after:
		return 0, source.Gap("the slot %s stands at %s, past the job's %s: it was made anew, or read by somebody else", d.slot, s.Confirmed, after)
	case !published:
		return 0, source.Gap("the publication %s was dropped", d.publication)
	}
	return s.Confirmed, nil
}

// continuation returns a position in the server's present timeline, if its history has it.
func continuation(ctx context.Context, conn *pgconn.PgConn, p position) (position, error) {
	identity, err := command(ctx, conn, "IDENTIFY_SYSTEM", 3)
	if err != nil {
		return p, err
	}
	now, err := parsePosition(source.Position(fmt.Sprintf("%s@%s.%s", identity[2], identity[0], identity[1])))
	if err != nil {
		return p, err
	}
	// SQL shows the system identifier with a sign.
	system, _ := strconv.ParseUint(now.system, 10, 64) // the server has printed it
	if now.system = strconv.FormatInt(int64(system), 10); now.system != p.system {
		return p, source.Gap("the server's system identifier is %s, and the job has read from %s", now.system, p.system)
	}
	if p.timeline != now.timeline {
		history := [][]byte{nil, nil}
		if p.timeline < now.timeline {
			if history, err = command(ctx, conn, fmt.Sprint("TIMELINE_HISTORY ", now.timeline), 2); err != nil {
				return p, err
			}
		}
		if p.lsn > timelineEnd(string(history[1]), p.timeline) {
			return p, source.Gap("the server is on timeline %d, which forked before the job's position %s on timeline %d", now.timeline, p.lsn, p.timeline)
		}
	}
	if p.lsn > now.lsn {
		return p, source.Gap("the server's log ends at %s, before the job's position %s; it was probably restored from a backup", now.lsn, p.lsn)
	}
	now.lsn = p.lsn
	return now, nil
}

// timelineEnd returns where a history has left a timeline, or 0 if it never was on it.
func timelineEnd(history string, timeline uint32) lsn {
	for line := range strings.Lines(history) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == fmt.Sprint(timeline) {
			end, _ := parseLSN(words[1]) // or else 0
			return end
		}
	}
	return 0
}

func command(ctx context.Context, conn *pgconn.PgConn, text string, columns int) ([][]byte, error) {
	results, err := conn.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) < columns {
		return nil, fmt.Errorf("%s has an answer that is not PostgreSQL's", text)
	}
	return results[0].Rows[0], nil
}
