package binlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// maxEventBytes is above all that a server sends, which is 1 GB for each image of a row.
const maxEventBytes = 1<<31 - 1

var errChecksum = fmt.Errorf("%w: an event does not match its checksum", ErrMalformed)

// Request says what to read.
type Request struct {
	// After is what the server leaves out. If it is nil, File and Offset count.
	After  gtid.Set
	File   string
	Offset uint32
	// ServerID evicts any other reader that has it. With zero, the stream ends at the log's end.
	ServerID  uint32
	Heartbeat time.Duration
}

// Stream is a connection that has asked for the log.
type Stream struct {
	conn      *wire.Conn
	checksums bool
	payload   payloadReader
}

// Dump asks for the log. A refusal comes with the first events.
func Dump(conn *wire.Conn, r Request) (*Stream, error) {
	// To name a checksum says that we know of them. The events before the first description
	// of a file have the one named. A server waits for a slow reader as long as it can be told to.
	err := conn.Exec(fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @mariadb_slave_capability = 4,
		SESSION net_write_timeout = 31536000`, r.Heartbeat.Nanoseconds()))
	if set, ok := r.After.(*gtid.MariaDB); ok && err == nil {
		err = conn.Exec("SET @slave_connect_state = '" + gtid.Text(set) + "', @slave_gtid_strict_mode = 1")
	}
	if err != nil {
		return nil, err
	}
	return &Stream{conn: conn}, conn.Send(r.command())
}

func (r Request) command() (command byte, b []byte) {
	const firstOffset, throughGTID = 4, 4
	le := binary.LittleEndian
	if set, ok := r.After.(*gtid.MySQL); ok {
		b = le.AppendUint32(le.AppendUint16(b, throughGTID), r.ServerID)
		b = le.AppendUint64(le.AppendUint32(b, 0), firstOffset) // of no file
		encoded := set.Binary()
		return mysql.COM_BINLOG_DUMP_GTID, append(le.AppendUint32(b, uint32(len(encoded))), encoded...)
	}
	if r.After != nil {
		r.File, r.Offset = "", 0
	}
	b = le.AppendUint16(le.AppendUint32(b, max(r.Offset, firstOffset)), 0)
	return mysql.COM_BINLOG_DUMP, append(le.AppendUint32(b, r.ServerID), r.File...)
}

// Ready reports whether another event has at least begun to arrive.
func (s *Stream) Ready() bool { return s.payload.left > 0 || s.conn.Buffered() }

// Next waits for an event. Those of a compressed transaction come one by one, like any others.
func (s *Stream) Next() (Event, error) {
	if s.payload.left > 0 {
		return s.payload.next()
	}
	packet, more, err := s.conn.First()
	if err != nil {
		return Event{}, err
	}
	if len(packet) < 1+headerBytes {
		return Event{}, malformed("event")
	}
	e, size := parseHeader(packet[1:])
	if e.Type == payload {
		if err := s.payload.open(e, frames{conn: s.conn, rest: packet[1:], more: more}, s.checksums); err != nil {
			return Event{}, err
		}
		return s.payload.next()
	}
	if more {
		if packet, err = s.conn.Rest(); err != nil {
			return Event{}, err
		}
	}
	if size != len(packet)-1 {
		return Event{}, malformed("length of an event")
	}
	e.Body, err = s.body(e.Type, packet[1:])
	return e, err
}

func (s *Stream) body(t Type, event []byte) ([]byte, error) {
	end := len(event) - checksumBytes
	switch {
	case t == formatDescription: // it ends with the kind of checksum, and room for one
		s.checksums = event[end-1] == 1
	case !s.checksums:
	case end < headerBytes || crc32.ChecksumIEEE(event[:end]) != binary.LittleEndian.Uint32(event[end:]):
		return nil, errChecksum
	default:
		event = event[:end]
	}
	return event[headerBytes:], nil
}

// Close ends the connection.
func (s *Stream) Close() {
	s.conn.Close()
	if s.payload.zstd != nil {
		s.payload.zstd.Close()
	}
}
