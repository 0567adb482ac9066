package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

var errInside = errors.New("the position is inside a transaction; give the offset of a GTID event, as SHOW BINLOG EVENTS lists it")

func (d *database) Establish(ctx context.Context, given string) (position source.Position, err error) {
	if given = strings.TrimSpace(given); given == "" {
		return d.Head(ctx)
	}
	err = d.with(ctx, func(s *session) (err error) {
		position, err = s.interpret(given)
		return err
	})
	if err == nil {
		err = d.probe(ctx, position, given)
	}
	if err != nil {
		return "", fmt.Errorf("start at %q: %w", given, err)
	}
	return position, nil
}

// A file's name ends with a dot and a number, which nothing in a set of GTIDs does.
var coordinatesPattern = regexp.MustCompile(`^(.+\.\d+):(\d{1,18})$`)

func parseCoordinates(text string) (c coordinates, ok bool) {
	parts := coordinatesPattern.FindStringSubmatch(text)
	if parts == nil {
		return c, false
	}
	offset, _ := strconv.ParseUint(parts[2], 10, 64) // it has matched
	return coordinates{parts[1], offset}, true
}

func (s *session) interpret(given string) (source.Position, error) {
	if strings.HasPrefix(given, "gtid=") || strings.HasPrefix(given, "file=") {
		return source.Position(given), nil
	}
	if at, ok := parseCoordinates(given); ok {
		p := place{coordinates: at, server: s.identity}
		if !s.Server.MariaDB {
			return p.position(), nil
		}
		row, err := s.Row(fmt.Sprintf("SELECT p, p IS NULL FROM (SELECT BINLOG_GTID_POS(x'%x', %d) p) t", p.file, p.offset), 2)
		if err != nil {
			return "", err
		} else if row[1] == "1" {
			return "", errors.New("no event begins there in a binlog that the source still has; see SHOW BINARY LOGS and SHOW BINLOG EVENTS")
		}
		given = row[0]
	}
	set, err := gtid.Parse(given, s.Server.MariaDB)
	if err != nil {
		return "", fmt.Errorf("%w; give a GTID set, or a file and an offset such as binlog.000003:1234", err)
	}
	return place{set: set}.position(), nil
}

// probe finds out whether a stream can start at a position, and disturbs no reader.
func (d *database) probe(ctx context.Context, position source.Position, given string) error {
	from, err := parsePlace(position)
	if err != nil {
		return err
	}
	s, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.During(ctx, func() error {
		var stream *binlog.Stream
		if at, ok := parseCoordinates(given); ok && s.Server.MariaDB { // whose GTIDs would pass over the rest of a transaction
			stream, err = binlog.Dump(s.Conn, binlog.Request{File: at.file, Offset: uint32(at.offset)})
		} else {
			stream, _, err = s.dump(from, 0)
		}
		if err != nil {
			return err
		}
		defer stream.Close()
		for {
			switch e, err := stream.Next(); {
			case err == io.EOF: //nolint:errorlint // a wrapped one is a lost connection
				return nil
			case err != nil:
				return s.explain(err)
			case e.Starts(), e.Type == binlog.Heartbeat:
				return nil
			case e.Type != binlog.Rotate && !e.Harmless():
				return errInside
			}
		}
	})
}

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
