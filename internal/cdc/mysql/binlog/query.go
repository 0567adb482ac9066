package binlog

import (
	"bytes"

	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// Statement is a logged statement, with what counts of its session.
type Statement struct {
	// Text is in the character set of Collation.
	Text      []byte
	Collation int
	Database  []byte
	SQLMode   uint64
	// ExplicitTimestamps is MySQL's explicit_defaults_for_timestamp, where it has mattered.
	ExplicitTimestamps bool
	// Options has the bits of the session's switches.
	Options uint32
}

// Statement decodes a Query, a CompressedQuery or a LoadQuery.
func (e Event) Statement(inflater *Inflater) (s Statement, err error) {
	in := wire.Cursor{Rest: e.Body}
	in.Bytes(4 + 4) // the thread, the duration
	database := in.Int(1)
	in.Bytes(2) // the error
	variables := in.Int(2)
	if e.Type == LoadQuery {
		in.Bytes(13) // about its file
	}
	s.readSession(wire.Cursor{Rest: in.Bytes(variables)})
	s.Database = in.Bytes(database)
	in.Bytes(1)
	if s.Text, err = in.Rest, check(&in, "statement"); err == nil && e.Type == CompressedQuery {
		s.Text, err = inflater.event(in.Rest)
	}
	return s, err
}

// variableBytes has the size of each variable that is skipped, and has a fixed one.
var variableBytes = [...]int{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3}

// readSession stops at a variable that it does not know, as only that tells the length.
// Those that count come first.
func (s *Statement) readSession(in wire.Cursor) {
	for len(in.Rest) > 0 {
		switch code := in.Int(1); code {
		case 0:
			s.Options = uint32(in.Uint(4))
		case 1:
			s.SQLMode = in.Uint(8)
		case 4: // the client's, the connection's, the server's
			s.Collation = in.Int(2)
			in.Bytes(4)
		case 5, 6: // the time zone, the catalog
			in.Bytes(in.Int(1))
		case 11: // the invoker's name and host
			in.Bytes(in.Int(1))
			in.Bytes(in.Int(1))
		case 12: // the databases that it changes, unless they are too many
			for n := in.Int(1); n > 0 && n != 254; n-- {
				in.Bytes(bytes.IndexByte(in.Rest, 0) + 1)
			}
		case 16:
			s.ExplicitTimestamps = in.Uint(1) != 0
		case 3, 7, 8, 9, 10, 13:
			in.Bytes(variableBytes[code])
		default:
			return
		}
	}
}
