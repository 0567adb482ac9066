package scenario

import (
	"context"
	"fmt"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// fillStore takes the store's room away, or gives it back. With SQLite the daemon's process may
// write to no file. A server refuses the rows that grow with a job's work, and still renews leases.
func (r *run) fillStore(ctx context.Context, full bool) error {
	if r.fleet.server == nil {
		return r.daemon.each(func(m *member) error {
			if m.process == nil {
				return nil
			}
			return forbidWrites(m.process.cmd.Process.Pid, full)
		})
	}
	const (
		refusal = "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$"
		signal  = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'"
	)
	var statements []string
	for _, table := range []string{"dorisync_state", "dorisync_events", "dorisync_ledger"} {
		switch postgres := r.fleet.server.Kind == dbserver.Postgres; {
		case postgres && full:
			statements = append(statements, refusal, "CREATE TRIGGER no_room BEFORE INSERT ON "+table+" FOR EACH ROW EXECUTE FUNCTION refuse()")
		case postgres:
			statements = append(statements, "DROP TRIGGER no_room ON "+table)
		case full:
			statements = append(statements, fmt.Sprintf("CREATE TRIGGER IF NOT EXISTS full_%s BEFORE INSERT ON %[1]s FOR EACH ROW %s", table, signal))
		default:
			statements = append(statements, "DROP TRIGGER IF EXISTS full_"+table)
		}
	}
	return r.onStore(ctx, statements...)
}
