package mysql

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// dump turns the session into a stream, and returns where in the files that begins.
func (s *session) dump(from place, serverID uint32) (_ *binlog.Stream, start coordinates, err error) {
	if err := s.continues(from); err != nil {
		return nil, start, err
	}
	request := binlog.Request{After: from.set, File: from.file, ServerID: serverID, Heartbeat: heartbeat}
	if from.offset <= math.MaxUint32 { // or else the file is read from its start
		request.Offset = uint32(from.offset)
	}
	stream, err := binlog.Dump(s.Conn, request)
	if err != nil {
		return nil, start, err
	}
	e, err := stream.Next()
	if err == nil && e.Type == binlog.Rotate {
		start.file, start.offset, err = e.Rotation()
	}
	return stream, start, s.explain(err)
}

func errOtherServer(p place) error {
	return source.Gap("it is in a file of the server %s, and this is another; only a position with GTIDs survives a failover", p.server)
}

// continues makes the checks that a server leaves out, or answers only in words. It would pass
// over transactions of other servers that it has never had.
func (s *session) continues(from place) error {
	switch _, ofMariaDB := from.set.(*gtid.MariaDB); {
	case ofMariaDB != s.Server.MariaDB:
		return source.Gap("MySQL and MariaDB have no positions in common")
	case ofMariaDB:
		return s.hasLogged(from.set, "gtid_binlog_state")
	case from.set == nil:
		return s.keepsFile(from)
	}
	if on, err := s.hasGTIDs(); err != nil {
		return err
	} else if !on {
		return source.Gap("it has GTIDs, and the source's gtid_mode is not ON")
	}
	if purged, err := s.gtids("gtid_purged"); err != nil {
		return err
	} else if !from.set.Covers(purged) {
		return source.Gap("the source has purged %s, of which the job has not read all", gtid.Text(purged))
	}
	return s.hasLogged(from.set, "gtid_owned", "gtid_executed")
}

func (s *session) hasLogged(read gtid.Set, variables ...string) error {
	logged, err := s.gtids(variables...)
	if err == nil && !logged.Covers(read) {
		return source.Gap("the job has read %s, but the source has only %q", gtid.Text(read), gtid.Text(logged))
	}
	return err
}

func (s *session) keepsFile(from place) error {
	if from.server != s.identity {
		return errOtherServer(from)
	}
	files, err := s.Query("SHOW BINARY LOGS")
	holds := func(file []string) bool {
		size, _ := strconv.ParseUint(file[1], 10, 64) // it is a number
		return file[0] == from.file && size >= from.offset
	}
	if err == nil && !slices.ContainsFunc(files, holds) {
		return source.Gap("the source has purged %s, or that ends before %d", from.file, from.offset)
	}
	return err
}

// gapPattern tells a gap from the passing faults that have the same code.
var gapPattern = regexp.MustCompile(`(?i)purged|could not find (first log|next log|GTID state)|not in the master's binlog|missing the GTID|more GTIDs|position > file size|impossible position|anonymous transaction`)

// explain names the cause of an error in the stream.
func (s *session) explain(err error) error {
	switch {
	case wire.Is(err, privilegeDenied, accessDenied):
		return s.lacks("REPLICATION SLAVE", "*.*")
	case wire.Is(err, dumpFailed) && gapPattern.MatchString(err.Error()):
		return source.Gap("%v", err)
	case err != nil:
		return fmt.Errorf("read the binlog: %w", err)
	}
	return nil
}
