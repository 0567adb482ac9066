package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// siblings lists the other sessions of the job that is named $1, with their epochs.
const siblings = `
	WITH siblings AS MATERIALIZED (
		SELECT pid, substring(application_name FROM ' (\d{1,19})$')::numeric AS epoch FROM pg_stat_activity
		WHERE split_part(application_name, ' ', 1) = $1 AND usename = session_user AND pid <> pg_backend_pid())`

// displace ends the sessions of the job's earlier owners, which may be frozen with the slot
// or a lock in hand. It fails if it finds a later owner's.
func (d *database) displace(ctx context.Context, conn *pgx.Conn) error {
	later, err := column[int64](ctx, conn, siblings+"SELECT epoch::int8 FROM siblings WHERE epoch > $2::int8", d.ownName(), d.Epoch)
	if err != nil {
		return err
	}
	if len(later) > 0 {
		return fmt.Errorf("a later owner of the job, of epoch %d, is connected to the source", later[0])
	}
	return d.terminate(ctx, conn, d.Epoch-1)
}

func (d *database) terminate(ctx context.Context, conn *pgx.Conn, throughEpoch int64) error {
	_, err := conn.Exec(ctx, siblings+"SELECT pg_terminate_backend(pid) FROM siblings WHERE epoch <= $2::int8", d.ownName(), throughEpoch)
	return err
}
