package cdc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// intentItem is stored beside the items of plan.State.
	intentItem = "intent"
	// idleCheckpoint is how often a position is stored that no row has come with.
	idleCheckpoint = time.Second
	sweepEvery     = time.Minute
)

// A session is a worker's run from one load of the stored state to the next error.
//
// One goroutine owns it. Batches and chunks travel in the background, and come back as
// functions for that goroutine to run. The state changes in two ways only: a batch lands, or
// the session drains all rows to Doris and then alters it.
type session struct {
	*Worker
	state   *plan.State
	intent  intent
	source  source.Source
	started time.Time

	reader *reader
	cursor cursor
	survey *survey

	lanes    map[string]*lane // by source table
	copying  []*lane
	buffered int // bytes in the lanes
	unsent   bool
	unpaid   int64 // changes of the page in hand, for the rate limit

	landing chan func() error // nil unless a batch is under way
	cutAt   time.Time
	// finishedAt is when copies last ended, and cloggedAt since when they have held the reader up.
	finishedAt, cloggedAt time.Time
	news                  chan func() error // of copies
	nextSweep             time.Time
	beside                sync.WaitGroup
}

// An intent is the one effect that may be under way.
type intent struct {
	Batch *batch     `json:"batch,omitempty"`
	Step  *statement `json:"step,omitempty"`
}

func (w *Worker) newSession(ctx context.Context) (*session, error) {
	items, err := w.engine.store.Load(ctx, w.job)
	if err != nil {
		return nil, err
	}
	s := &session{Worker: w, lanes: map[string]*lane{}, news: make(chan func() error)}
	if s.state, err = plan.Restore(w.job, items); err != nil {
		return nil, err
	}
	s.state.Unique = w.unique
	if body := items[intentItem]; body != nil {
		if err := json.Unmarshal(body, &s.intent); err != nil {
			return nil, fmt.Errorf("the stored item %s is damaged: %w", intentItem, err)
		}
	}
	return s, nil
}

// settle finishes whatever an earlier session had begun, or makes sure that it never ends.
func (s *session) settle(ctx context.Context) (err error) {
	if s.intent.Batch != nil {
		err = s.settleBatch(ctx, s.intent.Batch)
	} else if s.intent.Step != nil {
		err = s.settleStatement(ctx, s.intent.Step)
	}
	if err != nil {
		return err
	}
	return s.sweep(ctx)
}

func (s *session) run(ctx context.Context) (err error) {
	if s.source, err = s.engine.source(s.job); err != nil {
		return err
	}
	defer s.source.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer s.beside.Wait()
	defer cancel()
	defer s.parkReader()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.started = time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for err == nil {
		if err = s.tend(ctx); err == nil {
			owed := s.pacer.owed()
			timer.Reset(s.slack(owed))
			err = s.await(ctx, timer.C, owed == 0)
		}
	}
	return err
}

// tend does what is due between two pages of the log.
func (s *session) tend(ctx context.Context) error {
	if err := s.takeSurvey(ctx); err != nil {
		return err
	} else if err := s.unclog(ctx); err != nil {
		return err
	}
	if !s.cursor.inTxn {
		if err := s.compareSurvey(ctx); err != nil {
			return err
		} else if err := s.finishCopies(ctx); err != nil {
			return err
		}
	}
	if s.landing == nil && time.Now().After(s.nextSweep) {
		if err := s.sweep(ctx); err != nil {
			return err
		}
	}
	s.dispatch(ctx)
	s.showPace()
	return nil
}

// dispatch starts the batch and the chunks that are due.
func (s *session) dispatch(ctx context.Context) {
	if s.landing == nil && s.batchDue() {
		s.cut(ctx)
	} else if s.landing == nil {
		s.cutChunks(ctx)
	}
	s.startCopies(ctx)
	if s.landing == nil && !s.unsent && !s.cursor.inTxn && (s.cursor.moved || !s.state.Streams()) {
		s.monitor.move(s.cursor.position, s.cursor.time)
		if time.Since(s.started) > idleCheckpoint { // and the rows that failed last time have not come
			s.monitor.succeed(wholeJob)
		}
	}
}

// slack is how long the session may wait for something to happen.
func (s *session) slack(owed time.Duration) time.Duration {
	slack := idleCheckpoint / 4
	if s.unsent && s.landing == nil && !s.cursor.inTxn {
		slack = time.Until(s.cutAt.Add(s.batchInterval()))
	}
	if owed > 0 {
		return min(slack, owed)
	}
	return slack
}

// await reads no further while the lanes are full, so a slow target slows the reader. So does the rate limit.
func (s *session) await(ctx context.Context, timeout <-chan time.Time, mayRead bool) error {
	var pages <-chan *source.Page
	if s.reader != nil && s.buffered < batchBytes && mayRead {
		pages = s.reader.pages
	}
	select {
	case page, ok := <-pages:
		if !ok {
			return s.readerFailed(ctx)
		}
		return s.consume(ctx, page)
	case land := <-s.landing:
		return land()
	case then := <-s.news:
		return then()
	case <-timeout:
		return nil
	case <-ctx.Done():
		return s.rest(ctx)
	}
}

// rest stores a position that costs no load, so that the job's next worker can keep the reader.
func (s *session) rest(ctx context.Context) error {
	if s.landing != nil || s.unsent || s.cursor.inTxn || s.cursor.position == s.state.Position {
		return context.Cause(ctx)
	}
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	s.state.Progress = s.progress()
	return errors.Join(context.Cause(ctx), s.checkpoint(lasting))
}

// alter sends all rows so far, changes the state, and has Doris follow it. The change and the
// position are stored together.
func (s *session) alter(ctx context.Context, change func()) error {
	if err := s.drain(ctx); err != nil {
		return err
	}
	change()
	s.state.Progress = s.progress()
	if err := s.checkpoint(ctx); err != nil {
		return err
	}
	return s.align(ctx)
}

// checkpoint stores what has changed in the state, and closes any intent.
// No batch is under way, and the tables that have changed have no rows left to send.
func (s *session) checkpoint(ctx context.Context) error {
	return s.checkpointWith(ctx, nil, store.Postings{})
}

// checkpointWith also stores the next intent, if any, and postings to the ledger, all atomically.
func (s *session) checkpointWith(ctx context.Context, next *intent, ledger store.Postings) error {
	journal := s.state.Changes()
	if journal.Items[intentItem] = nil; next != nil {
		journal.Items[intentItem] = next
	}
	for _, name := range journal.Discarded {
		ledger.Abandon = append(ledger.Abandon, s.job.Entry(job.EntryStaging, name).ID)
	}
	if err := s.save(ctx, store.Change{Items: journal.Items, Events: journal.Events, Ledger: ledger}); err != nil {
		return err
	} else if err := s.closeLanes(ctx, journal.Tables); err != nil {
		return err
	}
	for _, name := range journal.Discarded {
		// No table has that name again, so even a late DROP is harmless. If it fails, the recycler's follows.
		if dropTable(ctx, s.target, s.spec.Target.Database, name) == nil {
			forget := store.Postings{Forget: []string{s.job.Entry(job.EntryStaging, name).ID}}
			if err := s.save(ctx, store.Change{Ledger: forget}); err != nil {
				return err
			}
		}
	}
	return nil
}
