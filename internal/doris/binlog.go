package doris

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// MaxBinlogs is the most records that one call returns. Doris 2.1 and 3.0 may return one.
const MaxBinlogs = 255

// Stream names a binlog: a database's, or with a TableID that of one table.
type Stream struct {
	Database string
	TableID  int64
}

// ExpiredError says that a stream has dropped records after the position asked for.
type ExpiredError struct {
	Through int64 // the newest commit seq that is gone
}

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("the source has removed its binlog up to commit seq %d", e.Through)
}

func (c *Cluster) binlogRequest(s Stream, after int64) *wire.GetBinlogRequest {
	req := &wire.GetBinlogRequest{User: c.config.User, Password: c.password(), DB: s.Database, PrevCommitSeq: &after}
	if s.TableID != 0 {
		req.TableID = &s.TableID
	}
	return req
}

// noRecords recognises the answers of a stream with nothing to give. A stream comes
// into being with its first record, so "not found" is one of them.
func noRecords(err error) bool {
	code := codeOf(err)
	return code == wire.BinlogTooNew || code == wire.BinlogNotFoundDB || code == wire.BinlogNotFoundTable
}

// Binlogs returns the next records after a commit seq, or none if there are none yet.
func (c *Cluster) Binlogs(ctx context.Context, s Stream, after int64) ([]wire.Binlog, error) {
	req := c.binlogRequest(s, after)
	req.NumAcquired = MaxBinlogs
	res, err := call(ctx, c, c.config.CallTimeout, "getBinlog", req, func(r *wire.GetBinlogResult) wire.Status { return r.Status })
	switch {
	case noRecords(err):
		return nil, nil
	case codeOf(err) == wire.BinlogTooOld && len(res.Binlogs) > 0:
		return nil, &ExpiredError{Through: res.Binlogs[0].CommitSeq}
	case err != nil:
		return nil, err
	}
	return res.Binlogs, nil
}

// Records walks a database's binlog from after a commit seq until it has come to tip. The last
// call may bring later records too. After an *ExpiredError it goes on behind the hole, and any
// other error is the last that it yields.
func (c *Cluster) Records(ctx context.Context, database string, after, tip int64) iter.Seq2[binlog.Record, error] {
	return func(yield func(binlog.Record, error) bool) {
		for position := after; position < tip; {
			records, err := c.Binlogs(ctx, Stream{Database: database}, position)
			if err != nil {
				expired, ok := errors.AsType[*ExpiredError](err)
				if !yield(binlog.Record{}, err) || !ok {
					return
				}
				position = expired.Through
			} else if len(records) == 0 {
				return // the tip was a BARRIER, which a new master no longer has
			}
			for _, r := range records {
				if position = r.CommitSeq; !yield(binlog.Decode(r), nil) {
					return
				}
			}
		}
	}
}

// Mark is a record's place in a stream. Doris leaves Time zero for some records.
type Mark struct {
	Seq  int64
	Time time.Time
}

// Lag describes what a stream holds after a position. Older FEs give only Records.
type Lag struct {
	Records           int64
	First, Last, Next Mark
}

// Lag asks how far a position is behind its stream.
func (c *Cluster) Lag(ctx context.Context, s Stream, after int64) (Lag, error) {
	res, err := call(ctx, c, c.config.CallTimeout, "getBinlogLag", c.binlogRequest(s, after),
		func(r *wire.GetBinlogLagResult) wire.Status { return r.Status })
	if noRecords(err) {
		return Lag{}, nil
	} else if err != nil {
		return Lag{}, err
	}
	mark := func(seq, millis *int64) (m Mark) {
		if seq != nil && millis != nil {
			m = Mark{Seq: *seq, Time: Time(*millis)}
		}
		return m
	}
	lag := Lag{
		First: mark(res.FirstCommitSeq, res.FirstTimestamp),
		Last:  mark(res.LastCommitSeq, res.LastTimestamp),
		Next:  mark(res.NextCommitSeq, res.NextTimestamp),
	}
	if res.Lag != nil {
		lag.Records = *res.Lag
	}
	return lag, nil
}

// Time converts one of Doris's timestamps, of which 0 and -1 mean "none".
func Time(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// Tip returns the commit seq of a database's newest record, or from if there is none
// after that.
func (c *Cluster) Tip(ctx context.Context, database string, from int64) (int64, error) {
	stream := Stream{Database: database}
	lag, err := c.Lag(ctx, stream, from)
	if err != nil || lag.Last.Seq != 0 || lag.Records == 0 {
		return max(from, lag.Last.Seq), err
	}
	// An older FE does not say. Search, with growing steps, for the seq that nothing follows.
	low, high := from, int64(math.MaxInt64/2)
	for step := int64(1); low < high; step = min(step*2, high/2) {
		probe := min(low+step-1, low+(high-low)/2)
		records, err := c.Binlogs(ctx, stream, probe)
		switch expired, isExpired := errors.AsType[*ExpiredError](err); {
		case isExpired:
			low = expired.Through
		case err != nil:
			return 0, err
		case len(records) > 0:
			low = records[len(records)-1].CommitSeq
		default:
			high = probe
		}
	}
	return low, nil
}
