package mysql

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// settleTime is how long we wait for commits that are under way, where there is another way on.
const settleTime = time.Second

var errNoLog = errors.New("the source keeps no binlog; start it with log_bin")

// logStatus is the end of the log, and its filters.
type logStatus struct {
	coordinates
	only, ignored string // lists of databases
}

func (s *session) logStatus() (logStatus, error) {
	statement, privilege := "SHOW MASTER STATUS", "REPLICATION CLIENT"
	if s.Server.MariaDB && s.Server.Version >= 100502 {
		privilege = "BINLOG MONITOR"
	} else if !s.Server.MariaDB && s.Server.Version >= 80200 {
		statement = "SHOW BINARY LOG STATUS"
	}
	rows, err := s.Query(statement)
	switch {
	case wire.Is(err, privilegeDenied):
		return logStatus{}, s.lacks(privilege, "*.*")
	case err != nil:
		return logStatus{}, err
	case len(rows) == 0 || len(rows[0]) < 4:
		return logStatus{}, errNoLog
	}
	offset, err := strconv.ParseUint(rows[0][1], 10, 64)
	return logStatus{coordinates{rows[0][0], offset}, rows[0][2], rows[0][3]}, err
}

var ownerPattern = regexp.MustCompile(`#\d+`)

// gtids returns the union of some global variables, which it reads in their order.
func (s *session) gtids(variables ...string) (gtid.Set, error) {
	var all string
	for _, name := range variables {
		text, err := s.Value("SELECT @@GLOBAL." + name)
		if err != nil {
			return nil, err
		}
		all += "," + ownerPattern.ReplaceAllString(text, "")
	}
	return gtid.Parse(all, s.Server.MariaDB)
}

func (s *session) hasGTIDs() (bool, error) {
	mode, err := s.Value("SELECT @@GLOBAL.gtid_mode")
	return mode == "ON", err
}

func (d *database) Head(ctx context.Context) (position source.Position, err error) {
	err = d.with(ctx, func(s *session) (err error) {
		position, err = s.head(ctx)
		return err
	})
	return position, err
}

// head is empty for a job that needs no log.
func (s *session) head(ctx context.Context) (_ source.Position, err error) {
	if !s.streams() {
		return "", nil
	}
	var head place
	if head.set, err = s.committed(ctx); err != nil {
		return "", err
	}
	status, err := s.logStatus()
	if err != nil {
		return "", err
	}
	head.coordinates, head.server = status.coordinates, s.identity
	return head.position(), nil
}

// committed is nil for a server without GTIDs. MySQL shows a transaction a moment before it
// counts it as executed, so we wait for those that are under way. One that takes long has
// not come to its commit.
func (s *session) committed(ctx context.Context) (executed gtid.Set, err error) {
	if s.Server.MariaDB {
		return s.gtids("gtid_binlog_pos")
	}
	if on, err := s.hasGTIDs(); !on {
		return nil, err
	}
	owned, err := s.gtids("gtid_owned")
	if err != nil {
		return nil, err
	}
	err = poll(ctx, settleTime, func() (_ bool, err error) {
		executed, err = s.gtids("gtid_executed")
		return err == nil && executed.Covers(owned), err
	})
	if errors.Is(err, errImpatient) {
		err = nil
	}
	return executed, err
}

func (d *database) Retention(ctx context.Context, _ source.Position) (r source.Retention, err error) {
	err = d.with(ctx, func(s *session) error {
		v, err := s.variables("binlog_expire_logs_seconds", "expire_logs_days", "binlog_expire_logs_auto_purge")
		seconds, _ := strconv.ParseFloat(v["binlog_expire_logs_seconds"], 64) // each version lacks one or another
		if days, _ := strconv.ParseFloat(v["expire_logs_days"], 64); seconds == 0 {
			seconds = days * 24 * 3600
		}
		if v["binlog_expire_logs_auto_purge"] != "OFF" {
			r.Lifetime = time.Duration(seconds) * time.Second
		}
		return err
	})
	return r, err
}
