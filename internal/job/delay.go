package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// HoldsBack reports whether the job keeps its target behind the source on purpose.
func (s Spec) HoldsBack() bool { return s.Delay > 0 || !s.StopAt.IsZero() }

// StopAt is a job's mark: a commit seq or a time. No record at or after it is applied.
type StopAt struct {
	Seq  int64     `json:"seq,omitempty"`
	Time time.Time `json:"time,omitzero"`
}

// ParseStopAt reads a commit seq, or a time with its zone. The empty text is no mark.
func ParseStopAt(text string) (StopAt, error) {
	if text = strings.TrimSpace(text); text == "" {
		return StopAt{}, nil
	}
	if seq, err := strconv.ParseInt(text, 10, 64); err == nil && seq > 0 {
		return StopAt{Seq: seq}, nil
	}
	if at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)); err == nil && at.Unix() > 0 {
		return StopAt{Time: at.UTC()}, nil
	}
	return StopAt{}, &InvalidError{Problem: fmt.Sprintf(`stop_at is invalid: %q; give a commit seq, or a time with its zone such as "2026-03-01T14:05:00+08:00"`, text)}
}

// IsZero reports whether there is no mark.
func (m StopAt) IsZero() bool { return m.Seq == 0 && m.Time.IsZero() }

// String undoes ParseStopAt.
func (m StopAt) String() string {
	switch {
	case m.IsZero():
		return ""
	case m.Seq != 0:
		return strconv.FormatInt(m.Seq, 10)
	}
	return m.Time.Format(time.RFC3339Nano)
}

// Bars reports whether the mark keeps out what happened at that commit seq and time.
func (m StopAt) Bars(seq int64, at time.Time) bool {
	return m.Seq != 0 && seq >= m.Seq || !m.Time.IsZero() && !at.Before(m.Time)
}

func (s Spec) validateDelay() error {
	switch {
	case s.Delay < 0:
		return fmt.Errorf("delay is invalid: %s; use 0 or more", s.Delay)
	case s.CDC != nil && s.HoldsBack():
		return errors.New("delay and stop_at are for a Doris source: a job from MySQL or PostgreSQL reads the source's present tables as it streams, " +
			"so it cannot keep to the past; delay a second job from its target to another Doris database instead")
	}
	return nil
}

// Holdback is how a job keeps its target behind the source.
type Holdback struct {
	DelaySeconds float64 `json:"delay_seconds,omitempty"`
	StopAt       string  `json:"stop_at,omitempty"`
	// Reached says that all before StopAt has been applied.
	Reached bool `json:"reached"`
}

// PendingQuery picks some of the records that a job has yet to apply.
type PendingQuery struct {
	After   int64 // a commit seq; zero for the job's position
	Limit   int
	NoLoads bool
}

// Pending is a page of those records, oldest first.
type Pending struct {
	Records []PendingRecord `json:"records"`
	// Next is the After of the following page, or zero at the end of the binlog.
	Next int64 `json:"next,omitempty"`
}

// PendingRecord is one change at the source.
type PendingRecord struct {
	CommitSeq int64 `json:"commit_seq"`
	// Time is zero for a record that Doris gives none.
	Time   time.Time `json:"time,omitzero"`
	Type   string    `json:"type"`
	Tables []string  `json:"tables"`
	// Detail is a load's label, or the partitions concerned.
	Detail string `json:"detail,omitempty"`
	// Due is when the delay lets it through, unless it is Barred by the job's mark.
	Due    time.Time `json:"due,omitzero"`
	Barred bool      `json:"barred,omitempty"`
}
