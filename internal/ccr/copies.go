package ccr

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// copiesInFlight lets one batch be backed up while the one before is restored.
const copiesInFlight = 2

var errAbandoned = errors.New("no table waits for this copy any more")

func copyItem(number int64) string { return fmt.Sprint(copyItems, number) }

// collectCopies enters the results of the copies that have ended.
func (s *session) collectCopies(ctx context.Context) error {
	for number, c := range s.copiers {
		select {
		case <-c.done:
		default:
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx) // it was interrupted, and is for the next worker to pick up
		}
		s.state.FinishCopy(c.Copy, c.results)
		s.state.Copies.Snapshots += c.Backups
		s.layouts.forget(c.Tables)
		delete(s.copies, number)
		if err := s.checkpoint(ctx, map[string]any{copyItem(number): nil}); err != nil {
			return err
		}
		delete(s.copiers, number)
		s.monitor.failCopy(number, nil)
		clear(s.lost)
	}
	return nil
}

// startCopies starts new copies, picks up those of an earlier worker, and calls off the
// ones that are no longer needed.
func (s *session) startCopies(ctx context.Context) error {
	s.copyWake = time.Time{}
	for len(s.copies) < copiesInFlight {
		next, wake := s.state.NextCopy()
		if s.copyWake = wake; next == nil {
			break
		}
		s.copies[next.Number] = copyRecord{Copy: *next}
		if err := s.checkpoint(ctx, map[string]any{copyItem(next.Number): s.copies[next.Number]}); err != nil {
			return err
		}
	}
	for _, record := range s.copies {
		if c := s.copierOf(ctx, record); s.abandoned(record) {
			c.cancel(errAbandoned)
		}
	}
	return nil
}

func (s *session) copierOf(ctx context.Context, record copyRecord) *copier {
	if s.copiers[record.Number] == nil {
		s.copiers[record.Number] = s.startCopier(ctx, record)
	}
	return s.copiers[record.Number]
}

func (s *session) abandoned(record copyRecord) bool { return len(s.state.Awaiting(record.Copy)) == 0 }

// endAbandonedInPlace comes before names move. A restore in place goes by name, so it would
// then hit another table, or make a new one.
func (s *session) endAbandonedInPlace(ctx context.Context) error {
	for _, record := range s.copies {
		if record.InPlace == nil || !s.abandoned(record) {
			continue
		}
		c := s.copierOf(ctx, record)
		c.cancel(errAbandoned)
		select {
		case <-c.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
