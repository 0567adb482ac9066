package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

const (
	// The first chunk is small, and tells how many rows make chunkBytes.
	firstChunkRows = 8192
	chunkBytes     = 64 << 20
	clogPatience   = 5 * time.Second
)

var errClogged = errors.New("its chunks take too long for how fast it changes, so they are made smaller")

// A copier reads a table in chunks of its key's range, while its changes flow.
//
// A chunk is read at some moment after the stream's position, and goes straight into a load
// that is precommitted. The changes that the stream brings meanwhile may be newer than its
// rows, so they are sent once more behind it, in the same batch. Those that are older than its
// rows set them back only until the stream gets to that moment. No key is ever compared here,
// and no chunk is held in memory.
type copier struct {
	ctx    context.Context
	cancel context.CancelFunc

	chunks []*chunk // that no batch has yet, in key order
	// next ends the last chunk that has a range.
	next      source.Bound
	ranged    *source.Chunk // waits for its turn
	exhausted bool          // the last chunk has a range
	watched   bool
	asking    bool // the source, for a range or for its head
	rows      int
	notBefore time.Time

	// until is the source's head after the last chunk was read.
	until *source.Position
}

func (s *session) newCopier(ctx context.Context, t *plan.Table) *copier {
	c := &copier{next: t.Copy.Through, exhausted: t.Copy.Stage != plan.Reading, rows: min(firstChunkRows, s.spec.CDC.ChunkRows)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// stop gives up the chunks that no batch has.
func (c *copier) stop() {
	c.cancel()
	c.chunks = nil
}

// loaded counts the chunks that a batch can take.
func (c *copier) loaded() int {
	if n := slices.IndexFunc(c.chunks, func(c *chunk) bool { return !c.loaded }); n >= 0 {
		return n
	}
	return len(c.chunks)
}

func (c *copier) take() (chunks []*chunk) {
	n := c.loaded()
	chunks, c.chunks = c.chunks[:n], c.chunks[n:]
	return chunks
}

// background runs a copier's work, and then what that returns on the session's goroutine,
// unless the copier has ended by then.
func (s *session) background(ctx context.Context, l *lane, work func(context.Context) (then func(), err error)) {
	c := l.copier
	s.beside.Go(func() {
		then, err := work(c.ctx)
		select {
		case <-c.ctx.Done():
		case s.news <- func() error {
			if c.ctx.Err() != nil {
				return nil //nolint:nilerr // the copy was called off
			} else if err != nil {
				return s.copyFailed(ctx, l, err)
			}
			then()
			return nil
		}:
		}
	})
}

// startCopies keeps as many chunks under way as the job may, the oldest table's first.
func (s *session) startCopies(ctx context.Context) {
	room := s.chunksAtOnce()
	for _, l := range s.copying {
		room -= len(l.copier.chunks)
	}
	asking := 0
	for _, l := range s.copying {
		c := l.copier
		// A chunk begins between two transactions, so that one position says what it has to see.
		if c.ranged != nil && room > 0 && !s.cursor.inTxn {
			s.startChunk(ctx, l)
			room--
		}
		switch {
		case c.asking || c.ranged != nil:
			asking++
		case asking >= s.spec.CDC.Parallelism || time.Now().Before(c.notBefore):
		case !c.exhausted:
			asking++
			s.askRange(ctx, l)
		case l.table.Copy.Stage == plan.CatchingUp && c.until == nil:
			asking++
			s.askHead(ctx, l)
		}
	}
}

func (s *session) askRange(ctx context.Context, l *lane) {
	c := l.copier
	def, after, rows, watched := l.table.Source, c.next, s.chunkRows(c.rows), c.watched || !s.state.Streams()
	c.asking = true
	s.background(ctx, l, func(ctx context.Context) (func(), error) {
		if !watched {
			if err := s.source.Watch(ctx, def); err != nil {
				return nil, err
			}
		}
		through, err := s.source.Split(ctx, def, after, rows)
		return func() {
			c.asking, c.watched, c.ranged = false, true, &source.Chunk{After: after, Through: through}
			c.next, c.exhausted = through, through == ""
		}, err
	})
}

func (s *session) askHead(ctx context.Context, l *lane) {
	c := l.copier
	if !s.state.Streams() {
		c.until = new(source.Position)
		return
	}
	c.asking = true
	s.background(ctx, l, func(ctx context.Context) (func(), error) {
		head, err := s.source.Head(ctx)
		return func() { c.asking, c.until = false, &head }, err
	})
}

// finishCopies puts the copies to use that hold nothing newer than the stream.
func (s *session) finishCopies(ctx context.Context) error {
	if s.unsent && time.Since(s.finishedAt) < s.batchInterval() { // it costs every table a load
		return nil
	}
	var whole []*plan.Table
	for _, l := range s.copying {
		if until := l.copier.until; until != nil && (!s.state.Streams() || s.source.Reached(s.cursor.position, *until)) {
			whole = append(whole, l.table)
		}
	}
	if len(whole) == 0 {
		return nil
	}
	s.finishedAt = time.Now()
	return s.alter(ctx, func() {
		for _, t := range whole {
			s.state.CaughtUp(t)
		}
	})
}

// unclog gives up the chunks that have filled the lanes with the changes kept for them, and
// so have held up all tables for too long.
func (s *session) unclog(ctx context.Context) error {
	if s.buffered < batchBytes || s.unsent || len(s.copying) == 0 {
		s.cloggedAt = time.Time{}
		return nil
	} else if s.cloggedAt = cmp.Or(s.cloggedAt, time.Now()); time.Since(s.cloggedAt) < min(clogPatience, s.spec.StallAfter) {
		return nil
	}
	s.cloggedAt = time.Time{}
	return s.copyFailed(ctx, slices.MaxFunc(s.copying, func(a, b *lane) int { return len(a.pieces) - len(b.pieces) }), errClogged)
}

// copyFailed has a copy go on from its last batch, after a while. The other tables flow.
func (s *session) copyFailed(ctx context.Context, l *lane, err error) error {
	old, t := l.copier, l.table
	old.stop()
	if err := s.drain(ctx); err != nil {
		return err
	}
	s.buffered -= l.trim(l.sent)
	reshaped, onePhase := errors.Is(err, source.ErrReshaped), s.state.OnePhase
	if reshaped && !s.state.Streams() {
		return s.alter(ctx, func() { s.state.Lose(t, "it changed during its copy") })
	}
	if s.blame(t, l.encoder.Load.Table, err) {
		if err := s.alter(ctx, func() {}); err != nil || onePhase == s.state.OnePhase {
			return errors.Join(err, s.sweep(ctx))
		}
		return errAgain
	}

	l.copier = s.newCopier(ctx, t)
	l.copier.watched, l.copier.rows = old.watched, max(1, old.rows/2) // in case that it took too long
	if reshaped {
		// The stream or a survey will tell how, unless the change was undone.
		l.copier.notBefore = time.Now().Add(time.Second)
		s.nextSurvey = s.owedSurvey
		return s.sweep(ctx)
	}
	l.copier.notBefore = time.Now().Add(s.fail(ctx, t.Number, fmt.Errorf("the copy of table %s: %w", t.Source.Name, err)))
	return s.sweep(ctx)
}
