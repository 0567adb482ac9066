package ccr

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

// applyNext applies the head of the queue: a run of loads, or one other record.
func (s *session) applyNext(ctx context.Context) error {
	queue, _ := s.released()
	queued := len(s.reader.queue)
	if len(queue) == 0 {
		return s.readFailed(ctx)
	}
	if err := s.sameDatabase(queue[0].DatabaseID); err != nil {
		return err
	}
	s.monitor.attempt(max(queue[0].Seq, s.state.Position))
	defer func(began time.Time) { s.inHand = inHand{queued - len(s.reader.queue), began} }(time.Now())
	switch run := slices.IndexFunc(queue, func(r binlog.Record) bool { return !plan.IsLoad(r) }); {
	case run < 0:
		return s.applyLoads(ctx, queue)
	case run > 0:
		return s.applyLoads(ctx, queue[:run])
	}
	return s.applyChange(ctx, queue[0])
}

func (s *session) readFailed(ctx context.Context) error {
	expired, ok := errors.AsType[*doris.ExpiredError](s.readError())
	if !ok {
		return s.readError()
	} else if err := s.state.MayCross(expired.Through); err != nil {
		return err
	}
	restore, err := s.lastSourceRestore(ctx)
	if err != nil {
		return err
	}
	s.state.Gap(expired.Through, restore)
	s.reader.rewind()
	s.layouts = layouts{}
	s.auditor.hurry(0)
	return nil
}

// lastSourceRestore returns the id of the newest RESTORE that has changed the source, or zero.
func (s *session) lastSourceRestore(ctx context.Context) (id int64, err error) {
	restores, err := s.source.Transfers(ctx, doris.Restore, s.spec.Source.Database, "")
	for _, r := range restores {
		if r.Finished() && !strings.HasPrefix(r.Label, labelPrefix(s.job)) {
			id = max(id, r.ID)
		}
	}
	return id, err
}

func (s *session) applyChange(ctx context.Context, r binlog.Record) (err error) {
	if err := s.state.Unreadable(r); err != nil {
		return err
	}
	var source *doris.Catalog
	if s.state.NeedsSource(r) {
		if source, err = s.sourceTables(ctx, r.Tables...); err != nil {
			return err
		}
	}
	if _, ok := r.Change.(*binlog.AlterDatabase); ok {
		s.auditor.hurry(0)
	}
	s.layouts.forget(r.Tables)
	s.state.Apply(r, source)
	s.reader.drop(1)
	return nil
}

// replay runs the statements of the last record.
func (s *session) replay(ctx context.Context) error {
	for {
		step, ok := s.state.NextPending()
		if !ok {
			s.countHandled()
			return nil
		}
		if err := s.perform(ctx, step); err != nil {
			return err
		}
	}
}
