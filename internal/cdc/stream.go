package cdc

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// A cursor is how far the session has taken the log from its reader.
type cursor struct {
	position source.Position
	time     time.Time
	moved    bool // since the session began
	// torn says that a page was left half read, or that the reader has failed.
	torn bool

	inTxn bool
	txn   string
	seen  map[string]int64 // the open transaction's events, by table
	// loaded is what Doris has of a transaction that an earlier session had to split.
	loaded plan.Partial
}

func cursorAt(p plan.Progress) cursor {
	return cursor{position: p.Position, time: p.SourceTime, loaded: p.Partial, seen: map[string]int64{}}
}

func (c *cursor) begin(txn string) {
	if c.inTxn, c.txn = true, txn; txn != c.loaded.Txn {
		c.loaded = plan.Partial{}
	}
}

func (c *cursor) commit(e *source.Event) {
	if c.inTxn {
		c.inTxn, c.loaded = false, plan.Partial{}
		clear(c.seen)
	}
	c.position, c.moved = e.Position, true
	if e.Time.After(c.time) {
		c.time = e.Time.UTC()
	}
}

// count reports whether an event of a table is new to Doris.
func (c *cursor) count(table string) bool {
	c.seen[table]++
	return c.loaded.Events == nil || c.seen[table] > c.loaded.Events[table]
}

func (c *cursor) partial() plan.Partial {
	if !c.inTxn {
		return c.loaded
	}
	events := maps.Clone(c.seen)
	for table, n := range c.loaded.Events {
		events[table] = max(events[table], n)
	}
	return plan.Partial{Txn: c.txn, Events: events}
}

// progress is the job's once all that the session has read is in Doris.
func (s *session) progress() plan.Progress {
	p := s.state.Progress
	p.Position, p.SourceTime, p.Partial = s.cursor.position, s.cursor.time, s.cursor.partial()
	if !s.unsure() {
		p.Unsure = ""
	}
	return p
}

func (s *session) unsure() bool {
	return s.state.Unsure != "" && s.state.Streams() && !s.source.Reached(s.cursor.position, s.state.Unsure)
}

// claimReader gets a reader that stands at the stored position.
func (s *session) claimReader(ctx context.Context) (err error) {
	if !s.state.Streams() {
		return nil
	}
	wanted := binding{reader: s.state.Reader, position: s.state.Position, settings: s.settings()}
	s.reader, err = s.engine.readers.claim(ctx, s.tenure(), wanted, func() (source.Reader, error) {
		return s.source.Stream(ctx, s.state.Position, s.state.Known())
	})
	if err != nil {
		return explainGap(err, s.spec.Name)
	}
	s.cursor = cursorAt(s.state.Progress)
	if s.reader.id == s.state.Reader {
		return nil
	}
	s.state.Reader = s.reader.id
	s.state.Readers++
	return s.checkpoint(ctx)
}

// settings stands for all that shapes a reader, but for its position.
func (s *session) settings() string {
	text, _ := json.Marshal([]any{s.spec.Source, s.spec.Include, s.spec.Exclude, s.spec.CDC.Tables, s.spec.CDC.ShadowTables}) // plain data
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func (s *session) parkReader() {
	if s.reader == nil {
		return
	}
	var at binding
	if !s.cursor.torn && !s.cursor.inTxn {
		at = binding{reader: s.reader.id, position: s.cursor.position, settings: s.settings()}
	}
	s.engine.readers.park(s.reader, s.job.Epoch, at)
	s.reader = nil
}

// readerFailed first saves what the reader has given, so that a failure further on in the log
// holds up no more than it must.
func (s *session) readerFailed(ctx context.Context) error {
	s.cursor.torn = true
	if err := s.drain(ctx); err != nil {
		return err
	}
	return explainGap(s.reader.err, s.spec.Name)
}

func explainGap(err error, name string) error {
	if errors.Is(err, source.ErrGap) {
		return fmt.Errorf("%w; have all tables copied again with: dorisync resync %s", err, job.ShellWord(name))
	}
	return err
}

// consume takes a page's rows into the lanes.
func (s *session) consume(ctx context.Context, page *source.Page) error {
	r, dispatched := s.reader, false
	nearSurvey := s.survey != nil && s.surveyIsIn(page)
	s.cursor.torn = true
	for i := range page.Events {
		e := &page.Events[i]
		if err := s.take(ctx, e); err != nil {
			return err
		} else if e.Position == "" {
			continue
		}
		if nearSurvey {
			if err := s.compareSurvey(ctx); err != nil || s.reader != r {
				return err
			}
		}
		if !dispatched { // on a busy source, few pages end between two transactions
			dispatched = true
			if err := s.finishCopies(ctx); err != nil {
				return err
			}
			s.dispatch(ctx)
		}
	}
	s.pacer.rows.Spend(time.Now(), s.unpaid) // only now, so that chunks have had their turn
	s.cursor.torn, s.unpaid = false, 0
	r.recycle(page)
	return nil
}

func (s *session) take(ctx context.Context, e *source.Event) error {
	switch e.Kind {
	case source.Begin:
		s.cursor.begin(e.Txn)
	case source.Commit:
		s.cursor.commit(e)
	case source.Write:
		// A copy relies on every change after the position that its chunks have seen.
		if isNew, l := s.cursor.count(e.Table), s.lanes[e.Table]; l != nil && (isNew || l.copier != nil) {
			return s.write(ctx, l, e)
		}
	case source.Truncate:
		return s.alter(ctx, func() {
			if isNew, l := s.cursor.count(e.Table), s.lanes[e.Table]; l != nil && (isNew || l.copier != nil) {
				s.state.Truncated(l.table)
			}
		})
	case source.Schema:
		return s.alter(ctx, func() {
			s.survey = nil // it may be older than this
			if s.state.Alter(*e.Schema, s.unsure()); e.Position != "" {
				s.cursor.commit(e)
			}
		})
	}
	return nil
}

func (s *session) write(ctx context.Context, l *lane, e *source.Event) error {
	grown, err := l.write(e.Before, e.After)
	s.buffered, s.unsent, s.unpaid = s.buffered+grown, true, s.unpaid+1
	if err != nil {
		return s.alter(ctx, func() { s.blame(l.table, "", err) })
	}
	return nil
}
