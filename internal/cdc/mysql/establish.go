package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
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
