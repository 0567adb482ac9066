package cdc

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
)

type chunk struct {
	source.Chunk
	from  mark // in its lane, when it began
	label string

	loaded bool
	load   load // zero if it has no rows
	lines  plan.Lines
}

func (s *session) startChunk(ctx context.Context, l *lane) {
	c, def, into := l.copier, l.table.Source, s.loadInto(l)
	next := &chunk{Chunk: *c.ranged, from: l.end(), label: into.Label}
	next.Seen = s.cursor.position
	c.ranged, c.chunks = nil, append(c.chunks, next)
	s.background(ctx, l, func(ctx context.Context) (func(), error) {
		w := &chunkWriter{Worker: s.Worker, ctx: ctx, into: into}
		err := s.source.Copy(ctx, def, next.Chunk, func(row source.Row) error {
			if err := l.encoder.Write(&w.lines, nil, row); err != nil || len(w.lines.Text) < pieceBytes {
				return err
			}
			return w.flush()
		})
		loaded, err := w.finish(err)
		return func() {
			next.loaded, next.load, next.lines = true, loaded, w.lines
			s.pacer.rows.Spend(time.Now(), w.lines.Rows)
			if s.monitor.succeed(l.table.Number); w.bytes > 0 {
				c.rows = int(min(max(chunkBytes*w.lines.Rows/w.bytes, 1), int64(s.spec.CDC.ChunkRows)))
			}
		}, err
	})
}

// A chunkWriter streams rows into a load, which it begins only when there are some.
type chunkWriter struct {
	*Worker
	ctx   context.Context
	into  doris.Load
	lines plan.Lines
	bytes int64

	body   *io.PipeWriter
	done   chan struct{}
	loaded doris.Loaded
	err    error
}

func (w *chunkWriter) flush() error {
	if len(w.lines.Text) == 0 {
		return nil
	}
	if w.body == nil {
		w.into.Body, w.body = io.Pipe()
		w.done = make(chan struct{})
		go func() {
			defer close(w.done)
			w.loaded, w.err = w.target.StreamLoad(w.ctx, w.into)
		}()
	}
	_, err := w.body.Write(w.lines.Text)
	w.bytes += int64(len(w.lines.Text))
	w.lines.Text = w.lines.Text[:0]
	return err
}

// finish ends the load, or breaks it off if the rows did.
func (w *chunkWriter) finish(failure error) (load, error) {
	if failure == nil {
		failure = w.flush()
	}
	if w.lines.Text = nil; w.body == nil {
		return load{}, failure
	}
	w.body.CloseWithError(failure)
	<-w.done
	if err := cmp.Or(w.err, failure); err != nil {
		return load{}, err
	}
	return checkLoad(w.into, w.loaded, w.lines.Rows)
}
