package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/job"
)

const oldestVersion = 13

// server is what Check needs to know of the server and of the job's role.
type server struct {
	Standby, Schema, Usage, Create, Replication bool
	WALLevel, SyncStandbys, SlotLimit           string
	FreeSlots, Senders                          int
	Skipped                                     []string
}

const serverQuery = `
	SELECT json_build_object(
		'standby', pg_is_in_recovery(), 'schema', n.oid IS NOT NULL, 'usage', has_schema_privilege(n.oid, 'USAGE'),
		'create', has_database_privilege(current_database(), 'CREATE'),
		'replication', rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r WHERE rolname = 'rds_replication' AND pg_has_role(r.oid, 'USAGE')),
		'wallevel', current_setting('wal_level'), 'syncstandbys', current_setting('synchronous_standby_names'),
		'slotlimit', current_setting('max_slot_wal_keep_size'), 'senders', current_setting('max_wal_senders')::int,
		'freeslots', current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $2),
		'skipped', (SELECT json_agg(relname ORDER BY relname) FROM pg_class WHERE relnamespace = n.oid AND relkind IN ('m', 'f') AND NOT relispartition))
	FROM pg_roles LEFT JOIN pg_namespace n ON nspname = $1 WHERE rolname = current_user`

// findings are what Check has found so far.
type findings struct {
	warnings []string
	errs     []error
}

func (f *findings) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func (f *findings) refuseIf(wrong bool, format string, args ...any) {
	if wrong {
		f.errs = append(f.errs, fmt.Errorf(format, args...))
	}
}

// Check implements source.Source. What is wrong with one table is a warning here.
func (d *database) Check(ctx context.Context) ([]string, error) {
	var f findings
	err := d.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		if version := majorVersion(conn); version < oldestVersion {
			return fmt.Errorf("the source runs PostgreSQL %d; upgrade it to %d or later", version, oldestVersion)
		}
		var s server
		schema := d.Spec.CDC.Schema
		if err := conn.QueryRow(ctx, serverQuery, schema, d.slot).Scan(&s); err != nil {
			return err
		}
		f.refuseIf(!s.Schema, "the database %s has no schema %s; name the schema that holds the tables", d.Spec.Source.Database, schema)
		f.refuseIf(s.Schema && !s.Usage, "the job may not use the schema; run GRANT USAGE ON SCHEMA %s TO %s", quote(schema), quote(d.Spec.Source.User))
		for _, name := range s.Skipped {
			if d.selects(schema, name) {
				f.warn("%s is a materialized view or a foreign table, and is left out", name)
			}
		}
		if d.streams() {
			d.checkServer(&f, s)
			if err := d.checkStream(ctx, conn, &f, s); err != nil {
				return err
			}
		}
		return d.checkTables(ctx, conn, &f)
	})
	return f.warnings, errors.Join(append(f.errs, err)...)
}

func (d *database) checkServer(f *findings, s server) {
	user := quote(d.Spec.Source.User)
	f.refuseIf(s.Standby, "the source is a standby; give the primary's address, or only take a snapshot")
	f.refuseIf(s.WALLevel != "logical", "wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the server", s.WALLevel)
	f.refuseIf(s.Senders == 0, "max_wal_senders is 0; raise it, and restart the server")
	f.refuseIf(d.ownsSlot() && s.FreeSlots <= 0, "all replication slots are taken; drop one, or raise max_replication_slots and restart the server")
	f.refuseIf(!s.Replication, "the job may not read the WAL; run ALTER ROLE %s REPLICATION", user)
	f.refuseIf(d.ownsPublication() && !s.Create, "the job may not create its publication; run GRANT CREATE ON DATABASE %s TO %s, or give it a publication of yours", quote(d.Spec.Source.Database), user)
	f.refuseIf(strings.Contains(s.SyncStandbys, "*"), "synchronous_standby_names has a *, so the job could count as a standby and hold up every commit; list the standbys by name")
	f.refuseIf(!d.ownsSlot() && d.ownsPublication(), "the slot %s could not decode with a publication that is younger than itself; name its publication too, or name no slot", d.slot)
	f.refuseIf(d.Spec.CDC.Start == job.StartAt && d.ownsSlot(), "PostgreSQL keeps the log before now only for an existing slot; name that slot and its publication")
	if s.SlotLimit == "-1" {
		f.warn("max_slot_wal_keep_size is not set, so the slot of a paused job can fill the source's disk")
	}
}

// checkStream looks at what is the user's, and tries a replication connection.
func (d *database) checkStream(ctx context.Context, conn *pgx.Conn, f *findings, s server) error {
	if !d.ownsPublication() {
		exists, whole, err := d.findPublication(ctx, conn)
		if err != nil {
			return err
		}
		f.refuseIf(!exists, "%w", d.missingPublication())
		f.refuseIf(exists && !whole, "%s", partialPublication(d.publication))
	}
	if s.Standby {
		return nil
	}
	if !d.ownsSlot() {
		found, err := d.findSlot(ctx, conn)
		if err != nil {
			return err
		}
		f.refuseIf(found.flaw() != "", "%w", d.unusableSlot(found.flaw()))
	}
	if len(f.errs) > 0 {
		return nil
	}
	replication, err := d.dial(ctx)
	if err != nil {
		return err
	}
	return replication.Close(ctx)
}

func (d *database) checkTables(ctx context.Context, conn *pgx.Conn, f *findings) error {
	defs, err := d.selected(ctx, conn)
	if err != nil {
		return err
	}
	for _, def := range defs {
		if problem := d.describe(def).Problem; problem != "" {
			f.warn("table %s cannot be replicated: %s", def.Name, problem)
		}
		if len(def.Generated) > 0 {
			f.warn("the generated columns of table %s are not in the log, and are left out: %s", def.Name, strings.Join(def.Generated, ", "))
		}
		if def.Partitioned && d.streams() {
			f.warn("table %s is copied again whenever a partition is dropped, detached, truncated or attached with rows, since the log does not tell of those", def.Name)
		}
	}
	return nil
}
