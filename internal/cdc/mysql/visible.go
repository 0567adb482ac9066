package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// await returns true once the server shows all transactions up to a position, which it has
// logged before. It returns false if a MySQL without GTIDs is too busy to tell.
func (s *session) await(ctx context.Context, position source.Position) (bool, error) {
	if position == "" {
		return true, nil
	}
	seen, err := parsePlace(position)
	if err != nil || s.visible.reached(seen) {
		return true, err
	}
	switch {
	case seen.set == nil && seen.server != s.identity:
		return false, errOtherServer(seen)
	case seen.set == nil:
		if err = poll(ctx, settleTime, s.quiet); errors.Is(err, errImpatient) {
			return false, nil
		}
	case s.Server.MariaDB:
		err = s.awaitSnapshot(ctx, seen.set)
	default:
		err = s.awaitGTIDs(ctx, "gtid_executed", seen.set)
	}
	if errors.Is(err, errImpatient) {
		return false, fmt.Errorf("the source does not show the transactions up to %s yet; see whether its commits wait for a replica", position)
	} else if err == nil {
		s.visible = seen
	}
	return true, err
}

func (s *session) awaitGTIDs(ctx context.Context, variable string, set gtid.Set) error {
	return poll(ctx, patience, func() (bool, error) {
		has, err := s.gtids(variable)
		return err == nil && has.Covers(set), err
	})
}

// awaitSnapshot waits until the place of MariaDB's last commit has passed all that is logged.
func (s *session) awaitSnapshot(ctx context.Context, set gtid.Set) error {
	if err := s.awaitGTIDs(ctx, "gtid_binlog_pos", set); err != nil {
		return err
	}
	logged, err := s.logStatus()
	if err != nil {
		return err
	}
	return poll(ctx, patience, func() (bool, error) {
		status, err := s.pairs("SHOW STATUS LIKE 'Binlog_snapshot_%'")
		offset, _ := strconv.ParseUint(status["Binlog_snapshot_position"], 10, 64) // none has reached nothing
		return coordinates{status["Binlog_snapshot_file"], offset}.reached(logged.coordinates), err
	})
}

// quiet reports whether no transaction is between the log and its commit. On that way each
// owns a GTID, or counts as anonymous.
func (s *session) quiet() (bool, error) {
	const anonymous = "Ongoing_anonymous_transaction_count"
	status, err := s.pairs("SHOW GLOBAL STATUS LIKE '" + anonymous + "'")
	if err != nil || status[anonymous] != "0" {
		return false, err
	}
	owned, err := s.Value("SELECT @@GLOBAL.gtid_owned")
	return owned == "", err
}
