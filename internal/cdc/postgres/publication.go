package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	guardInterval = 2 * time.Second

	publishAll         = "publish = 'insert, update, delete, truncate'"
	publicationOptions = "(" + publishAll + ", publish_via_partition_root = true)"
)

// findPublication reports whether the publication exists, and has every kind of change.
func (d *database) findPublication(ctx context.Context, conn *pgx.Conn) (exists, whole bool, err error) {
	found, err := column[bool](ctx, conn, "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE pubname = $1", d.publication)
	return len(found) > 0, slices.Contains(found, true), err
}

// publishSelected fills the job's own publication, for a job that streams without a copy too.
func (d *database) publishSelected(ctx context.Context, conn *pgx.Conn) error {
	defs, err := d.selected(ctx, conn)
	if err != nil {
		return err
	}
	for _, def := range defs {
		if d.describe(def).Problem != "" {
			continue
		}
		if err := d.publish(ctx, conn, def); err != nil && !errors.Is(err, source.ErrReshaped) {
			return err
		}
	}
	return nil
}

// publish looks at the table again under the lock that publishing takes: were it published
// with no replica identity, the application could neither update nor delete its rows.
func (d *database) publish(ctx context.Context, conn *pgx.Conn, def *definition) error {
	if def.Membership.OID != 0 {
		return nil
	}
	err := transact(ctx, conn, func() error {
		if _, err := conn.Exec(ctx, "ALTER PUBLICATION "+quote(d.publication)+" ADD TABLE "+def.target()); err != nil {
			return err
		}
		now, err := d.definition(ctx, conn, def.OID)
		if err == nil && (now == nil || now.Membership.OID == 0 || now.anonymous()) {
			return source.ErrReshaped
		}
		return err
	})
	switch {
	case err == nil, hasCode(err, duplicateObject):
		return nil
	case hasCode(err, lockTimedOut):
		return blocked(ctx, conn, def, err)
	case hasCode(err, undefinedTable):
		err = source.ErrReshaped
	}
	return fmt.Errorf("publishing table %s: %w", def.Name, err)
}

// anonymous reports whether some of the table's rows have no replica identity that can be published.
func (def *definition) anonymous() bool {
	return slices.ContainsFunc(def.Heaps, func(h heap) bool { return !h.Full && len(h.Identity) == 0 || h.Computed })
}

// Watch implements source.Source.
func (d *database) Watch(ctx context.Context, known *source.Table) error {
	t, err := revive(known)
	if err != nil || !d.streams() {
		return err
	}
	return d.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		def, err := d.definition(ctx, conn, t.def.OID)
		if err != nil {
			return err
		}
		if def == nil {
			return fmt.Errorf("%w: %s is gone", source.ErrReshaped, t.Name)
		}
		if problem := d.describeAs(t, def).Problem; problem != "" {
			return fmt.Errorf("%w: %s: %s", source.ErrReshaped, t.Name, problem)
		}
		if d.ownsPublication() {
			if err := d.admit(ctx, conn, def); err != nil {
				return err
			}
		}
		return d.outwaitWriters(ctx, conn, def)
	})
}

// forgetsUnpublished has the first release of each version whose walsender is sure to notice that
// a table was published. Older ones miss it if a transaction had written to the table and was
// still open, until some publication gains or loses a table.
var forgetsUnpublished = map[int]int{13: 22, 14: 19, 15: 14, 16: 10, 17: 6}

// admit publishes a table in a running stream.
func (d *database) admit(ctx context.Context, conn *pgx.Conn, def *definition) error {
	if err := d.publish(ctx, conn, def); err != nil {
		return err
	}
	if major, minor := version(conn.PgConn()); minor >= forgetsUnpublished[major] {
		return nil
	}
	if err := d.outwaitWriters(ctx, conn, def); err != nil {
		return err
	}
	// The two statements are one transaction, so no session ever sees this publication.
	_, err := conn.Exec(ctx, fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s; DROP PUBLICATION %[1]s", quote(fmt.Sprint(d.publication, "_", def.OID)), def.target()))
	if hasCode(err, lockTimedOut) {
		return blocked(ctx, conn, def, err)
	}
	return err
}

// guard keeps the job's own publication in order however far behind the stream is, since the
// application's updates of a table fail from the moment that it loses its replica identity.
func (d *database) guard(ctx context.Context, known map[uint32]table) {
	// No copy will publish a table that was created between such a job's start and its first survey.
	var missed []*definition
	for _, t := range known {
		if d.Spec.CDC.Start == job.StartLatest && t.Problem == "" && t.def.Membership.OID == 0 {
			missed = append(missed, t.def)
		}
	}
	for {
		// What fails, mostly on a migration's lock, is tried again; and a survey reports the table.
		_ = d.with(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
			err := d.prune(ctx, conn, known)
			missed = slices.DeleteFunc(missed, func(def *definition) bool {
				err := d.publish(ctx, conn, def)
				return err == nil || errors.Is(err, source.ErrReshaped)
			})
			return err
		})
		if !clock.Slept(ctx, guardInterval) {
			return
		}
	}
}

// prune takes the tables out of the job's own publication that have lost their replica
// identity, or that are neither selected nor known.
func (d *database) prune(ctx context.Context, conn *pgx.Conn, known map[uint32]table) error {
	var doomed []string
	var oid uint32
	var schema, name string
	var anonymous bool
	rows, _ := conn.Query(ctx, `
		WITH RECURSIVE tree (root, oid) AS (
			SELECT prrelid, prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition)
		SELECT root, nspname, r.relname, bool_or(c.relkind = 'r' AND c.relreplident <> 'f' AND NOT EXISTS (
			SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
				AND (c.relreplident = 'd' AND indisprimary OR c.relreplident = 'i' AND indisreplident))
			OR c.relkind = 'r' AND current_setting('server_version_num')::int >= 180000 AND EXISTS (
			  SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND (c.relreplident = 'f' OR attnum IN (
			    SELECT unnest(indkey[0:indnkeyatts - 1]) FROM pg_index
			    WHERE indrelid = c.oid AND (c.relreplident = 'd' AND indisprimary OR c.relreplident = 'i' AND indisreplident)))))
		FROM tree JOIN pg_class c ON c.oid = tree.oid JOIN pg_class r ON r.oid = root JOIN pg_namespace n ON n.oid = r.relnamespace
		GROUP BY 1, 2, 3`, d.publication) // the rows carry the error
	_, err := pgx.ForEachRow(rows, []any{&oid, &schema, &name, &anonymous}, func() error {
		if anonymous || known[oid].def == nil && !d.selects(schema, name) {
			doomed = append(doomed, quote(schema, name))
		}
		return nil
	})
	for _, target := range doomed {
		_, dropErr := conn.Exec(ctx, "ALTER PUBLICATION "+quote(d.publication)+" DROP TABLE ONLY "+target)
		err = errors.Join(err, dropErr)
	}
	return err
}
