package binlog

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// Stream is records in the order of their seqs, behind a DUMMY that has the seq of the
// last one removed.
type Stream struct {
	dummy   wire.Binlog
	records []*Record
	bytes   int64
	locks   map[string]int64
}

// add appends a record, unless it has the seq of the last one.
func (s *Stream) add(r *Record) bool {
	if r.CommitSeq <= s.last().CommitSeq {
		return false
	}
	s.records, s.bytes = append(s.records, r), s.bytes+r.size()
	return true
}

func (s *Stream) last() *wire.Binlog {
	if len(s.records) == 0 {
		return &s.dummy
	}
	return &s.records[len(s.records)-1].Binlog
}

func (s *Stream) after(seq int64) []*Record {
	return s.records[sort.Search(len(s.records), func(i int) bool { return s.records[i].CommitSeq > seq }):]
}

// Read returns up to n records after a position, or the DUMMY if some are lost.
func (s *Stream) Read(position int64, n int) ([]wire.Binlog, wire.Code) {
	switch next := s.after(position); {
	case position < s.dummy.CommitSeq:
		return []wire.Binlog{s.dummy}, wire.BinlogTooOld
	case len(next) == 0:
		return nil, wire.BinlogTooNew
	default:
		return catalog.Map(next[:min(n, len(next))], func(r *Record) wire.Binlog { return r.Binlog }), wire.OK
	}
}

// Lag counts the records after a position. If some are lost, it counts the DUMMY too.
func (s *Stream) Lag(position int64) *wire.GetBinlogLagResult {
	waiting := s.after(position)
	lag, first, last, next := int64(len(waiting)), s.dummy, *s.last(), wire.Binlog{}
	if position < first.CommitSeq {
		lag, next = lag+1, first
	} else if lag > 0 {
		next = waiting[0].Binlog
	}
	return &wire.GetBinlogLagResult{
		Lag: &lag, FirstCommitSeq: &first.CommitSeq, LastCommitSeq: &last.CommitSeq, NextCommitSeq: &next.CommitSeq,
		FirstTimestamp: &first.Timestamp, LastTimestamp: &last.Timestamp, NextTimestamp: &next.Timestamp,
	}
}

// Size is the room that the records take.
func (s *Stream) Size() int64 { return s.bytes }

// Lock moves a job's lock forward to a seq, or if that is negative, to the newest record.
func (s *Stream) Lock(job string, seq int64) (int64, wire.Code) {
	if last := s.last().CommitSeq; seq > last {
		return -1, wire.BinlogTooNew
	} else if seq < 0 {
		seq = last
	}
	if held, ok := s.locks[job]; ok {
		seq = max(seq, held)
	}
	s.locks[job] = max(seq, s.dummy.CommitSeq)
	return s.locks[job], wire.OK
}

// expired returns the seq of the last record that is due for removal, or -1.
// A lock protects nothing: it only makes the records below it due.
func (s *Stream) expired(limits catalog.Props, now time.Time, lockers []*Stream) int64 {
	lowestLock := int64(math.MaxInt64)
	for _, locker := range lockers {
		for _, seq := range locker.locks {
			lowestLock = min(lowestLock, seq)
		}
	}
	if lowestLock == math.MaxInt64 {
		lowestLock = -1
	}
	ttl, maxBytes, maxCount := limits.Int(catalog.PropBinlogTTL), limits.Int(catalog.PropBinlogBytes), limits.Int(catalog.PropBinlogCount)
	last, bytes, count := int64(-1), s.bytes, int64(len(s.records))+1
	for _, r := range s.records {
		old := r.Timestamp >= 0 && (now.UnixMilli()-r.Timestamp)/1000 >= ttl
		if !old && r.CommitSeq >= lowestLock && bytes <= maxBytes && count <= maxCount {
			break
		}
		last, bytes, count = r.CommitSeq, bytes-r.size(), count-1
	}
	return last
}

func (s *Stream) removeThrough(seq int64) []*Record {
	removed := slices.Clone(s.records[:len(s.records)-len(s.after(seq))])
	if len(removed) == 0 {
		return nil
	}
	for _, r := range removed {
		s.bytes -= r.size()
		s.dummy.CommitSeq, s.dummy.Timestamp = r.CommitSeq, r.Timestamp
	}
	clear(s.records[:len(removed)])
	s.records = s.records[len(removed):]
	for job, held := range s.locks {
		if held <= s.dummy.CommitSeq {
			delete(s.locks, job)
		}
	}
	return removed
}

// removeUnreferenced removes the records up to seq that no table stream holds.
// The DUMMY moves only as far as none is left behind it.
func (s *Stream) removeUnreferenced(seq int64) {
	if seq < 0 {
		return
	}
	contiguous := true
	s.filter(func(r *Record) bool {
		keep := r.CommitSeq > seq || r.TableRef > 0
		if contiguous = contiguous && !keep; contiguous {
			s.dummy.CommitSeq = r.CommitSeq
		}
		return keep
	})
}

func (s *Stream) filter(keep func(*Record) bool) {
	s.records = catalog.Filter(s.records, keep)
	s.measure()
}

func (s *Stream) measure() {
	s.bytes = 0
	for _, r := range s.records {
		s.bytes += r.size()
	}
}
