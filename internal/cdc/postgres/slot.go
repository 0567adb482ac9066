package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

type slot struct {
	Plugin    string
	Local     bool // to the job's database
	Lost      bool
	TwoPhase  bool
	Confirmed lsn // 0 while it is being created
	Retained  int64
	Holder    string
}

// findSlot returns nil if there is none.
func (d *database) findSlot(ctx context.Context, conn *pgx.Conn) (*slot, error) {
	found, err := column[slot](ctx, conn, `
		SELECT json_build_object('plugin', plugin, 'local', database = current_database(),
			'lost', wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, 'twophase', to_jsonb(s) -> 'two_phase',
			'confirmed', confirmed_flush_lsn - '0/0', 'retained', pg_current_wal_lsn() - restart_lsn,
			'holder', 'process ' || active_pid || coalesce(' (' || nullif(application_name, '') || ')', ''))
		FROM pg_replication_slots s LEFT JOIN pg_stat_activity ON pid = active_pid WHERE slot_name = $1`, d.slot)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// flaw is why a slot cannot be read, if so.
func (s *slot) flaw() string {
	switch {
	case s == nil:
		return "does not exist"
	case s.Plugin != "pgoutput" || !s.Local:
		return "is not a pgoutput slot of this database"
	case s.TwoPhase:
		return "decodes transactions before they are committed"
	case s.Lost:
		return "was invalidated by the server, as when it exceeds max_slot_wal_keep_size"
	case s.Confirmed == 0:
		return "is still being created"
	}
	return ""
}

func (d *database) unusableSlot(flaw string) error {
	return fmt.Errorf("the slot %s %s; make one with pg_create_logical_replication_slot(name, 'pgoutput') after the publication, or name none and the job makes its own", d.slot, flaw)
}

// Retention implements source.Source.
func (d *database) Retention(ctx context.Context, _ source.Position) (source.Retention, error) {
	if !d.streams() {
		return source.Retention{}, nil
	}
	s, err := ask(ctx, d, d.findSlot)
	if s == nil {
		return source.Retention{}, err
	}
	return source.Retention{Bytes: &s.Retained}, nil
}

// Establish implements source.Source. It stays on one connection, so Dismantle can stop it.
func (d *database) Establish(ctx context.Context, given string) (source.Position, error) {
	if !d.streams() {
		return "", nil
	}
	if d.JobID == "" {
		return "", errors.New("a job needs an id before it can have a slot")
	}
	var start position
	err := d.with(ctx, 5*callTimeout, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if err := d.displace(ctx, conn); err != nil {
			return err
		}
		if given != "" { // a refusal leaves nothing behind
			if start, err = d.givenStart(ctx, conn, given); err != nil {
				return err
			}
		}
		if err := d.provide(ctx, conn); err != nil || given != "" {
			return err
		}
		if start, err = head(ctx, conn); err != nil {
			return err
		}
		start.early = false // Watch waits for what is not visible yet
		return conn.QueryRow(ctx, "SELECT (pg_current_wal_flush_lsn() - '0/0')::int8").Scan(&start.lsn)
	})
	if err != nil {
		return "", err
	}
	return start.encode(), nil
}

func (d *database) givenStart(ctx context.Context, conn *pgx.Conn, given string) (position, error) {
	wanted, err := parsePosition(source.Position(strings.TrimSpace(given)))
	if err != nil {
		return wanted, err
	}
	now, err := head(ctx, conn)
	if err != nil {
		return now, err
	}
	s, err := d.findSlot(ctx, conn)
	switch {
	case err != nil:
	case d.ownsSlot() || d.ownsPublication():
		err = errors.New("PostgreSQL decodes the past only with a slot and a publication that existed then; name both, or start at another point than a position")
	case s.flaw() != "":
		err = d.unusableSlot(s.flaw())
	case wanted.system != "" && wanted.system != now.system:
		err = fmt.Errorf("the position %s is of another server; give one of this server", given)
	case wanted.lsn < s.Confirmed || wanted.lsn > now.lsn:
		err = fmt.Errorf("the slot %s has the log from %s to %s; give a position between them, and not %s", d.slot, s.Confirmed, now.lsn, wanted.lsn)
	}
	return position{lsn: wanted.lsn, system: now.system, timeline: now.timeline}, err
}

// provide makes the publication before the slot, which could not decode what came between.
func (d *database) provide(ctx context.Context, conn *pgx.Conn) error {
	published, _, err := d.findPublication(ctx, conn)
	if err != nil {
		return err
	}
	s, err := d.findSlot(ctx, conn)
	sound := published && s.flaw() == ""
	switch {
	case err != nil:
	case !published && !d.ownsPublication():
		err = d.missingPublication()
	case !d.ownsSlot() && s.flaw() != "":
		err = d.unusableSlot(s.flaw())
	case d.ownsSlot() && !sound:
		err = d.dropSlot(ctx, conn)
	}
	if err == nil && !published {
		_, err = conn.Exec(ctx, "CREATE PUBLICATION "+quote(d.publication)+" WITH "+publicationOptions)
	}
	if err == nil && d.ownsPublication() {
		err = d.publishSelected(ctx, conn)
	}
	if err == nil && d.ownsSlot() && !sound {
		err = d.createSlot(ctx, conn)
	}
	return err
}

func (d *database) missingPublication() error {
	return fmt.Errorf("the publication %s does not exist in database %s; create it, or name none and the job makes its own", d.publication, d.Spec.Source.Database)
}

func (d *database) createSlot(ctx context.Context, conn *pgx.Conn) error {
	options := ""
	if majorVersion(conn) >= 17 {
		options = ", failover => true"
	}
	_, err := conn.Exec(ctx, "SELECT set_config('lock_timeout', $2, true), pg_create_logical_replication_slot($1, 'pgoutput'"+options+")",
		d.slot, fmt.Sprint(d.patience.Milliseconds()))
	if hasCode(err, lockTimedOut) {
		oldest, _ := column[string](ctx, conn, `
			SELECT who FROM (
				SELECT 'process ' || pid || ' in database ' || datname, backend_xid FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND datname IS NOT NULL
				UNION ALL SELECT 'prepared transaction ' || quote_literal(gid), transaction FROM pg_prepared_xacts
			) open (who, xid) ORDER BY age(xid) DESC LIMIT 5`) // only for the message
		return fmt.Errorf("the slot %s cannot be created until the server's open transactions end; waiting for %s", d.slot, strings.Join(oldest, ", "))
	}
	if err != nil {
		return fmt.Errorf("creating the slot %s: %w", d.slot, err)
	}
	return nil
}

func (d *database) dropSlot(ctx context.Context, conn *pgx.Conn) error {
	return d.whenFree(ctx, conn, func() error {
		_, err := conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", d.slot)
		if hasCode(err, undefinedObject) {
			return nil
		}
		return err
	})
}

// whenFree tries again while the slot is active, since a walsender outlives its connection for a moment.
func (d *database) whenFree(ctx context.Context, conn *pgx.Conn, try func() error) error {
	err := poll(ctx, d.patience/3, func() (bool, error) {
		if err := try(); !hasCode(err, objectInUse) {
			return true, err
		}
		return false, nil
	})
	if !errors.Is(err, errImpatient) {
		return err
	}
	holder := "another process"
	if s, _ := d.findSlot(ctx, conn); s != nil && s.Holder != "" { // only for the message
		holder = s.Holder
	}
	return fmt.Errorf("the slot %s is in use; waiting for %s to let go of it", d.slot, holder)
}

// Dismantle implements source.Source. With no epoch, it is the last of its job.
func (d *database) Dismantle(ctx context.Context) error {
	if !d.streams() || d.JobID == "" {
		return nil
	}
	through := d.Epoch
	if through == 0 {
		through = math.MaxInt64
	}
	if pool, err := d.pool(); err == nil {
		defer pool.Reset() // its idle connections are ended too
	}
	err := d.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		err := d.terminate(ctx, conn, through)
		if err == nil && d.ownsSlot() {
			err = d.dropSlot(ctx, conn)
		}
		if err == nil && d.ownsPublication() {
			_, err = conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+quote(d.publication))
		}
		return err
	})
	if hasCode(err, undefinedDatabase) { // which took its slots and publications along
		return nil
	}
	return err
}
