// Package binlog reads the events of MySQL's and MariaDB's log from a connection. It takes
// off their framing, checksums and compression, and splits rows into their cells.
package binlog

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// ErrMalformed marks bytes that are not what the log's format says.
var ErrMalformed = errors.New("the binlog is malformed")

func malformed(what string) error { return fmt.Errorf("%w: bad %s", ErrMalformed, what) }

func check(in *wire.Cursor, what string) error {
	if in.Short {
		return malformed(what)
	}
	return nil
}

// Type is an event's.
type Type uint8

// The types that a reader has to know. Those from 160 on are MariaDB's.
const (
	Query             Type = 2
	Rotate            Type = 4
	formatDescription Type = 15
	XID               Type = 16
	LoadQuery         Type = 18
	TableMap          Type = 19
	writeRowsV1       Type = 23
	updateRowsV1      Type = 24
	deleteRowsV1      Type = 25
	Incident          Type = 26
	Heartbeat         Type = 27
	writeRows         Type = 30
	updateRows        Type = 31
	deleteRows        Type = 32
	gtidEvent         Type = 33
	anonymousGTID     Type = 34
	XAPrepare         Type = 38
	partialUpdateRows Type = 39
	payload           Type = 40
	taggedGTIDEvent   Type = 42
	mariaGTIDEvent    Type = 162
	CompressedQuery   Type = 165
	deflatedWriteV1   Type = 166
	deflatedUpdateV1  Type = 167
	deflatedDeleteV1  Type = 168
	deflatedWrite     Type = 169
	deflatedUpdate    Type = 170
	deflatedDelete    Type = 171
)

const (
	headerBytes   = 19
	checksumBytes = 4
	ignorableFlag = 0x80
)

// Event is one event. Its Body is valid until the next is read.
type Event struct {
	Type Type
	// Time is when its statement began, in seconds since 1970.
	Time uint32
	// End is the low 32 bits of the offset after it, or zero if it does not say.
	End  uint32
	Body []byte

	server uint32
	flags  uint16
}

func parseHeader(header []byte) (e Event, size int) {
	in := wire.Cursor{Rest: header}
	e.Time, e.Type = uint32(in.Uint(4)), Type(in.Uint(1))
	e.server = uint32(in.Uint(4))
	size = in.Int(4)
	e.End, e.flags = uint32(in.Uint(4)), uint16(in.Uint(2))
	return e, size
}

// Harmless reports whether an event that has no decoder here is sure to change no rows.
func (e Event) Harmless() bool {
	switch e.Type {
	case 3, formatDescription, 35, 36, 37, 161, 163, 164: // about the log, its sets of GTIDs, or a group's members
	case 5, 9, 11, 13, 14, 17: // the context of a statement that follows
	case 28, 29, 160: // comments
	default:
		return e.flags&ignorableFlag != 0
	}
	return true
}

// Rotation returns where the log goes on after a Rotate.
func (e Event) Rotation() (file string, offset uint64, err error) {
	in := wire.Cursor{Rest: e.Body}
	offset = in.Uint(8)
	return string(in.Rest), offset, check(&in, "rotation")
}

// OnePhase reports whether an XAPrepare also commits.
func (e Event) OnePhase() bool { return len(e.Body) > 0 && e.Body[0] != 0 }

// Starts reports whether the event is a Start.
func (e Event) Starts() bool {
	return e.Type == gtidEvent || e.Type == anonymousGTID || e.Type == taggedGTIDEvent || e.Type == mariaGTIDEvent
}

// Start is the event that opens each group of events.
type Start struct {
	ID gtid.ID
	// Begun says that the group is a transaction, for which MariaDB logs no BEGIN.
	Begun bool
	// Prepares marks MariaDB's XA transactions, for which it logs no XA START.
	Prepares bool
	// Void marks MariaDB's notice of an ALTER that has only started, or has failed.
	Void bool
}

// Start decodes any kind of GTID event. It shares the origin of the one before, if it can.
func (e Event) Start(before Start) (Start, error) {
	in := wire.Cursor{Rest: e.Body}
	var s Start
	var room [80]byte
	origin := room[:0]
	switch e.Type {
	case gtidEvent:
		in.Bytes(1)
		if uuid := in.Bytes(16); !in.Short {
			origin = gtid.AppendUUID(origin, uuid)
		}
		s.ID.Number = in.Uint(8)
	case taggedGTIDEvent:
		origin, s.ID.Number = taggedGTID(&in, origin)
	case mariaGTIDEvent:
		s = mariaGTID(&in)
		s.ID.Server = e.server
	}
	if s.ID.Origin = before.ID.Origin; s.ID.Origin != string(origin) {
		s.ID.Origin = string(origin)
	}
	return s, check(&in, "GTID")
}

func mariaGTID(in *wire.Cursor) (s Start) {
	const (
		standalone, hasCommitID   = 0x01, 0x02
		prepares, decides         = 0x40, 0x80
		alterStarted, alterFailed = 0x02, 0x08
	)
	s.ID.Number, s.ID.Domain = in.Uint(8), uint32(in.Uint(4))
	flags := in.Uint(1)
	if flags&hasCommitID != 0 {
		in.Bytes(8)
	}
	s.Begun, s.Prepares = flags&standalone == 0, flags&prepares != 0
	s.Void = flags&(prepares|decides) == 0 && len(in.Rest) > 0 && in.Rest[0]&(alterStarted|alterFailed) != 0
	return s
}

// taggedGTID reads the first four fields of a message, each of which follows its number.
func taggedGTID(in *wire.Cursor, origin []byte) ([]byte, uint64) {
	field := func(number uint64) {
		if varint(in) != number {
			in.Short = true
		}
	}
	for range 3 { // the format's version, the size, the last field that may not be ignored
		varint(in)
	}
	field(0)
	varint(in) // flags
	field(1)
	var uuid [16]byte
	for i := range uuid {
		uuid[i] = byte(varint(in))
	}
	origin = gtid.AppendUUID(origin, uuid[:])
	field(2)
	number := varint(in) >> 1 // without its sign
	field(3)
	if tag := in.Bytes(int(varint(in))); len(tag) > 0 {
		origin = append(append(origin, ':'), tag...)
	}
	return origin, number
}

// varint reads an integer whose first byte has a low bit set for each byte that follows.
func varint(in *wire.Cursor) uint64 {
	first := in.Uint(1)
	more := bits.TrailingZeros8(^uint8(first))
	if more == 8 {
		return in.Uint(8)
	}
	return (first | in.Uint(more)<<8) >> (more + 1)
}
