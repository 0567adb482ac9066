package binlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
)

const (
	// spoolBytes is the memory of all spools that share a Budget, besides spillBytes for each.
	spoolBytes = 8 << 20
	spillBytes = 4 << 10

	spooledHeaderBytes = 5
)

// Budget is the memory that some spools have taken.
type Budget struct{ used int }

// Spool holds events whose fate is still open. Past its budget they go to a temporary file.
type Spool struct {
	Budget *Budget

	file    *os.File
	spilled int64
	tail    []byte // what comes after the file's bytes

	replay io.Reader
	body   []byte
}

// Size returns a mark for Cut.
func (s *Spool) Size() int64 { return s.spilled + int64(len(s.tail)) }

func (s *Spool) setTail(tail []byte) {
	s.Budget.used += cap(tail) - cap(s.tail)
	s.tail = tail
}

// Add keeps the type and the body of an event.
func (s *Spool) Add(e Event) error {
	s.setTail(append(binary.LittleEndian.AppendUint32(append(s.tail, byte(e.Type)), uint32(len(e.Body))), e.Body...))
	if s.Budget.used <= spoolBytes || len(s.tail) <= spillBytes {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("set an undecided transaction aside: %w; give TMPDIR a folder with room for it", err)
	}
	return nil
}

func (s *Spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "dorisync-transaction-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a crash leaves nothing; where it fails, Close does it
	}
	n, err := s.file.WriteAt(s.tail, s.spilled)
	s.spilled += int64(n)
	s.setTail(nil)
	return err
}

// Cut drops the events that were added after a mark.
func (s *Spool) Cut(mark int64) {
	s.spilled = min(s.spilled, mark)
	s.tail = s.tail[:mark-s.spilled]
}

// Next returns the events in order, and then false. None is added from then on.
func (s *Spool) Next() (e Event, ok bool, err error) {
	if s.replay == nil {
		if s.replay = bytes.NewReader(s.tail); s.file != nil {
			s.replay = bufio.NewReaderSize(io.MultiReader(io.NewSectionReader(s.file, 0, s.spilled), s.replay), 64<<10)
		}
	}
	if s.body, err = fill(s.body, s.replay, spooledHeaderBytes); errors.Is(err, io.EOF) {
		return Event{}, false, nil
	} else if err != nil {
		return Event{}, false, err
	}
	e.Type = Type(s.body[0])
	s.body, err = fill(s.body, s.replay, int(binary.LittleEndian.Uint32(s.body[1:])))
	e.Body = s.body
	return e, err == nil, err
}

// Close frees the memory and the file. It does nothing to a nil spool.
func (s *Spool) Close() {
	if s == nil {
		return
	}
	s.setTail(nil)
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
		if runtime.GOOS == "windows" {
			_ = os.Remove(s.file.Name())
		}
	}
}
