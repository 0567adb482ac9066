package ccr

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/store"
)

// Beside the items of plan.State, a job stores its one open intent and its running copies.
const (
	intentItem = "intent"
	copyItems  = "copy/"
)

// A session is a worker's run from one load of the stored state to the next error.
// One goroutine owns it, and makes every change to the target's tables.
type session struct {
	*Worker
	state  *plan.State
	intent *intent
	open   openTxns
	copies map[int64]copyRecord

	reader   *reader
	inHand   inHand
	layouts  layouts
	copyWake time.Time // when a table's next copy is due, if one is waiting

	started time.Time
	saved   plan.Progress
	savedAt time.Time
}

func (w *Worker) newSession(ctx context.Context) (*session, error) {
	items, err := w.engine.store.Load(ctx, w.job)
	if err != nil {
		return nil, err
	}
	s := &session{Worker: w, started: time.Now(), copies: map[int64]copyRecord{}}
	if s.state, err = plan.Restore(w.job, items); err != nil {
		return nil, err
	}
	for item, body := range items {
		if item == intentItem {
			err = json.Unmarshal(body, &s.intent)
		} else if strings.HasPrefix(item, copyItems) {
			var record copyRecord
			err = json.Unmarshal(body, &record)
			s.copies[record.Number] = record
		}
		if err != nil {
			return nil, fmt.Errorf("the stored item %s is damaged: %w", item, err)
		}
	}
	w.source.Remember(s.state.SourceFrontends)
	w.target.Remember(s.state.TargetFrontends)
	s.saved = s.state.Progress
	return s, s.loadOpenTxns(ctx)
}

// run returns nil only if ctx ended between two steps.
func (s *session) run(ctx context.Context) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.state.Reselect()
	s.reader = s.newReader()
	defer s.reader.close()
	for {
		if err := s.tend(ctx); err != nil {
			return err
		}
		s.reader.seek(ctx, s.state.Cursor())
		if err := s.await(ctx); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return s.rest(context.WithoutCancel(ctx))
		}
		if err := s.applyNext(ctx); err != nil {
			return err
		}
	}
}

// rest stores what a session that ends between two steps has not yet.
func (s *session) rest(ctx context.Context) error {
	if s.savedAt = (time.Time{}); s.checkpointDue() {
		if err := s.checkpoint(ctx, nil); err != nil {
			return err
		}
	}
	return s.forgetTxns(ctx)
}

// tend does all that is not following the binlog.
func (s *session) tend(ctx context.Context) error {
	for _, chore := range []func(context.Context) error{s.replay, s.collectCopies, s.align, s.audit, s.align, s.syncViews, s.startCopies} {
		if err := chore(ctx); err != nil {
			return err
		}
	}
	s.state.EndFullCopy()
	if s.checkpointDue() {
		return s.checkpoint(ctx, nil)
	}
	s.publish()
	return nil
}

// await returns when there are records to apply, or a reason to tend.
func (s *session) await(ctx context.Context) error {
	r := s.reader
	r.collect()
	released, ripens := s.released()
	idle := len(released) == 0 && (r.atTip || len(r.queue) > 0)
	if idle && s.state.Cursor() < s.state.Position {
		// The job's position can be a BARRIER, which a new master no longer has.
		s.state.Advance(s.state.Position, 0)
		return nil
	}
	if len(released) > 0 || s.readError() != nil || s.state.Owing() || s.state.Changed() {
		return nil
	}
	if idle || s.state.AtMark() {
		s.monitor.succeed()
	}
	wake := s.auditor.next
	for _, sooner := range []time.Time{s.copyWake, ripens} {
		if !sooner.IsZero() && sooner.Before(wake) {
			wake = sooner
		}
	}
	timer := time.NewTimer(time.Until(wake))
	defer timer.Stop()
	select {
	case batch := <-r.next():
		r.take(batch)
	case <-s.copyEnded:
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil
}

// checkpointDue lets a position that only passed over records wait a moment for its
// checkpoint. A table job on a busy database would otherwise write all the time.
func (s *session) checkpointDue() bool {
	now, saved := s.state.Progress, s.saved
	if time.Since(s.savedAt) < time.Second {
		now.Position, now.Settled, now.SourceMillis = saved.Position, saved.Settled, saved.SourceMillis
	}
	return s.state.Changed() || !reflect.DeepEqual(now, saved)
}

// checkpoint stores what has changed in the state, and extra items with it, atomically.
func (s *session) checkpoint(ctx context.Context, extra map[string]any) error {
	return s.checkpointWith(ctx, extra, store.Postings{})
}

func (s *session) checkpointWith(ctx context.Context, extra map[string]any, ledger store.Postings) error {
	items, events := s.state.Changes()
	maps.Copy(items, extra)
	if err := s.save(ctx, store.Change{Items: items, Events: events, Ledger: ledger}); err != nil {
		return err
	}
	s.saved, s.savedAt = s.state.Progress, time.Now()
	s.publish()
	return nil
}

func (s *session) publish() {
	p := position{settled: s.state.Settled, attempted: s.state.Position, millis: s.state.SourceMillis}
	if !s.state.Owing() {
		p.settled = s.state.Position
	}
	s.monitor.move(p)
}
